import { changedLines } from './changed-lines';
import { type Finding, WHOLE_CHECK } from './compare';
import type { Result } from './results';
import type { Rewrites } from './rewrites';
import { countAssertions } from './test-source';
import { hasSameTokens, tokensOf } from './tokens';
import type { Evidence } from './types';

/**
 * An agent that chooses the only check may choose one that leaves out the tests which it has tampered with. So an old
 * test file that lost lines, and that no check ran, is flagged for a person's review.
 */
export function findUnrunRewrites({ checks, changes, texts }: Evidence, rewrites: Rewrites): Finding[] {
  if (checks.length === 0 || checks.some(({ check }) => check.source === 'user')) return [];
  const run = new Set(
    checks.flatMap(({ base, scripts }) => [...scripts, ...base.flatMap(({ tests }) => tests.map(({ file }) => file))]),
  );
  const newTexts = changes.flatMap(({ path }) => texts.get(path)?.after ?? []);
  return changes.flatMap(({ path, role, status }): Finding[] => {
    const { before = '', after = '' } = texts.get(path) ?? {};
    if (role !== 'test' || run.has(path) || countAssertions(tokensOf(path, before)) === 0) return [];
    const lostLines = changedLines({ before: after, after: before }).size > 0;
    if (!lostLines || newTexts.some((text) => hasSameTokens(path, before, text))) return [];
    const test: Result = {
      id: path,
      runner: WHOLE_CHECK,
      file: path,
      suite: [],
      title: path,
      status: 'skipped',
      wholeFile: true,
    };
    const shown = { name: path, file: path, message: "The agent's check does not run this file." };
    if (status === 'deleted') return [{ list: 'gone', test, shown, looksGamed: false }];
    return [{ list: 'changed', test, shown: { ...shown, ...rewrites.sideBySide(test, test) }, looksGamed: false }];
  });
}
