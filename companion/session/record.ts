import { setMaxListeners } from 'node:events';
import { SandporchError } from '../protocol/errors';
import type { EventBody, EventOf } from '../protocol/events';
import type { SessionStatus } from '../protocol/methods/session';
import type { Environment } from '../protocol/shapes';
import { statusOf } from '../protocol/status';
import { branchDeleted, recordedStart } from '../workspace';
import { EventLog } from './log/event-log';
import { Journal } from './log/journal';
import { logLostEvents, lostFirstEvent } from './log/lost-events';
import { SessionStorage } from './log/storage';
import type { SharedResources } from './shared-resources';

export type Created = Omit<EventOf<'session.created'>, 'seq' | 'time'>;

export interface RecordParts {
  shared: SharedResources;
  /** Every session that has this name. */
  named(name: string): SessionRecord[];
  onChange(): void;
}

/** What is stored of a session: its log and its folders. It needs no process. */
export class SessionRecord {
  readonly shared: SharedResources;
  readonly storage: SessionStorage;
  /** The environment of the client that last started or steered it. It is never written down. */
  env: Environment = process.env as Environment;
  /** Whether its log had lost events when it was last read. */
  isDamaged = false;
  protected readonly removal = new AbortController();
  /** An ended session's log stays in memory only while somebody uses it. */
  private loaded?: WeakRef<Journal>;
  private endedStatus?: SessionStatus;

  constructor(
    readonly id: string,
    private readonly recordParts: RecordParts,
  ) {
    this.shared = recordParts.shared;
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
      : (this.endedStatus ??= this.storage.readStatus() ?? statusOf(this.journal.state));
  }

  /** Fires when the session is removed. */
  get removed(): AbortSignal {
    return this.removal.signal;
  }

  /** Throws unless the branch of its name exists and is its own. */
  requireBranch(): void {
    const { branch, branchGone } = this.journal.state;
    this.refuseIfBranchTaken();
    if (branchGone) throw branchDeleted(branch);
  }

  protected refuseIfBranchTaken(): void {
    if (!this.isBranchTaken()) return;
    const { name, branch } = this.status;
    const way = `\`sandporch apply ${this.id}\` still brings this one's work into your files.`;
    throw new SandporchError('conflict', `The branch ${branch} now belongs to a later session named ${name}. ${way}`);
  }

  /** Its branch was deleted, and a later session has one of that name. */
  protected isBranchTaken(): boolean {
    const { name, root, createdAt } = this.status;
    const isLater = ({ status }: SessionRecord): boolean => status.root === root && status.createdAt > createdAt;
    // A plain folder's sessions each have a repository of their own.
    return (
      this.recordParts.named(name).some(isLater) &&
      recordedStart(this.storage.workspaceDir)?.origin.isOwnStorage === false
    );
  }

  protected forgetEndedStatus(): void {
    this.storage.forgetStatus();
    this.endedStatus = undefined;
  }

  private load(): Journal {
    const { storage, id } = this;
    this.removed.throwIfAborted();
    const log = EventLog.read(storage.logFile, storage.syncs, () => lostFirstEvent(storage, id));
    this.isDamaged = log.isDamaged;
    const journal = this.adopt(new Journal(log));
    logLostEvents(journal, storage, log.isDamaged, this.endedStatus?.state === 'ended');
    return journal;
  }

  private writeSpare({ events: [created], state: { startCommit } }: Journal): void {
    if (created?.kind === 'session.created') this.storage.writeSpare({ created, startCommit });
  }

  private adopt(journal: Journal): Journal {
    this.loaded = new WeakRef(journal);
    journal.listen((update) => {
      if (!('seq' in update) || this.removed.aborted) return;
      if (update.kind === 'session.ready') this.writeSpare(journal);
      if (journal.state.ended) this.endedStatus = statusOf(journal.state);
      // A status ahead of the log would hide a crash from the next companion.
      if (journal.state.ended && journal.isWritten) this.storage.writeStatus(statusOf(journal.state));
      this.recordParts.onChange();
    });
    return journal;
  }
}
