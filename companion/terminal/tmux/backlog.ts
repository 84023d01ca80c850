/** These change how later text is drawn, or ring the bell. */
const ACTIVE = ['\x1b', '\x0e', '\x0f', '\x07'];
const MOST_ACTIVE_CHARS = 256 * 1024;
const MOST_PLAIN_CHARS = 4 * 1024 * 1024;

/**
 * Output that tmux has yet to draw. Of a run of plain lines it keeps only the end, since the rest would scroll out of
 * the history anyway. So a flood of output is not slowed by tmux.
 */
export class Backlog {
  /** Whether anything has been left out since the last `take`. */
  hasSkipped = false;
  private active = '';
  private plain: { text: string; lines: number }[] = [];
  private plainLines = 0;
  private plainChars = 0;

  constructor(private readonly keptLines: number) {}

  get length(): number {
    return this.active.length + this.plainChars;
  }

  get isFull(): boolean {
    return this.active.length > MOST_ACTIVE_CHARS || this.plainChars > MOST_PLAIN_CHARS;
  }

  /** `text` must not begin or end inside an escape sequence. */
  push(text: string): void {
    if (ACTIVE.some((character) => text.includes(character))) return void (this.active += this.takePlain() + text);
    const lines = countLines(text);
    this.plain.push({ text, lines });
    this.plainLines += lines;
    this.plainChars += text.length;
    for (let [first] = this.plain; first && this.plainLines - first.lines > this.keptLines; [first] = this.plain) {
      this.plain.shift();
      this.plainLines -= first.lines;
      this.plainChars -= first.text.length;
      this.hasSkipped = true;
    }
  }

  take(): string {
    const all = this.active + this.takePlain();
    this.active = '';
    this.hasSkipped = false;
    return all;
  }

  private takePlain(): string {
    this.plainLines = this.plainChars = 0;
    return this.plain
      .splice(0)
      .map(({ text }) => text)
      .join('');
  }
}

function countLines(text: string): number {
  let count = 0;
  // After a line feed with no carriage return, the column depends on the earlier output.
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) if (text[at - 1] === '\r') count++;
  return count;
}
