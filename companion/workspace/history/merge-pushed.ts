import { SandporchError } from '../../protocol/errors';
import { mergeWithRenames } from '../git/merge-trees';
import type { Parts } from '../parts';
import { branchDeleted } from './branch';
import { markConflicts } from './conflicts';

const LABEL = 'the pushed commits';

/**
 * Moves the branch on to include what others pushed to its published copy. A merge with conflicts is a draft, so the
 * commit that resolves them takes its place and the markers are never published.
 */
export async function mergePushed(parts: Parts, pushed: string): Promise<void> {
  const { store, branch, origin } = parts;
  const tip = await branch.tip();
  if (!tip) throw branchDeleted(origin.branch);
  const ancestor = await store.git.answer(['merge-base', tip.commit, pushed]);
  if (ancestor === pushed) return;
  if (!ancestor) throw new SandporchError('conflict', `${origin.branch} shares no history with its published branch.`);
  branch.requireMovable(tip);
  await branch.retain(pushed, tip.commit);
  if (ancestor === tip.commit) return branch.move(tip.commit, pushed);

  const sides = { base: ancestor, yours: tip.commit, theirs: pushed };
  const { tree, conflicts } = await markConflicts(store, await mergeWithRenames(store, sides, LABEL), sides, pushed);
  const head = await branch.makeCommit(tree, tip.commit, 'Merge the commits that others pushed', pushed);
  if (conflicts.length > 0) parts.record({ conflicts, draft: head });
  await branch.move(tip.commit, head);
}
