import { setMaxListeners } from 'node:events';
import { SandporchError } from '../../protocol/errors';
import type { SessionStatus } from '../../protocol/methods/session';
import { statusOf } from '../../protocol/status';
import { describeRefusal } from '../transport/handshake';
import type { Journal } from '../../session/log/journal';
import { withAnySignal } from '../../session/signals';
import type { HostCaller } from './owner-client';
import type { Mirror } from './mirror';

/** A session of somebody else's, as one of this home's. */
export class Membership {
  private readonly over = new AbortController();

  constructor(
    readonly member: string,
    readonly host: HostCaller,
    private readonly mirror: Mirror,
  ) {
    setMaxListeners(0, this.removed);
    host.line.on('end', (farewell) => this.over.abort(new SandporchError('refused', describeRefusal(farewell))));
    host.onPeer = (peer) =>
      void mirror.follow(peer, host.session).catch((error: unknown) => {
        this.over.abort(error);
        return host.line.leave();
      });
    if (host.peer) host.onPeer(host.peer);
  }

  get journal(): Journal {
    return this.mirror.journal;
  }

  /** Fires, with the reason, when the membership is over. */
  get removed(): AbortSignal {
    return this.over.signal;
  }

  get status(): SessionStatus {
    const { state } = this.journal;
    const role = state.members?.find(({ name }) => name === this.member)?.role === 'driver' ? 'driver' : 'viewer';
    return { ...statusOf(state), room: { you: this.member, role, connected: this.host.line.isConnected } };
  }

  /** Runs work that ends with the membership, and then fails with the reason for that. */
  whileMember<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return withAnySignal([signal, this.removed], work).catch((error: unknown) => {
      throw this.removed.aborted ? this.removed.reason : error;
    });
  }

  /** Resolves once the copy of the log has all that the host's had. Out of reach, what it has must do. */
  async catchUp(signal: AbortSignal): Promise<void> {
    if (!this.host.line.isConnected && this.journal.state.lastSeq > 1) return;
    const { lastSeq } = await this.host.request('session.status', {}, signal);
    await this.journal.until((state) => state.lastSeq >= lastSeq, signal);
  }
}
