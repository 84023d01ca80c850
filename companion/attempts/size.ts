import { diffArrays } from 'diff';
import { commentMarkOf, tokensOf } from '../proof/tokens';
import type { ChangedFile, Sides } from '../proof/types';
import type { Score } from '../protocol/attempts';

/** Past this many changed lines or tokens, a file counts as written anew. */
const LONGEST_EDIT = 5000;
const PROSE = /\.(md|mdx|rst|adoc)$|(^|\/)(readme|changelog|changes|news|history|authors)(\.txt)?$/i;

export interface Size extends Pick<Score, 'codeLines' | 'testLines'> {
  /** Tells apart changes of as many lines. */
  codeTokens: number;
}

/** What was added and removed. Comments and documentation count for nothing, so that no attempt loses by explaining itself. */
export function sizeOf(changes: Pick<ChangedFile, 'path' | 'role'>[], texts: Map<string, Sides>): Size {
  const size = { codeLines: 0, codeTokens: 0, testLines: 0 };
  for (const { path, role } of changes) {
    if (PROSE.test(path)) continue;
    const { before, after } = texts.get(path) ?? {};
    const [older, newer] = [statementsIn(path, before), statementsIn(path, after)];
    const isBinary = before === undefined && after === undefined;
    const joined = (lines: string[][]): string[] => lines.map((words) => words.join(' '));
    size[role === 'test' ? 'testLines' : 'codeLines'] += isBinary ? 1 : distance(joined(older), joined(newer));
    if (role !== 'test') size.codeTokens += distance(older.flat(), newer.flat());
  }
  return size;
}

function distance(older: string[], newer: string[]): number {
  const parts = diffArrays(older, newer, { maxEditLength: LONGEST_EDIT });
  const changed = parts?.reduce((sum, { added, removed, count }) => sum + (added || removed ? count : 0), 0);
  return changed ?? older.length + newer.length;
}

/** The tokens of each line. */
function statementsIn(path: string, text = ''): string[][] {
  if (!commentMarkOf(path, text)) return text.split('\n').flatMap((line) => (line.trim() === '' ? [] : [[line]]));
  const lines = new Map<number, string[]>();
  for (const { line, text: word, start } of tokensOf(path, text)) {
    const isDocstring = path.endsWith('.py') && !lines.has(line) && /^("""|''')/.test(text.slice(start, start + 3));
    if (!isDocstring)
      lines
        .set(line, lines.get(line) ?? [])
        .get(line)
        ?.push(word);
  }
  return [...lines.values()];
}
