import { diffArrays } from 'diff';
import { commentMarkOf, tokensOf } from '../proof/tokens';
import type { ChangedFile, Sides } from '../proof/types';
import type { Score } from '../protocol/attempts';

/** Past this many changed lines, a file counts as written anew. */
const LONGEST_EDIT = 5000;
const PROSE = /\.(md|mdx|rst|adoc)$|(^|\/)(readme|changelog|changes|news|history|authors)(\.txt)?$/i;

/** Lines added and removed. Comments and documentation count for nothing, so that no attempt loses by explaining itself. */
export function sizeOf(
  changes: Pick<ChangedFile, 'path' | 'role'>[],
  texts: Map<string, Sides>,
): Pick<Score, 'codeLines' | 'testLines'> {
  const size = { codeLines: 0, testLines: 0 };
  for (const { path, role } of changes) {
    if (PROSE.test(path)) continue;
    const { before, after } = texts.get(path) ?? {};
    const [older, newer] = [statementsIn(path, before), statementsIn(path, after)];
    const parts = diffArrays(older, newer, { maxEditLength: LONGEST_EDIT });
    const lines = parts?.reduce((sum, { added, removed, count }) => sum + (added || removed ? count : 0), 0);
    const isBinary = before === undefined && after === undefined;
    size[role === 'test' ? 'testLines' : 'codeLines'] += isBinary ? 1 : (lines ?? older.length + newer.length);
  }
  return size;
}

function statementsIn(path: string, text = ''): string[] {
  if (!commentMarkOf(path, text)) return text.split('\n').filter((line) => line.trim() !== '');
  const lines = new Map<number, string[]>();
  for (const { line, text: word, start } of tokensOf(path, text)) {
    const isDocstring = path.endsWith('.py') && !lines.has(line) && /^("""|''')/.test(text.slice(start, start + 3));
    if (!isDocstring)
      lines
        .set(line, lines.get(line) ?? [])
        .get(line)
        ?.push(word);
  }
  return [...lines.values()].map((words) => words.join(' '));
}
