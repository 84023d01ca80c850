import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { SessionState } from '../../protocol/state';
import { restoreDependencies, saveDependencies } from '../../workspace';
import type { SharedResources } from '../shared-resources';
import { evict } from './evict';

export const BUILD_CACHE = 'build-v1';
const KEPT_PROJECTS = 10;
/** In `~/.cache`. Their entries are named by the hash of what went into them, so an old one is never used wrongly. */
const FOLDERS = ['go-build'];

/**
 * What compilers left in a clean sandbox's home, for the project's later sandboxes. Without it, each compiles Go's
 * standard library anew. Each gets a copy, and only a run on the user's own code fills it. A failure costs only time.
 */
export class BuildCache {
  private readonly dir: string;

  constructor({ cacheDir }: SharedResources, { root, sandbox, options }: SessionState) {
    const key = createHash('sha256').update(JSON.stringify([root, sandbox, options.image]));
    this.dir = join(cacheDir, BUILD_CACHE, key.digest('hex').slice(0, 16));
  }

  /** Called before any command has run in that home. */
  async restore(homeDir: string): Promise<void> {
    if (!existsSync(this.dir)) return;
    try {
      const latest = (await readdir(this.dir))
        .filter((name) => /^\d+$/.test(name))
        .sort()
        .at(-1);
      await mkdir(join(homeDir, '.cache'), { recursive: true });
      if (latest) await restoreDependencies(join(this.dir, latest), join(homeDir, '.cache'));
    } catch (error) {
      console.error(error);
    }
  }

  async save(homeDir: string): Promise<void> {
    const from = join(homeDir, '.cache');
    if (!FOLDERS.some((name) => existsSync(join(from, name)))) return;
    try {
      await saveDependencies(from, join(this.dir, String(Date.now())), (path) => FOLDERS.includes(path));
      // The one before may be in the middle of being restored.
      await evict(this.dir, 2);
      await evict(dirname(this.dir), KEPT_PROJECTS);
    } catch (error) {
      console.error(error);
    }
  }
}
