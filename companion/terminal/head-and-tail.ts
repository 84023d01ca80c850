/** How much of the end is kept available to `takeLastLine`. */
const RECENT_CHARS = 16 * 1024;

/** Text of any length in bounded memory: its beginning, its end, and a count of what lay between. */
export class HeadAndTail {
  private head = '';
  private tail = '';
  private recent = '';
  private omittedBytes = 0;
  private readonly half: number;

  constructor(private readonly limitBytes: number) {
    this.half = limitBytes / 2;
  }

  append(text: string): void {
    this.recent += text;
    if (this.recent.length < 2 * RECENT_CHARS) return;
    const older = this.recent.slice(0, -RECENT_CHARS);
    this.recent = this.recent.slice(-RECENT_CHARS);
    const room = Math.max(0, this.half - this.head.length);
    this.head += older.slice(0, room);
    this.tail += older.slice(room);
    if (this.tail.length < 4 * this.half) return;
    this.omittedBytes += Buffer.byteLength(this.tail.slice(0, -this.half));
    this.tail = this.tail.slice(-this.half);
  }

  /** Removes the last whole line and gives it without its line end, if it is still within reach. */
  takeLastLine(): string | undefined {
    if (!this.recent.endsWith('\n')) return undefined;
    const start = this.recent.slice(0, -1).lastIndexOf('\n') + 1;
    if (start === 0 && this.head) return undefined;
    const line = this.recent.slice(start, -1);
    this.recent = this.recent.slice(0, start);
    return line;
  }

  end(chars: number): string {
    return this.recent.slice(-chars);
  }

  /** All of it, followed by `last`, and cut in the middle if that is over the limit. */
  read(last: string): { output: string; truncated: boolean } {
    const bytes = Buffer.from(this.head + this.tail + this.recent + last);
    if (this.omittedBytes === 0 && bytes.length <= this.limitBytes)
      return { output: bytes.toString(), truncated: false };
    // Leave room for the truncation notice.
    const side = this.half - 64;
    const headEnd = characterStart(bytes, side);
    const tailStart = characterStart(bytes, bytes.length - side);
    const notice = `\n[… ${this.omittedBytes + tailStart - headEnd} bytes left out …]\n`;
    return { output: bytes.toString('utf8', 0, headEnd) + notice + bytes.toString('utf8', tailStart), truncated: true };
  }
}

function characterStart(bytes: Buffer, near: number): number {
  let at = near;
  while (((bytes[at] ?? 0) & 0xc0) === 0x80) at--;
  return at;
}
