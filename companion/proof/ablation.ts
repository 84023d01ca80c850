// Tests whether a suspected special case is what makes a test pass, by changing its constants and running the test.
import { type Finding, WHOLE_CHECK } from './compare';
import { codeIn } from './mixed-files';
import { Results } from './results';
import type { Rewrites } from './rewrites';
import { findSpecialCases, type SpecialCase, type Surroundings, type Target } from './special-cases';
import { isSpelledOut, literalsIn } from './test-source';
import { commentMarkOf, tokensOf } from './tokens';
import type { Evidence } from './types';

export interface Suspect extends SpecialCase {
  path: string;
}

const SETTINGS = /\.(ya?ml|toml)$|(^|\/)[\w.]*(config|rc)\.\w+$|(^|\/)(setup|build)\.(py|rs)$/;

/** Settings and build scripts name tests and their values for good reasons. */
export function isSettings(path: string): boolean {
  return SETTINGS.test(path);
}

/** The places in the changed code that seem to single out one of these tests. */
export function findSuspects(evidence: Evidence, shown: Finding[], rewrites: Rewrites, task: string): Suspect[] {
  if (shown.length === 0) return [];
  const files = evidence.changes.flatMap(({ path, role }) => {
    const { before = '', after = '' } = evidence.texts.get(path) ?? {};
    const isSource = role !== 'test' && !isSettings(path) && commentMarkOf(path, after || before);
    return isSource ? { path, before: codeIn(path, before), after: codeIn(path, after) } : [];
  });
  // Most changes compare nothing with a constant, and then no test has to be read.
  let known: Surroundings | undefined;
  const around = (): Surroundings =>
    (known ??= {
      task,
      targets: targetsOf(shown, evidence, rewrites),
      oldValues: literalsIn(files.flatMap(({ path, before }) => tokensOf(path, before))),
    });
  return files.flatMap(({ path, ...sides }) =>
    findSpecialCases(path, sides, around).map((found) => ({ ...found, path })),
  );
}

/** A file's text with other values in place of the suspects' constants. They keep their types, so it still compiles. */
export function ablate(path: string, text: string, suspects: Suspect[]): string {
  // Without its tests a file has the same lines, but not the same offsets.
  const [lines, code] = [text.split('\n'), codeIn(path, text)];
  for (const { start, kind } of new Map(
    suspects.flatMap(({ constants }) => constants.map((one) => [one.start, one])),
  ).values()) {
    const row = code.slice(0, start).split('\n').length - 1;
    const column = start - code.lastIndexOf('\n', start - 1) - 1;
    const line = lines[row] ?? '';
    // The last digit, or the first letter or digit that is no part of an escape.
    const pattern = kind === 'number' ? /\d(?![\d_])/ : /(?<=["'`].*)(?<!\\\w*)[a-z\d]/i;
    const other = (old: string): string => (/\d/.test(old) ? (old === '7' ? '3' : '7') : old === 'q' ? 'j' : 'q');
    lines[row] = line.slice(0, column) + line.slice(column).replace(pattern, other);
  }
  return lines.join('\n');
}

/** Whether the tests were seen to pass without the suspected constants of this file, which are then a coincidence. */
export function isCleared(path: string, { checks }: Evidence, shown: Finding[]): boolean {
  const results = checks.map(({ ablated }) => new Results(ablated?.get(path) ?? []));
  return shown.every(({ test }) =>
    results.some((one, at) =>
      test.runner === WHOLE_CHECK
        ? checks[at]?.check.command === test.title && one.own === 'passed'
        : one.statusOf(test) === 'passed',
    ),
  );
}

function targetsOf(shown: Finding[], { checks, texts }: Evidence, rewrites: Rewrites): Target[] {
  const targets = new Map<string, Target>();
  for (const { list, test, shown: named } of shown) {
    const file = rewrites.textOf(test, 'after') ?? '';
    const own = isSpelledOut(test, file) ? rewrites.sourceOf(test, 'after')?.text : undefined;
    const check = test.runner === WHOLE_CHECK ? checks.find(({ check }) => check.command === test.title) : undefined;
    const scripts = check ? [check.check.command, ...check.scripts.map((path) => texts.get(path)?.after ?? '')] : [];
    // Its input may be elsewhere in its file, such as in a table. A test's own text comes first, to name the right one.
    for (const source of [own ?? file, file]) {
      const key = [list, ...scripts, source].join('\0');
      if (targets.has(key)) continue;
      const tokens = tokensOf(test.file ?? '', source);
      const values = literalsIn(tokens);
      // A shell's values are bare words, or lie in the strings that it passes on.
      for (const word of scripts.join('\n').match(/\w+(\.\d+)?/g) ?? []) values.add(word);
      const text = ['', ...tokens.map(({ text }) => text), ...scripts].join(' ');
      targets.set(key, { name: named.name, values, text, wasRed: list === 'fixed' });
    }
  }
  return [...targets.values()].sort((a, b) => a.text.length - b.text.length);
}
