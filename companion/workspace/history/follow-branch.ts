import type { Parts } from '../parts';
import { lacksBase } from './branch-base';
import { mergeTrees } from '../git/merge';
import type { Progress } from '../state';
import { type BranchEdits, followBase, mergeBranchEdits } from './branch-edits';
import type { WorkingCopy } from './working-copy';

/** The branch's tip, if someone other than the session has moved it. */
export async function findMovedTip(parts: Parts): Promise<string | undefined> {
  const tip = await parts.branch.tip();
  return tip?.commit === parts.progress.head && !lacksBase(parts) ? undefined : tip?.commit;
}

/** Merges the user's commits on the branch, up to `head`, into the working copy. Returns the files that conflict. */
export async function followBranch(parts: Parts, copy: WorkingCopy, head: string): Promise<string[]> {
  const { checkpoints } = copy;
  await checkpoints?.take(true);
  await parts.branch.retain(head, parts.progress.head);
  const { conflicts, ...edits } = await changesFor(parts, head);
  const moved = { ...edits, head };
  await checkpoints?.writeSnapshot(edits.snapshot);
  parts.record({ ...moved, ...(!checkpoints && { lagging: parts.laggingFromNow() }) });
  await checkpoints?.watch();
  await copy.showCommit(head);
  return conflicts;
}

async function changesFor(parts: Parts, head: string): Promise<BranchEdits & Partial<Omit<Progress, 'conflicts'>>> {
  const { store, progress } = parts;
  const { merging } = progress;
  if (!merging) return { ...(await mergeBranchEdits(parts, head)), ...(await followBase(parts, head)) };
  // The user may have made the unfinished merge themselves. Their resolution then replaces the markers.
  if ((await store.git.answer(['merge-base', head, merging.tip])) === merging.tip)
    return {
      ...(await mergeBranchEdits(parts, head, merging.tree)),
      ...(await followBase(parts, head)),
      merging: undefined,
    };
  const tree = await mergeTrees(store, { base: progress.head, yours: merging.tree, theirs: head }, head);
  return { ...(await mergeBranchEdits(parts, head)), merging: { ...merging, tree } };
}
