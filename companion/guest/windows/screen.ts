import { type IBufferCell, type IBufferLine, Terminal } from '@xterm/headless';
import type { Size } from './pseudo-console';

/** Output is read in slices that cannot scroll further than this. */
const SLICE_BYTES = 4096;
/** Cursor keys, the mouse and bracketed paste. ConPTY's other modes are for the terminal that hosts it. */
const PASSED_MODES = new Set([1, 1000, 1002, 1003, 1006, 2004]);
const ALTERNATE_SCREEN = 1049;

export interface ScreenOptions extends Size {
  /** Windows' build number. Before 21376, ConPTY may break a long line itself. */
  build: number;
  /** A person edits lines on it, so the cursor is kept in step and the screen may be cleared. */
  interactive: boolean;
  print(output: string): void;
  /** Answers the console's queries. */
  reply(input: string): void;
  /** Everything before the title has been printed by then. */
  onTitle(title: string): void;
}

interface Cell {
  /** Empty for the second half of a wide character. */
  text: string;
  /** The parameters of SGR. */
  style: string;
}

/** What the receiver has been sent. Rows count from the top of the console's window. */
interface Shown {
  rows: Cell[][];
  row: number;
  column: number;
}

/**
 * ConPTY does not pass a program's output on. It paints a window: it clears the screen, jumps to absolute places, and
 * draws rows again. This keeps that window, and prints its changes as a Unix program would, with new text appended, long
 * lines unbroken and only relative moves. So the output can share a terminal, and be read as text.
 */
export class Screen {
  private readonly terminal: Terminal;
  private shown = nothingShown();
  /** Set while the alternate screen is up. */
  private underneath?: Shown;
  private scrolled = 0;
  private output = '';

  constructor(private readonly options: ScreenOptions) {
    const { cols, rows, build } = options;
    const windowsPty = { backend: 'conpty', buildNumber: build } as const;
    const terminal = new Terminal({ cols, rows, windowsPty, scrollback: SLICE_BYTES, allowProposedApi: true });
    this.terminal = terminal;
    terminal.onData(options.reply);
    terminal.onScroll(() => this.scrolled++);
    terminal.onTitleChange((title) => (this.flush(), options.onTitle(title)));
    terminal.parser.registerCsiHandler({ final: 'J' }, ([part]) => (this.beforeErasing(part), false));
    for (const final of ['h', 'l']) {
      terminal.parser.registerCsiHandler({ prefix: '?', final }, (modes) => {
        for (const mode of modes) this.setMode(Number(mode), final);
        return false;
      });
    }
  }

  get isFullScreen(): boolean {
    return this.underneath !== undefined;
  }

  /** Resolves once its changes have been printed. */
  write(data: Buffer): Promise<void> {
    return new Promise((resolve) => {
      for (let at = 0; at < data.length; at += SLICE_BYTES) {
        this.terminal.write(data.subarray(at, at + SLICE_BYTES), () => this.flush());
      }
      this.terminal.write('', resolve);
    });
  }

  /** With `isLast`, a line end that might have been a wrap is printed too. */
  flush(isLast = false): void {
    this.drawChanges(isLast);
    const { output } = this;
    this.output = '';
    if (output) this.options.print(output);
  }

  /** The receiver rewraps its own rows, so nothing is printed. */
  resize({ cols, rows }: Size): void {
    this.flush();
    this.terminal.resize(cols, rows);
    this.scrolled = 0;
    this.drawChanges(false);
    this.output = '';
  }

  dispose(): void {
    this.terminal.dispose();
  }

  private beforeErasing(part: unknown): void {
    if (part !== 2 && part !== 3) return;
    this.drawChanges(true);
    if (part === 3 || this.isFullScreen || this.shown.rows.every((row) => row.length === 0)) return;
    this.moveTo(this.shown.rows.length - 1, this.shown.rows.at(-1)!.length);
    this.output += this.options.interactive ? '\x1b[H\x1b[2J' : this.shown.column > 0 ? '\r\n' : '';
    this.shown = nothingShown();
  }

  private setMode(mode: number, final: string): void {
    if (PASSED_MODES.has(mode)) this.output += `\x1b[?${mode}${final}`;
    if (mode !== ALTERNATE_SCREEN || (final === 'h') === this.isFullScreen) return;
    this.drawChanges(false);
    this.output += `\x1b[?${mode}${final}${this.underneath ? '' : '\x1b[H'}`;
    [this.shown, this.underneath] = this.underneath ? [this.underneath, undefined] : [nothingShown(), this.shown];
    // Switching screens counts as a scroll.
    this.scrolled = -1;
  }

  private drawChanges(isLast: boolean): void {
    const { cols, rows: height, buffer } = this.terminal;
    const { baseY, cursorX, cursorY } = buffer.active;
    const scrolled = Math.max(0, Math.min(this.scrolled, baseY));
    const lines = Array.from({ length: scrolled + height }, (_, at) => buffer.active.getLine(baseY - scrolled + at));
    const rows = lines.map((line, at) => cellsOf(line, cols, lines[at + 1]?.isWrapped === true));
    const cursorRow = scrolled + cursorY;
    const lastUsed = rows.findLastIndex((row) => row.length > 0);
    // ConPTY may yet go back, and continue a full row.
    const mayWrap = !isLast && cursorRow === lastUsed + 1 && rows[lastUsed]?.length === cols;
    const last = Math.max(lastUsed, mayWrap ? 0 : cursorRow, this.shown.rows.length - 1, scrolled);
    rows.slice(0, last + 1).forEach((row, at) => this.drawRow(at, row, lines[at]?.isWrapped === true));
    if (this.options.interactive || this.isFullScreen) {
      if (!mayWrap) this.moveTo(cursorRow, cursorX);
    } else if (this.shown.row < last) {
      this.moveTo(last, rows[last]!.length);
    }
    this.shown.rows.splice(0, scrolled);
    this.shown.row -= scrolled;
    this.scrolled = 0;
  }

  private drawRow(at: number, cells: Cell[], isWrapped: boolean): void {
    const { shown } = this;
    if (at === shown.rows.length) {
      if (shown.row !== at - 1) this.moveTo(at - 1, 0);
      if (!(isWrapped && cells.length > 0 && shown.column === this.terminal.cols)) this.output += '\r\n';
      [shown.row, shown.column] = [at, 0];
      shown.rows.push([]);
    }
    const old = shown.rows[at]!;
    const isKept = old.every((cell, index) => cell.text === cells[index]?.text && cell.style === cells[index].style);
    if (isKept && old.length === cells.length) return;
    const from = isKept ? old.length : 0;
    this.moveTo(at, from);
    this.output += textOf(cells.slice(from)) + (cells.length < old.length ? '\x1b[K' : '');
    shown.rows[at] = cells;
    shown.column = cells.length;
  }

  private moveTo(row: number, column: number): void {
    const { shown } = this;
    if (row === shown.row && column === shown.column) return;
    // From the end of a full row, terminals differ in where a step back leads.
    if (row !== shown.row || column === 0 || shown.column === this.terminal.cols) {
      this.output += `\r${step(row - shown.row, 'B', 'A')}`;
      shown.column = 0;
    }
    this.output += step(column - shown.column, 'C', 'D');
    [shown.row, shown.column] = [row, column];
  }
}

function nothingShown(): Shown {
  return { rows: [[]], row: 0, column: 0 };
}

function step(distance: number, forward: string, back: string): string {
  return distance === 0 ? '' : `\x1b[${Math.abs(distance)}${distance > 0 ? forward : back}`;
}

/** Blanks at the end are left out, unless the line goes on in the next row. */
function cellsOf(line: IBufferLine | undefined, cols: number, continues: boolean): Cell[] {
  const cells: Cell[] = [];
  let used = 0;
  for (let at = 0, cell; at < cols && (cell = line?.getCell(at, cell)); at++) {
    const text = cell.getWidth() === 0 ? '' : cell.getChars() || ' ';
    cells.push({ text, style: styleOf(cell) });
    if (text !== ' ' || !cell.isBgDefault() || cell.isInverse()) used = at + 1;
  }
  if (!continues) return cells.slice(0, used);
  // A wide character that does not fit leaves the last cell unwritten.
  if (used === cols - 1 && line?.getCell(used)?.getChars() === '') cells[used]!.text = '';
  return cells;
}

function styleOf(cell: IBufferCell): string {
  if (cell.isAttributeDefault()) return '';
  const parameters = [
    cell.isBold() && 1,
    cell.isDim() && 2,
    cell.isItalic() && 3,
    cell.isUnderline() && 4,
    cell.isInverse() && 7,
    !cell.isFgDefault() && `38;${colourOf(cell.getFgColor(), cell.isFgRGB())}`,
    !cell.isBgDefault() && `48;${colourOf(cell.getBgColor(), cell.isBgRGB())}`,
  ];
  return parameters.filter(Boolean).join(';');
}

function colourOf(value: number, isRgb: boolean): string {
  return isRgb ? `2;${value >> 16};${(value >> 8) & 255};${value & 255}` : `5;${value}`;
}

function textOf(cells: Cell[]): string {
  let [text, style] = ['', ''];
  for (const cell of cells) {
    if (cell.style !== style) text += `\x1b[0${cell.style && ';'}${(style = cell.style)}m`;
    text += cell.text;
  }
  return style ? `${text}\x1b[0m` : text;
}
