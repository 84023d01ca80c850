import type { Size } from '../types';
import type { TmuxServer } from './server';

export interface CaptureOptions {
  /** The sequences that set the modes now in force. */
  modes: string;
  scrollback: number;
  viewer: Size;
}

const FACTS = [
  'cursor_x',
  'cursor_y',
  'alternate_on',
  'history_size',
  'scroll_region_upper',
  'scroll_region_lower',
  'pane_height',
];
const PLAIN = '\x1b[0m\x0f';

/** Returns output that draws the pane's present state on a blank terminal. */
export async function captureScreen(
  server: TmuxServer,
  { modes, scrollback, viewer }: CaptureOptions,
): Promise<string> {
  const [[facts = ''], screen, history, underneath] = await Promise.all([
    server.run(`display -p '${FACTS.map((name) => `#{${name}}`).join(' ')}'`),
    server.run('capture-pane -peN'),
    server.run(`capture-pane -peJ -S -${scrollback} -E -1`),
    server.run('capture-pane -peaq'),
  ]);
  const [x = 0, y = 0, alternate, historySize, top = 0, bottom = 0, height = 0] = facts.split(' ').map(Number);
  const past = historySize ? `${history.join('\r\n')}${PLAIN}\r\n` : '';
  const region = top === 0 && bottom === height - 1 ? '' : `\x1b7\x1b[${top + 1};${bottom + 1}r\x1b8`;
  // Wrapping is off meanwhile, so that a narrower viewer gets each row cut and not doubled.
  const draw = (rows: string[]): string => `\x1b[?7l${rows.join('\r\n')}${PLAIN}\x1b[?7h`;
  if (alternate) {
    const under = `${past}${draw(withoutBlankEnd(underneath, 0))}\x1b[?1049h`;
    return `${under}\x1b[H\x1b[2J${draw(screen.slice(0, viewer.rows))}\x1b[${y + 1};${x + 1}H${region}${modes.replace(/\x1b\[\?(?:47|104[79])h/g, '')}`;
  }
  const rows = withoutBlankEnd(screen, y + 1);
  const up = rows.length - 1 - y;
  // With a history, blank rows below push it off the viewer's screen, as it is off the pane's.
  const padding = historySize ? Math.max(0, Math.min(height, viewer.rows) - rows.length) : 0;
  const cursor = `${'\n'.repeat(padding)}${up + padding > 0 ? `\x1b[${up + padding}A` : ''}\x1b[${x + 1}G`;
  return `${past}${draw(rows)}${cursor}${region}${modes}`;
}

function withoutBlankEnd(rows: string[], atLeast: number): string[] {
  return rows.slice(0, Math.max(atLeast, rows.findLastIndex((row) => row.trim() !== '') + 1));
}
