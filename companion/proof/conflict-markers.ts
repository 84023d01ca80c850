import { listSome } from '../protocol/list-some';
import type { Warning } from '../protocol/shapes';
import type { Evidence } from './types';

const MARKER = /^(?:<{7}|>{7}) .*/gm;
/** How Sandporch's own merges begin a conflict. */
const OWN_MARKER = /^<{7} yours\r?$/gm;
const FENCED = /^(`{3,}|~{3,})[^]*?^\1/gm;

/** Warns of files that gained conflict markers, and of those in `known`. */
export function findConflictMarkers({ changes, texts }: Evidence, known: string[] = []): Warning[] {
  const marked = changes.filter(({ path, role }) => {
    const { before = '', after = '' } = texts.get(path) ?? {};
    const gained = (count: (text: string) => number): boolean => count(after) > count(before);
    // A test's data or an example in a manual may show a conflict on purpose.
    const inProse = (text: string): string => (/\.(mdx?|markdown)$/i.test(path) ? text.replace(FENCED, '') : text);
    return (
      gained((text) => text.match(OWN_MARKER)?.length ?? 0) ||
      (role !== 'test' && gained((text) => inProse(text).match(MARKER)?.length ?? 0))
    );
  });
  const notes = new Set(known.map((path) => `${path}.conflict`));
  const files = [...new Set([...known, ...marked.map(({ path }) => path).filter((path) => !notes.has(path))])].sort();
  if (files.length === 0) return [];
  return [{ code: 'conflict-markers', message: `Merge conflicts are not resolved in: ${listSome(files)}.`, files }];
}
