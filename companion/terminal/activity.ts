import type { Emit } from '../protocol/events';

const IDLE_MS = 1000;
/** For this long after a key or a resize, output counts as an echo or a redraw and not as activity. */
const ECHO_MS = 300;
const REDRAW_MS = 500;

/** Whether a terminal is busy, idle or waiting for input. It logs each change. */
export class Activity {
  /** When the program was last active, by `performance.now`. */
  lastAt = 0;
  private state: 'busy' | 'idle' | 'needs-input' | 'over' = 'idle';
  private timer?: NodeJS.Timeout;
  private echoUntil = 0;
  private redrawUntil = 0;

  constructor(
    private readonly terminal: string,
    private readonly emit: Emit,
  ) {}

  noteTyping(keys: Buffer): void {
    if (keys.includes('\r') || keys.includes('\n')) this.echoUntil = this.redrawUntil = 0;
    else this.echoUntil = performance.now() + ECHO_MS;
  }

  noteResize(): void {
    const now = performance.now();
    // A program that was printing a moment ago is not merely redrawing.
    if (now - this.lastAt > REDRAW_MS) this.redrawUntil = now + REDRAW_MS;
  }

  noteOutput(text: string): void {
    const now = performance.now();
    if (now < this.redrawUntil || (now < this.echoUntil && !text.includes('\n'))) return;
    // A spinner beside a prompt does not end the wait.
    if (this.state === 'needs-input') this.lastAt = now;
    else this.noteWork();
  }

  noteWork(): void {
    if (this.state === 'over') return;
    this.lastAt = performance.now();
    if (this.state === 'busy') return;
    this.state = 'busy';
    this.emit({ kind: 'terminal.busy', terminal: this.terminal });
    this.awaitQuiet();
  }

  /** With no prompt, the wait is over. */
  noteWait(prompt: string | undefined): void {
    if (this.state === 'over') return;
    if (prompt === undefined) return this.noteWork();
    clearTimeout(this.timer);
    this.state = 'needs-input';
    this.emit({ kind: 'terminal.needs-input', terminal: this.terminal, prompt });
  }

  stop(): void {
    clearTimeout(this.timer);
    this.state = 'over';
  }

  private awaitQuiet(): void {
    const left = this.lastAt + IDLE_MS - performance.now();
    if (left > 0) return void (this.timer = setTimeout(() => this.awaitQuiet(), left));
    this.state = 'idle';
    this.emit({ kind: 'terminal.idle', terminal: this.terminal });
  }
}
