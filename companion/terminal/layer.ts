import { OutputFilter } from './filter';
import type { Modes } from './modes';
import type { Pane } from './pane';
import type { Program } from './program';
import { cleanOutput } from './transcript';

const HELD_CHARS = 256 * 1024;
const LINE_CHARS = 8 * 1024;
/** Matches up to the last sequence that moves off the line. Replaying that would disturb what was drawn since. */
const UNREPEATABLE =
  /^[^]*\x1b(?:\[[\d;]*[ABEFHJLMSTdfru]|[c8DEM]|\[\?(?:47|104[79])[hl]|\]52[^\x07\x1b]*(?:\x07|\x1b\\))|^[^]*\x07/;

export interface LayerHooks {
  /** Whether its output counts as activity just now. The default is true. */
  isWorking?(): boolean;
  onPrompt?(command: string | undefined): void;
}

/** One program's output in a shared pane. It is buffered while another layer is in front, as it is at first. */
export class Layer {
  program?: Program;
  isShown = false;
  private readonly filter: OutputFilter;
  /** The output since the last line ended. */
  private line = '';
  private held: string[] = [];
  private heldChars = 0;
  /** The terminal modes in force where the buffered output begins. */
  private modesBefore = '';
  private readonly resume = (): void => this.program?.resume();
  private readonly resize = (): void => this.program?.resize(this.pane.size);

  constructor(
    private readonly pane: Pane,
    private readonly hooks: LayerHooks = {},
  ) {
    this.filter = new OutputFilter(
      {
        draw: (output, text) => this.draw(output, text),
        ask: (query) => pane.ask(query, (reply) => this.program?.type(reply)),
        prompt: hooks.onPrompt,
      },
      pane.server.options.allowClipboard,
    );
  }

  get modes(): Modes {
    return this.filter.modes;
  }

  /** Takes the program's output as it came. */
  push(output: string): void {
    this.filter.push(output);
    if (this.isShown && this.pane.isBackedUp) this.program?.pause();
  }

  /** Adds a line of Sandporch's own, after undoing the program's modes. */
  printNotice(text: string): void {
    this.push(`${this.modes.undo()}${this.lineText() ? '\r\n' : '\r'}\x1b[2m${text}\x1b[0m\r\n`);
  }

  show(): void {
    if (this.isShown) return;
    this.isShown = true;
    this.pane.on('drain', this.resume).on('resize', this.resize);
    this.resize();
    const held = this.held.splice(0).join('');
    this.heldChars = 0;
    this.line = this.line.length < LINE_CHARS ? this.line.replace(UNREPEATABLE, '') : '';
    this.pane.write(this.modesBefore + this.line);
    this.write(held, held && cleanOutput(held));
  }

  /** Leaves the cursor at the start of an empty line. With `erase`, a short open line is taken off the screen. */
  cover(erase = false): void {
    if (!this.isShown) return;
    this.isShown = false;
    this.pane.off('drain', this.resume).off('resize', this.resize);
    this.resume();
    const open = this.modes.onAlternateScreen ? '' : this.lineText();
    this.modesBefore = this.modes.redo();
    const stays = open !== '' && !(erase && open.length < this.pane.size.cols);
    this.pane.write(`${this.modes.undo()}${stays ? '\r\n' : '\r\x1b[K'}`);
  }

  private lineText(): string {
    return this.line && cleanOutput(this.line);
  }

  private draw(output: string, text: string): void {
    if (this.hooks.isWorking?.() ?? true) this.pane.activity.noteOutput(text);
    if (this.isShown) return this.write(output, text);
    this.held.push(output);
    this.heldChars += output.length;
    if (this.heldChars < 2 * HELD_CHARS) return;
    while (this.heldChars > HELD_CHARS && this.held.length > 1) this.heldChars -= this.held.shift()?.length ?? 0;
    this.modesBefore = this.modes.redo();
  }

  private write(output: string, text: string): void {
    this.pane.write(output, text);
    const end = output.lastIndexOf('\n');
    if (end >= 0) this.line = output.slice(end + 1);
    else if (this.line.length < LINE_CHARS) this.line += output;
  }
}
