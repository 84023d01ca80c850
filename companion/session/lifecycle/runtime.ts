import { EventEmitter, once, setMaxListeners } from 'node:events';
import { createEgress, type Egress } from '../../egress';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import type { Restart } from '../../sandbox/types';
import { removeTree } from '../../system/remove';
import { openTerminals, runCommand, type Terminals } from '../../terminal';
import type { Copy, Workspace } from '../../workspace/types';
import { type SessionSandbox, SandboxLauncher } from '../sandboxes/launcher';
import { warnOfGaps } from '../sandboxes/gaps';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { ProjectSetup } from '../sandboxes/project-setup';
import { type Run, startServices, warnOfSetupFiles } from '../sandboxes/provision';
import type { Questions } from '../conversation/questions';
import {
  runAllSteps,
  commitWork,
  fetchChangesUntil,
  pastOf,
  saveWithoutSandbox,
  savingMessage,
  takeCheckpoint,
} from './saving';
import { unlessAborted } from '../signals';
import type { SessionStorage } from '../log/storage';

/** In an emulated machine, a shell that nobody looks at would double the time of the first command. */
const MACHINE_SHELL_DELAY_MS = 1500;

/** Makes or reopens the working copy. It may say where that is before it is complete. */
export type OpenWorkspace = (signal: AbortSignal, onPlaced: (copy: Copy) => void) => Promise<Workspace>;

export interface RuntimeParts {
  shared: SharedResources;
  journal: Journal;
  storage: SessionStorage;
  questions: Questions;
  env(): Environment;
  openWorkspace: OpenWorkspace;
  /** The last step of starting. If it throws, the session never becomes ready. */
  beforeReady(running: Running): Promise<void>;
  onPersonCommand(command: string): void;
  /** Something that the session cannot do without has failed. */
  onFailure(error: SandporchError): void;
}

export interface Running {
  workspace: Workspace;
  box: SessionSandbox;
  terminals: Terminals;
}

/** The moving parts of an open session. It starts them side by side, and stops them with the work saved. */
export class Runtime {
  readonly egress: Egress;
  readonly launcher: SandboxLauncher;
  /** The pane comes first, so that people can watch the setup. */
  readonly terminals: Promise<Terminals>;
  private readonly workspace: Promise<Workspace>;
  private readonly box: Promise<SessionSandbox>;
  private readonly started: Promise<Running>;
  private readonly setup: ProjectSetup;
  private readonly lifetime = new AbortController();
  private running?: Running;
  private readonly restarts = new EventEmitter();
  private restarting?: Promise<Running>;

  constructor(private readonly parts: RuntimeParts) {
    const { shared, journal, storage, questions, env } = parts;
    const { options, root, name, sandbox } = journal.state;
    setMaxListeners(0, this.signal);
    this.egress = createEgress({
      options,
      clientEnv: env(),
      distDir: shared.distDir,
      ask: (question, signal) => questions.ask(question, signal),
      remember: (rule) => shared.settings.rememberHost(root, rule),
      emit: journal.emit,
    });
    this.launcher = new SandboxLauncher({ shared, journal, storage, env, egress: this.egress });
    const isNew = journal.state.startCommit === undefined;
    this.setup = this.projectSetup(isNew);
    let onPlaced!: (copy: Copy) => void;
    const placed = new Promise<Copy>((resolve) => (onPlaced = resolve));
    this.workspace = parts.openWorkspace(this.signal, onPlaced).then((opened) => opened.knowing(pastOf(journal)));
    const filled = this.workspace.then(async (workspace) => {
      // The host writes into a copy only before any command has run in it.
      if (isNew) await this.setup.restore(workspace.copyDir);
      return workspace;
    });
    this.box = Promise.race([placed, filled]).then((copy) => this.launcher.launch(copy, 'main', this.signal, filled));
    const guest = this.box.then(async (box) => {
      await (await this.workspace).track(box.guest, box.ownCopy);
      return box.guest;
    });
    this.terminals = openTerminals({
      title: sandbox === 'host' ? `${name} (host mode: no isolation)` : name,
      socketDir: storage.socketDir,
      distDir: shared.distDir,
      clientEnv: env(),
      options,
      guest,
      shellDelayMs: sandbox === 'vm' ? MACHINE_SHELL_DELAY_MS : 0,
      emit: journal.emit,
      fork: () => this.fork(),
      followEvents: (listener) => {
        journal.events.forEach((event) => listener(event));
        return journal.listen((update) => void ('seq' in update && listener(update)));
      },
      onPersonCommand: parts.onPersonCommand,
      onDied: (cause) => parts.onFailure(new SandporchError('failed', `The session's tmux server died: ${cause}`)),
    });
    this.started = Promise.all([this.workspace, this.box, this.terminals, guest]).then(([workspace, box, terminals]) =>
      this.provision({ workspace, box, terminals }),
    );
    this.started.catch((error: unknown) => {
      parts.onFailure(error instanceof SandporchError ? error : new SandporchError('failed', messageOf(error)));
    });
  }

  /** Fires when the session begins to close. */
  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  /** Undefined until the session is ready. */
  get now(): Running | undefined {
    return this.running;
  }

  ready(signal = this.signal): Promise<Running> {
    if (this.restarting) return unlessAborted(this.restarting, signal);
    return this.running ? Promise.resolve(this.running) : unlessAborted(this.started, signal);
  }

  /** Resolves once the sandbox has gone down and is ready again. */
  async nextRestart(signal: AbortSignal): Promise<void> {
    await once(this.restarts, 'restart', { signal });
    await this.ready(signal);
  }

  /** Saves the work and ends all use of the sandbox's copy, which may then be destroyed. The session must close next. */
  async abandonCopy(): Promise<void> {
    await this.checkpoint(true);
    this.restarting = Promise.reject(new SandporchError('ended', 'The session is closing.'));
    this.restarting.catch(() => undefined);
    // A checkpoint that was under way ends first.
    await (await this.workspace).summary();
  }

  async checkpoint(full = false): Promise<number | undefined> {
    return takeCheckpoint(this.parts.journal, (await this.ready()).workspace, full);
  }

  async commit(message = savingMessage(this.parts.journal.state)): ReturnType<typeof commitWork> {
    await this.checkpoint(true);
    return commitWork(this.parts.journal, await this.workspace, message);
  }

  projectSetup(untouched: boolean): ProjectSetup {
    return new ProjectSetup(this.parts.shared, this.parts.journal, untouched);
  }

  /** Runs Sandporch's own commands where people can watch. */
  inPane(terminals: Terminals, signal: AbortSignal): Run {
    return (guest, command, seconds) =>
      terminals.run({ guest, command, timeoutMs: seconds * 1000, signal, noInput: true, by: 'sandporch' });
  }

  outOfSight(signal: AbortSignal): Run {
    return (guest, command, seconds) =>
      runCommand(guest, { command, timeoutMs: seconds * 1000, signal, noInput: true });
  }

  /** A failed setup or service leaves the session open, since the task may be to mend it. Gives what failed. */
  startServices({ box }: Running): Promise<string | undefined> {
    const { services = [] } = this.parts.journal.state.options;
    return this.warnOfFailure(startServices(box, services, this.outOfSight(this.signal)));
  }

  interrupt(reason: SandporchError): void {
    this.lifetime.abort(reason);
  }

  /** Commits what is there and ends everything. Called once, after `interrupt`. Says whether the work is saved. */
  async stop(): Promise<boolean> {
    const { journal, storage, shared, env } = this.parts;
    await this.started.catch(() => undefined);
    const isRestarting = this.restarting !== undefined;
    const [workspace, box, terminals] = await Promise.all([
      this.workspace.catch(() => undefined),
      this.box.catch(() => undefined),
      this.terminals.catch(() => undefined),
    ]);
    const isNew = journal.state.startCommit === undefined;
    const last = journal.events.findLast(({ kind }) => kind === 'session.ended' || kind === 'session.saved');
    // A resumed copy may hold changes even if no sandbox started on it this time.
    const isUntouched = !box && !(last?.kind === 'session.ended' && last.unsaved);
    let complete = isUntouched;
    if (workspace && this.running && !isRestarting) {
      await terminals?.stopBackground().catch(() => undefined);
      complete = await takeCheckpoint(journal, workspace, true).then(
        () => true,
        () => false,
      );
    }
    await runAllSteps(journal, {
      'close the terminals': () => terminals?.close(),
      'stop the sandbox': () => box?.stop(),
      'close the network': () => this.egress.close(),
    });
    const launcher = new SandboxLauncher({ shared, journal, storage, env });
    const isSaved = !workspace || (await saveWithoutSandbox(journal, workspace, launcher, complete));
    await runAllSteps(journal, {
      'delete the unused branch': () => isNew && workspace?.discard(),
      'release the working copy': () => workspace?.release(),
      'remove temporary files': () => removeTree(storage.temporaryDir),
    });
    return isNew || isUntouched || (isSaved && workspace !== undefined);
  }

  private async provision(running: Running): Promise<Running> {
    const { journal, onFailure } = this.parts;
    const { workspace, box, terminals } = running;
    void box.died.then((cause) => onFailure(new SandporchError('sandbox', `The sandbox died: ${cause}`)));
    for (const { message } of box.warnings) journal.notice('warning', message);
    const { setup } = journal.state.options;
    const isNew = journal.state.startCommit === undefined;
    if (isNew && !journal.state.parent) await warnOfGaps(journal, workspace, box.guest, this.signal);
    let setupFailure: string | undefined;
    if (setup) {
      journal.emit({ kind: 'session.progress', text: "Running the project's setup" });
      setupFailure = await this.warnOfFailure(
        this.setup.run(box, this.inPane(terminals, this.signal), this.outOfSight(this.signal)),
      );
    }
    const serviceFailure = await this.startServices(running);
    // A resumed copy may hold changes that were never taken in.
    if (setup || !isNew || journal.state.options.services?.length) await takeCheckpoint(journal, workspace, true);
    if (isNew) await warnOfSetupFiles(journal, workspace);
    await this.parts.beforeReady(running);
    this.signal.throwIfAborted();
    this.running = running;
    box.onRestart((restart) => {
      const restarting = (this.restarting = restart.then((done) => this.reattachAfterRestart(running, done)));
      this.restarts.emit('restart');
      restarting
        .then(
          () => this.restarting === restarting && (this.restarting = undefined),
          // A death has its own report, with the cause.
          (error: unknown) =>
            restart.then(
              () => this.restarting === restarting && onFailure(new SandporchError('sandbox', messageOf(error))),
            ),
        )
        .catch(() => undefined);
    });
    if (box.ownCopy) void fetchChangesUntil(this.signal, () => this.checkpoint());
    const machine = box.machine && { desktop: box.machine.hasDesktop };
    journal.emit({
      kind: 'session.ready',
      startCommit: workspace.startCommit,
      machine,
      failure: setupFailure ?? serviceFailure,
    });
    return running;
  }

  /** Gives a restarted sandbox's new helper all that the old one had. */
  private async reattachAfterRestart(running: Running, { cause, isClean }: Restart): Promise<Running> {
    await this.egress.attach(running.box.guest, 'main');
    await running.workspace.trackAgain(isClean);
    running.terminals.main.revive();
    await this.startServices(running);
    this.parts.journal.notice(isClean ? 'info' : 'warning', `${cause} Its files are kept, and its processes are gone.`);
    return running;
  }

  private async warnOfFailure(step: Promise<void>): Promise<string | undefined> {
    try {
      await step;
      return undefined;
    } catch (error) {
      if (!(error instanceof SandporchError && error.code === 'setup')) throw error;
      this.parts.journal.notice('warning', error.message);
      if (this.parts.journal.state.options.model) this.parts.journal.emit({ kind: 'agent.told', text: error.message });
      return error.message;
    }
  }

  private async fork(): Promise<SessionSandbox> {
    await this.checkpoint();
    const workspace = await this.workspace;
    return this.launcher.launchClean(workspace, { revision: workspace.snapshot }, this.signal);
  }
}
