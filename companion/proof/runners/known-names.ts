import { posix } from 'node:path';
import type { TestResult } from './types';

/** How far from its end a name is searched for a known one. */
const MOST_WORDS = 40;

const wordsOf = (name: string): string[] => name.match(/[\p{L}\p{N}]+/gu) ?? [];

/** Tells a runner's own XML or TAP from that of another runner, so that no test counts twice. */
export class KnownNames {
  private readonly names = new Set<string>();

  constructor(tests: TestResult[]) {
    for (const { title, file, suite } of tests) {
      for (const name of [title, posix.basename(file ?? ''), ...suite]) this.names.add(wordsOf(name).join(' '));
    }
  }

  /** Whether most of these tests are known. A reporter may put the file and the groups before a title. */
  cover(tests: TestResult[]): boolean {
    const known = tests.filter(({ title }) => {
      const words = wordsOf(title).slice(-MOST_WORDS);
      return words.length === 0 ? this.names.has('') : words.some((_, at) => this.names.has(words.slice(at).join(' ')));
    });
    return known.length > tests.length / 2;
  }
}
