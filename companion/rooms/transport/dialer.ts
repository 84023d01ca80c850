import { EventEmitter } from 'node:events';
import type { z } from 'zod';
import { messageOf, SandporchError } from '../../protocol/errors';
import { PROTOCOL_VERSION } from '../../protocol/version';
import { Backoff } from './backoff';
import { type Admission, describeRefusal, Farewell, type Hello, type Newcomer, Welcome } from './handshake';
import { Link } from './link';
import { type Credentials, logIn, Refused } from './login';
import type { RelayAddress } from './relay-socket';

interface LineEvents {
  /** A link that is no continuation of the one before. Listen to it at once. */
  link: [link: Link, admission: z.infer<typeof Admission>];
  /** It has connected, or been cut. */
  change: [];
  /** The membership is over. */
  end: [farewell: Farewell];
}

/** A connection that lasted this long was a good one, and its loss is met with the shortest wait. */
const STEADY_MS = 2000;

/** A member's connection to a room, made again whenever it is lost. */
export class Line extends EventEmitter<LineEvents> {
  /** Why the last attempt failed. */
  trouble?: string;
  private link?: Link;
  private readonly backoff = new Backoff();
  private isOver = false;

  /** `own` has the member's own secret. */
  constructor(
    private readonly relay: RelayAddress,
    private readonly own: Credentials,
  ) {
    super();
    this.setMaxListeners(0);
  }

  get isConnected(): boolean {
    return this.link?.isConnected ?? false;
  }

  /** Comes in for the first time. It tries once. */
  async join(invitation: Credentials, who: Omit<Newcomer, 'secret'>): Promise<void> {
    const { cut } = await this.connect(invitation, { ...who, secret: this.own.secret });
    void this.keep(cut);
  }

  /** Comes back as a member, for as long as that takes. */
  rejoin(): void {
    void this.keep();
  }

  /** Somebody is waiting, so the next attempt is made now. */
  hurry(): void {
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

  private async keep(first?: Promise<unknown>): Promise<void> {
    for (let cut = first; !this.isOver; cut = undefined) {
      try {
        cut ??= (await this.connect(this.own)).cut;
        const connectedAt = performance.now();
        await cut;
        if (performance.now() - connectedAt > STEADY_MS) this.backoff.reset();
      } catch (error) {
        this.trouble = messageOf(error);
        const farewell = Farewell.safeParse(error instanceof Refused && error.refusal).data;
        if (farewell) this.finish(farewell);
      }
      if (!this.isOver) await this.backoff.wait();
    }
  }

  private async connect(credentials: Credentials, newcomer?: Newcomer): Promise<{ cut: Promise<unknown> }> {
    const wire = await logIn(this.relay, credentials);
    try {
      const old = this.link?.isOpen ? this.link : undefined;
      old?.detach();
      const resume = old && { link: old.id, received: old.received };
      wire.sendJson({ protocol: PROTOCOL_VERSION, newcomer, resume } satisfies Hello);
      const welcome = await wire.nextJson(Welcome);
      if ('error' in welcome) throw new SandporchError(welcome.error.code, welcome.error.message.slice(0, 500));
      if (this.isOver) throw new SandporchError('cancelled', 'Cancelled.');
      this.trouble = undefined;
      const link = old?.id === welcome.link ? old : this.startLink(welcome);
      link.attach(wire, welcome.received);
      return { cut: wire.socket.ended };
    } catch (error) {
      wire.socket.close();
      throw error;
    }
  }

  private startLink(admission: z.infer<typeof Admission>): Link {
    this.link?.fail('it had given up on the connection');
    const link = (this.link = new Link(admission.link));
    link.onWireChange = () => this.emit('change');
    link.onFarewell = (farewell) => this.finish(farewell);
    this.emit('link', link, admission);
    return link;
  }

  private finish(farewell: Farewell): void {
    if (this.isOver) return;
    this.emit('end', farewell);
    this.close(describeRefusal(farewell));
  }
}
