import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { SessionState } from '../../protocol/state';
import { addSavedFolders, readLocalFile, saveDependencies } from '../../workspace';
import type { SharedResources } from '../shared-resources';
import { evict } from './evict';

export const BUILD_CACHE = 'build-v1';
const KEPT_PROJECTS = 10;

/** A sandbox's private home, or its checkout. */
type Place = 'home' | 'checkout';

interface Compiler {
  name: string;
  place: Place;
  /** The folders to keep, from that place. */
  folders: RegExp;
  /** A quick look, so that other projects are not searched. `dirs` are the place's top and the session's folder in it. */
  isUsedIn(dirs: string[]): boolean | Promise<boolean>;
  /** It compares times and not contents, so what is kept must seem older than any source. */
  comparesTimes?: boolean;
}

const COMPILERS: Compiler[] = [
  { name: 'go', place: 'home', folders: /^\.cache\/go-build$/, isUsedIn: (dirs) => hasAny(dirs, '.cache/go-build') },
  {
    name: 'cargo',
    place: 'checkout',
    // The finished programs are left out, or a check that builds nothing would find the old code's.
    folders: /(^|\/)target\/(.+\/)?(debug|release)\/(deps|build|incremental|\.fingerprint)$/,
    isUsedIn: async (dirs) => hasAny(dirs, 'Cargo.toml') && !(await vendorsCrates(dirs)),
    comparesTimes: true,
  },
];

/**
 * What compilers left in a clean sandbox, for the project's later sandboxes. Each gets a copy, and only a run on the
 * user's own code fills it. A failure costs only time.
 */
export class BuildCache {
  private readonly dir: string;
  private readonly subfolder: string;

  constructor(shared: SharedResources, { root, dir, sandbox, options }: SessionState) {
    const key = createHash('sha256').update(JSON.stringify([root, sandbox, options.image]));
    this.dir = join(shared.cacheDir, BUILD_CACHE, key.digest('hex').slice(0, 16));
    this.subfolder = relative(root, dir);
  }

  /** Called before any command has run there. */
  async restore(place: Place, dir: string): Promise<void> {
    for (const { name } of COMPILERS.filter((compiler) => compiler.place === place)) {
      const entries = join(this.dir, name);
      if (!existsSync(entries)) continue;
      try {
        const latest = (await readdir(entries))
          .filter((entry) => /^\d+$/.test(entry))
          .sort()
          .at(-1);
        if (latest) await addSavedFolders(join(entries, latest), dir);
      } catch (error) {
        console.error(error);
      }
    }
  }

  async save(places: Record<Place, string>): Promise<void> {
    for (const { name, place, folders, isUsedIn, comparesTimes } of COMPILERS) {
      const [from, entries] = [places[place], join(this.dir, name)];
      try {
        if (!(await isUsedIn([from, join(from, this.subfolder)]))) continue;
        const options = { isWanted: (path: string) => folders.test(path), backdate: comparesTimes };
        if ((await saveDependencies(from, join(entries, String(Date.now())), options)).length === 0) continue;
        // The one before may be in the middle of being restored.
        await evict(entries, 2);
        await evict(dirname(this.dir), KEPT_PROJECTS);
      } catch (error) {
        console.error(error);
      }
    }
  }
}

function hasAny(dirs: string[], path: string): boolean {
  return dirs.some((dir) => existsSync(join(dir, path)));
}

/** Cargo never builds a vendored crate again, so a change to one would go untested. */
async function vendorsCrates(dirs: string[]): Promise<boolean> {
  const reading = dirs.flatMap((dir) =>
    ['.cargo/config.toml', '.cargo/config'].map((path) => readLocalFile(dir, path)),
  );
  const files = await Promise.all(reading);
  return files.some((file) => file?.kind === 'link' || /\bdirectory\s*=/.test(file?.content.toString() ?? ''));
}
