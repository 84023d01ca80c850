import { childOf, foldersAbove, foldersOf, isWithin } from '../../protocol/files/paths';
import type { DiskFile, UserTree } from './user-tree';

/** One file's change. It is made only if the disk still has `before`. No `after` deletes. */
export interface Step {
  path: string;
  before?: DiskFile;
  after?: DiskFile;
  /** A hard link to a file that is `after` already. Using it needs no room on the disk. */
  source?: string;
}

export interface Folder {
  path: string;
  mode?: number;
}

/** All that one transaction does to the user's folder. */
export interface Changes {
  steps: Step[];
  /** Files and folders that get another spelling of their name, on a disk that takes both for the same. */
  respelled: { from: string; to: string }[];
  /** They go only if they are empty. */
  removedFolders: Folder[];
  madeFolders: Folder[];
}

/** The writes that would go through a link, under a file, or over a folder that holds something of the user's. */
export function findBlocked(tree: UserTree, steps: Step[]): Set<Step> {
  const deleted = new Set(steps.filter(({ after }) => !after).map(({ path }) => path));
  const isEmptied = (folder: string): boolean =>
    [...tree.list(folder)].every(([name, entry]) =>
      entry.isDirectory() ? isEmptied(childOf(folder, name)) : deleted.has(childOf(folder, name)),
    );
  const isFree = (path: string): boolean => {
    const obstacle = tree.obstacleAbove(path);
    if (obstacle !== undefined) return deleted.has(obstacle);
    const stats = tree.isListed(path) ? tree.stat(path) : undefined;
    return !stats || (stats.isDirectory() ? isEmptied(path) : deleted.has(path));
  };
  return new Set(steps.filter(({ path, before, after }) => after && !before && !isFree(tree.spell(path))));
}

/** The folders that these steps empty or need. The folder `keep` stays although it is empty. */
export function foldersFor(
  tree: UserTree,
  steps: Step[],
  keep: string,
): Pick<Changes, 'removedFolders' | 'madeFolders'> {
  const written = steps.filter(({ after }) => after).map(({ path }) => path);
  const needed = foldersOf(written);
  const inUse = new Set([...needed].map((folder) => tree.spell(folder)));
  const emptied = steps.flatMap(({ path, after }) => (after ? [] : foldersAbove(path)));
  const within = (folder: string): string[] =>
    tree.stat(folder)?.isDirectory()
      ? [folder, ...[...tree.list(folder).keys()].flatMap((name) => within(childOf(folder, name)))]
      : [];
  const removed = new Set([
    ...emptied.filter((folder) => !inUse.has(folder) && !isWithin(keep, folder)),
    ...written.flatMap((path) => within(tree.spell(path))),
  ]);
  return {
    removedFolders: [...removed].map((path) => ({ path, mode: tree.stat(path)?.mode })),
    madeFolders: [...needed].filter((path) => !tree.stat(path)?.isDirectory()).map((path) => ({ path })),
  };
}

export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : 1;
}
