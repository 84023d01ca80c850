import { sep } from 'node:path';
import * as vscode from 'vscode';
import type { Client } from '../companion/client';
import { messageOf } from '../companion/protocol/errors';
import type { SessionStatus } from '../companion/protocol/methods/session';
import { isHostMode } from '../companion/protocol/sandboxes';
import type { Companion } from './companion';
import { DisposableOwner } from './disposable-owner';

export interface Transition {
  before?: SessionStatus;
  after: SessionStatus;
}

/** The companion's sessions, kept up to date, and the one that this window's views show. */
export class Sessions extends DisposableOwner {
  private readonly changed = this.own(new vscode.EventEmitter<Transition[]>());
  readonly onDidChange = this.changed.event;
  private readonly removed = this.own(new vscode.EventEmitter<string>());
  readonly onDidRemove = this.removed.event;
  private readonly switched = this.own(new vscode.EventEmitter<string>());
  /** Fires with the session that the user has turned to. */
  readonly onDidSwitch = this.switched.event;
  private readonly known = new Map<string, SessionStatus>();
  private chosen?: string;
  /** The list that was asked for on the latest connection. */
  private listing?: Promise<void>;

  constructor(
    private readonly companion: Companion,
    private readonly log: vscode.LogOutputChannel,
  ) {
    super();
    this.own(companion.onDidChange((client) => (client ? (this.listing = this.list(client)) : this.lost())));
  }

  /** Those that wait for the user first, then this window's, then the newest. */
  get all(): SessionStatus[] {
    const waiting = this.waitingWithAncestors();
    return [...this.known.values()].sort(
      (a, b) =>
        Number(waiting.has(b)) - Number(waiting.has(a)) || Number(isHere(b)) - Number(isHere(a)) || newestFirst(a, b),
    );
  }

  get current(): SessionStatus | undefined {
    return this.get(this.chosen) ?? this.childrenOf(undefined).sort(newestFirst).find(isHere);
  }

  /** With no session, those at the top. A child whose parent was removed is one of them. */
  childrenOf(session: string | undefined): SessionStatus[] {
    const children = this.all.filter(({ parent }) => this.get(parent)?.session === session);
    // In the order in which the parent started them.
    return session === undefined ? children : children.sort(newestFirst).reverse();
  }

  hasChildren(session: string): boolean {
    return [...this.known.values()].some(({ parent }) => parent === session);
  }

  get(session: string | undefined): SessionStatus | undefined {
    return session === undefined ? undefined : this.known.get(session);
  }

  choose(session: string): void {
    if (this.chosen === session) return;
    this.chosen = session;
    this.switched.fire(session);
    this.changed.fire([]);
  }

  /** Starts the companion if need be, and waits for its list. */
  async load(): Promise<void> {
    await this.companion.ensure();
    await this.listing;
  }

  update(changed: SessionStatus[], removed: string[]): void {
    const transitions = changed.map((after) => ({ before: this.known.get(after.session), after }));
    for (const status of changed) this.known.set(status.session, status);
    for (const session of removed) if (this.known.delete(session)) this.removed.fire(session);
    this.changed.fire(transitions);
  }

  private waitingWithAncestors(): Set<SessionStatus> {
    const waiting = new Set(
      [...this.known.values()].filter((status) => status.state === 'waiting' && !isJoined(status)),
    );
    for (const status of waiting) waiting.add(this.get(status.parent) ?? status);
    return waiting;
  }

  private async list(client: Client): Promise<void> {
    try {
      this.update(await client.request('session.watchList', {}), []);
    } catch (error) {
      this.log.warn(messageOf(error));
    }
  }

  private lost(): void {
    const hadWork = this.all.some(({ state }) => state !== 'ended');
    this.known.clear();
    this.changed.fire([]);
    if (hadWork) void this.companion.reviveIfCrashed();
  }
}

function newestFirst(a: SessionStatus, b: SessionStatus): number {
  return b.createdAt.localeCompare(a.createdAt);
}

/** Whether a session works on one of this window's folders. */
export function isHere({ dir }: Pick<SessionStatus, 'dir'>): boolean {
  const within = (inner: string, outer: string): boolean => (inner + sep).startsWith(outer + sep);
  return (vscode.workspace.workspaceFolders ?? []).some(
    ({ uri }) => within(dir, uri.fsPath) || within(uri.fsPath, dir),
  );
}

export function isJoined({ room }: Pick<SessionStatus, 'room'>): boolean {
  return room !== undefined && room.role !== 'owner';
}

/** A session's name, marked if nothing isolates it. */
export function titleOf({ name, sandbox }: Pick<SessionStatus, 'name' | 'sandbox'>): string {
  return isHostMode(sandbox) ? `${name} (host mode)` : name;
}
