import { SandporchError } from '../protocol/errors';
import type { PublishTarget } from '../protocol/options';
import type { Published } from '../protocol/report';
import { reportAsMarkdown } from '../protocol/report-text';
import type { Environment, Warning } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import { statusOf } from '../protocol/status';
import { reportOf } from '../protocol/status';
import { isScratch } from '../workspace';
import type { Applied, Workspace } from '../workspace/types';
import { isNamedProject } from './projects';
import type { Session } from './session';
import { headline, listSome } from './text';

/** Brings the branch's changes into the user's tree. */
export async function applyWork(
  { journal }: Session,
  workspace: Workspace,
  request: Parameters<Workspace['apply']>[0],
): Promise<Applied> {
  const commit = journal.state.commits.at(-1) ?? workspace.startCommit;
  const applied = await workspace.apply(request);
  if (applied.conflicts.length > 0 && !request.markers) {
    throw new SandporchError(
      'conflict',
      `Nothing was changed, because your own edits conflict with the work in: ${applied.conflicts.join(', ')}. ` +
        'Pass --markers to write conflict markers, or name the other files to apply only those.',
    );
  }
  if (!request.dryRun) journal.emit({ kind: 'applied', commit, whole: !request.files, files: applied.files });
  return { ...applied, warnings: [...applied.warnings, ...caveatsOf(journal.state)] };
}

/** How what is applied differs from what the user may take it for. */
function caveatsOf(state: SessionState): Warning[] {
  const caveats = reportOf(state).warnings.filter(({ code }) => ['changed-after-checks', 'not-saved'].includes(code));
  const files = heldBackWork(state);
  if (files.length === 0) return caveats;
  const message = `These were held back from the branch, and are not applied: ${listSome(files)}.`;
  return [...caveats, { code: 'held-back', message, files }];
}

export function heldBackWork({ heldBack }: SessionState): string[] {
  return heldBack.map(({ path }) => path).filter((path) => !isScratch(path));
}

export async function publishWork(
  session: Session,
  workspace: Workspace,
  request: { target: PublishTarget; env: Environment; signal: AbortSignal },
): Promise<Published> {
  session.requireBranch();
  const { journal } = session;
  const { state } = journal;
  const report = reportOf(state);
  const { gitDir, isOwnStorage, baseBranch, startCommit, uncommittedCommit, artifactsDir } = workspace;
  const { publish } = await import('../publish');
  const published = await publish({
    ...{ gitDir, isOwnStorage, baseBranch, startCommit, uncommittedCommit, artifactsDir },
    ...request,
    target: { ...state.options.publish, ...request.target },
    branch: state.branch,
    sessionId: state.session,
    root: state.root,
    title: headline(state.task ?? `Work from session ${state.name}`),
    body: reportAsMarkdown({ ...report, published: { errors: [] } }, statusOf(state).outcome === undefined),
    artifacts: report.artifacts,
  });
  journal.emit({ kind: 'published', published });
  return published;
}

/** Whether the branch has commits that no event of this kind has followed. */
export function hasWorkSince({ journal }: Session, kind: 'applied' | 'published'): boolean {
  const last = journal.events.findLast(
    (event) =>
      event.kind === 'committed' ||
      (kind === 'applied' && event.kind === 'applied' && event.whole) ||
      (kind === 'published' && event.kind === 'published' && event.published.errors.length === 0),
  );
  return last?.kind === 'committed' && last.commits.length > 0;
}

/** What happens by itself to saved work. A named project has no other owner, so it takes the work at once. */
export async function deliver(session: Session, workspace: Workspace): Promise<void> {
  const { root, options, hadDrivers } = session.journal.state;
  const { env } = session;
  if (isNamedProject(session.host, root) && !hadDrivers && hasWorkSince(session, 'applied')) {
    await applyWork(session, workspace, { markers: false, dryRun: false, env });
  }
  if (options.publish && hasWorkSince(session, 'published')) {
    if (hadDrivers)
      return session.journal.notice('info', 'Others have worked here, so publishing is left to the owner.');
    await publishWork(session, workspace, { target: {}, env, signal: session.removed });
  }
}

/** Whether all of the branch's work has been applied, or will be as the session closes. */
export function isInUsersFolder(session: Session): boolean {
  const { root, hadDrivers } = session.journal.state;
  const isDelivered = session.isActive && isNamedProject(session.host, root) && !hadDrivers;
  return isDelivered || !hasWorkSince(session, 'applied');
}
