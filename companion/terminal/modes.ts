/** The private modes that a sandbox may set, by their starting value. Any other is dropped. */
const OFF_AT_FIRST = [1, 6, 12, 47, 1000, 1002, 1003, 1005, 1006, 1047, 1049, 2004];
const ON_AT_FIRST = [7, 25];
const ALTERNATE_SCREEN = [47, 1047, 1049];

const PRIVATE_MODE = /^\x1b\[\?([\d;]+)([hl])$/;
/** Other lasting settings: how each is recognised, and the sequence that undoes it. */
const SETTINGS: [pattern: RegExp, undo: string][] = [
  [/^\x1b[=>]$/, '\x1b>'],
  [/^\x1b\[4[hl]$/, '\x1b[4l'],
  [/^\x1b\[\d? q$/, '\x1b[0 q'],
  [/^\x1b\[>4(;\d?)?m$/, '\x1b[>4m'],
];
/** Colours, character sets and the scrolling region. Setting the region moves the cursor, so that is saved around it. */
const PLAIN_DRAWING = '\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8';

/** Tracks the terminal modes that a program has set, so that they can be undone or replayed. */
export class Modes {
  /** From the sequence that undoes a change to the one that makes it. */
  private readonly changes = new Map<string, string>();

  /** Undoes whatever any program may have changed. */
  static undoAll(): string {
    const modes = [...OFF_AT_FIRST.filter((mode) => mode !== 47 && mode !== 1047), ...ON_AT_FIRST].map(undoOf);
    return `\x1b7${modes.join('')}\x1b8${SETTINGS.map(([, undo]) => undo).join('')}${PLAIN_DRAWING}`;
  }

  get onAlternateScreen(): boolean {
    return ALTERNATE_SCREEN.some((mode) => this.changes.has(undoOf(mode)));
  }

  /** Records a sequence that sets modes, and returns the allowed part of it. Undefined for any other sequence. */
  take(sequence: string): string | undefined {
    if (sequence === '\x1bc') {
      this.changes.clear();
      return sequence;
    }
    const [, list, action] = PRIVATE_MODE.exec(sequence) ?? [];
    if (list === undefined) {
      const setting = SETTINGS.find(([pattern]) => pattern.test(sequence));
      return setting && this.note(sequence, setting[1]);
    }
    return list
      .split(';')
      .map(Number)
      .filter((mode) => OFF_AT_FIRST.includes(mode) || ON_AT_FIRST.includes(mode))
      .map((mode) => this.note(`\x1b[?${mode}${action}`, undoOf(mode)))
      .join('');
  }

  undo(): string {
    return [...this.changes.keys()].reverse().join('') + PLAIN_DRAWING;
  }

  redo(): string {
    return [...this.changes.values()].join('');
  }

  private note(sequence: string, undo: string): string {
    if (sequence === undo) this.changes.delete(undo);
    else this.changes.set(undo, sequence);
    return sequence;
  }
}

function undoOf(mode: number): string {
  return `\x1b[?${mode}${ON_AT_FIRST.includes(mode) ? 'h' : 'l'}`;
}
