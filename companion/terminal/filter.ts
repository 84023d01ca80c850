import { PROMPT_MARK } from '../protocol/guest/prompt-mark';
import { EscapeScanner } from './escapes';
import { Modes } from './modes';

export interface FilterSink {
  /** `text` is the part of `output` that is not escape sequences. */
  draw(output: string, text: string): void;
  /** A terminal query, such as for the cursor's position. */
  ask(query: string): void;
  /** The interactive shell is about to show its prompt. `command` is undefined if the shell keeps no history. */
  prompt?(command: string | undefined): void;
}

/** Control characters with no part in drawing. Some terminals take those above 0x7f for the start of a sequence. */
const STRAY_CONTROLS = /[\0-\x06\x10-\x1f\x7f-\x9f]/g;
const DRAWING = /^\x1b(?:\[[\d;:]{0,200}m|\[(?:\d{0,4};){0,2}\d{0,4}[@A-MPSTXZ`abd-grsu]|\[!p|[78DEHM]|[()][0B])$/;
const QUERY = /^\x1b(?:\[(?:>?0?c|[56]n|>0?q|18t|\?\d{1,4}\$p)|\]1[01];\?(?:\x07|\x1b\\))$/;
const CLIPBOARD_WRITE = /^\x1b\]52;[cps0-7]*;[A-Za-z0-9+/=]*(?:\x07|\x1b\\)$/;

/**
 * Filters a sandbox's output before any host terminal sees it. Only text and the sequences listed here get through,
 * so nothing can set a title, read the clipboard, move a window, send a file or speak to an editor's shell integration.
 */
export class OutputFilter {
  readonly modes = new Modes();
  private output = '';
  private text = '';
  private readonly scanner = new EscapeScanner({
    text: (text) => {
      const safe = text.replace(STRAY_CONTROLS, '');
      this.output += safe;
      this.text += safe;
    },
    sequence: (sequence) => this.takeSequence(sequence),
  });

  constructor(
    private readonly sink: FilterSink,
    private readonly allowClipboard: boolean,
  ) {}

  push(output: string): void {
    this.scanner.push(output);
    this.flush();
  }

  private takeSequence(sequence: string): void {
    if (DRAWING.test(sequence) || (this.allowClipboard && CLIPBOARD_WRITE.test(sequence))) {
      this.output += sequence;
    } else if (QUERY.test(sequence)) {
      this.flush();
      this.sink.ask(sequence);
    } else if (sequence.startsWith(PROMPT_MARK)) {
      this.flush();
      const rest = sequence.slice(PROMPT_MARK.length, -1);
      this.sink.prompt?.(rest.startsWith(';') ? rest.slice(1) : undefined);
    } else {
      this.output += this.modes.take(sequence) ?? '';
    }
  }

  private flush(): void {
    const { output, text } = this;
    this.output = this.text = '';
    if (output) this.sink.draw(output, text);
  }
}
