import { LIMITS } from '../../protocol/limits';
import type { Channel } from '../../protocol/link/channel';
import type { DenialWatcher } from './denials';
import type { ProcessTree } from './process-trees';
import { foregroundOf } from './input-state';
import type { Launched } from './launcher';
import type { Pty } from './pty';
import { type ProcessTable, sendSignal } from './table';

const CTRL_C = 3;

/** A process connected to a channel. Output after its exit is buffered, up to a limit, until it is requested. */
export class Job {
  readonly pty: Pty;
  readonly tree: ProcessTree;
  readonly ended: Promise<{ exitCode: number; background: boolean }>;
  private later: Buffer[] = [];
  private laterBytes = 0;
  private skipped = 0;
  /** All that has been printed since the exit, kept or not. */
  private totalBytes = 0;

  constructor(
    { pty, tree }: Launched,
    channel: Channel,
    private readonly table: ProcessTable,
    denials?: DenialWatcher,
  ) {
    this.pty = pty;
    this.tree = tree;
    pty.onData = (data) => {
      denials?.read(data);
      if (!channel.write(data) && !channel.destroyed) pty.pause();
    };
    channel.on('drain', () => pty.resume());
    channel.on('data', (data: Buffer) => this.type(data));
    pty.resume();
    this.ended = pty.exited.then((exitCode) => {
      pty.onData = (data) => this.keep(data);
      pty.discardInput();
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

  private type(data: Buffer): void {
    if (this.pty.hasExited) return;
    if (!(this.pty.isInputBlocked && data.length === 1 && data[0] === CTRL_C)) return this.pty.write(data);
    // Otherwise Ctrl-C would queue for ever behind a paste that nothing reads.
    this.pty.discardInput();
    this.interrupt().catch(() => undefined);
  }

  private async interrupt(): Promise<void> {
    await this.table.refresh?.();
    for (const { pid } of foregroundOf(this.pty, this.table.list())) sendSignal(pid, 'SIGINT');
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
