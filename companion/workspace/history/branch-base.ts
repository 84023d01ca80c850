import { mergeTrees } from '../git/merge';
import type { Parts } from '../parts';
import type { BranchBase } from '../state';

interface Commit {
  id: string;
  parents: string[];
  /** The author, the date and the subject, which a rebase keeps. */
  identity: string;
}

/** What the session's changes are measured from. */
export function baseOf({ origin, progress }: Parts): BranchBase {
  return progress.base ?? { tree: origin.startCommit, commits: [origin.startCommit] };
}

/**
 * The base once the user has moved the branch to `tip`. Commits that they made on the branch count as the session's
 * work. Those that a rebase or a merge brought from another branch do not. `withMerged` is the base's tree with the work
 * that the base branch has merged.
 */
export async function findBase(parts: Parts, tip: string): Promise<{ base: BranchBase; withMerged: string }> {
  const { store, origin } = parts;
  const git = store.git;
  const old = baseOf(parts);
  const unmoved = { base: old, withMerged: old.tree };
  const [fresh, earlier, [start]] = await Promise.all([
    listCommits(parts, [tip, ...excluding(old.commits)]),
    earlierWork(parts),
    listCommits(parts, [`${origin.startCommit}^!`]),
  ]);
  const identities = new Set(earlier.map(({ identity }) => identity));
  const own = fresh.filter(({ identity }) => identities.has(identity));
  const foreign = await findForeign(parts, tip, fresh, own);

  const work = new Map<string, Commit>();
  const boundary = new Set([tip]);
  for (const commit of fresh) {
    if (foreign.has(commit.id) || !boundary.delete(commit.id)) continue;
    work.set(commit.id, commit);
    for (const parent of commit.parents) boundary.add(parent);
  }
  if (boundary.size === 0) return unmoved;
  const commits = (await git.text(['merge-base', '--independent', ...boundary])).split('\n');
  if (commits.length === old.commits.length && commits.every((id) => old.commits.includes(id))) return unmoved;

  const [first, ...others] = commits as [string, ...string[]];
  const empty = await store.trees.edit(undefined, new Map());
  let tree = first;
  for (const other of others) {
    const shared = (await git.attempt(['merge-base', first, other])).stdout.toString().trim();
    tree = await mergeTrees(store, { base: shared || empty, yours: tree, theirs: other }, tip);
  }
  // A rebase takes the commit of the user's uncommitted work along, and that is not the session's.
  const copy = [...work.values()].find(({ identity }) => identity === start!.identity);
  if (copy && !origin.isImported)
    tree = await mergeTrees(store, { base: start!.parents[0] ?? empty, yours: tree, theirs: start!.id }, copy.id);
  const withMerged = tree;
  // Work that the base branch has merged is still the session's.
  for (const { id, parents } of own.filter(({ id, parents }) => !work.has(id) && parents.length === 1))
    tree = await mergeTrees(store, { base: id, yours: tree, theirs: parents[0]! });
  return { base: { tree, commits }, withMerged };
}

/** The commit that an import should measure the work from. After a rebase or a merge, that is what the branch was put on. */
export async function startForExport(parts: Parts): Promise<string> {
  const { startCommit, hasUncommitted } = parts.origin;
  const { tree, commits } = baseOf(parts);
  if (tree !== (await parts.store.trees.idOf(tree))) return tree;
  return (hasUncommitted && commits.find((commit) => commit !== startCommit)) || startCommit;
}

/** The commits that were the session's before the branch moved. */
async function earlierWork(parts: Parts): Promise<Commit[]> {
  const { store, origin, progress } = parts;
  const commits = await listCommits(parts, [progress.head, ...excluding(baseOf(parts).commits)]);
  if (!lacksBase(parts)) return commits;
  const log = ['log', '-g', '--no-show-signature', '--grep-reflog=^sandporch$', '--format=%H'];
  const made = (await store.git.attempt([...log, `refs/heads/${origin.branch}`, '--'])).stdout.toString();
  const ids = made.split('\n').filter((id) => id && id !== origin.startCommit);
  return ids.length > 0 ? listCommits(parts, ids, '--no-walk') : commits;
}

/** Whether the session followed the user's commits under a release that recorded no base. */
export function lacksBase({ progress }: Parts): boolean {
  return progress.adopted !== undefined && progress.base === undefined;
}

/** Those of `fresh` that came from another branch. */
async function findForeign(parts: Parts, tip: string, fresh: Commit[], own: Commit[]): Promise<Set<string>> {
  const { baseBranch, branch } = parts.origin;
  const git = parts.store.git;
  const refs = async (...args: string[]): Promise<string[]> =>
    (await git.text(['for-each-ref', '--format=%(refname)', ...args]))
      .split('\n')
      .filter((ref) => ref && !ref.endsWith(`/${branch}`));
  const reachedFrom = async (tips: string[]): Promise<(id: string) => boolean> => {
    const rest = await listCommits(parts, [tip, ...excluding([...baseOf(parts).commits, ...tips])]);
    const ids = new Set(rest.map(({ id }) => id));
    return (id) => !ids.has(id);
  };
  const baseRefs = baseBranch ? await refs(`refs/heads/${baseBranch}`, `refs/remotes/*/${baseBranch}`) : [];
  // A ref that holds the tip is only another name for this branch.
  const otherRefs = await refs(`--no-contains=${tip}`, 'refs/heads', 'refs/remotes', 'refs/tags');
  // The base branch may have been rewritten since the rebase, and then only its reflog knows.
  const fork = baseBranch && (await git.attempt(['merge-base', '--fork-point', `refs/heads/${baseBranch}`, tip]));
  const forkPoints = fork ? [fork.stdout.toString().trim()].filter((id) => id && id !== tip) : [];
  const [isOnBase, isElsewhere] = await Promise.all([
    reachedFrom(baseRefs),
    reachedFrom([...otherRefs, ...forkPoints]),
  ]);

  const ownIds = new Set(own.map(({ id }) => id));
  const builtOnWork = new Set(ownIds);
  const foreign = new Set<string>();
  for (const { id, parents } of fresh.toReversed()) {
    if (ownIds.has(id)) continue;
    if (parents.some((parent) => builtOnWork.has(parent))) builtOnWork.add(id);
    if (isOnBase(id) || (isElsewhere(id) && !builtOnWork.has(id))) foreign.add(id);
  }
  return foreign;
}

/** Each comes before its parents. */
async function listCommits({ store }: Parts, revisions: string[], order = '--topo-order'): Promise<Commit[]> {
  const args = ['rev-list', order, '--ignore-missing', '--format=%P%x00%ae %at %s', '--stdin'];
  const text = await store.git.text(args, { input: `${revisions.join('\n')}\n` });
  return [...text.matchAll(/^commit (\w+)\n([\w ]*)\0(.*)/gm)].map(([, id = '', parents = '', identity = '']) => ({
    id,
    parents: parents.split(' ').filter(Boolean),
    identity,
  }));
}

export function excluding(revisions: string[]): string[] {
  return revisions.map((revision) => `^${revision}`);
}
