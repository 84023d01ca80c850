import { diffArrays } from 'diff';
import type { Sides } from './types';

/** Past this many changed lines, a file counts as written anew. */
const LONGEST_EDIT = 5000;

/** The numbers of the lines that the work added or changed, from 1. A line that was only indented is not among them. */
export function changedLines({ before = '', after = '' }: Sides): Set<number> {
  const [older, newer] = [linesOf(before), linesOf(after)];
  const parts = diffArrays(older, newer, { maxEditLength: LONGEST_EDIT });
  if (!parts) return new Set(newer.map((_, at) => at + 1));
  const changed = new Set<number>();
  let line = 1;
  for (const { added, removed, value } of parts) {
    if (removed) continue;
    if (added) value.forEach((_, at) => changed.add(line + at));
    line += value.length;
  }
  return changed;
}

function linesOf(text: string): string[] {
  return text.split('\n').map((line) => line.trim());
}
