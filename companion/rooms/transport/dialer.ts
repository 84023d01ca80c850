import { EventEmitter } from 'node:events';
import type { z } from 'zod';
import { messageOf, SandporchError } from '../../protocol/errors';
import { PROTOCOL_VERSION } from '../../protocol/version';
import { Backoff } from './backoff';
import { type Admission, describeRefusal, EndReason, type Hello, type Newcomer, Welcome } from './handshake';
import { RoomLink } from './room-link';
import { type Credentials, logIn, Refused } from './login';
import type { RelayAddress } from './relay-socket';

interface DialerEvents {
  /** A link that is no continuation of the one before. Listen to it at once. */
  link: [link: RoomLink, admission: z.infer<typeof Admission>];
  /** The connection was made, or lost. */
  change: [];
  /** The membership is over. */
  end: [endReason: EndReason];
}

/** A connection that lasted this long was a good one, and its loss is met with the shortest wait. */
const STEADY_MS = 2000;

/** A member's connection to a room, made again whenever it is lost. */
export class RoomDialer extends EventEmitter<DialerEvents> {
  /** Why the last attempt failed. */
  lastError?: string;
  private link?: RoomLink;
  private readonly backoff = new Backoff();
  private isOver = false;

  /** `own` has the member's own secret. */
  constructor(
    private readonly relay: RelayAddress,
    readonly own: Credentials,
  ) {
    super();
    this.setMaxListeners(0);
  }

  get isConnected(): boolean {
    return this.link?.isConnected ?? false;
  }

  /** Comes in for the first time. It tries once. */
  async join(invitation: Credentials, who: Omit<Newcomer, 'secret'>): Promise<void> {
    const { lost } = await this.connect(invitation, { ...who, secret: this.own.secret });
    void this.stayConnected(lost);
  }

  /** Comes back as a member, for as long as that takes. */
  rejoin(): void {
    void this.stayConnected();
  }

  /** Somebody is waiting, so the next attempt is made now. */
  retryNow(): void {
    if (!this.isConnected) this.backoff.reset();
  }

  async leave(): Promise<void> {
    const leaving = this.link?.end('left', 'you left the room');
    this.finish('left');
    await leaving;
  }

  /** Hangs up, and stays a member. */
  close(reason: string): void {
    this.isOver = true;
    this.backoff.reset();
    this.link?.fail(reason);
  }

  private async stayConnected(first?: Promise<unknown>): Promise<void> {
    for (let lost = first; !this.isOver; lost = undefined) {
      try {
        lost ??= (await this.connect(this.own)).lost;
        const connectedAt = performance.now();
        await lost;
        if (performance.now() - connectedAt > STEADY_MS) this.backoff.reset();
      } catch (error) {
        this.lastError = messageOf(error);
        const endReason = EndReason.safeParse(error instanceof Refused && error.refusal).data;
        if (endReason) this.finish(endReason);
      }
      if (!this.isOver) await this.backoff.wait();
    }
  }

  private async connect(credentials: Credentials, newcomer?: Newcomer): Promise<{ lost: Promise<unknown> }> {
    const connection = await logIn(this.relay, credentials);
    try {
      const old = this.link?.isOpen ? this.link : undefined;
      old?.detach();
      const resume = old && { link: old.id, received: old.received };
      connection.sendJson({ protocol: PROTOCOL_VERSION, newcomer, resume } satisfies Hello);
      const welcome = await connection.nextJson(Welcome);
      if ('error' in welcome) throw new SandporchError(welcome.error.code, welcome.error.message.slice(0, 500));
      if (this.isOver) throw new SandporchError('cancelled', 'Cancelled.');
      this.lastError = undefined;
      const link = old?.id === welcome.link ? old : this.startLink(welcome);
      link.attach(connection, welcome.received);
      return { lost: connection.raw.ended };
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  private startLink(admission: z.infer<typeof Admission>): RoomLink {
    this.link?.fail('it had given up on the connection');
    const link = (this.link = new RoomLink(admission.link));
    link.onConnectionChange = () => this.emit('change');
    link.onEnd = (endReason) => this.finish(endReason);
    this.emit('link', link, admission);
    return link;
  }

  private finish(endReason: EndReason): void {
    if (this.isOver) return;
    this.emit('end', endReason);
    this.close(describeRefusal(endReason));
  }
}
