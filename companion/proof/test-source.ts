import type { Result } from './results';
import { isExample } from './split';
import { isLiteral, type Token, tokensOf } from './tokens';

/** A test as it is written. */
export interface TestSource {
  text: string;
  /** From 1. */
  line: number;
}

const ASSERTION = /^(assert|expect|should|require$|raises$|throws|verify|must|Errorf?$|Fatalf?$|fail|panic$)/i;
const DEFINES_TESTS = /^\s*((async )?def test|(it|test|describe)\b[\w.]*\()/m;

/** Whether the file spells the test's name out. If not, the name is made from data, and changes with it. */
export function isSpelledOut({ title }: Result, file: string | undefined): boolean {
  return file !== undefined && placeOf(title, file, 0) >= 0;
}

export function definesTests(text: string): boolean {
  return DEFINES_TESTS.test(text);
}

/** Finds a test in its file's text by its name, or else by its line, and takes all that is indented under it. */
export function findTest(test: Result, file: string | undefined): TestSource | undefined {
  if (file === undefined) return undefined;
  if (test.wholeFile) return { text: file, line: 1 };
  if (isExample(test) || (test.file?.endsWith('.py') && /^\w+(\.\w+)+$/.test(test.title))) return examplesIn(file);
  const lines = file.split('\n');
  const start = lineOf(test, file, lines);
  if (start === undefined) return undefined;
  let first = start;
  while (first > 0 && /^\s*(@|#\[)|\($/.test(lines[first - 1]?.trimEnd() ?? '')) first--;
  first = startOfDecorators(lines, first);
  const indent = Math.min(indentOf(lines[first]), indentOf(lines[start]));
  let last = start;
  for (let at = start + 1; at < lines.length; at++) {
    const line = lines[at] ?? '';
    if (line.trim() === '') continue;
    const belongs = indentOf(line) > indent || (indentOf(line) === indent && /^\s*[)\]{}]|^\s*end\b/.test(line));
    if (!belongs) break;
    last = at;
  }
  return { text: lines.slice(first, last + 1).join('\n'), line: first + 1 };
}

/** The index of the line that names the test, or the function that makes it. */
function lineOf({ suite, title, line }: Result, file: string, lines: string[]): number | undefined {
  if (line !== undefined && lines[line - 1]?.includes(title)) return line - 1;
  // Several groups may each have a test of this name.
  const group = suite.reduce((from, name) => Math.max(from, placeOf(name, file, from)), 0);
  const named = [title, title.replace(/\s*[[(].*/s, '')]
    .map((name) => placeOf(name, file, group))
    .find((at) => at >= 0);
  const at = named ?? (line === undefined && suite.length > 0 ? placeOf(suite[0] ?? '', file, 0) : -1);
  if (at >= 0) return file.slice(0, at).split('\n').length - 1;
  return line !== undefined && line <= lines.length ? line - 1 : undefined;
}

/** Where a name stands as a whole string, or as that of a function or class. */
function placeOf(name: string, file: string, from: number): number {
  const escaped = name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/['"`]/g, '\\\\?$&');
  const pattern = new RegExp(`['"\`]${escaped}['"\`]|\\b(def|fn|func|fun|void|class|mod)\\s+${escaped}\\b`, 'g');
  pattern.lastIndex = from;
  return name === '' || name.length > 1000 ? -1 : (pattern.exec(file)?.index ?? -1);
}

/** A decorator that lists a test's cases runs over many lines. */
function startOfDecorators(lines: string[], first: number): number {
  const indent = indentOf(lines[first]);
  if (!/^\s*[)\]]+\s*$/.test(lines[first - 1] ?? '') && !/^\s*\]\)\(/.test(lines[first] ?? '')) return first;
  const opening = lines.slice(0, first).findLastIndex((line) => indentOf(line) === indent && /^\s*[^\s)\]]/.test(line));
  return /^\s*@|\.each\b/.test(lines[opening] ?? '') ? opening : first;
}

function indentOf(line = ''): number {
  return line.length - line.trimStart().length;
}

function examplesIn(file: string): TestSource | undefined {
  const examples = file.match(/^[ \t]*\/\/[/!] ?```.*\n[^]*?```|^[ \t]*>>> .*(\n[ \t]*(?!"""|''')\S.*)*/gm);
  if (!examples) return undefined;
  const line = file.slice(0, file.indexOf(examples[0])).split('\n').length;
  return { text: examples.join('\n').replace(/^[ \t]*\/\/[/!] ?(```.*)?/gm, ''), line };
}

/** From 0 to 1: the share of neighbouring names and values that two tests have in common. */
export function similarity(one: Set<string>, other: Set<string>): number {
  const shared = [...one].filter((pair) => other.has(pair)).length;
  return (2 * shared) / (one.size + other.size || 1);
}

/** What `similarity` compares. The test's own name is left out. */
export function fingerprintOf({ file = '', title }: Result, source: string): Set<string> {
  const words = tokensOf(file, source).filter(({ kind, text }) => kind !== 'sign' && text !== title);
  return new Set(words.slice(1).map(({ text }, at) => `${words[at]?.text}\0${text}`));
}

/** `assert.throws` is one assertion, and `assert(true)` is none. */
export function countAssertions(tokens: Token[]): number {
  const spelled = (from: number, count: number): string =>
    tokens
      .slice(from, from + count)
      .filter(({ line }) => line === tokens[from]?.line)
      .map(({ text }) => text)
      .join(' ');
  const asserts = (at: number): boolean =>
    tokens[at]?.kind === 'word' && ASSERTION.test(tokens[at].text) && spelled(at, 2) !== 'require (';
  const isMember = (at: number): boolean => tokens[at - 1]?.text === '.' && asserts(at - 2);
  const holdsAnyway = (at: number): boolean => /^\S+ (\. ok |! )?(\( )?(true|True|1)( [);]|$)/.test(spelled(at, 6));
  return tokens.filter((_, at) => asserts(at) && !isMember(at) && !holdsAnyway(at)).length;
}

export function literalsIn(tokens: Token[]): Set<string> {
  return new Set(tokens.filter(isLiteral).map(({ text }) => text));
}
