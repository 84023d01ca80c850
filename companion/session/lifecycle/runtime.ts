import { setMaxListeners } from 'node:events';
import { createEgress, type Egress } from '../../egress';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Restart } from '../../sandbox/types';
import { runCommand, type Terminals } from '../../terminal';
import { Web } from '../../web';
import type { Questions } from '../conversation/questions';
import { hostGrantsOf } from '../host-grants';
import type { Journal } from '../log/journal';
import type { SessionRecord } from '../record';
import { warnOfGaps } from '../sandboxes/gaps';
import { type SessionSandbox, SandboxLauncher } from '../sandboxes/launcher';
import { ProjectSetup } from '../sandboxes/project-setup';
import { type Run, startServices, warnOfSetupFiles } from '../sandboxes/provision';
import { unlessAborted, withAnySignal } from '../../protocol/signals';
import type { CommitReason } from '../commit-requests';
import { commitWork, fetchChanges, takeCheckpoint } from './checkpoints';
import { DisposableStack, runAllSteps } from './cleanup';
import type { Lifecycle } from './lifecycle';
import { openResources, type OpenWorkspace, type Running } from './resources';
import { discardEmptyBranch, release, save } from './save';

export type { Running };

export interface RuntimeParts {
  session: SessionRecord;
  lifecycle: Lifecycle<object>;
  /** Fires when the session is asked to close. */
  signal: AbortSignal;
  questions: Questions;
  openWorkspace: OpenWorkspace;
  /** The last step of starting. If it throws, the session never becomes ready. */
  beforeReady(running: Running): Promise<void>;
  onPersonCommand(command: string): void;
  /** Something that the session cannot do without has failed. */
  onFailure(error: SandporchError): void;
}

/** An open session's working copy, sandbox, terminals and network. */
export class Runtime {
  readonly signal: AbortSignal;
  readonly egress: Egress;
  readonly web: Web;
  readonly launcher: SandboxLauncher;
  private readonly journal: Journal;
  private readonly stack: DisposableStack;
  /** What has opened so far. A start that fails leaves only some. */
  private readonly opened: Partial<Running> = {};

  constructor(private readonly parts: RuntimeParts) {
    const { session, questions } = parts;
    const { shared, journal, storage } = session;
    const { options } = journal.state;
    this.journal = journal;
    this.signal = parts.signal;
    setMaxListeners(0, this.signal);
    this.egress = createEgress({
      options,
      clientEnv: session.env,
      ask: (question, signal) => questions.ask(question, signal),
      grants: hostGrantsOf(session),
      emit: journal.emit,
    });
    this.web = new Web(this.egress.outbound, { options, clientEnv: session.env, distDir: shared.distDir });
    this.stack = new DisposableStack(journal);
    this.stack.defer('close the network', () => this.egress.close());
    this.launcher = new SandboxLauncher({ shared, journal, storage, env: () => session.env, egress: this.egress });
  }

  /** Undefined until the session is ready, and once its sandbox is given up. */
  get now(): Running | undefined {
    return this.parts.lifecycle.stageOf(this.signal)?.running;
  }

  /** There before the session is ready, so that people can watch the setup. */
  get terminals(): Promise<Terminals> {
    return this.parts.lifecycle.until(() => this.opened.terminals, this.signal);
  }

  /** Waits out a start or a restart. */
  async ready(signal = this.signal): Promise<Running> {
    const usable = (): Running | undefined => (this.isRestarting ? undefined : this.now);
    return usable() ?? withAnySignal([signal, this.signal], (any) => this.parts.lifecycle.until(usable, any));
  }

  /** Resolves once the sandbox has gone down and is ready again. */
  async nextRestart(signal: AbortSignal): Promise<void> {
    await this.parts.lifecycle.until(() => this.isRestarting, signal);
    await this.ready(signal);
  }

  /** Resolves once a file may have changed since the last checkpoint, or the sandbox cannot be asked. */
  async nextChange(): Promise<void> {
    await this.ready()
      .then(({ box }) => box.guest.request('changes.wait', {}, this.signal))
      .catch(() => undefined);
  }

  async checkpoint(full = false): Promise<number | undefined> {
    return takeCheckpoint(this.journal, (await this.ready()).workspace, full);
  }

  async commit(reason?: CommitReason): ReturnType<typeof commitWork> {
    const { workspace } = await this.ready();
    await takeCheckpoint(this.journal, workspace, true);
    return commitWork(this.journal, workspace, reason);
  }

  projectSetup(untouched: boolean): ProjectSetup {
    return new ProjectSetup(this.parts.session.shared, this.journal, untouched);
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
    const { services = [] } = this.journal.state.options;
    return this.warnOfFailure(startServices(box, services, this.outOfSight(this.signal)));
  }

  /** From `starting` to `running`. If that fails, the session is asked to close. */
  start(): void {
    const { lifecycle, onFailure } = this.parts;
    void lifecycle.transition(async () => {
      if (this.signal.aborted) return;
      try {
        const setup = this.projectSetup(this.isNew);
        const running = await openResources(this.stack, {
          ...this.parts,
          setup,
          launcher: this.launcher,
          fork: () => this.fork(),
          onOpened: (resource) => {
            Object.assign(this.opened, resource);
            lifecycle.wake();
          },
        });
        void running.box.died.then((cause) => onFailure(new SandporchError('sandbox', `The sandbox died: ${cause}`)));
        const failure = await this.provision(running, setup);
        this.signal.throwIfAborted();
        this.becomeReady(running, failure);
      } catch (error) {
        onFailure(error instanceof SandporchError ? error : new SandporchError('failed', messageOf(error)));
      }
    });
  }

  /** From `running` to `closing`, with the files read, so that the sandbox's copy may be destroyed. Close next. */
  abandonCopy(): Promise<void> {
    const { lifecycle } = this.parts;
    return lifecycle.transition(async () => {
      const { workspace } = this.requireRunning();
      await takeCheckpoint(this.journal, workspace, true);
      lifecycle.advance({ phase: 'closing' });
      // A checkpoint that was under way ends first.
      await workspace.summary();
    });
  }

  /** For a transition that starts from `running`. */
  requireRunning(): Running {
    this.signal.throwIfAborted();
    const stage = this.parts.lifecycle.stageOf(this.signal);
    if (stage?.phase === 'running') return stage.running;
    throw new SandporchError('refused', `The session is ${stage?.phase ?? 'closed'}. Try again in a moment.`);
  }

  /** The end of `closing`: stops everything and saves the work. Says whether it is saved. */
  async stop(): Promise<boolean> {
    const { session } = this.parts;
    const { journal, isNew } = this;
    const isRead = await this.takeLastCheckpoint();
    await this.stack.dispose();

    const { workspace, box } = this.opened;
    const last = journal.events.findLast(({ kind }) => kind === 'session.ended' || kind === 'session.saved');
    // A resumed copy may hold changes even if no sandbox started on it this time.
    const isUntouched = !box && !(last?.kind === 'session.ended' && last.unsaved);
    const isSaved = workspace && (await save(session, workspace, isRead || isUntouched ? 'snapshot' : 'copy'));
    if (isNew) await runAllSteps(journal, { 'delete the unused branch': () => workspace?.discard() });
    else if (isSaved) await discardEmptyBranch(session, workspace);
    await release(session, workspace);
    return isNew || isUntouched || isSaved === true;
  }

  private get isNew(): boolean {
    return this.journal.state.startCommit === undefined;
  }

  private get isRestarting(): boolean {
    return this.parts.lifecycle.stageOf(this.signal)?.phase === 'restarting';
  }

  /** Says whether that worked. If not, the copy is read after the sandbox has stopped. */
  private async takeLastCheckpoint(): Promise<boolean> {
    const running = this.now;
    if (!running) return false;
    await running.terminals.stopBackground().catch(() => undefined);
    return takeCheckpoint(this.journal, running.workspace, true).then(
      () => true,
      () => false,
    );
  }

  /** Runs the project's setup and services. Gives what failed of those. */
  private async provision(running: Running, projectSetup: ProjectSetup): Promise<string | undefined> {
    const { journal, signal, isNew } = this;
    const { workspace, box, terminals } = running;
    for (const { message } of box.warnings) journal.notice('warning', message);
    const { setup, services } = journal.state.options;
    if (isNew && !journal.state.parent) await warnOfGaps(journal, workspace, box.guest, signal);
    let setupFailure: string | undefined;
    if (setup) {
      journal.emit({ kind: 'session.progress', text: "Running the project's setup" });
      setupFailure = await this.warnOfFailure(
        projectSetup.run(box, this.inPane(terminals, signal), this.outOfSight(signal)),
      );
    }
    const serviceFailure = await this.startServices(running);
    // A resumed copy may hold changes that were never taken in.
    if (setup || !isNew || services?.length) await takeCheckpoint(journal, workspace, true);
    if (isNew) await warnOfSetupFiles(journal, workspace);
    await this.parts.beforeReady(running);
    return setupFailure ?? serviceFailure;
  }

  private becomeReady(running: Running, failure: string | undefined): void {
    const { workspace, box } = running;
    this.parts.lifecycle.advance({ phase: 'running', running });
    this.followRestarts(running);
    if (box.ownCopy) void fetchChanges(this);
    const machine = box.machine && { desktop: box.machine.hasDesktop };
    this.journal.emit({ kind: 'session.ready', startCommit: workspace.startCommit, machine, failure });
  }

  /** From `running` to `restarting` and back, each time that the sandbox goes down. */
  private followRestarts(running: Running): void {
    const { lifecycle, onFailure } = this.parts;
    let latest: Promise<Restart>;
    running.box.onRestart((restart) => {
      latest = restart;
      // A sandbox that does not come back reports its own death, with the cause.
      const comeBack = unlessAborted(restart, this.signal).catch(() => undefined);
      void lifecycle.transition(async () => {
        if (lifecycle.stageOf(this.signal)?.phase === 'running') lifecycle.advance({ phase: 'restarting', running });
        const done = this.isRestarting && (await comeBack);
        if (!done) return;
        try {
          await unlessAborted(this.reattachAfterRestart(running, done), this.signal);
          // If it has gone down again meanwhile, the next transition takes over.
          if (latest === restart) lifecycle.advance({ phase: 'running', running });
        } catch (error) {
          if (latest === restart) onFailure(new SandporchError('sandbox', messageOf(error)));
        }
      });
    });
  }

  /** Gives a restarted sandbox's new helper all that the old one had. */
  private async reattachAfterRestart(running: Running, { cause, isClean }: Restart): Promise<void> {
    await this.egress.attach(running.box.guest, 'main');
    await running.workspace.trackAgain(isClean);
    running.terminals.main.restartShell();
    await this.startServices(running);
    this.journal.notice(isClean ? 'info' : 'warning', `${cause} Its files are kept, and its processes are gone.`);
  }

  private async warnOfFailure(step: Promise<void>): Promise<string | undefined> {
    try {
      await step;
      return undefined;
    } catch (error) {
      if (!(error instanceof SandporchError && error.code === 'setup')) throw error;
      this.journal.notice('warning', error.message);
      if (this.journal.state.options.model) this.journal.emit({ kind: 'agent.told', text: error.message });
      return error.message;
    }
  }

  private async fork(): Promise<SessionSandbox> {
    const { workspace } = await this.ready();
    await takeCheckpoint(this.journal, workspace);
    return this.launcher.launchClean(workspace, { revision: workspace.snapshot }, this.signal);
  }
}
