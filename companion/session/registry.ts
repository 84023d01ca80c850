import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, SandporchError } from '../protocol/errors';
import type { SessionStatus } from '../protocol/methods/session';
import { removeTree } from '../system/remove';
import type { SharedResources } from './shared-resources';
import { discardCopy, recover, recoverWrites } from './lifecycle/recovery';
import type { ChildSessions } from './lifecycle/open-session';
import { Session } from './session';
import { bundlesDir, REMOVED, sessionsDir } from './log/storage';
import { listSome } from './text';

const SESSION_ID = /^[0-9a-f]{8}$/;

/** With no `session`, it was removed. */
export interface ListChange {
  id: string;
  session?: { readonly status: SessionStatus };
}
type ListListener = (change: ListChange) => void;

/** Every session of one home. */
export class Registry {
  private readonly sessions = new Map<string, { session: Session; name: string }>();
  private readonly listeners = new Set<ListListener>();
  private readonly importing = new Set<string>();
  private closed = false;

  constructor(
    readonly shared: SharedResources,
    private readonly childrenOf: (parent: Session, registry: Registry) => ChildSessions,
  ) {}

  /** Reads what is on disk, and saves the work of sessions that a killed companion left open. */
  async load(): Promise<void> {
    mkdirSync(sessionsDir(this.shared), { recursive: true, mode: 0o700 });
    await this.shared.sandboxes
      .reap(process.env as Record<string, string>)
      .catch((error: unknown) => console.error(error));
    const crashed: Session[] = [];
    const names = readdirSync(sessionsDir(this.shared));
    const leftovers = names
      .filter((name) => name.endsWith(REMOVED))
      .map((name) => join(sessionsDir(this.shared), name));
    for (const dir of [...leftovers, bundlesDir(this.shared)]) await removeTree(dir).catch(console.error);
    for (const id of names.filter((name) => SESSION_ID.test(name))) {
      const session = this.sessionWith(id);
      try {
        if (session.storage.isImporting || session.storage.isBlank) {
          await discardCopy(session);
          await session.storage.remove();
          continue;
        }
        const { name, state } = session.status;
        this.sessions.set(id, { session, name });
        if (state !== 'ended') crashed.push(session);
      } catch (error) {
        console.error(`Session ${id} cannot be opened and was left as it is: ${messageOf(error)}`);
      }
    }
    for (const { session } of this.sessions.values()) await recoverWrites(session);
    await Promise.all(crashed.map(recover));
  }

  /** Makes a session's folder. The caller writes its log at once, or removes it. */
  add(name: string): Session {
    if (this.closed) throw new SandporchError('refused', 'The companion is stopping. Try again in a moment.');
    const session = this.sessionWith(randomBytes(4).toString('hex'));
    mkdirSync(session.storage.dir, { mode: 0o700 });
    this.sessions.set(session.id, { session, name });
    return session;
  }

  /** Makes a session from elsewhere, whole or not at all. Nobody sees it until `fill` has written its log. */
  async addImported(name: string, fill: (session: Session) => Promise<void>): Promise<Session> {
    const session = this.add(name);
    this.importing.add(session.id);
    try {
      session.storage.isImporting = true;
      await session.storage.syncs.flush();
      await fill(session);
      await session.storage.syncs.flush();
      session.storage.isImporting = false;
      return session;
    } catch (error) {
      await discardCopy(session).catch(console.error);
      await this.remove(session);
      throw error;
    } finally {
      this.importing.delete(session.id);
    }
  }

  /** By id, name or unambiguous prefix. */
  find(wanted: string): Session {
    const byId = this.sessions.get(wanted);
    if (byId && !this.importing.has(wanted)) return byId.session;
    const all = this.whole;
    const named = all.filter(({ name }) => name === wanted);
    // A name that was used again means the open session, or the latest.
    const latest = named.find(({ session }) => session.isActive) ?? named.sort(byAge).at(-1);
    if (latest) return latest.session;
    const [first, ...others] = all.filter(
      ({ session, name }) => session.id.startsWith(wanted) || name.startsWith(wanted),
    );
    if (!first) {
      throw new SandporchError(
        'not-found',
        `There is no session ${JSON.stringify(wanted)}. \`sandporch list\` shows them.`,
      );
    }
    if (others.length === 0) return first.session;
    const names = [first, ...others].map(({ session, name }) => `${name} (${session.id})`);
    throw new SandporchError('usage', `${JSON.stringify(wanted)} could be ${listSome(names)}. Give more of it.`);
  }

  findIfAny(wanted: string): Session | undefined {
    try {
      return this.find(wanted);
    } catch {
      return undefined;
    }
  }

  /** Whether a session has this name, or is being imported under it. */
  isTaken(name: string): boolean {
    return [...this.sessions.values()].some((entry) => entry.name === name);
  }

  get(id: string): Session | undefined {
    return this.sessions.get(id)?.session;
  }

  named(name: string): Session[] {
    return this.whole.filter((entry) => entry.name === name).map(({ session }) => session);
  }

  /** Oldest first. */
  list(): SessionStatus[] {
    const all = this.whole.map(({ session }) => session.status);
    return all.sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  }

  get active(): Session[] {
    return [...this.sessions.values()].map(({ session }) => session).filter(({ isActive }) => isActive);
  }

  async remove(session: Session): Promise<void> {
    await session.remove();
    this.sessions.delete(session.id);
    this.announce({ id: session.id });
  }

  announce(change: ListChange): void {
    for (const listener of this.listeners) listener(change);
  }

  /** Hears of every event and removal. Returns the function that ends the listening. */
  listen(listener: ListListener): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  async closeAll(): Promise<void> {
    this.closed = true;
    await Promise.all(this.active.map((session) => session.close('stopped')));
  }

  private get whole(): { session: Session; name: string }[] {
    return [...this.sessions.values()].filter(({ session }) => !this.importing.has(session.id));
  }

  private sessionWith(id: string): Session {
    const session: Session = new Session(id, {
      shared: this.shared,
      named: (name) => this.named(name),
      onChange: () => this.announce({ id, session }),
      children: () => this.childrenOf(session, this),
    });
    return session;
  }
}

function byAge(a: { session: Session }, b: { session: Session }): number {
  return a.session.status.createdAt.localeCompare(b.session.status.createdAt);
}
