import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { checkModelChoice } from '../../agent';
import { messageOf, SandporchError } from '../../protocol/errors';
import { SessionEvent } from '../../protocol/events';
import { parseInvitation } from '../../protocol/invitation';
import type { Dispatch } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import type { SessionStatus } from '../../protocol/methods/session';
import { checkMemberName } from '../../protocol/room';
import { type Environment, ModelChoice } from '../../protocol/shapes';
import { newSecret } from '../transport/ciphers';
import { sponsorProof } from '../transport/handshake';
import { RoomDialer } from '../transport/dialer';
import { freeName, slugOf } from '../../session/names';
import type { Registry } from '../../session/registry';
import { OwnerClient } from './owner-client';
import { addressOf } from '../owner/shared-rooms';
import { dispatchToRoom, type Resizers } from './forwarding';
import { Membership } from './membership';
import { type Created, localized, Mirror } from './mirror';
import { runOwnAgent } from './own-agent';

type JoinRequest = z.output<Methods['room.join']['params']>;

const Stored = z.object({
  version: z.literal(1),
  relay: z.string(),
  credentials: z.object({ room: z.string(), host: z.string(), secret: z.string() }),
  member: z.string(),
  model: ModelChoice.optional(),
  created: SessionEvent.refine((event) => event.kind === 'session.created'),
});
type Stored = z.infer<typeof Stored> & { created: Created };

interface Ending {
  id: string;
  reason: unknown;
}

/** The shared sessions that this home has joined. Each has a file, so that the next companion goes back in. */
export class JoinedRooms {
  private readonly all = new Map<string, Membership>();
  /** Why each that is over ended, by id and by name. */
  private readonly endings = new Map<string, Ending>();
  private readonly dir: string;

  constructor(private readonly registry: Registry) {
    this.dir = join(registry.shared.stateDir, 'rooms');
  }

  get isAnyConnected(): boolean {
    return [...this.all.values()].some(({ owner }) => owner.dialer.isConnected);
  }

  get memberships(): Membership[] {
    return [...this.all.values()];
  }

  list(): SessionStatus[] {
    return [...this.all.values()].map(({ status }) => status);
  }

  async load(env: Environment): Promise<void> {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    for (const file of readdirSync(this.dir)) {
      try {
        const stored = Stored.parse(JSON.parse(readFileSync(join(this.dir, file), 'utf8'))) as Stored;
        const owner = new OwnerClient(new RoomDialer(await addressOf(stored.relay, env), stored.credentials));
        this.add(stored, owner, env);
        owner.dialer.rejoin();
      } catch (error) {
        console.error(`The room in ${file} cannot be opened and was left as it is: ${messageOf(error)}`);
      }
    }
  }

  async join(
    { invite, as: member, password, agent, model, broughtBy, env }: JoinRequest,
    signal: AbortSignal,
  ): Promise<SessionStatus> {
    const { relay, needsPassword, ...invitation } = parseInvitation(invite);
    checkMemberName(member);
    if (needsPassword && password === undefined)
      throw new SandporchError('usage', 'This room has a password. Give it with --password.');
    if (model) checkModelChoice(model, env);
    const credentials = { ...invitation, secret: newSecret() };
    const person = agent || model ? this.sponsorIn(invitation.room, member, broughtBy) : undefined;
    const sponsor = person && {
      name: person.member,
      proof: sponsorProof(person.owner.dialer.own.secret, credentials.secret),
    };
    const owner = new OwnerClient(new RoomDialer(await addressOf(relay, env), credentials));
    await owner.dialer.join(
      { ...invitation, password: needsPassword ? password : undefined },
      { name: member, agent, model: model?.id.slice(0, 200), sponsor },
    );
    let stored: Stored;
    try {
      const [first] = (await owner.request('session.events', { since: 0, limit: 1 }, signal)).events;
      if (first?.kind !== 'session.created') throw new SandporchError('failed', "The owner's log has no beginning.");
      const id =
        /^[0-9a-f]{8}$/.test(first.session) && !this.isTaken(first.session)
          ? first.session
          : randomBytes(4).toString('hex');
      const name = freeName(slugOf(first.name) || 'shared', (one) => this.isTaken(one));
      stored = { version: 1, relay, credentials, member, model, created: localized(first, id, name) };
      writeFileSync(this.fileOf(id), `${JSON.stringify(stored)}\n`, { mode: 0o600 });
    } catch (error) {
      await owner.dialer.leave();
      throw error;
    }
    const membership = this.add(stored, owner, env);
    await membership.whileMember(signal, (signal) => membership.catchUp(signal));
    return membership.status;
  }

  /** Serves the calls for `wanted`, if that names a joined session or one whose room is over. */
  dispatchFor(wanted: string, resizers: Resizers): Dispatch | undefined {
    const found = this.find(wanted);
    if (!found || found instanceof Membership) return found && dispatchToRoom(found, resizers);
    return (method) => {
      if (method !== 'session.remove') throw found.reason;
      for (const [key, ending] of this.endings) if (ending.id === found.id) this.endings.delete(key);
      return { session: found.id };
    };
  }

  private find(wanted: string): Membership | Ending | undefined {
    if (this.all.size + this.endings.size === 0) return undefined;
    const names = ({ journal: { state } }: Membership): string[] => [state.session, state.name];
    const exact = [...this.all.values()].find((one) => names(one).includes(wanted));
    if (exact) return exact;
    const isOwn = this.registry
      .list()
      .some(({ session, name }) => session.startsWith(wanted) || name.startsWith(wanted));
    if (!isOwn && this.endings.has(wanted)) return this.endings.get(wanted);
    const [first, second] = [...this.all.values()].filter((one) => names(one).some((name) => name.startsWith(wanted)));
    if (!first || this.registry.named(wanted).length > 0) return undefined;
    if (isOwn || second)
      throw new SandporchError('usage', `${JSON.stringify(wanted)} could be more than one session. Give more of it.`);
    return first;
  }

  /** Hangs up, and stays a member. */
  closeAll(): void {
    for (const { owner } of this.all.values()) owner.dialer.close('the companion is stopping');
  }

  private add({ member, model, created }: Stored, owner: OwnerClient, env: Environment): Membership {
    const { session: id, name } = created;
    const membership = new Membership(member, owner, new Mirror(created), env);
    const changed = (): void =>
      void (membership.removed.aborted || this.registry.announce({ id, session: membership }));
    this.all.set(id, membership);
    membership.journal.listen((update) => 'seq' in update && changed());
    owner.dialer.on('change', changed);
    membership.removed.addEventListener('abort', () => {
      this.all.delete(id);
      for (const key of [id, name]) this.endings.set(key, { id, reason: membership.removed.reason });
      rmSync(this.fileOf(id), { force: true });
      this.registry.announce({ id });
    });
    if (model) runOwnAgent(membership, { model, env: () => membership.env, editors: this.registry.shared.editors });
    changed();
    return membership;
  }

  /** The person from this home who brings an agent into a room. */
  private sponsorIn(room: string, agent: string, named: string | undefined): Membership | undefined {
    const people = [...this.all.values()].filter(({ owner, self }) => owner.dialer.own.room === room && !self?.agent);
    if (named === undefined) return people.find(({ member }) => agent.startsWith(`${member}-`)) ?? people.at(-1);
    const found = people.find(({ member }) => member === named);
    if (found) return found;
    throw new SandporchError('refused', `${named} is no longer in that room, and cannot bring an agent.`);
  }

  private isTaken(key: string): boolean {
    const isJoined = this.list().some(({ session, name }) => session === key || name === key);
    return isJoined || this.registry.get(key) !== undefined || this.registry.named(key).length > 0;
  }

  private fileOf(id: string): string {
    return join(this.dir, `${id}.json`);
  }
}
