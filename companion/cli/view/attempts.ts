import type { Cell, GridRow } from '../../protocol/attempts';
import {
  attemptLook,
  CELL_LOOKS,
  describeScore,
  groupLook,
  isDisputed,
  letterOf,
  ROW_NOTES,
  testsOnOffer,
} from '../../protocol/attempts-text';
import type { GroupStatus } from '../../protocol/methods/attempts';
import type { Look } from '../../protocol/phase-text';
import { countOf } from '../../protocol/proof-text';
import type { Style, Tone } from './style';
import { duration, oneLine, table } from './text';

const TONES: Record<Look['tone'], Tone> = {
  plain: 'plain',
  busy: 'plain',
  good: 'good',
  warning: 'warning',
  error: 'bad',
};
const CELL_TONES: Record<Cell, Tone> = { passed: 'good', failed: 'bad', cannotRun: 'warning', excluded: 'dim' };
const MOST_ROWS = 30;

type Attempt = GroupStatus['attempts'][number];

export function renderGroups(groups: readonly GroupStatus[], style: Style): string {
  if (groups.length === 0) return 'There are no attempts. Start some with: sandporch run "TASK" --attempts 3';
  const rows = groups.map((group) => [
    style.strong(group.name),
    String(group.attempts.length),
    paint(groupLook(group), style),
    duration(Math.max(1000, Date.now() - Date.parse(group.createdAt))),
    oneLine(group.task, 40),
  ]);
  return table([['NAME', 'ATTEMPTS', 'STATE', 'AGE', 'TASK'].map(style.dim), ...rows]);
}

/** A line for each attempt, the grid, and the choice. */
export function renderGroup(group: GroupStatus, style: Style): string {
  const { attempts, grid, why } = group;
  const lines = attempts.map((attempt) => [
    attempt.chosen ? style.good('★') : ' ',
    style.strong(attempt.name),
    style.dim(oneLine(attempt.model, 40)),
    renderAttemptState(attempt, style),
    oneLine(describeScore(attempt, grid) || (attempt.reason ?? ''), 200),
  ]);
  const choice = why && style[attempts.some(({ chosen }) => chosen) ? 'strong' : 'bad'](why);
  const steps = nextSteps(group).map(style.dim).join('\n');
  return [table(lines), grid.length > 0 && renderGrid(group, style), choice, steps].filter(Boolean).join('\n\n');
}

export function renderAttemptState(attempt: Attempt, style: Style): string {
  return paint(attemptLook(attempt), style) + (attempt.level ? ` (${attempt.level})` : '');
}

function paint({ label, tone }: Look, style: Style): string {
  return style[TONES[tone]](label);
}

function renderGrid({ attempts, grid }: GroupStatus, style: Style): string {
  const letters = attempts.map((_, at) => letterOf(at));
  const rowOf = ({ name, file, author, cells, counts }: GridRow): string[] => [
    ...cells.map((cell) => style[CELL_TONES[cell]](CELL_LOOKS[cell].mark)),
    style.dim(author === undefined ? 'project' : (letters[author] ?? '')),
    `${oneLine(name, 70)}${style.dim(`${file && file !== name ? `  ${oneLine(file, 50)}` : ''}${counts === 'yes' ? '' : `  (${ROW_NOTES[counts]})`}`)}`,
  ];
  const rest = grid.slice(MOST_ROWS);
  const marks = [...new Set(grid.flatMap(({ cells }) => cells))].map(
    (cell) => `${CELL_LOOKS[cell].mark} ${CELL_LOOKS[cell].label}`,
  );
  const more = `and ${rest.length} more, ${rest.filter(isDisputed).length} of them disputed ("sandporch attempts NAME --json" has them all)`;
  return [
    table([[...letters, 'BY', 'TEST'].map(style.dim), ...grid.slice(0, MOST_ROWS).map(rowOf)]),
    ...(rest.length > 0 ? [style.dim(more)] : []),
    style.dim(marks.join('   ')),
  ].join('\n');
}

function nextSteps({ name, state, attempts, grid }: GroupStatus): string[] {
  const at = attempts.findIndex(({ chosen }) => chosen);
  const offered = at < 0 ? 0 : testsOnOffer(grid, at).filter(({ author }) => attempts[author ?? -1]?.session).length;
  if (at < 0)
    return state === 'interrupted' || state === 'cancelled' ? [`To go on: sandporch attempts ${name} --resume`] : [];
  if (attempts.filter(({ session }) => session).length < 2) return [];
  const keep = `sandporch keep ${attempts[at]?.name}`;
  return offered > 0
    ? [
        `To add the others' ${countOf(offered, 'passing test')} and remove the rest: ${keep} --with-tests --remove-others`,
      ]
    : [`To remove the rest: ${keep} --remove-others`];
}
