import { existsSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { type EventBody, SessionEvent } from '../../protocol/events';
import { isWithin } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import type { Environment } from '../../protocol/shapes';
import { LOG_VERSION } from '../../protocol/version';
import { Drafts } from '../../system/drafts';
import { removeTree } from '../../system/remove';
import { findProject, importWorkspace, takenBranches } from '../../workspace';
import type { SharedResources } from '../shared-resources';
import { branchOf, checkName, freeName, slugOf } from '../names';
import { createdEvent, workspaceSpec } from '../lifecycle/opening';
import type { Registry } from '../registry';
import type { Session } from '../session';
import { chooseName } from '../lifecycle/start';
import { bundlesDir } from '../log/storage';
import { readArchive, writeArchive } from './archive';
import { manifestOf } from './notes';
import { discardEmptyBranch } from '../lifecycle/save';
import { redactedLog } from './redact';

export function exportSession(
  session: Session,
  { file, includeUncommitted, env }: { file: string; includeUncommitted: boolean; env: Environment },
): Promise<number> {
  requireAbsolute(file);
  return session.withWorkspace('commit', async (workspace) => {
    session.requireBranch();
    // An empty session has no branch once it has ended, and a bundle is made from one.
    const isEmpty = !session.ifOpen && session.journal.state.commits.length === 0;
    if (workspace.uncommittedCommit && !workspace.isOwnStorage && !includeUncommitted) {
      const message =
        'The branch starts with work that you had not committed. Pass --include-uncommitted to export that too.';
      throw new SandporchError('refused', message);
    }
    return withBundleFile(session.shared, async (bundleFile) => {
      if (isEmpty) await workspace.restoreBranch();
      const { head, startCommit } = await workspace
        .bundle(bundleFile)
        .finally(() => isEmpty && discardEmptyBranch(session, workspace));
      const { events, state } = session.journal;
      const stamp = { seq: state.lastSeq + 1, time: new Date().toISOString() };
      const manifest: SessionEvent = {
        ...stamp,
        kind: 'handoff.updated',
        by: 'sandporch',
        manifest: manifestOf(state, events),
      };
      const log = redactedLog([...events, manifest], state, { ...session.env, ...env });
      const subfolder = relative(state.root, state.dir);
      const hasUncommitted = workspace.uncommittedCommit !== undefined;
      const drafts = new Drafts(session.storage.workspaceDir);
      return writeArchive(file, { startCommit, head, hasUncommitted, subfolder, log, bundleFile }, drafts);
    });
  });
}

/** The file gives the branch and the history. Every setting and right comes from this machine. */
export function importSession(
  registry: Registry,
  request: { file: string; dir: string; name?: string; env: Environment },
  signal: AbortSignal,
): Promise<Session> {
  const { shared } = registry;
  const { file, env } = request;
  [file, request.dir].forEach(requireAbsolute);
  if (request.name !== undefined) checkName(request.name);
  return withBundleFile(shared, async (bundleFile) => {
    const { log, subfolder, ...source } = await readArchive(file, bundleFile);
    const [created, ...history] = parseLog(file, log);
    const named = await findProject(request.dir, env);
    const inside = resolve(named.root, subfolder);
    const there =
      named.dir === named.root &&
      isWithin(inside, named.root) &&
      existsSync(inside) &&
      (await findProject(inside, env));
    const project = there && there.root === named.root ? there : named;
    const [{ options }, branches] = await Promise.all([
      shared.settings.resolve(project, {}, env),
      takenBranches(project, env),
    ]);
    const sandbox = await shared.sandboxes.choose(options.sandbox, env);
    const copyDependencies = await shared.sandboxes.runsHostBinaries(sandbox, project.root, options.image);
    const isTaken = (one: string): boolean => registry.isTaken(one) || branches.has(branchOf(one));
    const name = request.name
      ? chooseName(registry, request, project, branches)
      : freeName(slugOf(created.name) || 'imported', isTaken);

    return registry.addImported(name, async (session) => {
      session.env = env;
      const settled = { name, project, sandbox, options, env, copyDependencies };
      const workspace = await importWorkspace(workspaceSpec(session, settled, signal), source);
      const { commits, files } = await workspace.summary().finally(() => workspace.release());
      session.create(createdEvent(session, settled), [
        ...history,
        { kind: 'session.imported', sandbox, options, startCommit: source.startCommit, commits, files },
      ]);
      session.journal.emit({ kind: 'session.ended', reason: 'stopped' });
    });
  });
}

/** An event that is not what its kind should be keeps its number, as a notice. */
function parseLog(file: string, log: Buffer): [Extract<EventBody, { kind: 'session.created' }>, ...EventBody[]] {
  const [first, ...rest] = log.toString().trimEnd().split('\n').map(parseEvent);
  if (first?.kind !== 'session.created')
    throw new SandporchError('failed', `The log in ${file} is damaged. Export the session again.`);
  if (first.version > LOG_VERSION)
    throw new SandporchError('version', `${file} was exported by a newer Sandporch. Upgrade to import it.`);
  return [first, ...rest];
}

function parseEvent(line: string, index: number): EventBody {
  try {
    const value: unknown = JSON.parse(line);
    const event = SessionEvent.parse(value);
    // A log from elsewhere has no say in where the project is here.
    if (event.kind === 'session.moved') return { kind: 'notice', level: 'info', text: 'The project was moved.' };
    const pointsAhead = event.kind === 'rewound' && event.to > index;
    if (
      !pointsAhead &&
      !isTooDeep(value, LIMITS.importedEventDepth) &&
      (index === 0 || event.kind !== 'session.created')
    )
      return event;
  } catch {
    // It becomes the notice below.
  }
  return { kind: 'notice', level: 'warning', text: `Event ${index + 1} of the imported log could not be read.` };
}

function isTooDeep(value: unknown, levels: number): boolean {
  return (
    typeof value === 'object' &&
    value !== null &&
    (levels === 0 || Object.values(value).some((inner) => isTooDeep(inner, levels - 1)))
  );
}

function requireAbsolute(path: string): void {
  if (!isAbsolute(path)) throw new SandporchError('invalid-arguments', `Give an absolute path, not ${path}.`);
}

async function withBundleFile<T>(shared: SharedResources, use: (file: string) => Promise<T>): Promise<T> {
  await mkdir(bundlesDir(shared), { recursive: true });
  const folder = await mkdtemp(join(bundlesDir(shared), 'bundle-'));
  return use(join(folder, 'branch.bundle')).finally(() => removeTree(folder));
}
