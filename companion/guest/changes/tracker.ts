import { lstatSync, type Stats } from 'node:fs';
import { type FolderEntry, listFolder, VENV_MARKER } from '../../protocol/files/folders';
import { childOf, foldersAbove, foldersOf, foldPath, nameOf, onDisk, parentOf } from '../../protocol/files/paths';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import type { WatchRules } from '../../protocol/guest/changes';
import { LIMITS } from '../../protocol/limits';
import { IGNORE_FILE, Ignores } from './ignores';
import { isGone, readInPieces } from './read';
import type { ChangeWatcher } from './types';

/** Each file of the untouched copy, with its signature. */
export type Baseline = [path: string, signature: string][];

/** A signature that matches no file, so the file is sent at the next scan. */
const UNKNOWN = '';
/** File timestamps are coarse. A file that changed this recently could change again and keep the same one. */
const CLOCK_STEP_MS = 25;

interface Folder {
  /** Signatures by name. */
  files: Map<string, string>;
  folders: Set<string>;
}

/** Tracks which files in the working copy differ from what the host last received. */
export class Tracker {
  private readonly known = new Map<string, Folder>();
  private readonly skip: Set<string>;
  private ignores: Ignores;
  /** The baseline's files and their folders, to which no ignore rule applies. Undefined while it is being taken. */
  private original?: { files: Set<string>; folders: Set<string> };
  private changed = new Map<string, number>();
  private deleted = new Set<string>();
  private readonly withNewNames = new Set<string>();
  private mustRescan = false;

  constructor(
    private readonly root: string,
    readonly watcher: ChangeWatcher,
    private readonly rules: WatchRules,
  ) {
    this.skip = new Set(rules.skip);
    this.ignores = new Ignores(root, rules.excludes);
  }

  begin(): Baseline {
    this.scan('');
    const baseline: Baseline = [];
    for (const [folder, { files }] of this.known) {
      for (const [name, signature] of files) baseline.push([childOf(folder, name), signature]);
    }
    this.setOriginal(baseline);
    return baseline;
  }

  /** The `adopted` files count as part of the baseline's project. */
  resume(baseline: Baseline, doubtful: string[], adopted: string[]): void {
    this.setOriginal(baseline, adopted);
    for (const [path, signature] of baseline) this.folderAt(parentOf(path)).files.set(nameOf(path), signature);
    for (const path of doubtful) this.folderAt(parentOf(path)).files.set(nameOf(path), UNKNOWN);
    this.mustRescan = true;
  }

  /** Updates the list of changes, and returns whether there are any. */
  async refresh(full: boolean): Promise<boolean> {
    const touched = await this.watcher.take();
    this.ignores = new Ignores(this.root, this.rules.excludes);
    const paths = new Set(full || this.mustRescan || !touched ? [''] : [...touched].map(rescanRootOf));
    this.mustRescan = false;
    if (paths.has('')) this.scan('');
    else for (const path of paths) if (!foldersAbove(path).some((folder) => paths.has(folder))) this.revisit(path);
    this.resolveCaseRenames();
    return this.changed.size + this.deleted.size > 0;
  }

  /** Sends small files first, so that large ones cannot use up the size limit. */
  *drain(inPieces = false): Iterable<FileRecord> {
    const { changed, deleted } = this;
    this.changed = new Map();
    this.deleted = new Set();
    for (const path of deleted) yield { path, kind: 'deleted', content: NO_CONTENT };
    let room: number = LIMITS.checkpointBytes;
    for (const [path] of [...changed].sort(([, a], [, b]) => a - b)) {
      const largest = Math.min(room, LIMITS.snapshotFileBytes);
      const records: Iterable<FileRecord> = path.endsWith('/')
        ? [{ path, kind: 'unreadable', content: NO_CONTENT }]
        : readInPieces(this.root, path, largest, inPieces ? LIMITS.committedFileBytes : largest);
      for (const record of records) {
        const mayUnlock = record.kind === 'unreadable' && this.watcher.retry !== undefined;
        if (mayUnlock) this.watcher.retry?.(path);
        if (record.kind === 'deleted' || mayUnlock) this.known.get(parentOf(path))?.files.set(nameOf(path), UNKNOWN);
        room -= record.content.length;
        yield record;
      }
    }
  }

  isOriginal(path: string): boolean {
    return this.original !== undefined && (this.original.files.has(path) || this.original.folders.has(path));
  }

  close(): void {
    this.watcher.close();
  }

  private setOriginal(baseline: Baseline, adopted: string[] = []): void {
    const files = new Set([...baseline.map(([path]) => path), ...adopted]);
    this.original = { files, folders: foldersOf(files) };
  }

  private folderAt(path: string): Folder {
    let folder = this.known.get(path);
    if (!folder) {
      this.known.set(path, (folder = { files: new Map(), folders: new Set() }));
      if (path) this.folderAt(parentOf(path)).folders.add(nameOf(path));
    }
    return folder;
  }

  private scan(path: string): void {
    const folder = this.folderAt(path);
    // Watch before listing, so that no change is missed between the two.
    this.watcher.add(path);
    let entries = new Map<string, FolderEntry>();
    try {
      entries = listFolder(this.root, path);
    } catch (error) {
      // A folder that cannot be listed must not be reported as deleted.
      if (!isGone(error)) return this.noteUnlisted(folder, path);
    }
    for (const name of folder.files.keys()) if (!entries.has(name)) this.dropFile(folder, childOf(path, name));
    for (const name of folder.folders) if (!entries.has(name)) this.dropFolder(childOf(path, name));
    for (const name of entries.keys()) this.visit(folder, name, childOf(path, name));
  }

  /** It is reported as a file with no name, which the next listing finds to be gone. */
  private noteUnlisted(folder: Folder, path: string): void {
    if (!this.original || !path || folder.files.has('')) return;
    folder.files.set('', UNKNOWN);
    this.changed.set(childOf(path, ''), 0);
  }

  private revisit(path: string): void {
    const folder = this.known.get(parentOf(path));
    if (!folder) return;
    if (!folder.files.has(nameOf(path)) && !folder.folders.has(nameOf(path))) this.withNewNames.add(parentOf(path));
    this.visit(folder, nameOf(path), path);
  }

  /** On a case-insensitive disk a renamed file still opens by its old name. Only a listing shows its real one. */
  private resolveCaseRenames(): void {
    for (const path of this.withNewNames) {
      const { files, folders = [] } = this.known.get(path) ?? {};
      const names = [...(files?.keys() ?? []), ...folders];
      if (new Set(names.map(foldPath)).size < names.length) this.scan(path);
    }
    this.withNewNames.clear();
  }

  private visit(folder: Folder, name: string, path: string): void {
    if (name === '.git' || this.skip.has(path)) return;
    let stats: Stats | undefined;
    try {
      stats = lstatSync(onDisk(this.root, path), { throwIfNoEntry: false });
    } catch (error) {
      if (!isGone(error)) return;
    }
    const isFolder = stats?.isDirectory() === true && this.counts(path, true);
    const isFile = (stats?.isFile() || stats?.isSymbolicLink()) && this.counts(path, false);
    if (!isFolder && folder.folders.has(name)) this.dropFolder(path);
    if (!isFile && folder.files.has(name)) this.dropFile(folder, path);
    if (isFolder) this.scan(path);
    if (!isFile || !stats) return;
    const signature = `${stats.size} ${stats.mode} ${stats.ino} ${stats.mtimeMs} ${stats.ctimeMs}`;
    if (!this.original) return void folder.files.set(name, signature);
    if (folder.files.get(name) === signature) return;
    folder.files.set(name, Math.abs(Date.now() - stats.ctimeMs) < CLOCK_STEP_MS ? UNKNOWN : signature);
    this.changed.set(path, stats.size);
    this.deleted.delete(path);
  }

  private counts(path: string, isFolder: boolean): boolean {
    if (!this.original) return true;
    return this.original[isFolder ? 'folders' : 'files'].has(path) || !this.ignores.has(path, isFolder);
  }

  private dropFile(folder: Folder, path: string): void {
    folder.files.delete(nameOf(path));
    this.changed.delete(path);
    this.deleted.add(path);
  }

  private dropFolder(path: string): void {
    const folder = this.folderAt(path);
    for (const name of folder.files.keys()) this.dropFile(folder, childOf(path, name));
    for (const name of folder.folders) this.dropFolder(childOf(path, name));
    this.watcher.remove(path);
    this.known.delete(path);
    this.known.get(parentOf(path))?.folders.delete(nameOf(path));
  }
}

/** The path to rescan after a change. Some files, such as .gitignore, affect their whole folder. */
function rescanRootOf(path: string): string {
  return [IGNORE_FILE, VENV_MARKER].includes(nameOf(path)) ? parentOf(path) : path;
}
