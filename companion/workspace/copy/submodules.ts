import { existsSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { isSafePath } from '../../protocol/files/paths';
import type { Environment } from '../../protocol/shapes';
import { Git } from '../git/git';
import { HistoryCache } from './history-cache';
import { repositoryFiles, submodulesOf, writeFiles } from './inner-git';
import { writePack } from '../git/packs';
import { listRefs, REFS_FILE } from '../git/refs';
import { locateRepository, readConfig, readExcludes } from '../git/repository';
import type { Origin, Submodule } from '../state';

/** Git for the repository that is checked out in this folder, and never for one above it. */
export function gitInside(outer: Git, cwd: string): Git {
  return outer.with({ cwd, env: { GIT_DIR: join(cwd, '.git'), GIT_WORK_TREE: cwd } });
}

/** Each submodule's name and address by its path, as `.gitmodules` has them. */
export async function readGitmodules(git: Git): Promise<Map<string, { name: string; url?: string }>> {
  const settings = await readConfig(git, '.gitmodules').catch(() => new Map<string, string>());
  const byPath = new Map<string, { name: string; url?: string }>();
  for (const [key, path] of settings) {
    const name = /^submodule\.(.+)\.path$/.exec(key)?.[1];
    if (name && isSafePath(name)) byPath.set(path, { name, url: settings.get(`submodule.${name}.url`) });
  }
  return byPath;
}

interface Place {
  origin: Origin;
  env: Environment;
  cacheDir: string;
  /** Stands for the top repository's `.git`. All the repositories of a copy share its packs. */
  gitDir: string;
  packDir: string;
  signal?: AbortSignal;
}

/** Makes a submodule's throwaway repository, with its own history. Returns the packs that hold that. */
export async function prepareSubmodule(submodule: Submodule, place: Place): Promise<string[]> {
  const { origin, env, cacheDir, packDir, signal } = place;
  const { path, head, recorded } = submodule;
  const cwd = join(origin.root, path);
  const dir = join(place.gitDir, submodule.gitDir);
  const git = gitInside(Git.at(cwd, env), cwd);
  try {
    const [repository, config, refs] = await Promise.all([
      locateRepository(git, cwd),
      readConfig(git),
      listRefs(git, head),
    ]);
    const source = { ...repository, git, config, objectsDir: join(repository.commonDir, 'objects') };
    const cache = new HistoryCache(cacheDir, source, signal);
    const { packs } = await cache.linkInto(packDir, head);
    // `git submodule update` goes there, and fetches unless a ref reaches it. The user may not have it.
    const toUpdateTo = recorded === head ? undefined : await cache.linkInto(packDir, recorded).catch(() => undefined);
    const revisions = [...refs.tagObjects, `^${head}`];
    if (revisions.length > 1) await writePack(source, { revisions, into: join(dir, 'objects', 'pack'), signal });
    const own = posix.join('/.git', submodule.gitDir);
    writeFiles(dir, {
      ...repositoryFiles({
        ...{ repository, config, env },
        excludes: readExcludes(cwd, repository, config, env),
        objectsDir: posix.relative(`${own}/objects`, '/.git/objects'),
        workTree: posix.relative(own, `/${path}`),
        submodules: submodulesOf(origin, submodule.gitDir),
      }),
      HEAD: `${head}\n`,
      [REFS_FILE]: refs.text + (toUpdateTo ? `${recorded} refs/recorded\n` : ''),
      'refs/.keep': '',
    });
    // The user's index knows the files' times. What they have staged is dropped, since the packs lack it.
    const [usersIndex, index] = [join(repository.worktreeDir, 'index'), join(dir, 'index')];
    if (existsSync(usersIndex)) await copyFile(usersIndex, index);
    await git
      .with({ env: { GIT_INDEX_FILE: index }, settings: ['index.sparse=false'] })
      .run(['read-tree', '--reset', '--no-recurse-submodules', head], { signal });
    return [...packs, ...(toUpdateTo?.packs ?? [])];
  } catch {
    // The user has removed it since the start. Its files are still in the copy.
    signal?.throwIfAborted();
    return [];
  }
}
