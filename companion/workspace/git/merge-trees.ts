import { foldersAbove } from '../../protocol/files/paths';
import { resolveFile, type Sides } from './merge';
import type { Store } from './store';
import { type Edits, type Entry, isSame } from './trees';

export interface MergedTree {
  tree: string;
  /** Text files that now hold conflict markers. */
  marked: string[];
  /** Conflicts that markers cannot show, each with its cause. The tree keeps whichever side has the file, yours first. */
  unmarked: Map<string, string>;
}

/**
 * A three-way merge of trees that follows renames. It is not `git merge-tree`, which needs git 2.38 and would run the
 * user's merge drivers on what a sandbox wrote. `label` names their side in conflict markers.
 */
export async function mergeWithRenames(store: Store, revisions: Sides<string>, label: string): Promise<MergedTree> {
  const { trees } = store;
  const unmarked = new Map<string, string>();
  const sides = await alignRenames(store, revisions, unmarked);
  const marked: string[] = [];
  const deletions: Edits = new Map();
  const writes = new Map<string, Entry>();
  for (const { path, before: base, after: theirs } of await trees.compare(sides.base, sides.theirs)) {
    const yours = await trees.find(sides.yours, path);
    let merged = theirs;
    if (!isSame(yours, base) && !isSame(yours, theirs)) {
      const outcome = await resolveFile(store, path, { base, yours, theirs }, label);
      const { file, hasConflict } = typeof outcome === 'object' ? outcome : {};
      const stored = file && (await store.storeFile(path, file.kind, file.content, yours));
      if (!stored) unmarked.set(path, causeOf(yours, theirs, label));
      else if (hasConflict) marked.push(path);
      merged = stored ?? yours ?? theirs;
    }
    if (merged) writes.set(path, merged);
    else deletions.set(path, undefined);
  }
  const rest = await trees.edit(sides.yours, deletions);
  for (const path of writes.keys()) {
    const obstacle = await findObstacle(store, rest, path);
    if (obstacle === undefined) continue;
    writes.delete(path);
    unmarked.delete(path);
    unmarked.set(obstacle, `It is a file on one side and a folder on the other. That of ${label} was left out.`);
  }
  return { tree: await trees.edit(rest, writes), marked, unmarked };
}

function causeOf(yours: Entry | undefined, theirs: Entry | undefined, label: string): string {
  if (!yours) return `This session deleted it, and ${label} changed it. The file is as ${label} has it.`;
  if (!theirs) return `This session changed it, and ${label} deleted it. The file is as this session had it.`;
  return `This session and ${label} both changed it, and it is not text. It is as this session had it.`;
}

/** A folder at the path, or a file where one of its folders would be. */
async function findObstacle({ trees }: Store, tree: string, path: string): Promise<string | undefined> {
  for (const folder of foldersAbove(path)) if (await trees.find(tree, folder)) return folder;
  return (await trees.has(tree, path)) && !(await trees.find(tree, path)) ? path : undefined;
}

/** Makes each side's renames in the other two trees, so that files can then be merged path by path. */
async function alignRenames(
  store: Store,
  revisions: Sides<string>,
  unmarked: Map<string, string>,
): Promise<Sides<string>> {
  const { trees } = store;
  const edits: Sides<Edits> = { base: new Map(), yours: new Map(), theirs: new Map() };
  const move = async (side: keyof Sides<string>, from: string, to: string): Promise<void> =>
    void edits[side].set(from, undefined).set(to, await trees.find(revisions[side], from));
  const renames = {
    yours: await findRenames(store, revisions.base, revisions.yours),
    theirs: await findRenames(store, revisions.base, revisions.theirs),
  };
  for (const [side, other] of [
    ['yours', 'theirs'],
    ['theirs', 'yours'],
  ] as const) {
    for (const [from, to] of renames[side]) {
      const otherName = renames[other].get(from);
      const isFree = !(await trees.has(revisions[other], to)) && !(await findObstacle(store, revisions[other], to));
      if (otherName === to) await move('base', from, to);
      else if (!otherName && isFree && (await trees.find(revisions[other], from))) {
        await move('base', from, to);
        await move(other, from, to);
      } else if (otherName && side === 'yours') {
        unmarked.set(to, `${from} was renamed to both ${to} and ${otherName}. Both files are here.`);
      } else if (!otherName && isFree) {
        unmarked.set(to, `One side renamed ${from} to ${to}, and the other deleted it. The file is kept.`);
      }
    }
  }
  const edited = (side: keyof Sides<string>): Promise<string> => trees.edit(revisions[side], edits[side]);
  return { base: await edited('base'), yours: await edited('yours'), theirs: await edited('theirs') };
}

/** Each file's new path, by its old one. */
async function findRenames({ git }: Store, from: string, to: string): Promise<Map<string, string>> {
  const fields = await git.fields(['diff-tree', '-r', '-z', '-M', '--name-status', '--diff-filter=R', from, to]);
  const renames = new Map<string, string>();
  for (let at = 0; at < fields.length; at += 3) renames.set(fields[at + 1]!, fields[at + 2]!);
  return renames;
}
