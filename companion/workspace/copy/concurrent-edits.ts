import { copyFileSync, lstatSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { foldersOf, onDisk, parentOf } from '../../protocol/files/paths';
import type { Repository } from '../git/repository';

// The user may go on saving, committing or switching branches while a session starts. The first commit has to hold
// what the copy holds all the same, or the checks would run on other code than the agent saw.

const STATS_PER_SLICE = 1000;

/** Copies the user's index, so that every question to git is answered from the same one. They may have none. */
export function snapshotIndex({ worktreeDir }: Repository, to: string): void {
  const from = join(worktreeDir, 'index');
  const stats = statSync(from, { throwIfNoEntry: false });
  if (!stats) return;
  copyFileSync(from, to);
  // Git trusts an entry only if the file is older than the index, so the index must not seem newer than it is.
  utimesSync(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
}

/** The files that are gone, or may have been written or moved since then. The time must be the file system's own. */
export async function changedSince(root: string, files: string[], ctimeMs: number): Promise<string[]> {
  const hasChanged = (path: string): boolean => {
    try {
      return (lstatSync(onDisk(root, path), { throwIfNoEntry: false })?.ctimeMs ?? Infinity) >= ctimeMs;
    } catch {
      return true;
    }
  };
  // Moving a folder leaves the times of its files alone. It changes its own time, and that of the folder above.
  const touched = new Set(['', ...foldersOf(files)].filter(hasChanged));
  const moved = new Set<string>();
  for (const folder of foldersOf(files)) {
    const above = parentOf(folder);
    if (moved.has(above) || (touched.has(folder) && touched.has(above))) moved.add(folder);
  }
  const changed: string[] = [];
  for (const [index, path] of files.entries()) {
    if (index % STATS_PER_SLICE === STATS_PER_SLICE - 1) await nextTurn();
    if (moved.has(parentOf(path)) || hasChanged(path)) changed.push(path);
  }
  return changed;
}
