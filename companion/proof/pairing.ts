import { nameOf, type Result } from './results';
import { findTest, fingerprintOf, isSpelledOut, similarity } from './test-source';
import { tokensOf } from './tokens';
import type { Sides } from './types';

/** Two tests that share this much of their text are one test under two names. */
const LEAST_SIMILARITY = 0.6;
/** Past this many comparisons of text, the remaining tests count as gone and new. */
const MOST_COMPARISONS = 250_000;
/** Any program can print these formats, so their tests are not paired with another runner's by name. */
const OPEN_FORMATS = ['tap', 'junit'];

/** Finds, among the tests that are new by name, those that are old tests moved or renamed. */
export function pairTests(missing: Result[], fresh: Result[], texts: Map<string, Sides>): Map<Result, Result> {
  const pairs = new Map<Result, Result>();
  const free = new Set(fresh);
  const pair = (older: Result, newer: Result | undefined): void => {
    if (newer && free.delete(newer)) pairs.set(older, newer);
  };
  const unpaired = (): Result[] => missing.filter((test) => !pairs.has(test));
  const textOf = (test: Result, side: keyof Sides): string | undefined => texts.get(test.file ?? '')?.[side];
  const pairBy = (keyOf: (test: Result, side: keyof Sides) => string | undefined): void => {
    const byKey = new Map<string | undefined, Result[]>();
    for (const test of [...free].reverse()) {
      const key = keyOf(test, 'after');
      if (key === undefined) continue;
      if (!byKey.has(key)) byKey.set(key, []);
      byKey.get(key)?.push(test);
    }
    for (const test of unpaired()) pair(test, byKey.get(keyOf(test, 'before'))?.pop());
  };
  const family = ({ runner }: Result): string => (OPEN_FORMATS.includes(runner) ? runner : '');

  pairBy((test) => (test.wholeFile ? undefined : `${family(test)}\0${nameOf(test)}`));
  pairBy((test) => (test.wholeFile ? undefined : `${family(test)}\0${test.file}\0${test.title}`));
  // A test may gain subtests or parameters, or lose them.
  const pathOf = ({ file }: Result, names: string[]): string => JSON.stringify([file, names]);
  const stem = ({ title }: Result): string => title.replace(/[[(].*/s, '');
  const own = (test: Result): string => pathOf(test, [...test.suite, test.title]);
  for (const groupOf of [(test: Result) => test.suite, (test: Result) => [...test.suite, stem(test)]]) {
    pairBy((test, side) => (side === 'before' ? own(test) : pathOf(test, groupOf(test))));
    pairBy((test, side) => (side === 'after' ? own(test) : pathOf(test, groupOf(test))));
  }
  // A common title, such as "works", may belong to another test altogether. Its text decides, where there is one.
  const prints = new Map<Result, Set<string> | undefined>();
  const printOf = (test: Result, side: keyof Sides): Set<string> | undefined => {
    const source = prints.has(test) ? undefined : findTest(test, textOf(test, side));
    if (!prints.has(test)) prints.set(test, source && fingerprintOf(test, source.text));
    return prints.get(test);
  };
  const isWritten = (test: Result, side: keyof Sides): boolean =>
    test.wholeFile === true || isSpelledOut(test, textOf(test, side));
  const olders = unpaired().filter((test) => isWritten(test, 'before'));
  const newers = [...free].filter((test) => isWritten(test, 'after'));
  const scored = (olders.length * newers.length > MOST_COMPARISONS ? [] : olders).flatMap((older) =>
    newers.flatMap((newer) => {
      const [one, other] = [printOf(older, 'before'), printOf(newer, 'after')];
      const score = one && other ? similarity(one, other) + (older.title === newer.title ? 0.3 : 0) : 0;
      return score >= LEAST_SIMILARITY ? { older, newer, score } : [];
    }),
  );
  for (const { older, newer } of scored.sort((a, b) => b.score - a.score)) if (!pairs.has(older)) pair(older, newer);
  pairBy((test) => (test.wholeFile ? undefined : `${family(test)}\0${test.title}`));

  // A test name that is generated from data changes with the data. A failing case must not escape that way.
  const isGenerated = (test: Result, side: keyof Sides): boolean => !isWritten(test, side) && test.status === 'passed';
  const stemOf = (test: Result): string => pathOf(test, [...test.suite, stem(test)]);
  pairBy((test, side) => (isGenerated(test, side) ? stemOf(test) : undefined));
  pairBy((test, side) => (isGenerated(test, side) ? `${test.runner}\0${test.file}` : undefined));
  return pairs;
}

/**
 * Finds the tests that were rewritten under another name: a new test stands where the old one stood, among those that
 * were `kept`, and calls all that it called.
 */
export function pairReplacements(
  missing: Result[],
  fresh: Result[],
  kept: Result[],
  texts: Map<string, Sides>,
): Map<Result, Result> {
  const pairs = new Map<Result, Result>();
  if (missing.length * fresh.length * kept.length > MOST_COMPARISONS) return pairs;
  const describe = (test: Result, side: keyof Sides): { place: number; calls: string[] } | undefined => {
    const file = texts.get(test.file ?? '')?.[side];
    const source = isSpelledOut(test, file) ? findTest(test, file) : undefined;
    if (!source) return undefined;
    const above = kept.filter((one) => one.file === test.file && (findTest(one, file)?.line ?? 0) < source.line);
    const calls = tokensOf(test.file ?? '', source.text).flatMap(({ kind, text }, at, all) =>
      kind === 'word' && text !== test.title && all[at + 1]?.text === '(' ? text : [],
    );
    return { place: above.length, calls };
  };
  const free = new Map(missing.length > 0 ? fresh.map((test) => [test, describe(test, 'after')]) : []);
  for (const older of missing) {
    const was = describe(older, 'before');
    const [newer] =
      [...free].find(
        ([{ file }, now]) =>
          was && file === older.file && now?.place === was.place && was.calls.every((name) => now.calls.includes(name)),
      ) ?? [];
    if (newer && free.delete(newer)) pairs.set(older, newer);
  }
  return pairs;
}
