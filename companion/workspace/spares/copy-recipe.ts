import { existsSync, mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onDisk, parentOf } from '../../protocol/files/paths';
import { copyPaths } from '../copy/copy';
import {
  changeTimeMsOf,
  hasChangedSince,
  isFolder,
  type Listing,
  listFiles,
  listFolders,
  reachable,
  sizeOf,
  stampOf,
} from './listing';
import { filesDirOf, type Plan, type Recipe } from './recipe';

const LISTING_FILE = 'listing.json';
/**
 * The stamps of the source's top folders. Its own time is just after the source's last change. It is absent if the
 * source changed while it was copied.
 */
const TOPS_FILE = 'tops.json';
/** Equals no stamp, so the path is copied again. */
const DOUBTFUL = '';

/** What to copy from a folder of the user's: single files, or folders with all that they hold. */
export interface Source {
  root: string;
  kind: 'files' | 'folders';
  paths: string[];
}

/** A spare that is a copy of the user's files. */
export class CopyRecipe implements Recipe {
  readonly name: string;

  /** `settleMs` is longer than the coarsest tick of a change time. */
  constructor(
    private readonly source: Source,
    private readonly settleMs: number,
  ) {
    this.name = `${source.kind} ${source.root}`;
  }

  async plan(dir: string, signal: AbortSignal): Promise<Plan | undefined> {
    const [tops, place] = [this.tops(), this.place()];
    const listing = await this.list(signal);
    let newestMs = 0;
    for (const stamp of listing.values()) newestMs = Math.max(newestMs, changeTimeMsOf(stamp));
    // The clock has been set back, so a later change could seem older.
    if (newestMs > Date.now() + this.settleMs) return undefined;
    const fill = async (): Promise<void> => {
      // A second change in the same tick of the clock leaves the stamp as it is, so the copy has to see it.
      await sleep(Math.max(0, newestMs + this.settleMs - Date.now()), undefined, { signal });
      mkdirSync(filesDirOf(dir), { recursive: true });
      // Only what is listed, so that the listing tells of all that the spare holds.
      await copyPaths({ from: this.source.root, to: filesDirOf(dir), ...split(listing), signal, isBackground: true });
      if (this.place().every((stamp, at) => stamp !== place[at])) throw new Error('The project may have moved.');
      const isSteady = markDoubtful(listing, await this.list(signal));
      writeFileSync(join(dir, LISTING_FILE), JSON.stringify([...listing]));
      if (!isSteady || this.source.kind === 'files') return;
      writeFileSync(join(dir, TOPS_FILE), tops);
      utimesSync(join(dir, TOPS_FILE), new Date(), (newestMs + 1) / 1000);
    };
    return { sizes: [...listing.values()].map(sizeOf), fill };
  }

  async update(dir: string, signal?: AbortSignal): Promise<boolean> {
    const { root, paths } = this.source;
    const topsFile = join(dir, TOPS_FILE);
    const hasSameTops = existsSync(topsFile) && readFileSync(topsFile, 'utf8') === this.tops();
    if (hasSameTops && !(await hasChangedSince(root, reachable(root, paths), topsFile))) return true;

    const now = await this.list(signal);
    const then: Listing = new Map(JSON.parse(readFileSync(join(dir, LISTING_FILE), 'utf8')) as [string, string][]);
    const isStale = (path: string): boolean => {
      const [stamp, earlier] = [now.get(path), then.get(path)];
      return stamp !== earlier && !(isFolder(stamp) && isFolder(earlier));
    };
    for (const path of then.keys()) {
      if (isStale(path) && !isStale(parentOf(path)))
        await rm(onDisk(filesDirOf(dir), path), { recursive: true, force: true });
    }
    const stale = [...now].filter(([path]) => isStale(path));
    await copyPaths({ from: root, to: filesDirOf(dir), ...split(stale), signal });
    return true;
  }

  private list(signal?: AbortSignal): Promise<Listing> {
    const { root, kind, paths } = this.source;
    return kind === 'files' ? listFiles(root, paths) : listFolders(root, paths, signal);
  }

  /** Moving the root changes both of these. */
  private place(): (string | undefined)[] {
    return ['.', '..'].map((path) => stampOf(this.source.root, path));
  }

  /** If a folder above them is swapped for another, nothing in them is newer, but they are other folders. */
  private tops(): string {
    const { root, kind, paths } = this.source;
    return JSON.stringify(kind === 'folders' ? reachable(root, paths).map((path) => [path, stampOf(root, path)]) : []);
  }
}

/**
 * A folder that changed during the copy may have been moved away and back, as npm does, which no stamp inside it shows.
 * Returns whether nothing changed.
 */
function markDoubtful(listing: Listing, after: Listing): boolean {
  let isSteady = listing.size === after.size;
  for (const [path, stamp] of listing) {
    if (stamp === after.get(path) && listing.get(parentOf(path)) !== DOUBTFUL) continue;
    listing.set(path, DOUBTFUL);
    isSteady = false;
  }
  return isSteady;
}

function split(entries: Iterable<[string, string]>): { files: string[]; emptyFolders: string[] } {
  const parts = { files: [] as string[], emptyFolders: [] as string[] };
  for (const [path, stamp] of entries) parts[isFolder(stamp) ? 'emptyFolders' : 'files'].push(path);
  return parts;
}
