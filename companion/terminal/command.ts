import { SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import { LIMITS } from '../protocol/limits';
import type { CommandResult } from '../protocol/shapes';
import { InputWatch } from './input-watch';
import { Program } from './program';
import { cleanOutput, Transcript } from './transcript';
import type { CommandRequest, Size } from './types';

/** The size of a terminal that nobody has attached to. */
export const DEFAULT_SIZE: Size = { cols: 120, rows: 32 };

/** Where a command is shown. */
export interface Stage {
  size: Size;
  fullScreen(): boolean;
  show(output: string): void;
  onWaitChange(prompt: string | undefined): void;
}

export type Waiter = Pick<CommandRequest, 'signal' | 'onOutput'>;

/** A command's output since the last report. With `prompt`, it is still running and waits for input. */
export type CommandReport = CommandResult & { prompt?: string };

const TAIL_CHARS = 2000;
const TAIL_EVERY_MS = 150;
const END_OF_INPUT = '\x04';

/** One command, from its start to its exit or its time-out. */
export class Command {
  readonly program: Program;
  /** Resolves when it is over, with null after a time-out. */
  readonly finished: Promise<number | null>;
  isOver = false;
  leftBackground = false;
  private transcript = new Transcript();
  private readonly inputWatch: InputWatch;
  private waiter?: Waiter;
  private tailTimer?: NodeJS.Timeout;
  private endWait?: (prompt: string) => void;
  /** The end of the output at the last report. */
  private takenEnd = '';

  constructor(guest: GuestLink, request: CommandRequest, stage?: Stage) {
    const inputFile = request.noInput ? '/dev/null' : request.inputFile;
    const spec = {
      command: request.command,
      inputFile,
      interactive: false,
      lasting: false,
      ...(stage?.size ?? DEFAULT_SIZE),
    };
    this.program = new Program(guest, spec, (output) => {
      stage?.show(output);
      this.transcript.push(output);
      this.inputWatch.noteOutput();
      this.tailTimer ??= setTimeout(() => this.showTail(), TAIL_EVERY_MS);
    });
    this.inputWatch = new InputWatch({
      inputState: () => this.program.inputState(),
      look: () => ({
        depth: this.transcript.depth,
        end: this.transcript.end(TAIL_CHARS) || this.takenEnd,
        fullScreen: stage?.fullScreen() ?? false,
      }),
      onChange: (prompt) => {
        if (!request.noInput) stage?.onWaitChange(prompt);
        else if (prompt !== undefined) this.type(Buffer.from(END_OF_INPUT));
      },
    });
    this.inputWatch.start();
    this.finished = this.runWithin(request.timeoutMs);
    this.finished.catch(() => undefined);
  }

  type(keys: Buffer): void {
    this.program.type(keys);
    if (/[\r\n\x03\x04]/.test(keys.toString('latin1'))) this.resetInputWait();
  }

  /** Resets the detection of a wait for input, so that a wait that continues is reported again. */
  resetInputWait(): void {
    if (!this.isOver) this.inputWatch.start();
  }

  /** Makes the pending `wait` return while the command keeps running. */
  releaseWaiter(prompt: string): void {
    this.endWait?.(prompt);
  }

  async wait(waiter: Waiter): Promise<CommandReport> {
    const { signal } = waiter;
    let cancel!: () => void;
    this.waiter = waiter;
    const ending = await new Promise<Partial<CommandReport> | undefined>((resolve, reject) => {
      cancel = () => resolve(undefined);
      if (signal.aborted) cancel();
      signal.addEventListener('abort', cancel);
      this.endWait = (prompt) => resolve({ prompt });
      this.finished.then((exitCode) => resolve({ exitCode, timedOut: exitCode === null }), reject);
    }).finally(() => {
      signal.removeEventListener('abort', cancel);
      this.waiter = this.endWait = undefined;
    });
    if (ending) return { exitCode: null, ...this.takeOutput(), timedOut: false, ...ending };
    await this.program.kill().catch(() => undefined);
    throw cancelled();
  }

  /** What it and its background jobs have printed since the last report. */
  async laterOutput(): Promise<{ output: string; truncated: boolean; running: boolean }> {
    const own = this.takeOutput();
    if (!this.isOver) return { ...own, running: true };
    const { output, skipped, running } = await this.program.laterOutput();
    const notice = skipped > 0 ? `[… ${skipped} bytes left out …]\n` : '';
    return { output: own.output + notice + cleanOutput(output), truncated: own.truncated || skipped > 0, running };
  }

  private takeOutput(): { output: string; truncated: boolean } {
    const { transcript } = this;
    this.takenEnd = transcript.end(TAIL_CHARS) || this.takenEnd;
    this.transcript = new Transcript();
    return transcript.read();
  }

  private showTail(): void {
    this.tailTimer = undefined;
    this.waiter?.onOutput?.(this.transcript.end(TAIL_CHARS));
  }

  private async runWithin(timeoutMs: number): Promise<number | null> {
    let deadline: NodeJS.Timeout | undefined;
    const late = new Promise<undefined>((resolve) => (deadline = setTimeout(resolve, timeoutMs, undefined)));
    try {
      const ending = await Promise.race([this.program.ended, late]);
      if (!ending) await this.program.kill();
      this.leftBackground = ending?.background ?? false;
      return ending?.exitCode ?? null;
    } finally {
      this.isOver = true;
      clearTimeout(deadline);
      clearTimeout(this.tailTimer);
      this.inputWatch.stop();
    }
  }
}

export function checkRequest({ command, signal }: CommandRequest): void {
  if (signal.aborted) throw cancelled();
  checkCommand(command);
}

export function checkCommand(command: string): void {
  if (Buffer.byteLength(command) > LIMITS.commandBytes) {
    throw new SandporchError(
      'too-large',
      `A command holds at most ${LIMITS.commandBytes >> 20} MB. Put the data in a file, and run a command that reads it.`,
    );
  }
  if (command.includes('\0')) {
    throw new SandporchError(
      'invalid-arguments',
      String.raw`A command cannot hold a NUL byte. Use printf '\0' to make one.`,
    );
  }
}

export function cancelled(): SandporchError {
  return new SandporchError('cancelled', 'Cancelled.');
}

/** Runs a command that no pane shows. */
export async function runCommand(guest: GuestLink, request: CommandRequest): Promise<CommandResult> {
  checkRequest(request);
  return new Command(request.guest ?? guest, request).wait(request);
}
