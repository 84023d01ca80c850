import { isLiveTerminal, styleFor } from './style';
import { duration, oneLine } from './text';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const ERASE_LINE = '\r\x1b[K';

/** Prints permanent lines above one status line that is redrawn. In a pipe the status line is left out. */
export class StatusLine {
  private text = '';
  private since = Date.now();
  private drawn = false;
  private timer?: NodeJS.Timeout;
  /** Lines that wait while a person types. */
  private held?: string[];

  constructor(private readonly stderr: () => NodeJS.WriteStream) {
    if (isLiveTerminal(2)) this.timer = setInterval(() => this.draw(), FRAME_MS).unref();
  }

  /** Starts a new activity, and its clock. */
  begin(text: string): void {
    this.since = Date.now();
    this.update(text);
  }

  update(text: string): void {
    this.text = text;
  }

  print(painted: string): void {
    if (this.held) return void this.held.push(painted);
    this.erase();
    this.stderr().write(`${painted}\n`);
  }

  /** Keeps the screen still while `task` runs. */
  async hold<T>(task: () => Promise<T>): Promise<T> {
    const held: string[] = [];
    this.erase();
    this.held = held;
    try {
      return await task();
    } finally {
      this.held = undefined;
      for (const line of held) this.print(line);
    }
  }

  close(): void {
    clearInterval(this.timer);
    this.erase();
  }

  private draw(): void {
    if (this.held || !this.text) return;
    const style = styleFor(2);
    const elapsed = Date.now() - this.since;
    const clock = elapsed < 2000 ? '' : ` ${duration(elapsed)}`;
    const text = oneLine(this.text, (this.stderr().columns || 80) - clock.length - 3);
    const frame = FRAMES.charAt(Math.floor(Date.now() / FRAME_MS) % FRAMES.length);
    this.stderr().write(`${ERASE_LINE}${style.accent(frame)} ${text}${style.dim(clock)}`);
    this.drawn = true;
  }

  private erase(): void {
    if (this.drawn) this.stderr().write(ERASE_LINE);
    this.drawn = false;
  }
}
