import { diffArrays } from 'diff';

/** Past this many changed lines, two versions are not merged. */
const LONGEST_EDIT = 5000;

/** Lines `from` up to `to` of the base give way to `lines`. */
interface Edit {
  from: number;
  to: number;
  lines: string[];
}

/**
 * Adds to `ours` what `theirs` added to a file of tests. Unlike in git's merge, two additions at one place are both kept,
 * since attempts mostly append. Where both changed the same lines, ours stand.
 */
export function mergeAdditions(base: string, ours: string, theirs: string): string {
  const lines = linesOf(base);
  const [own, others] = [editsOf(lines, linesOf(ours)), editsOf(lines, linesOf(theirs))];
  if (!own || !others) return ours;
  const clashes = (edit: Edit, other: Edit): boolean =>
    (edit.from < other.to && other.from < edit.to) ||
    (edit.from === other.from && edit.lines.join('') === other.lines.join(''));
  const taken = others.filter((edit) => edit.lines.length > 0 && !own.some((other) => clashes(edit, other)));
  let merged = '';
  let at = 0;
  for (const edit of [...own, ...taken].sort((a, b) => a.from - b.from || a.to - b.to)) {
    merged += lines.slice(at, edit.from).join('') + edit.lines.join('');
    at = edit.to;
  }
  return merged + lines.slice(at).join('');
}

/** Each with its line end, which the last is given if it has none. */
function linesOf(text: string): string[] {
  const end = text.includes('\r\n') ? '\r\n' : '\n';
  return (text === '' || text.endsWith('\n') ? text : text + end).match(/[^\n]*\n/g) ?? [];
}

function editsOf(base: string[], other: string[]): Edit[] | undefined {
  const parts = diffArrays(base, other, { maxEditLength: LONGEST_EDIT });
  if (!parts) return undefined;
  const edits: Edit[] = [];
  let at = 0;
  let open: Edit | undefined;
  for (const { added, removed, value } of parts) {
    if (!added && !removed) open = undefined;
    else if (!open) edits.push((open = { from: at, to: at, lines: [] }));
    if (!added) at += value.length;
    if (open) Object.assign(open, { to: at, lines: added ? [...open.lines, ...value] : open.lines });
  }
  return edits;
}
