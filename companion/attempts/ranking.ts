import type { GridRow, Score } from '../protocol/attempts';
import { isDisputed } from '../protocol/attempts-text';
import { countOf } from '../protocol/proof-text';
import type { Report } from '../protocol/report';
import type { Size } from './size';

/** An attempt that may win. `at` is its index in the group. */
export interface Contender extends Pick<Score, 'unexercised'>, Size {
  at: number;
  name: string;
  level: 'proven' | 'unproven' | 'changed';
}

export interface Ranking {
  grid: GridRow[];
  /** Best first. */
  ranked: (Contender & { score: Score })[];
  why: string;
}

type Ranked = Ranking['ranked'][number];

interface Criterion {
  /** Less is better. */
  cost(one: Ranked): number;
  /** Why the winner is ahead of the next best. `tie` says that the tests did not decide. */
  tell(winner: Ranked, next: Ranked, tie: string): string;
}

/** A test that only its author passes may be wrong, so it never outweighs one that a second attempt bears out. */
const CRITERIA: Criterion[] = [
  {
    cost: ({ score }) => -score.confirmed,
    tell: (winner, next) =>
      `it passes more of the tests that hold for two attempts or more (${winner.score.confirmed}, and ${next.name} ${next.score.confirmed})`,
  },
  {
    cost: ({ score }) => -score.passes,
    tell: (_, next) =>
      `it does as well as ${next.name} on the other tests, and passes one of its own that no other attempt does`,
  },
  {
    cost: ({ level }) => Number(level === 'changed'),
    tell: (_, __, tie) => `${tie}, which also changed tests that the project had`,
  },
  {
    cost: ({ unexercised }) => unexercised,
    tell: (winner, next, tie) =>
      `${tie}, and it leaves fewer changed lines unexercised (${winner.unexercised} against ${next.unexercised})`,
  },
  {
    cost: ({ codeLines }) => codeLines,
    tell: (winner, next, tie) =>
      `${tie}, and it is smaller (${countOf(winner.codeLines, 'line')} of code against ${next.codeLines})`,
  },
  {
    cost: ({ level }) => Number(level !== 'proven'),
    tell: (_, next) => `it is as good and as small as ${next.name}, which has no test that shows its work`,
  },
  {
    cost: ({ codeTokens }) => codeTokens,
    tell: (_, __, tie) => `${tie}, and it changes less within as many lines of code`,
  },
  {
    cost: ({ testLines }) => testLines,
    tell: (_, next) => `it is as good and as small as ${next.name}, with shorter tests`,
  },
  { cost: ({ at }) => at, tell: (_, next) => `it comes first, and nothing sets it apart from ${next.name}` },
];

/** Why an attempt can neither win nor vote. Undefined if it can. */
export function exclusionOf(report: Pick<Report, 'outcome' | 'proof'> | undefined): string | undefined {
  if (report?.proof?.level === 'suspect') return 'looked gamed';
  if (report?.proof?.level === 'failed') return 'failed a check';
  if (!report?.proof || (report.outcome !== 'verified' && report.outcome !== 'unchecked')) return 'did not finish';
  return report.proof.hasChanges ? undefined : 'changed nothing';
}

export function explainNoWinner(exclusions: string[]): string {
  const counts = [...new Set(exclusions)].map((why) => `${exclusions.filter((one) => one === why).length} ${why}`);
  return `No attempt is good enough: ${counts.join(', ')}.`;
}

/** Decides which rows count, and orders the contenders. It reads nothing but its arguments. */
export function rank(contenders: Contender[], rows: Omit<GridRow, 'counts'>[]): Ranking {
  const seen = new Set<string>();
  const grid = rows.map((row): GridRow => {
    const others = row.cells.filter((cell, at) => at !== row.author && cell !== 'excluded');
    if (others.length > 0 && others.every((cell) => cell === 'cannotRun')) return { ...row, counts: 'private' };
    // Copies cannot be told by their text, which is easy to vary. They can by their results.
    const results = JSON.stringify([row.author, row.cells.map((cell) => cell === 'passed')]);
    return { ...row, counts: seen.has(results) ? 'repeat' : (seen.add(results), 'yes') };
  });
  const counted = grid.filter(({ counts }) => counts === 'yes');
  const ranked = contenders.map((contender): Ranked => {
    const { at, unexercised, codeLines, testLines } = contender;
    const passed = counted.filter(({ cells }) => cells[at] === 'passed');
    const confirmed = passed.filter(
      ({ author, cells }) => author === undefined || cells.filter((cell) => cell === 'passed').length > 1,
    );
    const score = { passes: passed.length, confirmed: confirmed.length, unexercised, codeLines, testLines };
    return { ...contender, score };
  });
  ranked.sort((a, b) => {
    const { cost } = deciding(a, b);
    return cost(a) - cost(b);
  });
  const order = (row: GridRow): number => (isDisputed(row) ? 0 : 2) + Number(row.counts !== 'yes');
  return { grid: grid.toSorted((a, b) => order(a) - order(b)), ranked, why: explain(ranked, counted) };
}

function deciding(a: Ranked, b: Ranked): Criterion {
  return CRITERIA.find(({ cost }) => cost(a) !== cost(b)) ?? CRITERIA[0]!;
}

function explain([winner, next]: Ranked[], counted: GridRow[]): string {
  if (!winner) return '';
  if (!next) return `${winner.name} was chosen because it is the only attempt that is good enough.`;
  const failed = counted.filter(({ cells }) => cells[winner.at] !== 'passed').length;
  const doubt = failed > 0 ? `, although it fails ${countOf(failed, 'test')} that another attempt passes` : '';
  const areAlike = counted.every(({ cells }) => cells[winner.at] === cells[next.at]);
  const tie = areAlike ? `no test tells it apart from ${next.name}` : `it passes as many tests as ${next.name}`;
  return `${winner.name} was chosen because ${deciding(winner, next).tell(winner, next, tie)}${doubt}.`;
}
