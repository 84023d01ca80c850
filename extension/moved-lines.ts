import { diffArrays } from 'diff';

const DIFF_MS = 500;

/** Where each line of `before` is in `after`, counted from 0. A line that was rewritten maps to what replaced it. */
export function lineMapping(before: string, after: string): (line: number) => number {
  const lines = after.split(/\r?\n/);
  const moved: number[] = [];
  const parts = diffArrays(before.split(/\r?\n/), lines, { timeout: DIFF_MS }) ?? [];
  let next = 0;
  for (const [index, { added, removed, count }] of parts.entries()) {
    const following = parts[index + 1];
    const lastOffset = removed ? (following?.added ? following.count - 1 : 0) : Infinity;
    if (!added) for (let offset = 0; offset < count; offset++) moved.push(next + Math.min(offset, lastOffset));
    if (!removed) next += count;
  }
  return (line) => Math.min(moved[line] ?? line, lines.length - 1);
}
