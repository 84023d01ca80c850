import { LIMITS } from '../../protocol/limits';
import type { Member } from '../../protocol/room';
import { TokenBucket } from '../token-bucket';
import { newSecret } from '../transport/ciphers';
import type { EndReason, Hello } from '../transport/handshake';
import { RoomLink } from '../transport/room-link';
import type { EncryptedSocket } from '../transport/encrypted-socket';
import type { Journal } from '../../session/log/journal';

/** A member's keys are logged as one event, unless they pause for this long. */
const TYPING_BURST_MS = 10_000;
const QUESTION_SECONDS = 20;

/** One member's place in a room. It lasts through lost connections. */
export class RemoteMember {
  endReason?: EndReason;
  link?: RoomLink;
  readonly chats = new TokenBucket(LIMITS.chatBurst, 1);
  readonly questions = new TokenBucket(LIMITS.questionBurst, 1 / QUESTION_SECONDS);
  /** Each ends something under way that only a driver may do. */
  readonly driverCalls = new Set<() => void>();
  private typedAt = -Infinity;

  constructor(
    readonly name: string,
    /** The secret of the invitation that they came by. */
    readonly invitation: string,
    /** What they reconnect with. */
    readonly secret: string,
    private readonly journal: Journal,
  ) {}

  /** Read afresh each time, so that a grant counts at once. Undefined once they have left. */
  get member(): Member | undefined {
    return this.endReason ? undefined : this.journal.state.members?.find(({ name }) => name === this.name);
  }

  get isDriver(): boolean {
    return this.member?.role === 'driver';
  }

  /** Resumes the member's link if they still have it, and else makes a new one for `serve`. */
  attach(connection: EncryptedSocket, { resume }: Hello, serve: (link: RoomLink) => void): void {
    const resumes = this.link?.isOpen && this.link.id === resume?.link;
    if (resumes) this.link?.detach();
    else this.link?.fail('it came back on a new connection');
    const link = (this.link = (resumes && this.link) || new RoomLink(newSecret()));
    if (!resumes) serve(link);
    this.applyRole();
    const { session, lastSeq } = this.journal.state;
    connection.sendJson({ link: link.id, received: link.received, session, lastSeq });
    link.attach(connection, (resumes && resume?.received) || 0);
  }

  applyRole(): void {
    const { link, isDriver } = this;
    if (!link) return;
    link.rateLimit.perSecond = isDriver ? LIMITS.driverMessagesPerSecond : LIMITS.viewerMessagesPerSecond;
  }

  abortDriverCalls(): void {
    for (const stop of [...this.driverCalls]) stop();
  }

  logTyping(terminal: string): void {
    const isNew = performance.now() - this.typedAt > TYPING_BURST_MS;
    this.typedAt = performance.now();
    if (isNew)
      this.journal.emit({ kind: 'member.acted', by: this.name, action: 'typed', terminal: terminal.slice(0, 100) });
  }
}
