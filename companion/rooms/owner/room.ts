import { SandporchError, toFailure } from '../../protocol/errors';
import { formatInvitation } from '../../protocol/invitation';
import { LIMITS } from '../../protocol/limits';
import type { Roster } from '../../protocol/methods/room';
import { checkMemberName, findMember, type Member } from '../../protocol/room';
import { OWNER } from '../../protocol/room-state';
import { capabilitiesOf, isHostMode } from '../../protocol/sandboxes';
import type { Presence } from '../../protocol/update';
import { PROTOCOL_VERSION } from '../../protocol/version';
import { constantTimeEqual, newSecret } from '../transport/ciphers';
import type { RoomListener } from '../transport/listener';
import {
  describeRefusal,
  type EndReason,
  type Hello,
  type Newcomer,
  type Refusal,
  sponsorProof,
} from '../transport/handshake';
import type { RoomLink } from '../transport/room-link';
import type { EncryptedSocket } from '../transport/encrypted-socket';
import type { Journal } from '../../session/log/journal';
import { failRequestsTo } from '../ai-requests';
import { RemoteMember } from './remote-member';

const TYPING_MS = 4000;

interface Invitation {
  expiresAt: number;
  isWithdrawn?: boolean;
}

/** A shared session, as its owner keeps it: who may come in, and who has. */
export class Room {
  private readonly remotes = new Map<string, RemoteMember>();
  /** By their secrets. */
  private readonly invitations = new Map<string, Invitation>();
  private readonly typing = new Map<string, NodeJS.Timeout>();
  password?: string;
  private shown?: string;

  constructor(
    readonly journal: Journal,
    readonly listener: RoomListener,
    private readonly serve: (remote: RemoteMember, link: RoomLink) => void,
  ) {
    journal.emit({ kind: 'room.opened' });
    listener.onConnectionChange = (connected) => journal.emit({ kind: 'room.connection', connected });
    this.showPresence();
  }

  get members(): Member[] {
    return this.journal.state.members ?? [];
  }

  /** Somebody is here, or may still come by an invitation. */
  get isInUse(): boolean {
    return this.presence.online.length > 1 || this.usableInvitations().length > 0;
  }

  invite(seconds: number, newPassword?: string | null): { invite: string; expiresAt: string; password: boolean } {
    if (this.journal.state.isRelayLost) {
      const way = 'Try again when it is back, or share through another.';
      throw new SandporchError('network', `The relay at ${this.listener.relay.url} cannot be reached. ${way}`);
    }
    const password = newPassword === undefined ? this.password : (newPassword ?? undefined);
    if (password !== this.password) this.withdraw();
    this.password = password;
    if (this.usableInvitations().length >= LIMITS.roomInvitations) {
      throw new SandporchError('too-large', `${LIMITS.roomInvitations} invitations are open. Withdraw some first.`);
    }
    const [secret, invitation] = [newSecret(), { expiresAt: Date.now() + seconds * 1000 }];
    this.invitations.set(secret, invitation);
    const refusal = (): Refusal | undefined => refusalOf(invitation);
    this.listener.add({
      secret,
      password,
      refusal,
      admit: (connection, hello) => this.admit(connection, hello, refusal, () => this.addNewcomer(secret, hello)),
    });
    const { relay, room, fingerprint: host } = this.listener;
    const invite = formatInvitation({ relay: relay.url, room, host, secret, needsPassword: password !== undefined });
    return { invite, expiresAt: new Date(invitation.expiresAt).toISOString(), password: password !== undefined };
  }

  /** Gives how many could still have been used. */
  withdraw(secret?: string): number {
    const chosen = this.usableInvitations().filter(([own]) => own === (secret ?? own));
    for (const [, invitation] of chosen) invitation.isWithdrawn = true;
    return chosen.length;
  }

  grant(name: string, role: 'viewer' | 'driver', root: boolean): Member {
    const remote = this.memberNamed(name);
    const { sandbox } = this.journal.state;
    const refuse = (why: string): SandporchError => new SandporchError('refused', why);
    if (root && role === 'viewer')
      throw new SandporchError('usage', 'A viewer runs nothing, as root or not. Grant driver with --root.');
    if (role === 'driver' && isHostMode(sandbox))
      throw refuse('In host mode a driver would have your whole machine. Share a sandboxed session.');
    if (role === 'driver' && capabilitiesOf(sandbox).root === 'always' && !root)
      throw refuse('In a virtual machine every command is root. Add --root to grant that.');
    const sponsor = this.members.find((member) => member.name === remote.member?.broughtBy);
    if (sponsor && rankOf({ role, root }) > rankOf(sponsor))
      throw refuse(`${remote.name} cannot have more rights than ${sponsor.name}, who brought it. Grant them first.`);
    this.setRole(remote, { role, root });
    for (const agent of this.agentsOf(remote))
      if (agent.member && rankOf(agent.member) > rankOf({ role, root })) this.setRole(agent, { role, root });
    return this.members.find((member) => member.name === remote.name)!;
  }

  kick(name: string): string {
    const remote = this.memberNamed(name);
    for (const { invitation } of [remote, ...this.agentsOf(remote)]) this.withdraw(invitation);
    void this.removeMember(remote, 'removed');
    return remote.name;
  }

  roster(you: string): Roster {
    const { online, typing } = this.presence;
    const members = this.members.map((member) => ({
      ...member,
      online: online.includes(member.name),
      typing: typing.includes(member.name),
    }));
    if (you !== OWNER) return { you, members };
    const invitations = this.usableInvitations().length;
    return { you, members, invitations, relay: this.listener.relay.url, password: this.password !== undefined };
  }

  markTyping(name: string, isTyping: boolean): void {
    clearTimeout(this.typing.get(name));
    if (isTyping)
      this.typing.set(
        name,
        setTimeout(() => this.markTyping(name, false), TYPING_MS),
      );
    else this.typing.delete(name);
    this.showPresence();
  }

  async close(): Promise<void> {
    this.listener.close();
    const departures = [...this.remotes.values()].map((remote) => this.removeMember(remote, 'closed'));
    this.markTyping(OWNER, false);
    this.withdraw();
    this.journal.emit({ kind: 'room.closed' });
    await Promise.all(departures);
  }

  private setRole(remote: RemoteMember, rights: { role: 'viewer' | 'driver'; root: boolean }): void {
    const isDemoted = remote.member && rankOf(rights) < rankOf(remote.member);
    this.journal.emit({ kind: 'member.granted', by: OWNER, member: remote.name, ...rights });
    remote.applyRole();
    if (isDemoted) remote.abortDriverCalls();
  }

  private agentsOf({ name }: RemoteMember): RemoteMember[] {
    return [...this.remotes.values()].filter(({ member }) => member?.broughtBy === name);
  }

  private sponsorOf({ sponsor, secret }: Newcomer): string | undefined {
    if (!sponsor) return undefined;
    const remote = this.remotes.get(sponsor.name);
    if (remote?.member?.agent === false && constantTimeEqual(sponsorProof(remote.secret, secret), sponsor.proof))
      return remote.name;
    throw new SandporchError('refused', 'The member who brings this agent is no longer in the room.');
  }

  private get presence(): Presence {
    const online = [...this.remotes.values()].filter(({ link }) => link?.isConnected).map(({ name }) => name);
    return { online: [OWNER, ...online], typing: [...this.typing.keys()] };
  }

  private showPresence(): void {
    const { presence } = this;
    if (this.shown !== (this.shown = JSON.stringify(presence))) this.journal.show({ live: 'presence', ...presence });
  }

  /** A credential can expire during the handshake, so it is asked again. */
  private admit(
    connection: EncryptedSocket,
    hello: Hello,
    refusal: () => Refusal | undefined,
    findRemote: () => RemoteMember,
  ): void {
    try {
      const lapsed = refusal();
      if (lapsed) throw new SandporchError('refused', describeRefusal(lapsed));
      if (hello.protocol !== PROTOCOL_VERSION) {
        throw new SandporchError(
          'version',
          'The owner has another version of Sandporch. Upgrade the older of the two.',
        );
      }
      const remote = findRemote();
      remote.attach(connection, hello, (link) => {
        link.onConnectionChange = () => this.showPresence();
        link.onEnd = () => void this.removeMember(remote, 'left');
        this.serve(remote, link);
      });
    } catch (error) {
      connection.sendJson({ error: toFailure(error) });
      connection.close();
    }
  }

  private addNewcomer(invitation: string, { newcomer }: Hello): RemoteMember {
    if (!newcomer) throw new SandporchError('usage', 'Join with a name.');
    const { name, secret, agent, model } = newcomer;
    checkMemberName(name);
    const namesake = findMember(this.members, name);
    if (namesake) {
      // Whoever leaves while the room is out of reach keeps their name here.
      const isAway = !this.presence.online.includes(namesake.name);
      const orElse = isAway ? ' If that was you, ask the owner to kick it and to invite you again.' : '';
      throw new SandporchError('conflict', `Somebody in the room is named ${name}. Choose another name.${orElse}`);
    }
    if (this.remotes.size >= LIMITS.roomMembers)
      throw new SandporchError('too-large', `The room has its ${LIMITS.roomMembers} members.`);
    const broughtBy = this.sponsorOf(newcomer);
    const remote = new RemoteMember(name, invitation, secret, this.journal);
    const refusal = (): Refusal | undefined => remote.endReason;
    this.listener.add({
      secret,
      refusal,
      admit: (connection, hello) => this.admit(connection, hello, refusal, () => remote),
    });
    this.remotes.set(name, remote);
    this.journal.emit({
      kind: 'member.joined',
      member: name,
      agent: agent || (model ?? broughtBy) !== undefined,
      model,
      broughtBy,
    });
    return remote;
  }

  private async removeMember(remote: RemoteMember, endReason: EndReason): Promise<void> {
    if (remote.endReason) return;
    const agents = this.agentsOf(remote).map((agent) => this.removeMember(agent, endReason));
    if (remote.member?.model !== undefined) failRequestsTo(this.journal, remote.name);
    remote.endReason = endReason;
    this.remotes.delete(remote.name);
    const gone = remote.link?.end(endReason, 'the member is no longer in the room');
    if (endReason !== 'closed')
      this.journal.emit({ kind: 'member.left', by: endReason === 'left' ? remote.name : OWNER, member: remote.name });
    this.markTyping(remote.name, false);
    await Promise.all([gone, ...agents]);
  }

  private memberNamed(name: string): RemoteMember {
    const remote = findMember([...this.remotes.values()], name);
    if (remote) return remote;
    const names = [...this.remotes.keys()].join(', ') || 'none yet';
    throw new SandporchError('not-found', `There is no member ${JSON.stringify(name)}. The members: ${names}.`);
  }

  private usableInvitations(): [string, Invitation][] {
    for (const [secret, invitation] of this.invitations) if (refusalOf(invitation)) this.invitations.delete(secret);
    return [...this.invitations];
  }
}

function rankOf({ role, root }: Pick<Member, 'role' | 'root'>): number {
  return role === 'viewer' ? 0 : root ? 2 : 1;
}

function refusalOf({ isWithdrawn, expiresAt }: Invitation): Refusal | undefined {
  return isWithdrawn ? 'withdrawn' : Date.now() > expiresAt ? 'expired' : undefined;
}
