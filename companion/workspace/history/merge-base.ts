import { SandporchError } from '../../protocol/errors';
import { userHas } from '../copy/local-files';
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
  await branch.retain(tip.commit, head);

  const old = baseOf(parts);
  const shared = await withSupersededDrafts(parts, ancestor, tip.commit);
  const base = await movedBase(parts, shared, tip.commit);
  const sides = { base: await withApplied(parts, shared, tip.commit), yours: head, theirs: tip.commit };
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
  await (checkpoints ? checkpoints.atomically(snapshot, write) : write());
  await checkpoints?.watch();
  await copy.showCommit(parts.progress.head);
  return { isMerged: true, conflicts };
}

/** The new base is `tip`, plus whatever of the old base that lacks, such as the user's uncommitted work. */
async function movedBase(parts: Parts, ancestor: string, tip: string): Promise<BranchBase> {
  const { git, trees } = parts.store;
  const old = baseOf(parts);
  const commits = (await git.text(['merge-base', '--independent', tip, ...old.commits])).split('\n');
  const merged = await mergeWithRenames(parts.store, { base: ancestor, yours: old.tree, theirs: tip }, 'base');
  // Resolving these is the session's work.
  const edits: Edits = new Map();
  for (const path of [...merged.marked, ...merged.unmarked.keys()]) edits.set(path, await trees.find(tip, path));
  const tree = await trees.edit(merged.tree, edits);
  return { tree: tree === (await trees.idOf(tip)) ? tip : tree, commits };
}

/**
 * The ancestor, with the user's uncommitted version of each file that they have since finished and committed. Their final
 * version then replaces their draft, and does not conflict with it.
 */
async function withSupersededDrafts(parts: Parts, ancestor: string, tip: string): Promise<string> {
  const { store, origin } = parts;
  const { git, trees } = store;
  const { startCommit, hasUncommitted, isImported } = origin;
  const before =
    hasUncommitted && !isImported && (await git.answer(['rev-parse', '--verify', '-q', `${startCommit}^`]));
  if (!before || (await git.answer(['merge-base', before, tip])) !== before) return ancestor;
  const edits: Edits = new Map();
  for (const { path } of await trees.compare(before, startCommit)) {
    const final = await trees.find(tip, path);
    if (!isSame(final, await trees.find(ancestor, path)) && (await userHas(parts, path, final)))
      edits.set(path, await trees.find(baseOf(parts).tree, path));
  }
  return trees.edit(ancestor, edits);
}

/** The ancestor, with the files that the user applied and then committed. The session's later edits to those do not conflict. */
async function withApplied(parts: Parts, ancestor: string, tip: string): Promise<string> {
  const { trees } = parts.store;
  const edits: Edits = new Map();
  for (const { path, after } of await trees.compare(baseOf(parts).tree, parts.progress.applied))
    if (isSame(after, await trees.find(tip, path))) edits.set(path, after);
  return trees.edit(ancestor, edits);
}
