import { LIMITS } from '../../protocol/limits';
import { ResumableTransport } from '../../protocol/link/resumable';
import { TokenBucket } from '../token-bucket';
import type { EncryptedSocket } from './encrypted-socket';
import { EndReason } from './handshake';

/** The type of the record that ends a membership. */
const END_RECORD = 2;
const MESSAGE_BURST = 500;
/** A record costs one token, and one more for each of these. */
const BYTES_PER_TOKEN = 16 * 1024;

/** The transport between a room's owner and one member: resumable, rate-limited, and with a last word on why it ends. */
export class RoomLink extends ResumableTransport {
  /** What arrives faster than this waits at its sender. */
  readonly rateLimit = new TokenBucket(MESSAGE_BURST, LIMITS.driverMessagesPerSecond);
  onConnectionChange: () => void = () => undefined;
  onEnd: (reason: EndReason) => void = () => undefined;

  private socket?: EncryptedSocket;
  private readonly inbox: (string | Buffer)[] = [];
  private outageTimer?: NodeJS.Timeout;
  private throttleTimer?: NodeJS.Timeout;

  constructor(readonly id: string) {
    super(LIMITS.roomBacklogBytes);
  }

  get isConnected(): boolean {
    return this.socket !== undefined;
  }

  override attach(socket: EncryptedSocket, theyReceived: number): void {
    super.attach(socket, theyReceived);
    if (!this.isOpen) return;
    clearTimeout(this.outageTimer);
    this.socket = socket;
    this.onConnectionChange();
  }

  override detach(): void {
    super.detach();
    const wasConnected = this.isConnected;
    this.socket = undefined;
    if (!wasConnected || !this.isOpen) return;
    const seconds = LIMITS.roomOutageSeconds;
    this.outageTimer = setTimeout(
      () => this.fail(`it has been out of reach for ${seconds / 60} minutes`),
      seconds * 1000,
    );
    this.onConnectionChange();
  }

  override close(): void {
    super.close();
    clearTimeout(this.outageTimer);
    clearTimeout(this.throttleTimer);
    this.inbox.length = 0;
  }

  /** Tells the other side that the membership is over, if it can be reached. Resolves once that has been sent. */
  async end(reason: EndReason, message: string): Promise<void> {
    const ended = this.socket?.raw.ended;
    this.flush();
    this.write(END_RECORD, Buffer.from(reason));
    this.fail(message);
    await ended;
  }

  protected override handleRecord(type: number, body: Buffer): void {
    if (type === END_RECORD) return this.onEnd(EndReason.catch('closed').parse(body.toString()));
    super.handleRecord(type, body);
    this.rateLimit.charge(1 + body.length / BYTES_PER_TOKEN);
    if (this.throttleTimer) this.socket?.raw.pause();
    else this.drainInbox();
  }

  protected override deliver(message: string | Buffer): void {
    this.inbox.push(message);
  }

  private drainInbox(): void {
    // A paused socket reads no heartbeats, which is not the other side's fault.
    this.missedHeartbeats = 0;
    this.throttleTimer = undefined;
    for (let message; this.rateLimit.waitMs === 0 && (message = this.inbox.shift()) !== undefined;) {
      this.rateLimit.charge(1);
      super.deliver(message);
    }
    const { waitMs } = this.rateLimit;
    if (!this.isOpen || (waitMs === 0 && this.inbox.length === 0)) return this.socket?.raw.resume();
    this.socket?.raw.pause();
    this.throttleTimer = setTimeout(() => this.drainInbox(), Math.min(Math.max(waitMs, 10), 1000));
  }
}
