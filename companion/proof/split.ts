import { posix } from 'node:path';
import type { FileChange } from '../protocol/shapes';
import { spliceFor } from './mixed-files';
import type { Reach } from './reach';
import type { TestResult } from './runners/types';
import { isNamedAsTest, isRunConfiguration, shadowsRunner } from './test-files';
import type { ChangedFile, Sides, TreeEdit } from './types';

/** A change, split into its edits to the code and its edits to the tests. */
export interface Split {
  changes: ChangedFile[];
  /** Laid over the new tree, these bring the old tests back. */
  oldTests: Map<string, TreeEdit>;
  /** Laid over the old tree, these bring the new tests in. */
  newTests: Map<string, TreeEdit>;
}

export interface SplitRequest {
  base: string;
  head: string;
  /** Where the checks start, relative to the repository's root. */
  dir: string;
  changes: FileChange[];
  texts: Map<string, Sides>;
  reaches: Reach[];
  /** What the runners have reported so far, on either tree. */
  tests: TestResult[];
}

/** Examples in a source file's comments. They cannot be run apart from its code. */
export function isExample({ runner, suite, title }: Pick<TestResult, 'runner' | 'suite' | 'title'>): boolean {
  return /doc-?tests?\b/i.test([runner, ...suite].join(' ')) || /^\S+\.rs - /.test(title);
}

export function splitChange({ base, head, dir, changes, texts, reaches, tests }: SplitRequest): Split {
  const reported = [...new Set(tests.flatMap((test) => (test.file === undefined || isExample(test) ? [] : test.file)))];
  const holdsTests = new Set(reported);
  const entries = {
    scripts: new Set(reaches.flatMap(({ scripts }) => [...scripts])),
    targets: new Set(reaches.flatMap(({ targets }) => [...targets])),
  };
  const isReached = (path: string): boolean => reaches.some(({ files }) => files.has(path));
  const toolSettings = reaches.flatMap(({ settings }) => [...settings]);
  const split: Split = { changes: [], oldTests: new Map(), newTests: new Map() };

  for (const change of changes) {
    const { path, status } = change;
    const { before, after } = texts.get(path) ?? {};
    const isNamed = isNamedAsTest(path, dir, reported);
    const splice = isNamed ? undefined : spliceFor(path, entries);
    if (splice && before !== undefined && after !== undefined) {
      const [withOldTests, withNewTests] = [splice(after, before), splice(before, after)];
      const isMixed = withOldTests !== after;
      split.changes.push({ ...change, role: isMixed ? 'mixed' : 'code', rewritesTests: isMixed });
      if (isMixed) split.oldTests.set(path, { text: withOldTests });
      if (isMixed) split.newTests.set(path, { text: withNewTests });
      continue;
    }
    const isSetting = isRunConfiguration(path) || toolSettings.some((name) => name.test(posix.basename(path)));
    // A new manifest brings the command that runs the new tests.
    const bringsCommand = status === 'added' && posix.basename(path) === 'package.json';
    const isTest =
      isNamed ||
      isSetting ||
      bringsCommand ||
      isReached(path) ||
      (!splice && holdsTests.has(path) && !isImported(path, after ?? before));
    const rewritesTests = isTest && (status !== 'added' || (isReached(path) && shadowsRunner(path)));
    split.changes.push({ ...change, role: isTest ? 'test' : 'code', rewritesTests });
    if (!isTest) continue;
    split.newTests.set(path, { from: head });
    if (rewritesTests || isSetting || isNamed || holdsTests.has(path)) split.oldTests.set(path, { from: base });
  }
  return split;
}

/** Whether a file that a runner found tests in is the program's own, with doctests or in-source tests. */
function isImported(path: string, text = ''): boolean {
  return path.endsWith('.py') ? /^\s*>>> /m.test(text) : text.includes('import.meta.vitest');
}
