import { isRegular, mergeText } from '../git/merge';
import { forEach } from '../parallel';
import type { Store } from '../git/store';
import { type Changes, findBlocked, type Folder, foldersFor, type Step } from './changes';
import { type DiskFile, hasSameContent, isSameFile, UserTree } from './user-tree';

export interface Reversal {
  changes: Changes;
  /** Files that have been edited since, where the edit and the reversal meet. */
  conflicts: string[];
  /** Those of them that `changes` leaves as they are. */
  unmarked: string[];
}

/** Plans how to take changes back. What has been edited since is merged, and never replaced. */
export async function planReversal(store: Store, root: string, made: Changes, markers: boolean): Promise<Reversal> {
  const tree = new UserTree(root);
  const marked = new Set<string>();
  const unmarked: string[] = [];
  const planned: Step[] = [];
  await forEach(made.steps, async ({ path: name, before, after, source }) => {
    const now = tree.find(name);
    const path = now ? tree.spell(name) : name;
    if (hasSameContent(now, after)) {
      const restored = before && withPermissions(before, now, after);
      if (isSameFile(now, restored)) return;
      return void planned.push({
        path,
        before: now,
        after: restored,
        source: restored?.mode === before?.mode ? source : undefined,
      });
    }
    if (hasSameContent(now, before)) return;
    const merged =
      isRegular(now) &&
      isRegular(before) &&
      isRegular(after) &&
      (await mergeText(store, { base: after.content, yours: now.content, theirs: before.content }, 'before the apply'));
    if (!merged || (merged.hasConflict && !markers)) return void unmarked.push(path);
    if (merged.hasConflict) marked.add(path);
    const restored = { ...withPermissions(before, now, after), content: merged.content };
    if (!isSameFile(now, restored)) planned.push({ path, before: now, after: restored });
  });

  const blocked = findBlocked(tree, planned);
  const steps = planned.filter((step) => !blocked.has(step));
  unmarked.push(...[...blocked].map(({ path }) => path));
  const changes: Changes = {
    steps,
    respelled: made.respelled.map(({ from, to }) => ({ from: to, to: from })),
    ...reverseFolders(tree, made, steps),
  };
  return { changes, conflicts: [...marked, ...unmarked].sort(), unmarked: unmarked.sort() };
}

/** Folders that were made go if they are empty, and those that went come back unless something has taken their place. */
function reverseFolders(tree: UserTree, made: Changes, steps: Step[]): Pick<Changes, 'removedFolders' | 'madeFolders'> {
  const deleted = new Set(steps.filter(({ after }) => !after).map(({ path }) => path));
  const isVacant = ({ path }: Folder): boolean => {
    const spelled = tree.spell(path);
    const occupant = tree.obstacleAbove(spelled) ?? (tree.isListed(spelled) ? spelled : undefined);
    return occupant === undefined || deleted.has(occupant);
  };
  const forWrites = foldersFor(
    tree,
    steps.filter(({ after }) => after),
    '',
  );
  return {
    removedFolders: [...made.madeFolders, ...forWrites.removedFolders],
    madeFolders: uniqueByPath([...forWrites.madeFolders, ...made.removedFolders.filter(isVacant)]),
  };
}

/** The last of each path stays. */
function uniqueByPath(folders: Folder[]): Folder[] {
  return [...new Map(folders.map((folder) => [folder.path, folder])).values()];
}

/** The earlier permissions come back only if the transaction changed them, and the user has not since. */
function withPermissions(before: DiskFile, now: DiskFile | undefined, after: DiskFile | undefined): DiskFile {
  const keepsCurrent = isRegular(before) && isRegular(now) && (before.kind === after?.kind || now.kind !== after?.kind);
  return keepsCurrent ? { ...before, kind: now.kind, mode: now.mode } : before;
}
