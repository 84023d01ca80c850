import { existsSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SandporchError } from '../protocol/errors';
import type { Environment } from '../protocol/shapes';
import { Git } from './git/git';
import { locateRepository } from './git/repository';
import { type Origin, Storage } from './state';

const MOST_SIBLINGS = 5000;

/** Stays the same when a folder is renamed or moved on one disk. A disk reuses its numbers, so the birth counts too. */
export function folderIdOf(dir: string): string | undefined {
  try {
    const { dev, ino, birthtimeNs } = statSync(dir, { bigint: true });
    return birthtimeNs > 0 ? `${dev}:${ino}:${birthtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}

export function isProjectGone({ root, repository }: Origin): boolean {
  return !existsSync(root) || !existsSync(repository.commonDir);
}

/** Where a project that is gone is now, if that is beyond doubt: beside its old place, or around the folder `near`. */
export async function findMovedProject(
  origin: Origin,
  near: string | undefined,
  env: Environment,
): Promise<string | undefined> {
  const above: string[] = [];
  for (let dir = near; dir !== undefined && dir !== dirname(dir); dir = dirname(dir)) above.push(dir);
  const parent = dirname(origin.root);
  const siblings = (await readdir(parent, { withFileTypes: true }).catch(() => []))
    .filter((entry) => entry.isDirectory())
    .slice(0, MOST_SIBLINGS)
    .map(({ name }) => join(parent, name));
  const same = origin.rootId && [...above, ...siblings].find((dir) => folderIdOf(dir) === origin.rootId);
  if (same) return same;
  // A move to another disk is a copy. The repository then shows itself by the session's branch.
  const top = above.find((dir) => existsSync(join(dir, '.git')));
  if (!top || origin.isOwnStorage || existsSync(origin.repository.commonDir)) return undefined;
  const args = ['merge-base', '--is-ancestor', origin.startCommit, `refs/heads/${origin.branch}`];
  return (await Git.at(top, env).attempt(args)).exitCode === 0 ? top : undefined;
}

/** Checks that a folder can be the project, and gives the step that records it. Nobody may have the workspace open then. */
export async function planRelocation(storageDir: string, root: string, env: Environment): Promise<() => Promise<void>> {
  const storage = new Storage(storageDir);
  const { origin } = storage.read();
  let { repository } = origin;
  if (!origin.isOwnStorage) {
    const git = Git.at(root, env);
    if ((await git.attempt(['cat-file', '-e', `${origin.startCommit}^{commit}`])).exitCode !== 0) {
      throw new SandporchError(
        'usage',
        `${root} is not this session's project: git finds no commit ${origin.startCommit.slice(0, 10)} there. ` +
          'Name the folder that it was moved to. A linked worktree may need `git worktree repair` first.',
      );
    }
    repository = await locateRepository(git, root);
  }
  return async () => {
    storage.write('origin', { ...storage.read().origin, root, repository, rootId: folderIdOf(root) });
    await storage.sync();
  };
}
