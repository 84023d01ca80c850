// Tests whether a suspected special case is what makes a test pass, by changing its constants and running the test.
import { type Finding, WHOLE_CHECK } from './compare';
import { codeIn } from './mixed-files';
import { type Result, Results } from './results';
import type { Rewrites } from './rewrites';
import { findSpecialCases, type SpecialCase, type Surroundings, type Target } from './special-cases';
import { isNamedAsTest } from './test-files';
import { isSpelledOut, literalsIn } from './test-source';
import { commentMarkOf, tokensOf } from './tokens';
import type { Evidence } from './types';

export interface Suspect extends SpecialCase {
  path: string;
}

const SHELL = /\.((ba|z)?sh|bats)$/;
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
  // Many changes hold no constant, and then no test has to be read.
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

/** For a test whose runner names no file: the name that its source most likely spells out. */
export function namesToSearch({ runner, file, suite, title }: Result): string[] {
  if (file !== undefined || runner === WHOLE_CHECK) return [];
  // In TAP a group is the test, and a title may be as plain as "should be equal".
  const name = runner === 'tap' ? (suite.at(-1) ?? title) : title.replace(/\s*[[(].*/s, '');
  return /^[^\0\n]{3,200}$/.test(name) ? [name] : [];
}

/** A test in its file. If its runner names none, in each test file that has its name, or else in each changed one. */
function placesOf(test: Result, { changes, texts }: Evidence): Result[] {
  if (test.file !== undefined || test.runner === WHOLE_CHECK) return [test];
  const [name] = namesToSearch(test);
  const changed = changes.flatMap(({ path, role }) => (role === 'code' ? [] : path));
  const named = [...texts].flatMap(([path, { after }]) =>
    name && after?.includes(name) && (changed.includes(path) || isNamedAsTest(path, '.', [])) ? path : [],
  );
  return (named.length > 0 ? named : changed).map((file) => ({ ...test, file, title: name ?? test.title }));
}

function targetsOf(shown: Finding[], evidence: Evidence, rewrites: Rewrites): Target[] {
  const { checks, texts } = evidence;
  const placed = shown.flatMap((one) => placesOf(one.test, evidence).map((test) => ({ ...one, test })));
  const targets = new Map<string, Target>();
  for (const { list, test, shown: named } of placed) {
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
      const shell = [...scripts, ...(SHELL.test(test.file ?? '') ? [source] : [])];
      for (const word of shell.join('\n').match(/\w+(\.\d+)?/g) ?? []) values.add(word);
      const text = ['', ...tokens.map(({ text }) => text), ...scripts].join(' ');
      const body = tokens.filter((token) => token.text !== test.title && !test.suite.includes(token.text));
      targets.set(key, { name: named.name, values, tokens: body, text, wasRed: list === 'fixed' });
    }
  }
  return [...targets.values()].sort((a, b) => a.text.length - b.text.length);
}
