import { checkModelChoice } from '../../agent';
import { SandporchError } from '../../protocol/errors';
import { toWindowsPath } from '../../protocol/guest/windows';
import type { Options } from '../../protocol/options';
import { installedAgentOf } from '../../protocol/agent-choice';
import type { Actor, Environment, SandboxKind } from '../../protocol/shapes';
import { LOG_VERSION } from '../../protocol/version';
import type { Project, Workspace, WorkspaceSpec } from '../../workspace/types';
import type { Upload } from '../../protocol/attachments';
import { AttachmentStore } from '../conversation/attachments';
import { branchOf } from '../names';
import type { Registry } from '../registry';
import type { Created } from '../record';
import type { Session } from '../session';
import type { SharedResources } from '../shared-resources';
import { listSome } from '../text';

/** What has been settled about a new session. */
export interface Settled {
  name: string;
  project: Project;
  sandbox: SandboxKind;
  options: Options;
  env: Environment;
  copyDependencies: boolean;
  costGroup?: string;
  /** The group of attempts that it is one of. */
  group?: string;
  family?: { parent: string; depth: number; parentCheck?: string };
}

export interface Opening extends Settled {
  task?: { by: Actor; text: string; attachments?: Upload[] };
  keepOpen: boolean;
  createWorkspace(spec: WorkspaceSpec): Promise<Workspace>;
  /** Called once the log exists, before anything starts. */
  onCreated?(session: Session): void;
}

/** Makes a session and sets it going. It awaits nothing, so its name cannot be taken meanwhile. */
export function openSession(registry: Registry, opening: Opening): Session {
  const { task } = opening;
  const session = registry.add(opening.name);
  try {
    const journal = session.create(createdEvent(session, opening));
    session.env = opening.env;
    if (journal.state.windows) journal.notice('info', windowsNotice(opening.project.dir));
    opening.onCreated?.(session);
    const onWithheld = (paths: string[]): void => journal.notice('warning', withheldNotice(paths));
    const open = session.begin(opening.keepOpen, (signal, onPlaced) =>
      opening.createWorkspace({ ...workspaceSpec(session, opening, signal), onPlaced, onWithheld }),
    );
    if (task) {
      const attachments = new AttachmentStore(session.storage.dir).saveAll(task.attachments);
      journal.emit({ kind: 'message', ...task, attachments, intent: 'task' });
      open.startAgent();
    }
    return session;
  } catch (error) {
    registry.remove(session).catch(console.error);
    throw error;
  }
}

/** An MCP client is told the notices of a start, and may have listed the verbs before there was a session. */
function windowsNotice(dir: string): string {
  return `This session runs on Windows, in ${toWindowsPath(dir)}. Its commands are PowerShell, not bash.`;
}

export function withheldNotice(paths: string[]): string {
  return (
    `The sandbox has git's version of ${listSome(paths)}, without the edits that you keep local. ` +
    'To let those in, name the file under "include" in the settings.'
  );
}

export function createdEvent(
  { id, shared }: Session,
  { name, project, sandbox, options, costGroup, group, family }: Settled,
): Created {
  const { root, dir } = project;
  return {
    kind: 'session.created',
    version: LOG_VERSION,
    session: id,
    name,
    root,
    dir,
    branch: branchOf(name),
    sandbox,
    options,
    windows: shared.sandboxes.runsWindows(sandbox, options.image) || undefined,
    costGroup,
    group,
    ...family,
  };
}

export function workspaceSpec(session: Session, settled: Settled, signal: AbortSignal): WorkspaceSpec {
  return {
    ...sharedWorkspaceSpec(session.shared, settled, signal),
    storageDir: session.storage.workspaceDir,
    onProgress: (text) => void session.journal.emit({ kind: 'session.progress', text }),
  };
}

/** The part of a workspace's description that needs no session. */
export function sharedWorkspaceSpec(
  shared: SharedResources,
  settled: Settled,
  signal: AbortSignal,
): Omit<WorkspaceSpec, 'storageDir'> {
  const { name, project, options, env, copyDependencies } = settled;
  return {
    ...{ project, env, copyDependencies, signal },
    branch: branchOf(name),
    include: options.include ?? [],
    hiddenPaths: [shared.stateDir, shared.cacheDir, shared.runDir],
    cacheDir: shared.cacheDir,
    spares: shared.spares,
  };
}

/** An installed agent brings its own. */
export function requireModel({ model, agent }: Options, env: Environment): void {
  if (installedAgentOf({ agent })) return;
  if (!model) throw new SandporchError('usage', 'No model is set. Choose one of those that `sandporch models` lists.');
  checkModelChoice(model, env);
}
