import { StringDecoder } from 'node:string_decoder';
import { SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import type { InputState, ProcessSpec } from '../protocol/guest/processes';
import type { Channel } from '../protocol/link/channel';
import type { Size } from './types';

export interface Ending {
  exitCode: number;
  /** Something that it started is still running. */
  background: boolean;
}

/** Longer than the guest waits for a process that cannot be killed. */
const KILL_TIMEOUT_MS = 10_000;
/** More than any paste. Past it, typing is dropped until the guest catches up. */
const INPUT_BYTES = 32 * 1024 * 1024;

/** A process in a guest, on a pseudo-terminal of its own. */
export class Program {
  /** Resolves after the last output. */
  readonly ended: Promise<Ending>;
  private readonly channel: Channel;
  private size: Size;
  private killed = false;

  constructor(
    private readonly guest: GuestLink,
    spec: ProcessSpec,
    onOutput: (output: string) => void,
  ) {
    const channel = (this.channel = guest.openChannel());
    this.size = spec;
    const decoder = new StringDecoder();
    channel.on('data', (data: Buffer) => onOutput(decoder.write(data)));
    const drained = new Promise((resolve) => channel.once('end', resolve).once('close', resolve));
    this.ended = Promise.all([guest.request('process.run', { ...spec, channel: channel.id }), drained])
      .then(([ending]) => {
        const rest = decoder.end();
        if (rest) onOutput(rest);
        return ending;
      })
      .finally(() => channel.destroy());
  }

  type(keys: Buffer | string): void {
    if (this.channel.writable && this.channel.writableLength < INPUT_BYTES) this.channel.write(keys);
  }

  pause(): void {
    if (!this.killed) this.channel.pause();
  }

  resume(): void {
    this.channel.resume();
  }

  resize({ cols, rows }: Size): void {
    if (cols === this.size.cols && rows === this.size.rows) return;
    this.size = { cols, rows };
    this.guest.notify('process.resize', { channel: this.channel.id, cols, rows });
  }

  inputState(): Promise<InputState> {
    return this.guest.request('process.inputState', { channel: this.channel.id }).catch(() => 'no');
  }

  laterOutput(): Promise<{ output: string; skipped: number; running: boolean }> {
    return this.guest.request('process.laterOutput', { channel: this.channel.id });
  }

  async peekLaterOutput(position: number): Promise<{ output: string; position: number; running: boolean }> {
    return this.guest.request('process.peekLaterOutput', { channel: this.channel.id, position });
  }

  /** Resolves once it and all that it started are gone, and its output has been read. */
  async kill(): Promise<void> {
    this.killed = true;
    this.resume();
    let deadline: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      const message =
        'The command could not be ended, because the sandbox does not answer. Stop the session and resume it.';
      deadline = setTimeout(() => reject(new SandporchError('sandbox', message)), KILL_TIMEOUT_MS);
    });
    const gone = Promise.all([this.guest.request('process.kill', { channel: this.channel.id }), this.ended]);
    await Promise.race([gone, late]).finally(() => clearTimeout(deadline));
  }
}
