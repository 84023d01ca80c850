import { relative } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { isSafePath, isWithin } from '../../protocol/files/paths';
import { admit, quarantine, readBundleHeader, sharedCommit } from '../git/bundle';
import { establishFromCommit } from './from-commit';
import { dependencyFoldersIn } from './inner-git';
import { allDone } from '../parallel';
import { Parts, progressAt } from '../parts';
import { gitForProject } from '../project';
import { folderIdOf } from '../relocate';
import { locateRepository, readConfig, readExcludes } from '../git/repository';
import { type Origin, Storage } from '../state';
import { Store } from '../git/store';
import { listIncluded, surroundingsOf, listTracked, survey, withoutPathsUnder } from './survey';
import type { BundleSource, Workspace, WorkspaceSpec } from '../types';
import { GitWorkspace } from '../workspace';

/** Takes in a branch that `bundle` wrote elsewhere. The workspace comes released: `prepare` makes it ready. */
export async function importWorkspace(spec: WorkspaceSpec, source: BundleSource): Promise<Workspace> {
  const { project, env, signal } = spec;
  const { root } = project;
  const { startCommit, head } = source;
  const header = await readBundleHeader(source);
  const storage = new Storage(spec.storageDir).make();
  const git = await gitForProject(project, storage, env, header.format);
  const listing = listTracked(git, signal);
  const [repository, config, tracked, found, included] = await allDone([
    locateRepository(git, root),
    readConfig(git),
    listing,
    survey(git, root, listing, signal),
    listIncluded(git, spec.include, signal),
  ]);
  storage.borrowFrom(repository);
  const store = new Store(storage, repository, config, env);
  try {
    await quarantine(store, source, header, signal);
    const [atStart, atHead] = [
      await store.trees.compare(undefined, startCommit),
      await store.trees.compare(undefined, head),
    ];
    const unsafe = [...atStart, ...atHead].find(({ path }) => !isSafePath(path));
    if (unsafe)
      throw new SandporchError(
        'refused',
        `The session's commits hold a name that is not safe: ${JSON.stringify(unsafe.path.slice(0, 200))}.`,
      );
    const paths = atHead.map(({ path }) => path);
    const committed = new Set(paths);
    const trackedDependencies = dependencyFoldersIn(paths);
    const submodules = atHead.filter(({ after }) => after?.kind === 'submodule').map(({ path }) => path);
    const origin: Origin = {
      ...{ root, repository, startCommit, submodules, trackedDependencies },
      rootId: folderIdOf(root),
      subfolder: relative(root, project.dir),
      branch: spec.branch,
      isOwnStorage: !project.isRepository,
      copiedCommit: head,
      trustedCommit: await sharedCommit(store.git, startCommit, found.head),
      hasUncommitted: source.hasUncommitted ?? false,
      baseBranch: project.isRepository ? found.branch : undefined,
      excludes: readExcludes(root, repository, config, env),
      dependencies: spec.copyDependencies
        ? found.dependencies.filter((path) => !trackedDependencies.includes(path))
        : [],
      leftOut: [],
      localEdits: [],
      ...surroundingsOf(tracked, found),
      checkedOutSubmodules: found.checkedOut.filter(({ path }) => submodules.some((folder) => isWithin(path, folder))),
      cacheDir: spec.cacheDir,
      extras: withoutPathsUnder([...new Set([...included, ...found.lockfiles])], found.dependencies).filter(
        (path) => !committed.has(path),
      ),
      borrowed: found.borrowed.filter(([path]) => submodules.some((folder) => path.startsWith(`${folder}/`))),
    };
    // An empty folder is to be given the whole project, and not only what the session changed.
    const isEmpty = tracked.files.size + found.untracked.length === 0;
    const applied = isEmpty ? await store.trees.edit(undefined, new Map()) : startCommit;
    await admit(store, head, signal);
    const parts = new Parts(storage, origin, { ...progressAt(head), applied, released: true }, config, env);
    await establishFromCommit(parts, signal);
    return new GitWorkspace(parts);
  } finally {
    await store.objects.close();
  }
}
