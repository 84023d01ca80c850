import { setMaxListeners } from 'node:events';
import { SandporchError, toFailure } from '../protocol/errors';
import type { EventBody, EventOf } from '../protocol/events';
import type { EndReason } from '../protocol/events/session';
import type { SessionStatus } from '../protocol/methods/session';
import type { Environment } from '../protocol/shapes';
import { statusOf } from '../protocol/status';
import { branchDeleted, recordedStart } from '../workspace';
import type { Workspace } from '../workspace/types';
import { Children } from './children';
import { deliver } from './delivery';
import { EventLog } from './log/event-log';
import type { SharedResources } from './shared-resources';
import { Journal } from './log/journal';
import { logLostEvents, lostFirstEvent } from './log/lost-events';
import { OpenSession } from './lifecycle/open-session';
import { saveLeftovers } from './lifecycle/recovery';
import type { Registry } from './registry';
import type { OpenWorkspace } from './lifecycle/runtime';
import { runAllSteps, checkBranch, followBranch, reopenWorkspace } from './lifecycle/saving';
import { SessionStorage } from './log/storage';

export type Created = Omit<EventOf<'session.created'>, 'seq' | 'time'>;

/** One session, open or ended. */
export class Session {
  readonly shared: SharedResources;
  readonly storage: SessionStorage;
  /** The environment of the client that last started or steered it. It is never written down. */
  env: Environment = process.env as Environment;
  /** Whether its log had lost events when it was last read. */
  isDamaged = false;
  private opened?: OpenSession;
  private closing?: Promise<void>;
  /** An ended session's log stays in memory only while somebody uses it. */
  private loaded?: WeakRef<Journal>;
  private latest?: SessionStatus;
  private readonly gone = new AbortController();
  private readers: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly registry: Registry,
    readonly id: string,
    private readonly onChange: (session: Session) => void,
  ) {
    this.shared = registry.shared;
    this.storage = new SessionStorage(this.shared, id);
    setMaxListeners(0, this.removed);
  }

  /** Writes the log's first event, and any that it brings from elsewhere. */
  create(created: Created, history: EventBody[] = []): Journal {
    const log = EventLog.create(this.storage.logFile, this.storage.syncs);
    for (const event of [created, ...history]) log.append(event);
    log.flush();
    const journal = this.adopt(new Journal(log));
    this.writeSpare(journal);
    return journal;
  }

  get journal(): Journal {
    return this.loaded?.deref() ?? this.load();
  }

  get status(): SessionStatus {
    const journal = this.loaded?.deref();
    return journal
      ? statusOf(journal.state)
      : (this.latest ??= this.storage.readStatus() ?? statusOf(this.journal.state));
  }

  /** Fires when the session is removed. */
  get removed(): AbortSignal {
    return this.gone.signal;
  }

  /** True until it has finished closing. */
  get isActive(): boolean {
    return this.opened !== undefined;
  }

  get ifOpen(): OpenSession | undefined {
    return this.closing ? undefined : this.opened;
  }

  get open(): OpenSession {
    if (this.ifOpen) return this.ifOpen;
    throw this.hasEnded();
  }

  begin(keepOpen: boolean, workspace: OpenWorkspace): OpenSession {
    const { shared, storage, journal } = this;
    const opened: OpenSession = new OpenSession({
      ...{ shared, storage, journal, keepOpen },
      env: () => this.env,
      children: new Children(this, this.registry),
      openWorkspace: workspace,
      deliver: (saved) => deliver(this, saved),
      end: (reason, error) => void (this.opened === opened && this.close(reason, error)),
    });
    return (this.opened = opened);
  }

  /** Also brings back a deleted branch, which is all that it does to a session that is open. */
  async resume(env: Environment): Promise<void> {
    await this.closing;
    await this.readers;
    this.env = env;
    if (this.opened) return this.restoreBranch(this.opened.runtime.now?.workspace);
    this.removed.throwIfAborted();
    const { journal } = this;
    if (journal.state.startCommit === undefined) throw this.neverStarted();
    if (this.hasLostItsBranch()) throw this.branchTaken();
    this.storage.forgetStatus();
    this.latest = undefined;
    journal.emit({ kind: 'session.resumed' });
    this.begin(true, async (signal) => {
      const workspace = await reopenWorkspace(this);
      await this.restoreBranch(workspace);
      await workspace.prepare(signal);
      return workspace;
    });
  }

  /** Saves the work and ends the session. It never rejects: what fails is logged. */
  close(reason: EndReason, error?: SandporchError): Promise<void> {
    const { opened } = this;
    if (!opened) return Promise.resolve();
    const { journal } = this;
    const ending = reason === 'stopped' && opened.isAgentWorking ? 'cancelled' : reason;
    // Nothing is torn down before `closing` is set, since tearing down calls back here.
    return (this.closing ??= Promise.resolve().then(async () => {
      const why = error ?? new SandporchError('cancelled', 'The session was stopped.');
      let isSaved = false;
      await runAllSteps(journal, {
        'close the session': async () => (isSaved = await opened.close(why)),
        'deliver the work': () => opened.runtime.now && deliver(this, opened.runtime.now.workspace),
        'release the working copy': () => opened.runtime.now?.workspace.release(),
      });
      this.opened = this.closing = undefined;
      const unsaved = !isSaved || undefined;
      journal.emit({ kind: 'session.ended', reason: ending, error: error && toFailure(error), unsaved });
    }));
  }

  /** Tries again to save what could not be saved when the session ended. It never rejects. */
  async finishSaving(): Promise<void> {
    await this.inTurn(async () => {
      const { journal } = this;
      if (journal.state.ended?.unsaved && (await saveLeftovers(this))) journal.emit({ kind: 'session.saved' });
    });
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
    await this.opened?.settled();
    await this.closing;
  }

  /** Uses the workspace of an open or an ended session. An open one's changes are first taken in, or committed. */
  async withWorkspace<T>(need: 'checkpoint' | 'commit', use: (workspace: Workspace) => Promise<T>): Promise<T> {
    await this.closing;
    if (this.opened) {
      const { runtime } = this.opened;
      await runtime[need]();
      if (need === 'checkpoint') await this.catchUpWithBranch();
      return use((await runtime.ready()).workspace);
    }
    if (this.journal.state.startCommit === undefined) throw this.neverStarted();
    void this.finishSaving();
    return this.inTurn(async () => {
      const workspace = await reopenWorkspace(this);
      try {
        if (!this.journal.state.ended?.unsaved && !this.hasLostItsBranch()) await followBranch(this.journal, workspace);
        return await use(workspace);
      } finally {
        await workspace.release();
      }
    });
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

  async remove(): Promise<void> {
    await this.close('stopped');
    this.gone.abort(new SandporchError('not-found', 'The session was removed.'));
    await this.readers;
    await this.storage.remove();
  }

  /** Throws unless the branch of its name exists and is its own. */
  requireBranch(): void {
    const { branch, branchGone } = this.journal.state;
    if (this.hasLostItsBranch()) throw this.branchTaken();
    if (branchGone) throw branchDeleted(branch);
  }

  private branchTaken(): SandporchError {
    const { name, branch } = this.status;
    const way = `\`sandporch apply ${this.id}\` still brings this one's work into your files.`;
    return new SandporchError('conflict', `The branch ${branch} now belongs to a later session named ${name}. ${way}`);
  }

  private async restoreBranch(workspace: Workspace | undefined): Promise<void> {
    await workspace?.restoreBranch();
    if (workspace) await checkBranch(this.journal, workspace);
  }

  private load(): Journal {
    const { storage, id } = this;
    this.removed.throwIfAborted();
    const log = EventLog.read(storage.logFile, storage.syncs, () => lostFirstEvent(storage, id));
    this.isDamaged = log.isDamaged;
    const journal = this.adopt(new Journal(log));
    logLostEvents(journal, storage, log.isDamaged, this.latest?.state === 'ended');
    return journal;
  }

  private writeSpare({ events: [created], state: { startCommit } }: Journal): void {
    if (created?.kind === 'session.created') this.storage.writeSpare({ created, startCommit });
  }

  /** An ended session's workspace has one user at a time. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.readers.then(work);
    this.readers = done.catch(() => undefined);
    return done;
  }

  /** Its branch was deleted, and a later session has one of that name. */
  private hasLostItsBranch(): boolean {
    const { name, root, createdAt } = this.status;
    const isLater = ({ status }: Session): boolean => status.root === root && status.createdAt > createdAt;
    // A plain folder's sessions each have a repository of their own.
    return (
      this.registry.named(name).some(isLater) && recordedStart(this.storage.workspaceDir)?.origin.isOwnStorage === false
    );
  }

  private hasEnded(): SandporchError {
    const { name, ended } = this.journal.state;
    const cause = ended?.error ? ` (${ended.error.message})` : '';
    return new SandporchError(
      'ended',
      `Session ${name} has ended${cause}. Reopen it with \`sandporch resume ${name}\`.`,
    );
  }

  private neverStarted(): SandporchError {
    return new SandporchError(
      'ended',
      `Session ${this.status.name} never became ready, so it has no files. Start a new one.`,
    );
  }

  private adopt(journal: Journal): Journal {
    this.loaded = new WeakRef(journal);
    journal.listen((update) => {
      if (!('seq' in update) || this.removed.aborted) return;
      if (update.kind === 'session.ready') this.writeSpare(journal);
      if (journal.state.ended) this.latest = statusOf(journal.state);
      // A status ahead of the log would hide a crash from the next companion.
      if (journal.state.ended && journal.isWritten) this.storage.writeStatus(statusOf(journal.state));
      this.onChange(this);
    });
    return journal;
  }
}
