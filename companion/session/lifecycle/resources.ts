import { setImmediate as nextTurn } from 'node:timers/promises';
import { SandporchError } from '../../protocol/errors';
import { capabilitiesOf, isHostMode } from '../../protocol/sandboxes';
import { openTerminals, type Terminals } from '../../terminal';
import type { Copy, Workspace } from '../../workspace/types';
import type { SessionRecord } from '../record';
import type { SandboxLauncher, SessionSandbox } from '../sandboxes/launcher';
import type { ProjectSetup } from '../sandboxes/project-setup';
import { recoveryContextOf } from './checkpoints';
import type { DisposableStack } from './cleanup';

/** In an emulated machine, a shell that nobody looks at would double the time of the first command. */
const MACHINE_SHELL_DELAY_MS = 1500;

/** Makes or reopens the working copy. It may say where that is before it is complete. */
export type OpenWorkspace = (signal: AbortSignal, onPlaced: (copy: Copy) => void) => Promise<Workspace>;

export interface Running {
  workspace: Workspace;
  box: SessionSandbox;
  terminals: Terminals;
}

export interface ResourceParts {
  session: SessionRecord;
  signal: AbortSignal;
  launcher: SandboxLauncher;
  setup: ProjectSetup;
  openWorkspace: OpenWorkspace;
  /** Hears of each resource as it opens, also when the start has failed by then. */
  onOpened(resource: Partial<Running>): void;
  fork(): Promise<SessionSandbox>;
  onPersonCommand(command: string): void;
  onFailure(error: SandporchError): void;
}

/** Opens the working copy, the sandbox and the terminals side by side, since a start is waited for. */
export async function openResources(stack: DisposableStack, parts: ResourceParts): Promise<Running> {
  const { session, signal, launcher, onOpened } = parts;
  const { journal } = session;
  const isNew = journal.state.startCommit === undefined;

  let onPlaced!: (copy: Copy) => void;
  const placed = new Promise<Copy>((resolve) => (onPlaced = resolve));
  const filled = parts.openWorkspace(signal, onPlaced).then(async (workspace) => {
    onOpened({ workspace: workspace.withRecovery(recoveryContextOf(journal)) });
    // The host writes into a copy only before any command has run in it.
    if (isNew) await parts.setup.restore(workspace.copyDir);
    return workspace;
  });
  // The workspace outlives the stack, as the work is saved after the sandbox has stopped.
  stack.defer('wait for the working copy', () => filled.catch(() => undefined));

  const launching = Promise.race([placed, filled]).then(async (copy) => {
    const box = await launcher.launch(copy, 'main', signal, filled);
    onOpened({ box });
    return box;
  });
  const guest = stack
    .adopt(launching, 'stop the sandbox', (box) => box.stop())
    .then(async (box) => {
      await (await filled).track(box.guest, box.ownCopy);
      return box.guest;
    });

  // Starting a program blocks, and the sandbox's takes longest, so that one goes first.
  const showing = nextTurn()
    .then(() => showTerminals(parts, guest))
    .then((terminals) => {
      onOpened({ terminals });
      return terminals;
    });
  void stack.adopt(showing, 'close the terminals', (terminals) => terminals.close());

  const [workspace, box, terminals] = await Promise.all([filled, launching, showing, guest]);
  return { workspace, box, terminals };
}

/** The pane does not wait for the sandbox, so that people can watch the setup. */
function showTerminals(parts: ResourceParts, guest: Promise<SessionSandbox['guest']>): Promise<Terminals> {
  const { shared, journal, storage, env } = parts.session;
  const { options, name, sandbox } = journal.state;
  return openTerminals({
    title: isHostMode(sandbox) ? `${name} (host mode: no isolation)` : name,
    socketDir: storage.socketDir,
    distDir: shared.distDir,
    clientEnv: env,
    options,
    guest,
    shellDelayMs: capabilitiesOf(sandbox).boots ? MACHINE_SHELL_DELAY_MS : 0,
    emit: journal.emit,
    fork: parts.fork,
    followEvents: (listener) => {
      journal.events.forEach((event) => listener(event));
      return journal.listen((update) => void ('seq' in update && listener(update)));
    },
    onPersonCommand: parts.onPersonCommand,
    onDied: (cause) => parts.onFailure(new SandporchError('failed', `The session's tmux server died: ${cause}`)),
  });
}
