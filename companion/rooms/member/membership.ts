import { setMaxListeners } from 'node:events';
import { SandporchError } from '../../protocol/errors';
import type { SessionStatus } from '../../protocol/methods/session';
import type { Member } from '../../protocol/room';
import type { Environment } from '../../protocol/shapes';
import { statusOf } from '../../protocol/status';
import { describeRefusal } from '../transport/handshake';
import type { Journal } from '../../session/log/journal';
import { withAnySignal } from '../../protocol/signals';
import type { OwnerClient } from './owner-client';
import type { Mirror } from './mirror';

/** A session of somebody else's, as one of this home's. */
export class Membership {
  private readonly over = new AbortController();

  constructor(
    readonly member: string,
    readonly owner: OwnerClient,
    private readonly mirror: Mirror,
    /** Holds the key of the member's own agent. It never leaves this machine. */
    public env: Environment,
  ) {
    setMaxListeners(0, this.removed);
    owner.dialer.on('end', (endReason) => this.over.abort(new SandporchError('refused', describeRefusal(endReason))));
    owner.onPeer = (peer) =>
      void mirror.follow(peer, owner.session).catch((error: unknown) => {
        this.over.abort(error);
        return owner.dialer.leave();
      });
    if (owner.peer) owner.onPeer(owner.peer);
  }

  get journal(): Journal {
    return this.mirror.journal;
  }

  /** Fires, with the reason, when the membership is over. */
  get removed(): AbortSignal {
    return this.over.signal;
  }

  /** This member, as the room's log has them. */
  get self(): Member | undefined {
    return this.journal.state.members?.find(({ name }) => name === this.member);
  }

  get status(): SessionStatus {
    const { self } = this;
    const role = self?.role === 'driver' ? 'driver' : 'viewer';
    const room = {
      you: this.member,
      role,
      connected: this.owner.dialer.isConnected,
      broughtBy: self?.broughtBy,
    } as const;
    return { ...statusOf(this.journal.state), room };
  }

  /** Runs work that ends with the membership, and then fails with the reason for that. */
  whileMember<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return withAnySignal([signal, this.removed], work).catch((error: unknown) => {
      throw this.removed.aborted ? this.removed.reason : error;
    });
  }

  /** Resolves once the mirror has every event that the owner had. While offline, it resolves at once. */
  async catchUp(signal: AbortSignal): Promise<void> {
    if (!this.owner.dialer.isConnected && this.journal.state.lastSeq > 1) return;
    const { lastSeq } = await this.owner.request('session.status', {}, signal);
    await this.journal.until((state) => state.lastSeq >= lastSeq, signal);
  }
}
