import { Duplex } from 'node:stream';
import { LIMITS } from '../limits';

export const Frame = { data: 0, credit: 1, end: 2, reset: 3 } as const;
export const CHANNEL_HEADER_BYTES = 5;

const WINDOW = LIMITS.channelWindowBytes;
const MAX_FRAME_BYTES = 64 * 1024;

type Callback = (error?: Error | null) => void;

/**
 * A byte stream inside a link, with its own credit window, so that a slow reader holds up nobody else.
 * The side that opens it has no credit until the other side accepts it. A buffer that was written must not be reused.
 *
 * If the other side goes away before its end, the channel closes without `end`: `pipeline` and `for await`
 * then fail, and no `error` event can go unhandled.
 */
export class Channel extends Duplex {
  /** How many have passed, in either direction. */
  frames = 0;
  /** Bytes we may still send. */
  private credit: number;
  /** Bytes the other side may still send. */
  private granted = WINDOW;
  private accepted: boolean;
  private blocked?: () => void;
  private remoteEnded = false;
  private remoteGone = false;

  constructor(
    readonly id: number,
    role: 'opener' | 'acceptor',
    private readonly sendFrame: (type: number, body?: Buffer) => void,
    private readonly forget: () => void,
  ) {
    super({ allowHalfOpen: true, highWaterMark: MAX_FRAME_BYTES });
    this.on('error', () => undefined);
    this.accepted = role === 'acceptor';
    this.credit = this.accepted ? WINDOW : 0;
    if (this.accepted) this.sendCredit(WINDOW);
  }

  /** Takes one frame from the link. False means that the other side broke the rules. */
  receive(type: number, body: Buffer): boolean {
    this.frames++;
    switch (type) {
      case Frame.data:
        this.granted -= body.length;
        if (this.granted < 0 || this.remoteEnded) return false;
        if (this.push(body)) this._read();
        return true;
      case Frame.credit: {
        if (body.length !== 4) return false;
        this.accepted = true;
        this.credit = Math.min(WINDOW, this.credit + body.readUInt32BE(0));
        this.unblock();
        return true;
      }
      case Frame.end:
        if (!this.remoteEnded) this.push(null);
        this.remoteEnded = true;
        return true;
      case Frame.reset:
        this.abandon();
        return true;
      default:
        return false;
    }
  }

  /** The other side is gone. A stream that it had finished can still be read to its end. */
  abandon(): void {
    this.remoteGone = true;
    if (this.remoteEnded && !this.readableEnded) {
      this.once('end', () => this.destroy());
      this.unblock();
    } else {
      this.destroy();
    }
  }

  override _read(): void {
    if (this.granted > WINDOW / 2 || this.remoteEnded) return;
    this.sendCredit(WINDOW - this.granted);
    this.granted = WINDOW;
  }

  override _write(chunk: Buffer, encoding: BufferEncoding, done: Callback): void {
    let rest = chunk;
    while (rest.length > 0 && this.credit > 0 && !this.remoteGone) {
      const size = Math.min(rest.length, this.credit, MAX_FRAME_BYTES);
      this.credit -= size;
      this.send(Frame.data, rest.subarray(0, size));
      rest = rest.subarray(size);
    }
    if (rest.length === 0 || this.remoteGone) done();
    else this.blocked = () => this._write(rest, encoding, done);
  }

  override _final(done: Callback): void {
    if (!this.accepted && !this.remoteGone) {
      this.blocked = () => this._final(done);
      return;
    }
    this.send(Frame.end);
    done();
  }

  override _destroy(error: Error | null, done: Callback): void {
    if (!(this.remoteEnded && this.writableFinished)) this.send(Frame.reset);
    this.forget();
    done(error);
  }

  private unblock(): void {
    const resume = this.blocked;
    this.blocked = undefined;
    resume?.();
  }

  private sendCredit(bytes: number): void {
    const body = Buffer.allocUnsafe(4);
    body.writeUInt32BE(bytes);
    this.send(Frame.credit, body);
  }

  private send(type: number, body?: Buffer): void {
    this.frames++;
    if (!this.remoteGone) this.sendFrame(type, body);
  }
}

export function channelFrame(type: number, id: number, body?: Buffer): Buffer {
  const frame = Buffer.allocUnsafe(CHANNEL_HEADER_BYTES + (body?.length ?? 0));
  frame[0] = type;
  frame.writeUInt32BE(id, 1);
  body?.copy(frame, CHANNEL_HEADER_BYTES);
  return frame;
}
