import { readSync, writeSync } from 'node:fs';
import type { SocketConstructorOpts } from 'node:net';
import { join } from 'node:path';
import { ReadStream } from 'node:tty';
import { errnoOf } from '../../protocol/errors';

/** node-pty's binding. Its JavaScript wrapper is left out, because that drops the end of a fast burst of output. */
interface Binding {
  fork(
    ...args: [
      file: string,
      args: string[],
      env: string[],
      cwd: string,
      cols: number,
      rows: number,
      uid: number,
      gid: number,
      utf8: boolean,
      helper: string,
      onExit: (code: number, signal: number) => void,
    ]
  ): { fd: number; pid: number; pty: string };
  resize(fd: number, cols: number, rows: number, xPixels: number, yPixels: number): void;
}

export interface PtyOptions {
  argv: [string, ...string[]];
  env: Record<string, string>;
  cwd: string;
  cols: number;
  rows: number;
}

const READ_BYTES = 64 * 1024;
/** A read of this size means that more is probably waiting. */
const BURST_BYTES = 2048;
/** More than the kernel holds for one terminal, so a background job that floods cannot keep a drain going. */
const DRAIN_BYTES = 256 * 1024;
const INPUT_BYTES = 16 * 1024 * 1024;
const SLOWEST_RETRY_MS = 100;

export class PtyFactory {
  private readonly folder = join(__dirname, 'prebuilds', `${process.platform}-${process.arch}`);
  private readonly scratch = Buffer.allocUnsafeSlow(READ_BYTES);
  private binding?: Binding;

  open(options: PtyOptions): Pty {
    if (!this.binding) {
      const loaded = { exports: {} };
      process.dlopen(loaded, join(this.folder, 'pty.node'));
      this.binding = loaded.exports as Binding;
    }
    return new Pty(this.binding, join(this.folder, 'spawn-helper'), this.scratch, options);
  }
}

/** A process that leads a pseudo-terminal. Nothing is read from it before `resume`. */
export class Pty {
  readonly pid: number;
  /** The terminal's device, as its processes see it. */
  readonly path: string;
  /** Resolves with the exit status, once all that was printed before it has gone to `onData`. */
  readonly exited: Promise<number>;
  onData?: (data: Buffer) => void;
  hasExited = false;
  private readonly fd: number;
  private readonly stream: ReadStream;
  private input: Buffer[] = [];
  private inputBytes = 0;
  private retryMs = 0;
  private retry?: NodeJS.Timeout;

  constructor(
    private readonly binding: Binding,
    helper: string,
    private readonly scratch: Buffer,
    { argv: [file, ...args], env, cwd, cols, rows }: PtyOptions,
  ) {
    let announceExit!: (status: number) => void;
    this.exited = new Promise((resolve) => (announceExit = resolve));
    const pairs = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const child = binding.fork(file, args, pairs, cwd, cols, rows, -1, -1, true, helper, (code, signal) => {
      this.hasExited = true;
      this.drain();
      announceExit(signal ? 128 + signal : code);
    });
    ({ pid: this.pid, fd: this.fd, pty: this.path } = child);
    const onread = { buffer: scratch, callback: (size: number) => this.deliver(size) };
    this.stream = new ReadStream(this.fd, { allowHalfOpen: true, onread } as SocketConstructorOpts);
    // libuv reports the end as soon as the other side hangs up, with output still unread.
    this.stream.on('end', () => {
      this.drain();
      this.close();
    });
    this.stream.on('error', () => this.close());
  }

  /** False once no process holds the terminal. */
  get isOpen(): boolean {
    return !this.stream.destroyed;
  }

  /** Whether input has been queued for a while because nothing reads it. */
  get isInputBlocked(): boolean {
    return this.retryMs === SLOWEST_RETRY_MS;
  }

  pause(): void {
    if (this.isOpen) this.stream.pause();
  }

  resume(): void {
    if (this.isOpen) this.stream.resume();
  }

  resize(cols: number, rows: number): void {
    if (this.isOpen) this.binding.resize(this.fd, cols, rows, 0, 0);
  }

  write(data: Buffer): void {
    if (this.inputBytes > INPUT_BYTES) return;
    this.inputBytes += data.length;
    if (this.input.push(data) === 1) this.flush();
  }

  discardInput(): void {
    clearTimeout(this.retry);
    this.input = [];
    this.inputBytes = this.retryMs = 0;
  }

  close(): void {
    this.discardInput();
    this.stream.destroy();
  }

  /** libuv would spin on a full terminal, so writes are made here and tried again later. */
  private flush(): void {
    for (let next = this.input[0]; next && this.isOpen; next = this.input[0]) {
      try {
        const written = writeSync(this.fd, next);
        this.inputBytes -= written;
        this.retryMs = 0;
        if (written < next.length) this.input[0] = next.subarray(written);
        else this.input.shift();
      } catch (error) {
        if (errnoOf(error) !== 'EAGAIN') break;
        this.retryMs = Math.min(SLOWEST_RETRY_MS, this.retryMs * 2 || 1);
        this.retry = setTimeout(() => this.flush(), this.retryMs);
        return;
      }
    }
    this.discardInput();
  }

  /** The kernel gives 4 KB at a time. Gathering a burst here saves a frame for each piece. */
  private deliver(first: number): void {
    let size = first;
    for (let last = first; last >= BURST_BYTES && size < READ_BYTES; size += last) last = this.read(size) ?? 0;
    this.onData?.(Buffer.from(this.scratch.subarray(0, size)));
  }

  private drain(): void {
    for (let total = 0; this.isOpen && total < DRAIN_BYTES;) {
      const size = this.read(0);
      if (size === undefined) return this.close();
      if (size === 0) return;
      this.onData?.(Buffer.from(this.scratch.subarray(0, size)));
      total += size;
    }
  }

  /** Zero if there is nothing just now, and undefined if there never will be. */
  private read(offset: number): number | undefined {
    try {
      return readSync(this.fd, this.scratch, offset, READ_BYTES - offset, null) || undefined;
    } catch (error) {
      return errnoOf(error) === 'EAGAIN' ? 0 : undefined;
    }
  }
}
