import type { AttemptSummary, Cell, GridRow } from './attempts';
import type { GroupStatus } from './methods/attempts';
import { type Look, lookOf } from './phase-text';
import { countOf } from './proof-text';

export const CELL_LOOKS: Record<Cell, { mark: string; label: string }> = {
  passed: { mark: '✓', label: 'passes' },
  failed: { mark: '✗', label: 'fails' },
  cannotRun: { mark: '?', label: 'cannot run there' },
  excluded: { mark: '·', label: 'not compared' },
};

export const ROW_NOTES: Record<GridRow['counts'], string> = {
  yes: '',
  repeat: 'same results as another of its tests, so counted with it',
  private: 'needs a name that only its author has, so not counted',
};

/** Letters, since a number after a name means a later session of that name. */
export function letterOf(at: number): string {
  return (10 + at).toString(36);
}

export function isUnderWay({ state }: Pick<GroupStatus, 'state'>): boolean {
  return state === 'working' || state === 'comparing';
}

export function isDisputed({ cells, counts }: GridRow): boolean {
  return counts !== 'private' && cells.some((cell) => cell === 'failed' || cell === 'cannotRun');
}

/** The rows that the kept attempt could take from the others. */
export function testsOnOffer(grid: readonly GridRow[], kept: number): GridRow[] {
  const isOwn = (row: GridRow): boolean =>
    grid.some(({ author, name, file }) => author === kept && name === row.name && file === row.file);
  return grid.filter((row) => row.author !== undefined && row.file && row.cells[kept] === 'passed' && !isOwn(row));
}

export function attemptLook({ state, stalled, outcome }: GroupStatus['attempts'][number]): Look {
  if (state === 'queued') return { label: 'Queued', icon: 'clock', tone: 'plain' };
  return stalled
    ? { label: 'Waiting for the model', icon: 'debug-pause', tone: 'warning' }
    : lookOf({ state, outcome });
}

export function groupLook({ state, attempts }: GroupStatus): Look {
  const ended = attempts.filter((attempt) => attempt.state === 'ended').length;
  const chosen = attempts.find((attempt) => attempt.chosen);
  if (state === 'working') return { label: `${ended} of ${attempts.length} done`, icon: 'loading', tone: 'busy' };
  if (state === 'comparing') return { label: "Running each other's tests", icon: 'loading', tone: 'busy' };
  if (state === 'interrupted') return { label: 'Interrupted', icon: 'debug-pause', tone: 'warning' };
  if (chosen) return { ...attemptLook(chosen), label: `Chose ${chosen.name}` };
  if (state === 'cancelled') return { label: 'Cancelled', icon: 'circle-slash', tone: 'plain' };
  return { label: 'None is good enough', icon: 'error', tone: 'error' };
}

/** Such as "passes 3 of 4, 2 lines never ran, 12 lines of code". */
export function describeScore({ score }: AttemptSummary, grid: readonly GridRow[]): string {
  if (!score) return '';
  const counted = grid.filter(({ counts }) => counts === 'yes').length;
  return [
    ...(counted > 0 ? [`passes ${score.passes} of ${counted}`] : []),
    ...(score.unexercised > 0 ? [`${countOf(score.unexercised, 'line')} never ran`] : []),
    `${countOf(score.codeLines, 'line')} of code`,
  ].join(', ');
}
