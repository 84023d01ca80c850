import * as vscode from 'vscode';
import { type Client, follow } from '../companion/client';
import { messageOf } from '../companion/protocol/errors';
import type { SessionEvent } from '../companion/protocol/events';
import { applyEvent, initialState, type SessionState } from '../companion/protocol/state';
import { LiveText, type Update } from '../companion/protocol/update';
import type { Companion } from './companion';
import { DisposableOwner } from './disposable-owner';

/** Reading a session's files takes a checkpoint, so a background job that keeps writing would otherwise spin the views. */
const FILES_CHANGED_MS = 300;

/** One session's log and state, followed across lost connections. */
export class Feed extends DisposableOwner {
  private readonly updated = this.own(new vscode.EventEmitter<Update[]>());
  /** Also fires, with an empty list, when the connection comes or goes. */
  readonly onDidUpdate = this.updated.event;
  readonly events: SessionEvent[] = [];
  state?: SessionState;
  live = new LiveText();
  /** Why the session cannot be followed just now. */
  problem?: string;
  private readonly lifetime = new AbortController();
  private backlogEnd = Infinity;

  constructor(
    readonly session: string,
    companion: Companion,
  ) {
    super();
    this.own({ dispose: () => this.lifetime.abort() });
    this.own(companion.onDidChange((client) => void this.read(client)));
    void this.read(companion.client);
  }

  /** False while the older events are still arriving. */
  get caughtUp(): boolean {
    return this.events.length >= this.backlogEnd;
  }

  nextUpdate(): Promise<void> {
    return new Promise((resolve) => {
      const listener = this.onDidUpdate(() => resolve(void listener.dispose()));
    });
  }

  private async read(client: Client | undefined): Promise<void> {
    this.live = new LiveText();
    if (!client) return this.report('Sandporch is not running.');
    const { session, events, lifetime } = this;
    try {
      this.backlogEnd = (await client.request('session.status', { session }, lifetime.signal)).lastSeq;
      this.report(undefined);
      for await (const updates of follow(client, session, events.length, lifetime.signal)) this.take(updates);
    } catch (error) {
      if (client.isOpen) this.report(messageOf(error));
    }
  }

  private take(updates: Update[]): void {
    for (const update of updates) {
      this.live.take(update);
      if ('live' in update) continue;
      this.events.push(update);
      if (update.kind === 'session.created') this.state = initialState(update);
      else this.state &&= applyEvent(this.state, update);
    }
    this.updated.fire(updates);
  }

  private report(problem: string | undefined): void {
    this.problem = problem;
    this.updated.fire([]);
  }
}

export interface Lease extends vscode.Disposable {
  feed: Feed;
}

/** Shares one feed among all that show a session, for as long as any does. */
export class Feeds extends DisposableOwner {
  private readonly filesChanged = this.own(new vscode.EventEmitter<string>());
  /** Fires with a followed session whose files have changed. */
  readonly onDidChangeFiles = this.filesChanged.event;
  private readonly open = new Map<string, { feed: Feed; users: number }>();

  constructor(private readonly companion: Companion) {
    super();
  }

  lease(session: string): Lease {
    const entry = this.open.get(session) ?? { feed: this.follow(session), users: 0 };
    this.open.set(session, entry);
    entry.users++;
    const dispose = (): void => {
      if (--entry.users > 0) return;
      this.open.delete(session);
      entry.feed.dispose();
    };
    return { feed: entry.feed, dispose };
  }

  /** The session's present state, from its whole log. */
  async stateOf(session: string): Promise<SessionState | undefined> {
    const lease = this.lease(session);
    const { feed } = lease;
    while (!feed.caughtUp && !feed.problem) await feed.nextUpdate();
    lease.dispose();
    return feed.state;
  }

  private follow(session: string): Feed {
    const feed = new Feed(session, this.companion);
    let snapshot: string | undefined;
    let timer: NodeJS.Timeout | undefined;
    feed.onDidUpdate(() => {
      if (!feed.caughtUp || feed.state?.snapshot === snapshot) return;
      snapshot = feed.state?.snapshot;
      timer ??= setTimeout(() => {
        timer = undefined;
        this.filesChanged.fire(session);
      }, FILES_CHANGED_MS);
    });
    return feed;
  }
}

/** Holds a lease on each of a changing set of sessions. */
export class LeaseSet implements vscode.Disposable {
  private readonly leases = new Map<string, Lease>();

  constructor(
    private readonly feeds: Feeds,
    private readonly onUpdate?: (feed: Feed, updates: Update[]) => void,
  ) {}

  feedOf(session: string): Feed | undefined {
    return this.leases.get(session)?.feed;
  }

  keepOnly(sessions: string[]): void {
    const wanted = new Set(sessions);
    for (const [session, lease] of this.leases) {
      if (wanted.delete(session)) continue;
      this.leases.delete(session);
      lease.dispose();
    }
    for (const session of wanted) {
      const lease = this.feeds.lease(session);
      const { feed } = lease;
      const listener = feed.onDidUpdate((updates) => this.onUpdate?.(feed, updates));
      this.leases.set(session, { feed, dispose: () => void vscode.Disposable.from(listener, lease).dispose() });
    }
  }

  dispose(): void {
    this.keepOnly([]);
  }
}
