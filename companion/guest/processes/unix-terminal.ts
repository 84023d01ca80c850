import type { InputState } from '../../protocol/guest/processes';
import { foregroundOf, inputStateOf } from './input-state';
import type { Pty } from './pty';
import { type ProcessTable, sendSignal } from './table';
import type { Terminal } from './types';

const CTRL_C = 3;

export class UnixTerminal implements Terminal {
  readonly exited: Promise<number>;
  onData?: (data: Buffer) => void;

  constructor(
    private readonly pty: Pty,
    private readonly table: ProcessTable,
    readonly kill: () => Promise<void>,
  ) {
    this.exited = pty.exited;
    pty.onData = (data) => this.onData?.(data);
    void pty.exited.then(() => pty.discardInput());
  }

  get hasExited(): boolean {
    return this.pty.hasExited;
  }

  get isOpen(): boolean {
    return this.pty.isOpen;
  }

  pause(): void {
    this.pty.pause();
  }

  resume(): void {
    this.pty.resume();
  }

  resize(cols: number, rows: number): void {
    this.pty.resize(cols, rows);
  }

  type(data: Buffer): void {
    if (!(this.pty.isInputBlocked && data.length === 1 && data[0] === CTRL_C)) return this.pty.write(data);
    // Otherwise Ctrl-C would queue for ever behind a paste that nothing reads.
    this.pty.discardInput();
    this.interrupt().catch(() => undefined);
  }

  inputState(): InputState {
    return inputStateOf(this.pty);
  }

  private async interrupt(): Promise<void> {
    await this.table.refresh?.();
    for (const { pid } of foregroundOf(this.pty, this.table.list())) sendSignal(pid, 'SIGINT');
  }
}
