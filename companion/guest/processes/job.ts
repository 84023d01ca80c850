import { LIMITS } from '../../protocol/limits';
import type { Channel } from '../../protocol/link/channel';
import type { DenialWatcher } from './denials';
import type { Terminal } from './types';

/** A process connected to a channel. Output after its exit is buffered, up to a limit, until it is requested. */
export class Job {
  readonly ended: Promise<{ exitCode: number; background: boolean }>;
  private later: Buffer[] = [];
  private laterBytes = 0;
  private skipped = 0;
  /** All that has been printed since the exit, kept or not. */
  private totalBytes = 0;

  constructor(
    readonly pty: Terminal,
    channel: Channel,
    denials?: DenialWatcher,
  ) {
    pty.onData = (data) => {
      denials?.read(data);
      if (!channel.write(data) && !channel.destroyed) pty.pause();
    };
    channel.on('drain', () => pty.resume());
    channel.on('data', (data: Buffer) => pty.hasExited || pty.type(data));
    pty.resume();
    this.ended = pty.exited.then((exitCode) => {
      pty.onData = (data) => this.keep(data);
      pty.resume();
      if (exitCode !== 0 && denials?.note) channel.write(denials.note);
      channel.end();
      return { exitCode, background: pty.isOpen };
    });
  }

  takeLaterOutput(): { output: string; skipped: number; running: boolean } {
    const taken = { output: Buffer.concat(this.later).toString(), skipped: this.skipped, running: this.pty.isOpen };
    this.later = [];
    this.laterBytes = this.skipped = 0;
    return taken;
  }

  peekLaterOutput(position: number): { output: string; position: number; running: boolean } {
    const fresh = Math.min(this.totalBytes - position, this.laterBytes);
    const output = fresh > 0 ? Buffer.concat(this.later).subarray(-fresh).toString() : '';
    return { output, position: this.totalBytes, running: this.pty.isOpen };
  }

  private keep(data: Buffer): void {
    this.later.push(data);
    this.totalBytes += data.length;
    this.laterBytes += data.length;
    if (this.laterBytes <= 2 * LIMITS.laterOutputBytes) return;
    this.later = [Buffer.concat(this.later).subarray(-LIMITS.laterOutputBytes)];
    this.skipped += this.laterBytes - LIMITS.laterOutputBytes;
    this.laterBytes = LIMITS.laterOutputBytes;
  }
}
