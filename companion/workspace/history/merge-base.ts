import { SandporchError } from '../../protocol/errors';
import { mergeTrees } from '../git/merge';
import { mergeWithRenames } from '../git/merge-trees';
import { type Edits, isSame } from '../git/trees';
import type { Parts } from '../parts';
import type { BranchBase } from '../state';
import type { BaseTip } from '../types';
import { baseOf } from './branch-base';
import { mergeBranchEdits } from './branch-edits';
import type { Commits } from './commits';
import { findUnresolved, markConflicts } from './conflicts';
import type { WorkingCopy } from './working-copy';

/**
 * Merges the base branch into the session. A clean merge is committed at once. One with conflicts stays in the working
 * copy, and the session's next commit concludes it. With no guest, nobody could resolve those, so nothing is changed.
 */
export async function mergeBase(
  parts: Parts,
  copy: WorkingCopy,
  commits: Commits,
  tip: BaseTip,
): Promise<{ isMerged: boolean; conflicts: string[] }> {
  const { store, branch, origin } = parts;
  const { head, merging } = parts.progress;
  if (merging) throw new SandporchError('conflict', 'Another update of this session is not finished.');
  const ancestor = await store.git.answer(['merge-base', head, tip.commit]);
  if (ancestor === tip.commit) return { isMerged: false, conflicts: [] };
  if (!ancestor) {
    const way = 'In a shallow clone, run `git fetch --unshallow` first.';
    throw new SandporchError('refused', `${tip.name} shares no history with ${origin.branch}. ${way}`);
  }
  await branch.restore(head);
  branch.requireMovable(await branch.tip());
  await branch.keep(tip.commit, head);

  const old = baseOf(parts);
  const base = await movedBase(parts, tip.commit, ancestor);
  const sides = { base: await withApplied(parts, base.tree), yours: head, theirs: base.tree };
  const merged = await markConflicts(store, await mergeWithRenames(store, sides, tip.name), sides, tip.commit);
  const conflicts = await findUnresolved(store, merged.tree, merged.conflicts);
  const { checkpoints } = copy;
  if (conflicts.length > 0 && !checkpoints) return { isMerged: false, conflicts };

  await checkpoints?.take(true);
  const { snapshot, committed, adopted } = await mergeBranchEdits(parts, merged.tree);
  const applied = await mergeTrees(store, { base: old.tree, yours: parts.progress.applied, theirs: base.tree });
  const merge = { tip: tip.commit, tree: merged.tree, message: `Merge ${tip.name} into ${origin.branch}` };
  const change = { snapshot, committed, adopted, base, applied, conflicts: merged.conflicts };
  // The files and the record change together, or the base's commits would pass for the session's work.
  const write = async (): Promise<void> => {
    await checkpoints?.writeFiles(snapshot);
    const outcome = conflicts.length > 0 ? { merging: merge } : { head: await commits.commitMerge(merge, head) };
    parts.record({
      ...change,
      ...outcome,
      rewriting: undefined,
      ...(!checkpoints && { lagging: parts.laggingFromNow() }),
    });
  };
  await (checkpoints ? checkpoints.wholeOrUndone(snapshot, write) : write());
  await checkpoints?.watch();
  await copy.showCommit(parts.progress.head);
  return { isMerged: true, conflicts };
}

/** The new base is `tip`, plus whatever of the old base that lacks, such as the user's uncommitted work. */
async function movedBase(parts: Parts, tip: string, ancestor: string): Promise<BranchBase> {
  const { store } = parts;
  const old = baseOf(parts);
  const commits = (await store.git.text(['merge-base', '--independent', tip, ...old.commits])).split('\n');
  const tree = await mergeTrees(store, { base: ancestor, yours: old.tree, theirs: tip }, tip);
  return { tree: tree === (await store.trees.idOf(tip)) ? tip : tree, commits };
}

/** The old base, with the files that the user applied and then committed. The session's later edits to those do not conflict. */
async function withApplied(parts: Parts, newBase: string): Promise<string> {
  const { trees } = parts.store;
  const { tree } = baseOf(parts);
  const edits: Edits = new Map();
  for (const { path, after } of await trees.compare(tree, parts.progress.applied))
    if (isSame(after, await trees.find(newBase, path))) edits.set(path, after);
  return trees.edit(tree, edits);
}
