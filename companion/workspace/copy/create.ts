import { copyFileSync, existsSync, mkdirSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isSafePath, isWithin, onDisk } from '../../protocol/files/paths';
import { statOf } from '../../protocol/files/place';
import { LIMITS } from '../../protocol/limits';
import { Branch } from '../history/branch';
import { keepSpareCheckouts } from './checkout';
import { changedSince, snapshotIndex } from './concurrent-edits';
import { copyPaths } from './copy';
import { copyDependencies } from './dependencies';
import { HistoryCache } from './history-cache';
import { findNewSecret, isScratch } from '../history/hold-back';
import { type Ancestor, inheritHistory } from './lineage';
import { dependencyFoldersIn, writeInnerGit } from './inner-git';
import { withholdLocalEdits } from './local-edits';
import { readLocalFile } from './local-files';
import { allDone, forEach } from '../parallel';
import { Parts } from '../parts';
import { gitForProject } from '../project';
import { folderIdOf } from '../relocate';
import { locateRepository, readConfig, readExcludes, readIfThere } from '../git/repository';
import { type Origin, progressAt, Storage } from '../state';
import { copyWith } from '../spares';
import { Store } from '../git/store';
import {
  listIncluded,
  listTracked,
  externalReferencesOf,
  type Survey,
  survey,
  type Tracked,
  withoutPathsUnder,
} from './survey';
import type { Edits } from '../git/trees';
import type { Workspace, WorkspaceSpec } from '../types';
import { GitWorkspace } from '../workspace';

/** An import recognises the commit by this. */
export const UNCOMMITTED_MESSAGE = 'Uncommitted work from before the session';
const SLOW_MS = 2000;
const PACKING_HISTORY = "Packing the project's history, which later sessions reuse";

/** Copies the project and makes the session's branch. The user's files, index and other branches are only read. */
export async function createWorkspace(spec: WorkspaceSpec): Promise<Workspace> {
  const { project, env, signal } = spec;
  const { root } = project;
  const storage = new Storage(spec.storageDir).make();
  const { copyDir } = storage;
  spec.onPlaced?.({ copyDir, objectDirs: [storage.lentObjectsDir] });
  const git = await gitForProject(project, storage, env);
  const [repository, config] = await allDone([locateRepository(git, root), readConfig(git)]);
  storage.borrowFrom(repository);
  snapshotIndex(repository, storage.indexFile);
  const indexed = git.with({ env: { GIT_INDEX_FILE: storage.indexFile } });
  const listing = listTracked(indexed, signal);
  const surveying = survey(git, root, listing, signal, storage.indexFile);
  const [tracked, found, copied] = await allDone([
    listing,
    surveying,
    copyProject(spec, storage, { listing, surveying, including: listIncluded(indexed, spec.include, signal) }),
    surveying.then(async ({ head }) => {
      if (!head) return;
      const { commonDir } = repository;
      const source = { git, config, commonDir, objectsDir: join(commonDir, 'objects') };
      const cache = new HistoryCache(spec.cacheDir ?? storage.historyCacheDir, source, signal);
      const slow = setTimeout(() => spec.onProgress?.(PACKING_HISTORY), SLOW_MS);
      await cache.linkInto(join(storage.lentObjectsDir, 'pack'), head).finally(() => clearTimeout(slow));
    }),
  ]);

  // No command has run yet, so the copy is still the user's own bytes, and it holds still while they work on.
  const store = new Store(storage, repository, config, env).convertBy(root, async (path) => {
    const file = await readLocalFile(copyDir, path);
    return file?.kind === 'link' ? undefined : file?.content;
  });
  const branch = new Branch(store, spec.branch, env);
  try {
    const local = await withholdLocalEdits(store, indexed, tracked.marked, spec.include);
    if (local.withheld.length > 0) spec.onWithheld?.(local.withheld);
    const { edits, leftOut } = await storeUncommitted(
      store,
      tracked,
      {
        ...found,
        untracked: copied.untracked,
        modified: [...found.modified, ...copied.changedMeanwhile].filter((path) => !local.included.includes(path)),
      },
      signal,
    );
    const ancestor = found.head
      ? { commit: found.head, hasUncommitted: false }
      : await inheritHistory(store, project.isRepository ? [] : (spec.earlierStorageDirs ?? []));
    const tree = found.head && edits.size === 0 ? undefined : await store.trees.edit(found.head, edits);
    const start = await commitUncommitted(store, branch, ancestor, tree);
    const origin: Origin = {
      ...start,
      copiedCommit: start.startCommit,
      trustedCommit: start.startCommit,
      root,
      rootId: folderIdOf(root),
      subfolder: relative(root, project.dir),
      branch: spec.branch,
      repository,
      isOwnStorage: !project.isRepository,
      baseBranch: project.isRepository ? found.branch : undefined,
      excludes: readExcludes(root, repository, config, env),
      dependencies: copied.dependencies,
      trackedDependencies: dependencyFoldersIn(tracked.files.keys()),
      extras: copied.included,
      leftOut,
      localEdits: local.included,
      submodules: [...tracked.submodules.keys()],
      borrowed: found.borrowed,
      checkedOutSubmodules: found.checkedOut,
      conflict: conflictOf(tracked, repository.worktreeDir),
      ...externalReferencesOf(
        tracked,
        found,
        [...edits].flatMap(([path, entry]) => (entry?.kind === 'link' ? [path] : [])),
      ),
      cacheDir: spec.cacheDir,
      isForReading: spec.isForReading,
    };
    const { startCommit } = origin;
    for (const folder of [origin.subfolder, ...origin.submodules])
      mkdirSync(onDisk(copyDir, folder), { recursive: true });
    const parts = new Parts(storage, origin, progressAt(startCommit), config, env);
    parts.spares = spec.spares;
    await allDone([
      parts.history.include(startCommit, signal),
      writeIndex(store, new Map([...local.entries, ...edits])),
    ]);
    await writeInnerGit(copyDir, parts, origin, { commit: startCommit, signal });
    signal.throwIfAborted();
    await parts.establish();
    if (!spec.isForReading) keepSpareCheckouts(parts);
    return new GitWorkspace(parts);
  } finally {
    await store.close();
  }
}

function conflictOf({ unmerged }: Tracked, worktreeDir: string): Origin['conflict'] {
  if (unmerged.length === 0) return undefined;
  return {
    stages: unmerged,
    mergeHeads: readIfThere(join(worktreeDir, 'MERGE_HEAD')).match(/^[0-9a-f]{40,}$/gm) ?? [],
  };
}

interface Copied {
  untracked: string[];
  included: string[];
  dependencies: string[];
  /** Tracked files that the copy may have in another state than git saw. */
  changedMeanwhile: string[];
}

/** Each part is copied as soon as it is known. */
async function copyProject(
  { project, copyDependencies: wantsDependencies, hiddenPaths = [], isForReading, spares, signal }: WorkspaceSpec,
  storage: Storage,
  lists: { listing: Promise<Tracked>; surveying: Promise<Survey>; including: Promise<string[]> },
): Promise<Copied> {
  const { root } = project;
  const job = { from: root, to: storage.copyDir, signal };
  const hidden = [storage.dir, ...hiddenPaths]
    .filter((path) => path !== root && isWithin(path, root))
    .map((path) => relative(root, path));
  const copyRest = async (): Promise<Omit<Copied, 'changedMeanwhile'>> => {
    const [found, named] = await allDone([lists.surveying, lists.including]);
    const untracked = withoutPathsUnder(found.untracked, hidden).filter(isSafePath);
    const dependencies = wantsDependencies ? withoutPathsUnder(found.dependencies, hidden) : [];
    const known = new Set([...untracked, ...found.borrowed.map(([path]) => path)]);
    const included = withoutPathsUnder(
      [...new Set([...named, ...found.lockfiles])],
      [...hidden, ...dependencies],
    ).filter((path) => !known.has(path));
    await allDone([
      copyPaths({ ...job, files: [...known, ...included] }),
      copyDependencies({ ...job, folders: isForReading ? [] : dependencies }, spares),
    ]);
    return { untracked, included, dependencies };
  };
  const copyTracked = async (): Promise<string[]> => {
    const { files, marked } = await lists.listing;
    await copyWith(spares, { ...job, files: [...files.keys()] });
    await lists.surveying;
    const watched = [...files.keys()].filter((path) => !marked.has(path));
    return changedSince(root, watched, storage.copiedAtMs);
  };
  const [changedMeanwhile, copied] = await allDone([copyTracked(), copyRest()]);
  return { ...copied, changedMeanwhile };
}

/** `leftOut` are new files that the agent may read but that should be in no commit. */
async function storeUncommitted(
  store: Store,
  { submodules }: Tracked,
  { head, modified, untracked }: Survey,
  signal: AbortSignal,
): Promise<{ edits: Edits; leftOut: string[] }> {
  const { copyDir } = store.storage;
  const edits: Edits = new Map();
  const leftOut: string[] = [];
  const isNew = new Set(untracked);
  await forEach([...new Set([...modified, ...untracked])], async (path) => {
    signal.throwIfAborted();
    const submodule = submodules.get(path);
    if (submodule) return void edits.set(path, { kind: 'submodule', id: submodule });
    const before = head ? await store.trees.find(head, path) : undefined;
    const largest = isNew.has(path) ? LIMITS.committedFileBytes : LIMITS.snapshotFileBytes;
    const isUnfit = ((await statOf(copyDir, path))?.size ?? 0) > largest || (isNew.has(path) && isScratch(path));
    const file = isUnfit ? undefined : await readLocalFile(copyDir, path);
    const isSecret = file && !before && findNewSecret(file.content);
    const entry = file && !isSecret && (await store.storeFile(path, file.kind, file.content, before));
    if (entry || !(file || isUnfit)) return void edits.set(path, entry || undefined);
    edits.set(path, before);
    if (!before) leftOut.push(path);
  });
  return { edits, leftOut };
}

/** No `tree` means that nothing differs from the ancestor. */
async function commitUncommitted(
  { trees }: Store,
  branch: Branch,
  ancestor: Ancestor | undefined,
  tree: string | undefined,
): Promise<Pick<Origin, 'startCommit' | 'hasUncommitted'>> {
  if (ancestor && (!tree || tree === (await trees.idOf(ancestor.commit)))) {
    return { startCommit: ancestor.commit, hasUncommitted: ancestor.hasUncommitted };
  }
  const empty = await trees.edit(undefined, new Map());
  const hasUncommitted = ancestor !== undefined || tree !== empty;
  const message = hasUncommitted ? UNCOMMITTED_MESSAGE : 'Start an empty project';
  return { startCommit: await branch.makeCommit(tree ?? empty, ancestor?.commit, message), hasUncommitted };
}

/** The user's index knows the files' times, which spares the first `git status` in the copy from reading them all. */
async function writeIndex(store: Store, edits: Edits): Promise<void> {
  const { indexFile, copyDir } = store.storage;
  const { worktreeDir } = store.repository;
  const seconds = (statSync(indexFile, { throwIfNoEntry: false })?.mtimeMs ?? Date.now()) / 1000;
  const isSplit = readdirSync(worktreeDir).some((name) => name.startsWith('sharedindex.'));
  if (edits.size > 0 || isSplit) await store.updateIndex(indexFile, edits);
  if (!existsSync(indexFile)) return;
  copyFileSync(indexFile, join(copyDir, '.git', 'index'));
  utimesSync(join(copyDir, '.git', 'index'), seconds, seconds);
}
