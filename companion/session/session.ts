import { SandporchError, toFailure } from '../protocol/errors';
import type { EndReason } from '../protocol/events/session';
import type { Environment } from '../protocol/shapes';
import type { Workspace } from '../workspace/types';
import { checkBranch, followBranch, reopenWorkspace } from './lifecycle/checkpoints';
import { runAllSteps } from './lifecycle/cleanup';
import { Lifecycle } from './lifecycle/lifecycle';
import { type ChildSessions, OpenSession } from './lifecycle/open-session';
import { saveLeftovers } from './lifecycle/recovery';
import type { OpenWorkspace } from './lifecycle/resources';
import { type RecordParts, SessionRecord } from './record';

export interface SessionParts extends RecordParts {
  children(): ChildSessions;
}

/** One session, open or ended. */
export class Session extends SessionRecord {
  private readonly lifecycle = new Lifecycle<OpenSession>();

  constructor(
    id: string,
    private readonly parts: SessionParts,
  ) {
    super(id, parts);
  }

  /** True until it has finished closing. */
  get isActive(): boolean {
    return this.lifecycle.state.open !== undefined;
  }

  get ifOpen(): OpenSession | undefined {
    return this.lifecycle.isClosing ? undefined : this.lifecycle.state.open;
  }

  get open(): OpenSession {
    if (this.ifOpen) return this.ifOpen;
    throw this.hasEnded();
  }

  /** From `ended` to `starting`. It returns at once, and the start goes on in the queue. */
  begin(keepOpen: boolean, openWorkspace: OpenWorkspace): OpenSession {
    const { lifecycle } = this;
    const children = this.parts.children();
    const open = lifecycle.begin(
      (signal) =>
        new OpenSession({
          ...{ session: this, lifecycle, signal, keepOpen, children, openWorkspace },
          end: (reason, error) => void (signal.aborted || this.close(reason, error)),
        }),
    );
    open.runtime.start();
    return open;
  }

  /** Also brings back a deleted branch, which is all that it does to a session that is open. */
  async resume(env: Environment): Promise<void> {
    await this.openOrEnded(
      ({ runtime }) => {
        this.env = env;
        return this.restoreBranch(runtime.now?.workspace);
      },
      async () => {
        const { journal } = this;
        this.refuseIfNeverStarted();
        this.refuseIfBranchTaken();
        this.env = env;
        this.forgetEndedStatus();
        journal.emit({ kind: 'session.resumed' });
        this.begin(true, async (signal) => {
          const workspace = await reopenWorkspace(this);
          await this.restoreBranch(workspace);
          await workspace.prepare(signal);
          return workspace;
        });
      },
    );
  }

  /** Saves the work and ends the session. It never rejects: what fails is logged. */
  close(reason: EndReason, error?: SandporchError): Promise<void> {
    const { lifecycle } = this;
    const ending = reason === 'stopped' && this.ifOpen?.isAgentWorking ? 'cancelled' : reason;
    const why = error ?? new SandporchError('cancelled', 'The session was stopped.');
    const closed = lifecycle.transition(async () => {
      const { state } = lifecycle;
      if (!state.open) return;
      // A resume that was ahead in the queue has not been interrupted yet.
      lifecycle.interrupt(why);
      if (state.phase !== 'closing')
        lifecycle.advance({ phase: 'closing', running: state.phase === 'running' ? state.running : undefined });
      const { journal } = this;
      let isSaved = false;
      await runAllSteps(journal, { 'close the session': async () => (isSaved = await state.open.close()) });
      lifecycle.end('ended');
      const unsaved = !isSaved || undefined;
      journal.emit({ kind: 'session.ended', reason: ending, error: error && toFailure(error), unsaved });
    });
    lifecycle.interrupt(why);
    return closed;
  }

  /** Tries again to save what could not be saved when the session ended. */
  async finishSaving(): Promise<void> {
    await this.openOrEnded(
      async () => undefined,
      () => this.saveIfUnsaved(),
    );
  }

  /** Resolves once commands can run. If it never became ready, throws what stopped it. */
  async ready(signal: AbortSignal): Promise<void> {
    const { journal } = this;
    await journal.until(({ ready, ended }) => ready || ended !== undefined, signal);
    const { ended } = journal.state;
    if (!ended) return journal.flush();
    const opening = journal.events.findLast(({ kind }) => kind === 'session.ready' || kind === 'session.resumed');
    throw ended.error && opening?.kind !== 'session.ready'
      ? new SandporchError(ended.error.code, ended.error.message)
      : this.hasEnded();
  }

  /** Resolves once the agent has stopped, its work is saved, and any closing that follows is done. */
  async settled(): Promise<void> {
    await this.lifecycle.state.open?.settled();
    await this.lifecycle.until(() => !this.lifecycle.isClosing);
  }

  /** Uses the workspace of an open or an ended session. An open one's changes are first taken in, or committed. */
  withWorkspace<T>(need: 'checkpoint' | 'commit', use: (workspace: Workspace) => Promise<T>): Promise<T> {
    return this.openOrEnded(
      async ({ runtime }) => {
        const { workspace } = await runtime.ready();
        await runtime[need]();
        if (need === 'checkpoint') await this.catchUpWithBranch();
        return use(workspace);
      },
      async () => {
        const { journal } = this;
        this.refuseIfNeverStarted();
        await this.saveIfUnsaved();
        const workspace = await reopenWorkspace(this);
        try {
          if (!journal.state.ended?.unsaved && !this.isBranchTaken()) await followBranch(journal, workspace);
          return await use(workspace);
        } finally {
          await workspace.release();
        }
      },
    );
  }

  /** Takes in the user's own commits on the branch, unless that would disturb something. It never rejects. */
  async catchUpWithBranch(): Promise<void> {
    const { ended } = this.journal.state;
    const workspace = this.ifOpen?.isAgentWorking ? undefined : this.ifOpen?.runtime.now?.workspace;
    // A verdict must not outlive a change that has not been taken in yet.
    if (workspace && this.journal.state.verification) await this.ifOpen?.runtime.checkpoint().catch(() => undefined);
    if (workspace) await followBranch(this.journal, workspace).catch(() => undefined);
    else if (ended && !ended.unsaved)
      await this.withWorkspace('checkpoint', async () => undefined).catch(() => undefined);
  }

  /** Closes the session if it is open, and does the work before anything can open it again. */
  async whileEnded<T>(work: () => Promise<T>): Promise<T> {
    const [, result] = await Promise.all([this.close('stopped'), this.lifecycle.transition(work)]);
    return result;
  }

  async remove(): Promise<void> {
    // Closing may publish, which the removal's signal would cut short.
    if (this.isActive) await this.close('stopped');
    this.removal.abort(new SandporchError('not-found', 'The session was removed.'));
    await this.whileEnded(async () => {
      if (this.lifecycle.state.phase === 'removed') return;
      await this.storage.remove();
      this.lifecycle.end('removed');
    });
  }

  /** Waits out a closing. The work for an ended session is a transition, so the session stays ended meanwhile. */
  private async openOrEnded<T>(ifOpen: (open: OpenSession) => Promise<T>, ifEnded: () => Promise<T>): Promise<T> {
    const { lifecycle } = this;
    for (;;) {
      if (this.ifOpen) return ifOpen(this.ifOpen);
      if (lifecycle.isClosing) {
        await lifecycle.until(() => !lifecycle.isClosing);
        continue;
      }
      const done = await lifecycle.transition(async () => {
        this.removed.throwIfAborted();
        return this.isActive ? undefined : { result: await ifEnded() };
      });
      if (done) return done.result;
    }
  }

  private async saveIfUnsaved(): Promise<void> {
    const { journal } = this;
    if (journal.state.ended?.unsaved && (await saveLeftovers(this))) journal.emit({ kind: 'session.saved' });
  }

  private async restoreBranch(workspace: Workspace | undefined): Promise<void> {
    await workspace?.restoreBranch();
    if (workspace) await checkBranch(this.journal, workspace);
  }

  private hasEnded(): SandporchError {
    const { name, ended } = this.journal.state;
    const cause = ended?.error ? ` (${ended.error.message})` : '';
    return new SandporchError(
      'ended',
      `Session ${name} has ended${cause}. Reopen it with \`sandporch resume ${name}\`.`,
    );
  }

  private refuseIfNeverStarted(): void {
    const { name, startCommit } = this.journal.state;
    if (startCommit === undefined)
      throw new SandporchError('ended', `Session ${name} never became ready, so it has no files. Start a new one.`);
  }
}
