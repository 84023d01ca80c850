/** How programs report that a sandbox refused a file, a port or the system's check of a certificate. */
const DENIAL =
  /operation not permitted|\bEPERM\b|(listen|bind|connect).*(EACCES|permission denied)|connect to (localhost|127\.0\.0\.1)|OSStatus -26276/i;
/** A message may be split between two reads. */
const OVERLAP_CHARS = 200;

/** Notices when a command's output looks as if the sandbox refused it something. The error alone seldom says so. */
export class DenialWatcher {
  private tail = '';
  private seen = false;

  constructor(private readonly rules: string) {}

  read(data: Buffer): void {
    if (this.seen) return;
    const text = this.tail + data.toString('latin1');
    this.seen = DENIAL.test(text);
    this.tail = text.slice(-OVERLAP_CHARS);
  }

  /** What to print after a command that failed. */
  get note(): string | undefined {
    return this.seen ? `\r\nSandporch: the sandbox may have refused this. ${this.rules}\r\n` : undefined;
  }
}
