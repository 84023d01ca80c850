import type { Result } from '../proof/results';
import { findTest } from '../proof/test-source';
import { tokensOf } from '../proof/tokens';
import type { Sides } from '../proof/types';

const IMPORTS =
  /^[ \t]*(from\s+\S+\s+)?import\s*(\([^)]*\)|[^\n{]*\{[^}]*\}|.*)|\b(const|let|var)\s+(\{[^}]*\}|[\w$]+)\s*=\s*(require|await\s+import)\(/gm;
const MISSING_NAME =
  /is not (a function|a constructor|defined|iterable)|has no attribute|cannot import|no module named|cannot find (module|package)|does not provide an export|unexpected keyword|undefined method|uninitialized constant/i;
const WORD = /[\p{L}_$][\p{L}\d_$]*/gu;

/** The names that one attempt's code has and another's lacks. `before` is the other's side of each file that differs. */
export function namesOnlyIn(code: Map<string, Sides>): Set<string> {
  const wordsOn = (side: keyof Sides): string[] =>
    [...code].flatMap(([path, sides]) => {
      const text = sides[side];
      if (text === undefined) return [];
      const words = tokensOf(path, text).flatMap((token) => (token.kind === 'word' ? token.text : []));
      return [...words, /([^/.]*)[^/]*$/.exec(path)?.[1] ?? ''];
    });
  const others = new Set(wordsOn('before'));
  return new Set(wordsOn('after').filter((word) => !others.has(word)));
}

/** Those of `names` that a failed test takes from the code, going by its imports and by its error. */
export function namesNeededBy(test: Result, file: string, names: Set<string>): string[] {
  const path = test.file ?? '';
  const imported = new Set(file.match(IMPORTS)?.flatMap((statement) => statement.match(WORD) ?? []));
  const tokens = tokensOf(path, findTest(test, file)?.text ?? '');
  const isImported = (at: number): boolean =>
    tokens[at - 1]?.text === '.' ? isImported(at - 2) : tokens[at]?.kind === 'word' && imported.has(tokens[at].text);
  const used = tokens.filter((_, at) => isImported(at)).map(({ text }) => text);
  const inFile = new Set(file.match(WORD));
  const complaints = (test.message ?? '').split('\n').filter((line) => MISSING_NAME.test(line));
  const blamed = complaints.flatMap((line) => line.match(WORD) ?? []).filter((word) => inFile.has(word));
  return [...new Set([...used, ...blamed])].filter((word) => names.has(word));
}

/** The names that a task spells as code. An attempt that lacks one of them has not done the task. */
export function namesAskedFor(task: string): Set<string> {
  const asCode = task.match(/`[^`\n]+`|[\w$]+\(|\b[a-z]+[A-Z_]\w+/g) ?? [];
  return new Set(asCode.flatMap((text) => text.match(WORD) ?? []));
}
