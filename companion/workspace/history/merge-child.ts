import { foldersAbove, foldersOf, isSafePath } from '../../protocol/files/paths';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import type { Checkpoints } from './checkpoints';
import { resolveFile } from '../git/merge';
import type { Parts } from '../parts';
import { type Edits, isFile, isSame } from '../git/trees';
import type { Applied } from '../types';

export interface ChildWork {
  branch: string;
  startCommit: string;
  head: string;
}

/** Merges a child's commits into the parent's copy. The parent's next checkpoint takes the result in. */
export async function mergeChild(
  parts: Parts,
  checkpoints: Checkpoints,
  child: ChildWork,
  markers: boolean,
): Promise<Applied> {
  await checkpoints.take(true);
  const { store, progress } = parts;
  const { trees } = store;
  const key = `${child.branch} ${child.startCommit}`;
  const merged = progress.merged[key] ?? child.startCommit;
  const differences = [
    ...(await trees.compare(child.startCommit, child.head)),
    ...(await trees.compare(merged, child.head)),
  ];
  const conflicts = new Set<string>();
  const given: Edits = new Map();
  const records: FileRecord[] = [];
  for (const path of new Set(differences.map((difference) => difference.path))) {
    const [start, applied, yours, theirs] = await Promise.all(
      [child.startCommit, merged, progress.snapshot, child.head].map((revision) => trees.find(revision, path)),
    );
    if (![start, applied, theirs].some(isFile)) continue;
    const isUnknown = !isSafePath(path) || progress.unsaved.some((held) => held.path === path);
    // A file that is as it was at the start, as after a rewind, takes all of the child's work again.
    const base = isSame(yours, start) ? start : applied;
    const outcome = isUnknown ? 'conflict' : await resolveFile(store, path, { base, yours, theirs }, child.branch);
    if (outcome === 'conflict' || (outcome !== 'keep' && outcome.hasConflict)) conflicts.add(path);
    if (outcome !== 'conflict') given.set(path, theirs);
    if (typeof outcome === 'object')
      records.push({ path, ...(outcome.file ?? { kind: 'deleted', content: NO_CONTENT }) });
  }

  // A file must not take the place of a folder of the parent's own, or the other way round.
  const deletions = records.filter(({ kind }) => kind === 'deleted');
  const trial = await trees.edit(
    progress.snapshot,
    new Map(records.map(({ path, kind }) => [path, kind === 'deleted' ? undefined : given.get(path)])),
  );
  const lost = new Set(
    (await trees.compare(progress.snapshot, trial)).filter(({ after }) => !after).map(({ path }) => path),
  );
  for (const { path } of deletions) lost.delete(path);
  const lostFolders = foldersOf(lost);
  const writes = records.filter(({ path, kind }) => {
    if (kind === 'deleted') return false;
    const isInTheWay = lostFolders.has(path) || foldersAbove(path).some((folder) => lost.has(folder));
    if (isInTheWay && given.delete(path)) conflicts.add(path);
    return !isInTheWay;
  });

  const steps = conflicts.size > 0 && !markers ? undefined : [...deletions, ...writes];
  if (steps) {
    await checkpoints.atomically(trial, () => checkpoints.write(steps));
    parts.record({ merged: { ...progress.merged, [key]: await trees.edit(merged, given) } });
  }
  return { files: (steps ?? []).map(({ path }) => path).sort(), conflicts: [...conflicts].sort(), warnings: [] };
}
