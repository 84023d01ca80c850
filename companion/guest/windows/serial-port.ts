import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as win32 from './win32';

const FILE_FLAG_OVERLAPPED = 0x4000_0000;
const ERROR_ACCESS_DENIED = 5;
const ERROR_IO_PENDING = 997;
const ERROR_BROKEN_PIPE = 109;
const OVERLAPPED = { bytes: 32, event: 24 };
/** The driver refuses a write that spans more than 128 pages. */
const PIECE_BYTES = 128 * 1024;
const RETRY_MS = 50;
/** Counted in tries, since the clock jumps when a snapshot is resumed. */
const TRIES_FOR_LOST_HOST = 30_000 / RETRY_MS;
/** Node waits for its pool's threads when it exits. */
const WAIT_MS = 500;

/**
 * A virtio serial port. It takes one handle at a time, and on a handle from `fs` a waiting read would block every write.
 * While the host is not connected, as around a snapshot, the driver fails each read and write and loses nothing.
 */
export class SerialPort extends Duplex {
  private hasMetHost = false;
  private readonly reading = new Transfer(win32.ReadFile);
  private readonly writing = new Transfer(win32.WriteFile);

  /** At a boot, the port appears only once its driver has loaded. */
  static async open(path: string): Promise<SerialPort> {
    for (;;) {
      const handle = win32.openDevice(path, FILE_FLAG_OVERLAPPED);
      if (handle !== win32.INVALID_HANDLE) return new SerialPort(handle);
      if (win32.GetLastError() === ERROR_ACCESS_DENIED) {
        throw new Error(`${path} is in use by another helper, or this one does not run as an administrator.`);
      }
      await sleep(RETRY_MS);
    }
  }

  private constructor(private readonly handle: win32.Handle) {
    super({ highWaterMark: PIECE_BYTES });
  }

  override _read(): void {
    this.persist(this.reading, PIECE_BYTES).then(
      (count) => this.push(Buffer.from(this.reading.data.subarray(0, count))),
      (error: Error) => this.destroy(error),
    );
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error) => void): void {
    this.send(Buffer.concat(chunks.map(({ chunk }) => chunk))).then(() => done(), done);
  }

  private async send(bytes: Buffer): Promise<void> {
    for (let at = 0; at < bytes.length;) at += await this.persist(this.writing, bytes.copy(this.writing.data, 0, at));
  }

  private async persist(transfer: Transfer, size: number): Promise<number> {
    for (let tries = 0; !this.hasMetHost || tries < TRIES_FOR_LOST_HOST; tries++) {
      const { count, error } = await transfer.run(this.handle, size);
      if (error === ERROR_BROKEN_PIPE) break;
      this.hasMetHost ||= count > 0;
      if (count > 0) return count;
      await sleep(RETRY_MS);
    }
    throw new Error('the host has gone');
  }
}

/** One direction's overlapped operation. Windows uses its buffers until it is complete, so they last. */
class Transfer {
  readonly data = Buffer.allocUnsafeSlow(PIECE_BYTES);
  private readonly overlapped = Buffer.allocUnsafeSlow(OVERLAPPED.bytes);
  private readonly event = win32.checked('CreateEvent', win32.CreateEvent(null, 1, 0, null));

  constructor(private readonly start: typeof win32.ReadFile) {}

  async run(handle: win32.Handle, size: number): Promise<{ count: number; error?: number }> {
    this.overlapped.fill(0).writeBigInt64LE(BigInt(this.event), OVERLAPPED.event);
    if (!this.start(handle, this.data, size, null, this.overlapped)) {
      const error = win32.GetLastError();
      if (error !== ERROR_IO_PENDING) return { count: 0, error };
      while ((await this.wait()) === win32.WAIT_TIMEOUT);
    }
    const count = Buffer.alloc(4);
    if (win32.GetOverlappedResult(handle, this.overlapped, count, 0)) return { count: count.readUInt32LE() };
    return { count: 0, error: win32.GetLastError() };
  }

  private wait(): Promise<number> {
    return new Promise((resolve) => win32.WaitForSingleObject.async(this.event, WAIT_MS, (_, state) => resolve(state)));
  }
}
