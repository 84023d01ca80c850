import { lstatSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listFolder } from '../../protocol/files/folders';
import { childOf, onDisk, parentOf } from '../../protocol/files/paths';
import { copyPaths } from '../copy/copy';
import { FOLDER, hasChangedSince, type Listing, listFiles, listFolders, stampOf } from './listing';

/** What to copy from a folder of the user's: single files, or folders with all that they hold. */
export interface Source {
  root: string;
  kind: 'files' | 'folders';
  paths: string[];
}

/** A copy that was made ahead of need. No sandbox has had it. */
export class Spare {
  private readonly filesDir: string;
  private readonly listingFile: string;
  /** The stamps of the source's top folders. Its own time is when the listing began. */
  private readonly topsFile: string;

  constructor(readonly dir: string) {
    this.filesDir = join(dir, 'files');
    this.listingFile = join(dir, 'listing.json');
    this.topsFile = join(dir, 'tops.json');
  }

  /** The first step of making one. Returns what `fill` is to copy. */
  async survey(source: Source, settleMs: number, signal: AbortSignal): Promise<Listing> {
    mkdirSync(this.filesDir, { recursive: true });
    writeFileSync(this.topsFile, topsOf(source));
    // A change in the same tick of the clock would not seem newer than that file, so the listing has to see it.
    await sleep(settleMs, undefined, { signal });
    return list(source, signal);
  }

  /** It copies only what is listed, so that the listing tells of all that the spare holds. */
  async fill({ root }: Source, listing: Listing, settleMs: number, signal: AbortSignal): Promise<void> {
    await writeFile(this.listingFile, JSON.stringify([...listing]));
    // Nor would it differ from the listing, so the copy has to see it.
    await sleep(settleMs, undefined, { signal });
    await copyPaths({ from: root, to: this.filesDir, ...split([...listing]), signal, isBackground: true });
  }

  /** Makes it equal to the source as that is now. */
  async update(source: Source, signal?: AbortSignal): Promise<void> {
    const { root, kind, paths } = source;
    const isSameTop = kind === 'folders' && (await readFile(this.topsFile, 'utf8')) === topsOf(source);
    if (isSameTop && !(await hasChangedSince(root, paths, this.topsFile))) return;
    const [now, text] = await Promise.all([list(source, signal), readFile(this.listingFile, 'utf8')]);
    const then: Listing = new Map(JSON.parse(text) as [string, string][]);
    const isStale = (path: string): boolean => now.get(path) !== then.get(path);
    for (const path of then.keys()) {
      if (isStale(path) && !isStale(parentOf(path)))
        await rm(onDisk(this.filesDir, path), { recursive: true, force: true });
    }
    await copyPaths({ from: root, to: this.filesDir, ...split([...now].filter(([path]) => isStale(path))), signal });
  }

  /** Moves its files into a folder. Like a copy, it follows no link and replaces nothing. */
  moveInto(to: string, folder = ''): void {
    for (const [name, entry] of listFolder(this.filesDir, folder)) {
      const path = childOf(folder, name);
      const there = lstatSync(onDisk(to, path), { throwIfNoEntry: false });
      if (!there) renameSync(onDisk(this.filesDir, path), onDisk(to, path));
      else if (there.isDirectory() && entry.isDirectory()) this.moveInto(to, path);
    }
  }
}

function list({ root, kind, paths }: Source, signal?: AbortSignal): Promise<Listing> {
  return kind === 'files' ? listFiles(root, paths) : listFolders(root, paths, signal);
}

/** If a folder above them is swapped for another, nothing in them is newer, but they are other folders. */
function topsOf({ root, kind, paths }: Source): string {
  return JSON.stringify(kind === 'folders' ? paths.map((path) => [path, stampOf(root, path)]) : []);
}

function split(entries: [string, string][]): { files: string[]; emptyFolders: string[] } {
  return {
    files: entries.filter(([, stamp]) => stamp !== FOLDER).map(([path]) => path),
    emptyFolders: entries.filter(([, stamp]) => stamp === FOLDER).map(([path]) => path),
  };
}
