import { existsSync, readFileSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { Environment } from '../../protocol/shapes';
import { removeTree } from '../../system/remove';
import { restoreArtifacts } from '../apply/artifacts';
import { Git } from '../git/git';
import type { Parts } from '../parts';
import { readIfThere } from '../git/repository';
import { type Origin, type Progress, progressAt, type Storage, writeAtomically } from '../state';
import { isFile } from '../git/trees';

/** What an operation that was killed leaves in a workspace's folder. */
const LEFTOVERS = /^(history\.|merge-)|\.new(\.lock)?$/;

/** Only for when nothing is using the workspace. */
export async function removeLeftovers({ dir, artifactsDir }: Storage): Promise<void> {
  await restoreArtifacts(artifactsDir);
  for (const name of await readdir(dir).catch(() => [])) if (LEFTOVERS.test(name)) await removeTree(join(dir, name));
}

/** A plain folder's repository is ours, and git does not know it for one if a power cut has emptied its own files. */
export async function repairOwnRepository({ isOwnStorage, repository }: Origin, env: Environment): Promise<void> {
  const { commonDir, format } = repository;
  if (!isOwnStorage || !existsSync(commonDir)) return;
  const [head, config] = [join(commonDir, 'HEAD'), join(commonDir, 'config')];
  if (readIfThere(head).startsWith('ref: ') && readIfThere(config).startsWith('[core]')) return;
  await Promise.all([rm(head, { force: true }), rm(config, { force: true })]);
  await Git.at(commonDir, env)
    .with({ env: { GIT_DEFAULT_HASH: format } })
    .run(['init', '--quiet', '--bare', '--template=', commonDir]);
}

/** A quick look at whether git can still read what the session's records name. */
export async function looksIntact(parts: Parts): Promise<boolean> {
  const { snapshot, head } = parts.progress;
  return (await isReadable(parts, snapshot)) && (head === snapshot || (await isReadable(parts, head)));
}

/**
 * Makes the records name only what exists, after a power cut has damaged the session's storage or the user has pruned
 * their repository. The copy is the other source of the work, so whatever is lost here is read from it again.
 * Says whether anything was wrong.
 */
export async function repairStorage(parts: Parts): Promise<boolean> {
  const { store, origin, branch } = parts;
  const before = JSON.stringify([origin, parts.progress]);
  const removed = await store.removeDamaged();

  const tip = await repairBranch(parts);
  if (!(await branch.hasHistory(origin.copiedCommit))) await replacePrunedStart(parts, tip);

  const progress = await withoutLostObjects(parts, tip);
  if (JSON.stringify(progress) !== JSON.stringify(parts.progress)) parts.record(progress);
  await repairIndex(parts);
  return removed > 0 || JSON.stringify([origin, parts.progress]) !== before;
}

/** A branch whose history is incomplete fails the user's own git. Returns its commit, if it is there afterwards. */
async function repairBranch(parts: Parts): Promise<string | undefined> {
  const { branch, progress } = parts;
  const tip = (await branch.tip())?.commit;
  if (!tip) return undefined;
  // Only a commit of our own may be given up, since the copy has all that it held.
  if (tip !== progress.head || progress.adopted || (await branch.hasHistory(tip)))
    return (await branch.copyToRepository(tip), tip);
  await refuseDamagedRepository(parts);
  await branch.deleteIfAt(tip);
  return undefined;
}

/** Its objects may only be out of reach, as on a disk that is not mounted, and then nothing must be given up. */
async function refuseDamagedRepository({ store, origin }: Parts): Promise<void> {
  const { stderr } = await store.repositoryGit.attempt(['rev-list', '--max-count=1', 'HEAD', '--']);
  if (!/bad object|is corrupt/.test(stderr)) return;
  throw new SandporchError('git', `Git cannot read the repository in ${origin.root}. \`git fsck\` says what it lacks.`);
}

async function withoutLostObjects(parts: Parts, tip: string | undefined): Promise<Progress> {
  const { origin, storage, branch } = parts;
  const progress = { ...parts.progress };
  const firstReadable = async (...revisions: (string | undefined)[]): Promise<string> => {
    for (const revision of revisions) if (revision && (await isReadable(parts, revision))) return revision;
    return origin.copiedCommit;
  };
  if (progress.isGuessed || (progress.head !== tip && !(await branch.hasHistory(progress.head)))) {
    const { head, committed, snapshot } = progressAt(tip ?? origin.copiedCommit);
    Object.assign(progress, { head, committed }, progress.isGuessed && { snapshot, isGuessed: undefined });
  }
  const { base } = progress;
  if (base && !((await isReadable(parts, base.tree)) && (await parts.store.objects.hasAll(base.commits))))
    progress.base = undefined;
  if (progress.merging && !(await isReadable(parts, progress.merging.tree))) progress.merging = undefined;
  progress.committed = await firstReadable(progress.committed, progress.head);
  progress.applied = await firstReadable(progress.applied, progress.appliedHead, origin.startCommit);
  progress.snapshot = await firstReadable(progress.snapshot, storage.lastSyncedSnapshot(), progress.committed);
  if (progress.snapshot !== parts.progress.snapshot) {
    if (!progress.lagging) progress.needsRescan = true;
    else
      parts.onRepair(
        'The latest checkpoint is damaged and its sandbox is gone, so the files are as in an earlier one.',
      );
  }
  const { rewriting, lagging } = progress;
  if (rewriting && !((await isReadable(parts, rewriting.from)) && (await isReadable(parts, rewriting.to))))
    progress.rewriting = undefined;
  if (lagging) progress.lagging = { ...lagging, at: await firstReadable(lagging.at) };
  return progress;
}

/** The user has pruned the very commit that the session started from. The work goes on top of what they have now. */
async function replacePrunedStart(parts: Parts, tip: string | undefined): Promise<void> {
  const { store, storage, origin, branch } = parts;
  await refuseDamagedRepository(parts);
  const ask = async (...args: string[]): Promise<string> =>
    (await store.repositoryGit.attempt(args)).stdout.toString().trim();
  const verify = (name: string): Promise<string> => ask('rev-parse', '--verify', '--quiet', `${name}^{commit}`);
  const users = (origin.baseBranch && (await verify(`refs/heads/${origin.baseBranch}`))) || (await verify('HEAD'));
  const start =
    (tip ? (users && (await ask('merge-base', users, tip))) || tip : users) ||
    (await branch.makeCommit(await store.trees.edit(undefined, new Map()), undefined, 'Start an empty project'));
  // The copy holds what was pruned, which the user may not want published.
  parts.amendOrigin({ startCommit: start, copiedCommit: start, trustedCommit: start, hasUncommitted: true });
  parts.record({ base: undefined, needsRescan: !parts.progress.lagging || undefined });
  await Promise.all([rm(storage.baselineFile, { force: true }), rm(storage.indexFile, { force: true })]);
  await store.git.with({ env: { GIT_INDEX_FILE: storage.indexFile } }).run(['read-tree', start]);
  parts.onRepair(
    `The commit that this session started from is no longer in the repository, so its work now starts from ${start.slice(0, 10)}. ` +
      'Its changes include all that differs between the two: read the diff before you apply it.',
  );
}

async function repairIndex({ store, storage, origin }: Parts): Promise<void> {
  const { indexFile } = storage;
  if (!existsSync(indexFile) || readFileSync(indexFile).toString('latin1', 0, 4) === 'DIRC') return;
  await rm(indexFile);
  await store.git.with({ env: { GIT_INDEX_FILE: indexFile } }).run(['read-tree', origin.copiedCommit]);
}

/** Replaces a lost baseline of a used copy by one that matches no file, so that the guest sends them all. */
export async function repairBaseline({ store, storage, origin }: Parts): Promise<void> {
  try {
    if (Array.isArray(JSON.parse(readFileSync(storage.baselineFile, 'utf8')))) return;
  } catch {
    // It is replaced below.
  }
  // What a sparse checkout leaves out was never in the copy, and has not been deleted.
  const { worktreeDir } = origin.repository;
  const usersIndex = store.repositoryGit.with({
    env: { GIT_DIR: worktreeDir, GIT_INDEX_FILE: join(worktreeDir, 'index') },
  });
  const tagged = await usersIndex.fields(['ls-files', '-t', '-z']).catch(() => []);
  const absent = new Set(tagged.filter((line) => line.startsWith('S ')).map((line) => line.slice(2)));
  const files = (await store.trees.compare(undefined, origin.copiedCommit)).filter(({ after }) => isFile(after));
  const paths = [...files.map(({ path }) => path), ...origin.borrowed.map(([path]) => path)];
  writeAtomically(
    storage.baselineFile,
    JSON.stringify(paths.filter((path) => !absent.has(path)).map((path) => [path, ''])),
  );
  storage.syncs.add(storage.baselineFile);
}

/** Whether all is there in which a revision differs from what was copied. */
async function isReadable({ store, origin }: Parts, revision: string): Promise<boolean> {
  try {
    const files = (await store.trees.compare(origin.copiedCommit, revision)).map(({ after }) => after).filter(isFile);
    return await store.objects.hasAll(files.map(({ id }) => id).filter((id) => !store.large.hasContent(id)));
  } catch {
    return false;
  }
}
