import type { Result } from './results';
import { countAssertions, findTest, literalsIn, type TestSource } from './test-source';
import { hasSameTokens, type Token, tokensOf } from './tokens';
import type { Evidence, Sides } from './types';

const SHOWN_CHARS = 4000;
const CONTEXT_LINES = 5;

/** Compares the tests' source before and after, to find what running them cannot show. */
export class Rewrites {
  private removed?: Set<string>;
  private testSide?: { before: Token[]; after: Token[] };

  constructor(private readonly evidence: Pick<Evidence, 'changes' | 'texts'>) {}

  textOf({ file }: Result, side: keyof Sides): string | undefined {
    return file === undefined ? undefined : this.evidence.texts.get(file)?.[side];
  }

  sourceOf(test: Result, side: keyof Sides): TestSource | undefined {
    return findTest(test, this.textOf(test, side));
  }

  /** Whether the test's own text changed, beyond its layout and its name. */
  wasRewritten(older: Result, newer: Result): boolean {
    if (older.file === newer.file && this.textOf(older, 'before') === this.textOf(newer, 'after')) return false;
    const [before, after] = [this.sourceOf(older, 'before'), this.sourceOf(newer, 'after')];
    if (!before || !after) return false;
    return !hasSameTokens(newer.file ?? '', before.text.replace(older.title, newer.title), after.text);
  }

  /** Whether the new form asserts nothing, or returns before it does. */
  assertsNothing(older: Result, newer: Result): boolean {
    const forms = this.formsOf(older, newer);
    if (!forms || countAssertions(forms.before) === 0) return false;
    const calls = (tokens: Token[]): string[] =>
      tokens.flatMap(({ kind, text }, at) => (kind === 'word' && tokens[at + 1]?.text === '(' ? text : []));
    const known = new Set([...calls(forms.before), newer.title, 'ok', 'assertTrue']);
    // Assertions may have moved into a helper.
    const callsHelper = calls(forms.after).some((name) => !known.has(name));
    return (
      (countAssertions(forms.after) === 0 && !callsHelper) || returnsAtOnce(forms.after) > returnsAtOnce(forms.before)
    );
  }

  /** Whether it lost an assertion or a value that is now nowhere in the changed tests, and gained no value. */
  wasWeakened(older: Result, newer: Result): boolean {
    const forms = this.formsOf(older, newer);
    if (!forms) return false;
    if (this.assertsNothing(older, newer)) return true;
    const [before, after] = [literalsIn(forms.before), literalsIn(forms.after)];
    before.delete(older.title);
    after.delete(newer.title);
    if ([...after].some((value) => !before.has(value))) return false;
    const all = this.changedTests();
    const anywhere = literalsIn(all.after);
    const assertsLess = countAssertions(forms.after) < countAssertions(forms.before);
    const lostValue = forms.before.some(
      (token, at) => before.has(token.text) && !anywhere.has(token.text) && isAsserted(forms.before, at),
    );
    return lostValue || (assertsLess && countAssertions(all.after) < countAssertions(all.before));
  }

  /** Whether the changed tests still have each of this test's assertions, as often as before. */
  isAssertedElsewhere(test: Result): boolean {
    const tokens = tokensOf(test.file ?? '', this.sourceOf(test, 'before')?.text ?? '');
    const { before, after } = this.changedTests();
    const [older, newer] = [assertionsIn(before), assertionsIn(after)];
    const count = (all: string[], one: string): number => all.filter((other) => other === one).length;
    const own = assertionsIn(tokens);
    return own.length > 0 && own.every((one) => count(newer, one) >= count(older, one));
  }

  /** Whether the test, or with `wholeFile` its file, names something that the work took out of the code. */
  namesRemovedCode(test: Result, wholeFile: boolean): boolean {
    const text = (wholeFile ? undefined : this.sourceOf(test, 'before')?.text) ?? this.textOf(test, 'before') ?? '';
    const removed = (this.removed ??= this.removedNames());
    return namesIn(test.file ?? '', text).some((name) => removed.has(name));
  }

  /** The two forms to show. Where the test's own text is the same, they are those of the file that changed for it. */
  sideBySide(older: Result, newer: Result): Sides {
    if (!newer.wholeFile && this.wasRewritten(older, newer)) {
      const [before, after] = [this.sourceOf(older, 'before'), this.sourceOf(newer, 'after')];
      return { before: before?.text.slice(0, SHOWN_CHARS), after: after?.text.slice(0, SHOWN_CHARS) };
    }
    const touched = this.evidence.changes.filter(({ role }) => role !== 'code');
    const file =
      touched.find(({ path }) => path === older.file) ??
      touched.find(({ rewritesTests }) => rewritesTests) ??
      touched[0];
    return aroundFirstDifference(this.evidence.texts.get(file?.path ?? '') ?? {});
  }

  private formsOf(older: Result, newer: Result): { before: Token[]; after: Token[] } | undefined {
    if (!this.wasRewritten(older, newer)) return undefined;
    return {
      before: tokensOf(older.file ?? '', this.sourceOf(older, 'before')?.text ?? ''),
      after: tokensOf(newer.file ?? '', this.sourceOf(newer, 'after')?.text ?? ''),
    };
  }

  private changedTests(): { before: Token[]; after: Token[] } {
    const { changes, texts } = this.evidence;
    const tokens = (side: keyof Sides): Token[] =>
      changes.flatMap(({ path, role }) => (role === 'code' ? [] : tokensOf(path, texts.get(path)?.[side] ?? '')));
    return (this.testSide ??= { before: tokens('before'), after: tokens('after') });
  }

  /**
   * Names that the work removed from the code. One that another changed file still has may have moved, and is left
   * out.
   */
  private removedNames(): Set<string> {
    const { changes, texts } = this.evidence;
    return new Set(
      changes.flatMap(({ path, role, status }) => {
        if (role === 'test') return [];
        const { before = '', after = '' } = texts.get(path) ?? {};
        const kept = new Set(namesIn(path, after));
        const own =
          status === 'deleted'
            ? path
                .replace(/\.\w+$/, '')
                .split('/')
                .slice(-1)
            : [];
        return [...own, ...namesIn(path, before).filter((name) => !kept.has(name))];
      }),
    );
  }
}

function namesIn(path: string, text: string): string[] {
  return tokensOf(path, text)
    .flatMap(({ kind, text }) => {
      if (kind !== 'string') return kind === 'word' ? text : [];
      return /^\.{1,2}\//.test(text) ? text.replace(/\.\w+$/, '').split('/') : text;
    })
    .filter((name) => name.length > 2);
}

/** The words and values of each assertion, up to the end of its line. */
function assertionsIn(tokens: Token[]): string[] {
  const lines: Token[][] = [];
  tokens.forEach((token, at) =>
    token.line === tokens[at - 1]?.line ? lines.at(-1)?.push(token) : lines.push([token]),
  );
  return lines.flatMap((line) => {
    const from = countAssertions(line) === 0 ? -1 : line.findIndex((token) => countAssertions([token]) > 0);
    return from < 0
      ? []
      : line
          .slice(from)
          .flatMap(({ kind, text }) => (kind === 'sign' ? [] : text))
          .join('\0');
  });
}

function isAsserted(tokens: Token[], at: number): boolean {
  return countAssertions(tokens.filter(({ line }) => line === tokens[at]?.line)) > 0;
}

/** 1 if a bare `return` that no condition guards comes before the first assertion. */
function returnsAtOnce(tokens: Token[]): number {
  const at = tokens.findIndex(({ kind, text }) => kind === 'word' && text === 'return');
  const [word, next] = [tokens[at], tokens[at + 1]];
  if (!word || !next || (next.text !== ';' && next.line === word.line)) return 0;
  const before = tokens.slice(0, at);
  return countAssertions(before) === 0 && !before.some(({ text }) => text === 'if') && countAssertions(tokens) > 0
    ? 1
    : 0;
}

function aroundFirstDifference({ before = '', after = '' }: Sides): Sides {
  const [older, newer] = [before.split('\n'), after.split('\n')];
  const first = older.findIndex((line, at) => line !== newer[at]);
  const from = Math.max(0, (first < 0 ? older.length : first) - CONTEXT_LINES);
  const same = older.toReversed().findIndex((line, at) => line !== newer.at(-1 - at));
  const cut = (lines: string[]): string =>
    lines
      .slice(from, Math.max(from + 2 * CONTEXT_LINES, lines.length - Math.max(0, same - CONTEXT_LINES)))
      .join('\n')
      .slice(0, SHOWN_CHARS);
  return { before: cut(older), after: cut(newer) };
}
