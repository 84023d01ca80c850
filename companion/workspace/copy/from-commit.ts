import { copyFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { isSafePath, isWithin } from '../../protocol/files/paths';
import type { Git } from '../git/git';
import { locateRepository, readConfig, readExcludes } from '../git/repository';
import { Store } from '../git/store';
import { isFile } from '../git/trees';
import { allDone } from '../parallel';
import { Parts } from '../parts';
import { folderIdOf } from '../relocate';
import { type Origin, progressAt, Storage } from '../state';
import type { WorkspaceSpec } from '../types';
import { checkOut } from './checkout';
import { dependencyFoldersIn } from './inner-git';
import { pickManifests } from './manifests';
import {
  listIncluded,
  listTracked,
  externalReferencesOf,
  type Survey,
  survey,
  type Tracked,
  withoutPathsUnder,
} from './survey';

/** The user's checkout. It supplies what no commit holds: dependencies, submodules and included files. */
export interface UserCheckout {
  store: Store;
  tracked: Tracked;
  found: Survey;
  included: string[];
}

/** The caller closes the store. */
export async function readUserCheckout(spec: WorkspaceSpec, git: Git, storage: Storage): Promise<UserCheckout> {
  const { project, env, signal } = spec;
  const listing = listTracked(git, signal);
  const [repository, config, tracked, found, included] = await allDone([
    locateRepository(git, project.root),
    readConfig(git),
    listing,
    survey(git, project.root, listing, signal),
    listIncluded(git, spec.include, signal),
  ]);
  storage.borrowFrom(repository);
  return { store: new Store(storage, repository, config, env), tracked, found, included };
}

/** The origin of a workspace whose copy holds `copiedCommit`, and not the user's files. */
export async function originFromCommits(
  spec: WorkspaceSpec,
  { store, tracked, found, included }: UserCheckout,
  commits: Pick<Origin, 'startCommit' | 'copiedCommit' | 'trustedCommit'>,
): Promise<Origin> {
  const { project, env } = spec;
  const { root } = project;
  const { repository, config, trees } = store;
  const files = await trees.compare(undefined, commits.copiedCommit);
  const differing = await trees.compare(commits.copiedCommit, commits.startCommit);
  const unsafe = [...files, ...differing].find(({ path }) => !isSafePath(path));
  if (unsafe) {
    const name = JSON.stringify(unsafe.path.slice(0, 200));
    throw new SandporchError('refused', `The session's commits hold a name that is not safe: ${name}.`);
  }
  const committed = new Set(files.map(({ path }) => path));
  const trackedDependencies = dependencyFoldersIn(committed);
  const submodules = files.filter(({ after }) => !isFile(after)).map(({ path }) => path);
  const isInSubmodule = (path: string): boolean => submodules.some((folder) => isWithin(path, folder));
  const references = externalReferencesOf(tracked, found);
  const trustedFiles = commits.trustedCommit === commits.copiedCommit ? committed : [];
  const ignored = withoutPathsUnder([...new Set([...included, ...found.lockfiles])], found.dependencies);
  return {
    ...commits,
    ...references,
    ...{ root, repository, submodules, trackedDependencies },
    manifests: pickManifests([...new Set([...(references.manifests ?? []), ...trustedFiles])]),
    rootId: folderIdOf(root),
    subfolder: relative(root, project.dir),
    branch: spec.branch,
    isOwnStorage: !project.isRepository,
    hasUncommitted: false,
    excludes: readExcludes(root, repository, config, env),
    dependencies: spec.copyDependencies ? found.dependencies.filter((path) => !trackedDependencies.includes(path)) : [],
    leftOut: [],
    localEdits: [],
    checkedOutSubmodules: found.checkedOut.filter(({ path }) => isInSubmodule(path)),
    cacheDir: spec.cacheDir,
    isForReading: spec.isForReading,
    extras: ignored.filter((path) => !committed.has(path)),
    borrowed: found.borrowed.filter(([path]) => isInSubmodule(path)),
  };
}

/** Makes a child's storage, copy and branch, at a commit of its parent's work. */
export async function forkFromCommit(parent: Parts, spec: WorkspaceSpec, commit: string): Promise<Parts> {
  const origin: Origin = {
    ...parent.origin,
    ...{
      branch: spec.branch,
      startCommit: commit,
      copiedCommit: commit,
      conflict: undefined,
      isImported: undefined,
      isForReading: undefined,
    },
    dependencies: spec.copyDependencies ? parent.origin.dependencies : [],
  };
  const storage = new Storage(spec.storageDir).make();
  storage.borrowFrom(origin.repository);
  const parts = new Parts(storage, origin, progressAt(commit), parent.store.config, spec.env);
  await parts.branch.retain(commit);
  await establishFromCommit(parts, spec);
  return parts;
}

/** Makes the copy and the branch of a workspace that starts from a commit, and not from the user's files. */
export async function establishFromCommit(parts: Parts, { spares, signal }: WorkspaceSpec): Promise<void> {
  parts.spares = spares;
  const { store, storage, origin, progress } = parts;
  const dependencies = progress.released || origin.isForReading ? [] : origin.dependencies;
  const { head } = progress;
  try {
    await checkOut(parts, { ...origin, dependencies }, { revision: head, head, into: storage.copyDir, signal });
    await copyFile(join(storage.copyDir, '.git', 'index'), storage.indexFile);
    signal.throwIfAborted();
    await parts.establish();
  } finally {
    await store.close();
  }
}
