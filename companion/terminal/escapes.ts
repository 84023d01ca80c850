export interface EscapeSink {
  /** Holds no escape character. */
  text(text: string): void;
  /** One whole escape sequence. */
  sequence(sequence: string): void;
}

const ESC = '\x1b';
const WHOLE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[0-OQ-WYZ\\`-jl-~])/y;
const BEGUN = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_k][^\x07\x1b\n]*\x1b?|[ -/]*)$/y;
/** Large enough for a clipboard sequence. */
const LONGEST_SEQUENCE = 128 * 1024;

/**
 * Splits terminal output into text and escape sequences, wherever its pieces were cut. A sequence that is broken off,
 * or a string that runs into the end of the line, loses its escape character and is text, so it cannot swallow output.
 */
export class EscapeScanner {
  private begun = '';

  constructor(private readonly sink: EscapeSink) {}

  push(piece: string): void {
    const input = this.begun + piece;
    this.begun = '';
    let from = 0;
    for (let at = input.indexOf(ESC); at >= 0; at = input.indexOf(ESC, from)) {
      if (at > from) this.sink.text(input.slice(from, at));
      WHOLE.lastIndex = BEGUN.lastIndex = at;
      if (WHOLE.test(input)) {
        from = WHOLE.lastIndex;
        this.sink.sequence(input.slice(at, from));
      } else if (input.length - at < LONGEST_SEQUENCE && BEGUN.test(input)) {
        this.begun = input.slice(at);
        return;
      } else {
        from = at + 1;
      }
    }
    if (from < input.length) this.sink.text(input.slice(from));
  }
}
