import { posix } from 'node:path';
import { applyEdits, modify, parse } from 'jsonc-parser';
import { RECIPE_FILES, rulesOf } from './recipes';
import { tokensOf } from './tokens';

/** Gives the text of a file that has the code of one version and the tests of another. */
export type Splice = (code: string, tests: string) => string;

/** The names of the package scripts and make targets that the checks run. */
export interface Entries {
  scripts: ReadonlySet<string>;
  targets: ReadonlySet<string>;
}

const RUNNER_KEYS = ['jest', 'vitest', 'mocha', 'ava', 'tap', 'c8', 'nyc'];
const RUNNER_SECTION = /^\[[^\n]*(pytest|coverage|tox|\btests?\])/;

/** Undefined unless files of this name hold both code and tests, or both and the tests' settings. */
export function spliceFor(path: string, { scripts, targets }: Entries): Splice | undefined {
  const name = posix.basename(path);
  if (name === 'package.json') return (code, tests) => splicePackage(code, tests, scripts);
  if (name === 'pyproject.toml' || name === 'setup.cfg') return byParts(runnerSections);
  if (name.endsWith('.rs')) return byParts(rustTests);
  const isRecipes = [...(RECIPE_FILES.make ?? []), ...(RECIPE_FILES.just ?? [])].includes(name);
  if (!isRecipes) return undefined;
  return byParts((text) =>
    rulesOf(text).flatMap(({ names, text }) => (names.some((one) => targets.has(one)) ? text : [])),
  );
}

/** A file's text without the tests in it. Every other line keeps its number. */
export function codeIn(path: string, text: string): string {
  const tests = path.endsWith('.rs') ? rustTests(text) : [];
  return tests.reduce((code, item) => code.replace(item, () => item.replace(/.+/g, '')), text);
}

/** The parts keep their places, since the first rule of a makefile is its default. */
function byParts(partsOf: (text: string) => string[]): Splice {
  return (code, tests) => {
    const [own, others] = [partsOf(code), partsOf(tests)];
    let spliced = '';
    let at = 0;
    own.forEach((part, index) => {
      const start = code.indexOf(part, at);
      spliced += code.slice(at, start) + (others[index] ?? '');
      at = start + part.length;
    });
    return [spliced + code.slice(at), ...others.slice(own.length)].join('\n');
  };
}

function runnerSections(text: string): string[] {
  return text.split(/^(?=\[)/m).flatMap((section) => (RUNNER_SECTION.test(section) ? `${section.trimEnd()}` : []));
}

/** The items at the top level that are marked `#[cfg(test)]` or `#[test]`. */
function rustTests(text: string): string[] {
  const items: string[] = [];
  let depth = 0;
  let attributes: number | undefined;
  let isTest = false;
  let inBrackets = 0;
  for (const { kind, text: sign, start } of tokensOf('lib.rs', text)) {
    if (kind !== 'sign') continue;
    if (sign === '#' && depth === 0 && text[start + 1] === '[') {
      attributes ??= start;
      isTest ||= /^#\[(cfg\((all\()?test\b|(\w+::)?test\b)/.test(text.slice(start, start + 40));
    }
    depth += sign === '{' ? 1 : sign === '}' ? -1 : 0;
    inBrackets += sign === '[' ? 1 : sign === ']' ? -1 : 0;
    if (depth !== 0 || inBrackets !== 0 || (sign !== '}' && sign !== ';')) continue;
    if (sign === '}' && text[start + 1] === ';') continue;
    if (isTest) items.push(text.slice(attributes, start + 1));
    [attributes, isTest] = [undefined, false];
  }
  return items;
}

function splicePackage(code: string, tests: string, reached: ReadonlySet<string>): string {
  const [own, other] = [packageFields(code), packageFields(tests)];
  const [ownScripts, otherScripts] = [packageScripts(code), packageScripts(tests)];
  const swaps = [
    ...RUNNER_KEYS.map((key) => ({ path: [key], from: own[key], to: other[key] })),
    ...Object.keys({ ...ownScripts, ...otherScripts })
      .filter((name) => reached.has(name))
      .map((name) => ({ path: ['scripts', name], from: ownScripts[name], to: otherScripts[name] })),
  ];
  try {
    return swaps
      .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to))
      .reduce((text, { path, to }) => applyEdits(text, modify(text, path, to, {})), code);
  } catch {
    // It is no object, so it has no code worth keeping.
    return tests;
  }
}

export function packageScripts(text: string): Record<string, string> {
  const entries = Object.entries((packageFields(text).scripts ?? {}) as object);
  return Object.fromEntries(entries.filter(([, script]) => typeof script === 'string'));
}

function packageFields(text: string): Record<string, unknown> {
  try {
    return { ...(parse(text) as object) };
  } catch {
    // Nested too deep for the parser. No package manager would read it either.
    return {};
  }
}
