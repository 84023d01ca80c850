import type { Sides } from '../git/merge';
import type { MergedTree } from '../git/merge-trees';
import type { Store } from '../git/store';
import { type Edits, isFile } from '../git/trees';
import type { Conflict } from '../state';

const MARKER_LINE = /^(?:[<>|]{7}(?: .*)?|={7})\r?$/gm;
const NOTE_SUFFIX = '.conflict';

/**
 * Gives every conflict of a merge a file with markers, so that one rule says when it is resolved: the markers are gone.
 * A conflict that markers cannot show gets a note beside the file.
 */
export async function markConflicts(
  store: Store,
  { tree, marked, unmarked }: MergedTree,
  sides: Sides<string>,
  theirCommit: string,
): Promise<{ tree: string; conflicts: Conflict[] }> {
  const conflicts: Conflict[] = [];
  for (const path of marked) {
    const [base, yours, theirs] = [
      await countMarkers(store, sides.base, path),
      await countMarkers(store, sides.yours, path),
      await countMarkers(store, sides.theirs, path),
    ];
    conflicts.push({ path, file: path, ownMarkers: Math.max(yours, theirs, yours + theirs - base) });
  }
  const notes: Edits = new Map();
  for (const [path, cause] of unmarked) {
    let file = `${path}${NOTE_SUFFIX}`;
    while (await store.trees.has(tree, file)) file += NOTE_SUFFIX;
    const text = [
      `<<<<<<< ${path}`,
      cause,
      `The other side is commit ${theirCommit.slice(0, 12)}, which \`git show\` can read.`,
      `>>>>>>> Put ${path} right, then delete this note.\n`,
    ].join('\n');
    notes.set(file, { kind: 'file', id: await store.objects.write('blob', Buffer.from(text)) });
    conflicts.push({ path, file, ownMarkers: 0 });
  }
  return { tree: await store.trees.edit(tree, notes), conflicts };
}

/** The paths of those conflicts whose markers are still in a tree. */
export async function findUnresolved(store: Store, tree: string, conflicts: Conflict[] = []): Promise<string[]> {
  const paths = new Set<string>();
  for (const { path, file, ownMarkers } of conflicts)
    if ((await countMarkers(store, tree, file)) > ownMarkers) paths.add(path);
  return [...paths].sort();
}

async function countMarkers(store: Store, tree: string, path: string): Promise<number> {
  const entry = await store.trees.find(tree, path);
  if (!isFile(entry)) return 0;
  return (await store.loadFile(path, entry)).toString('latin1').match(MARKER_LINE)?.length ?? 0;
}
