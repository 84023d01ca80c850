import type { Proof, TestChanges } from './proof';

/** The lists of a proof in the order in which they are shown: what needs a look comes first. */
export const TEST_LISTS: { key: keyof TestChanges; label: string; tone: 'good' | 'warning' | 'bad' | 'dim' }[] = [
  { key: 'broken', label: 'Broken', tone: 'bad' },
  { key: 'gone', label: 'Gone', tone: 'bad' },
  { key: 'skipped', label: 'Skipped', tone: 'bad' },
  { key: 'changed', label: 'Changed', tone: 'warning' },
  { key: 'stillFailing', label: 'Still failing', tone: 'warning' },
  { key: 'flaky', label: 'Flaky', tone: 'warning' },
  { key: 'fixed', label: 'Fixed', tone: 'good' },
  { key: 'added', label: 'Added', tone: 'good' },
  { key: 'passedAnyway', label: 'Pass without the work too', tone: 'dim' },
];

export function countTests({ tests, totals }: Proof, key: keyof TestChanges): number {
  return totals?.[key] ?? tests[key].length;
}

/** Such as "Fixed 2 tests, added 3, broke none; 4 changed lines never ran." */
export function describeProof(proof: Proof): string {
  const count = (key: keyof TestChanges): number => countTests(proof, key);
  const deeds = Object.entries({
    fixed: count('fixed'),
    added: count('added'),
    changed: count('changed'),
    skipped: count('skipped'),
    removed: count('gone'),
    broke: count('broken'),
  }).filter(([, tests]) => tests > 0);
  const told = deeds.map(([verb, tests], at) => `${verb} ${at === 0 ? countOf(tests, 'test') : tests}`);
  if (told.length === 0) told.push(proof.hasChanges ? 'fixed no test, added none' : 'changed no file');
  if (count('broken') === 0 && proof.hasChanges) told.push('broke none');
  const [failing, flaky] = [count('stillFailing'), count('flaky')];
  const unexercised = proof.unexercised.reduce((sum, { lines }) => sum + lines.length, 0);
  const sentence = [
    told.join(', '),
    failing > 0 && `${countOf(failing, 'test')} still ${failing === 1 ? 'fails' : 'fail'}`,
    flaky > 0 && `${countOf(flaky, 'test')} ${flaky === 1 ? 'is' : 'are'} flaky`,
    unexercised > 0 && `${countOf(unexercised, 'changed line')} never ran`,
    describeMutants(proof),
  ]
    .filter(Boolean)
    .join('; ');
  return `${sentence.charAt(0).toUpperCase()}${sentence.slice(1)}.`;
}

function describeMutants({ mutants, survivors = [] }: Proof): string | undefined {
  const tested = survivors.length + (mutants ? mutants.killed + mutants.timedOut : 0);
  if (tested === 0) return undefined;
  return `${survivors.length || 'none'} of ${countOf(tested, 'mutant')} survived`;
}

/** Whether the only fault is tests that were red before, which `allowFailing` would let pass. */
export function failsOnlyAsBefore(proof: Proof): boolean {
  const faults = (['broken', 'gone', 'skipped'] as const).some((key) => proof.tests[key].length > 0);
  return proof.level === 'failed' && !faults && proof.tests.stillFailing.length > 0;
}

/** The first and last line of each run of neighbours. */
export function rangesOf(lines: readonly number[]): [number, number][] {
  const ranges: [number, number][] = [];
  for (const line of lines) {
    const last = ranges.at(-1);
    if (last?.[1] === line - 1) last[1] = line;
    else ranges.push([line, line]);
  }
  return ranges;
}

/** Such as "4-6, 9". */
export function describeLines(lines: readonly number[]): string {
  return rangesOf(lines)
    .map(([from, to]) => (from === to ? from : `${from}-${to}`))
    .join(', ');
}

/** Such as "1 file" or "1,200 tokens". */
export function countOf(count: number, noun: string): string {
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${count === 1 ? '' : 's'}`;
}
