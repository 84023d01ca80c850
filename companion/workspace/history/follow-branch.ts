import type { Parts } from '../parts';
import { lacksBase } from './branch-base';
import { followBase, mergeBranchEdits } from './branch-edits';
import type { WorkingCopy } from './working-copy';

/** The branch's tip, if someone other than the session has moved it. */
export async function findMovedTip(parts: Parts): Promise<string | undefined> {
  const tip = await parts.branch.tip();
  return tip?.commit === parts.progress.head && !lacksBase(parts) ? undefined : tip?.commit;
}

/** Merges the user's commits on the branch, up to `head`, into the working copy. Gives the files that conflict. */
export async function followBranch(parts: Parts, copy: WorkingCopy, head: string): Promise<string[]> {
  const { checkpoints } = copy;
  await checkpoints?.take(true);
  await parts.branch.keep(head, parts.progress.head);
  const { conflicts, ...edits } = await mergeBranchEdits(parts, head);
  const moved = { ...(await followBase(parts, head)), ...edits, head };
  await checkpoints?.writeSnapshot(edits.snapshot);
  parts.record({ ...moved, ...(!checkpoints && { lagging: parts.laggingFromNow() }) });
  await checkpoints?.watch();
  await copy.showCommit(head);
  return conflicts;
}
