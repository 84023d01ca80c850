import { isSafePath } from '../../protocol/files/paths';
import { baseOf, findBase } from './branch-base';
import { mergeTrees, resolveFile } from '../git/merge';
import type { Parts } from '../parts';
import type { Progress } from '../state';
import { asEdits, type Edits, isFile } from '../git/trees';

export interface BranchEdits {
  /** The latest snapshot with those commits merged in. */
  snapshot: string;
  committed: string;
  adopted: string[];
  /** Text files among them have markers. Of the others, the session's version stays. */
  conflicts: string[];
}

/** Merges the changes from the session's last commit to `tip` into the latest snapshot. It records nothing. */
export async function mergeBranchEdits(
  { store, origin, progress }: Parts,
  tip: string,
  from = progress.head,
): Promise<BranchEdits> {
  const { trees } = store;
  const all = await trees.compare(from, tip);
  const differences = all.filter(({ path, before, after }) => isSafePath(path) && (isFile(before) || isFile(after)));
  const edits: Edits = new Map();
  const conflicts: string[] = [];
  for (const { path, before, after: theirs } of differences) {
    const yours = await trees.find(progress.snapshot, path);
    const outcome = progress.unsaved.some((held) => held.path === path)
      ? 'conflict'
      : await resolveFile(store, path, { base: before, yours, theirs }, origin.branch);
    if (outcome === 'keep') continue;
    if (outcome === 'conflict' || outcome.hasConflict) conflicts.push(path);
    if (outcome === 'conflict') continue;
    const { file, hasConflict } = outcome;
    const isMerged = file && hasConflict !== undefined;
    edits.set(path, isMerged ? ((await store.storeFile(path, file.kind, file.content, yours)) ?? yours) : theirs);
  }
  return {
    snapshot: await trees.edit(progress.snapshot, edits),
    committed: await trees.edit(progress.committed, asEdits(differences)),
    adopted: [
      ...new Set([...(progress.adopted ?? []), ...differences.filter(({ before }) => !before).map(({ path }) => path)]),
    ],
    conflicts,
  };
}

/** What to record of the base when the branch is at `tip`. What the user was given moves with it. */
export async function followBase(parts: Parts, tip: string): Promise<Pick<Progress, 'base' | 'applied'>> {
  const { base, withMerged } = await findBase(parts, tip);
  const sides = { base: baseOf(parts).tree, yours: parts.progress.applied, theirs: withMerged };
  return { base, applied: await mergeTrees(parts.store, sides) };
}
