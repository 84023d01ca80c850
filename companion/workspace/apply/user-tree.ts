import { lstatSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { errnoOf, SandporchError } from '../../protocol/errors';
import { type FolderEntry, listFolder } from '../../protocol/files/folders';
import { childOf, foldersAbove, foldPath, nameOf, onDisk, parentOf } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import type { LocalFile } from '../copy/local-files';

export interface DiskFile extends LocalFile {
  /** Permission bits. A new file has none, and gets the user's default. */
  mode?: number;
}

const NOT_THERE = ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG'];

/**
 * Reads the user's folder and follows no link. Its calls block, so that little time passes between a look and a write.
 * It remembers how names are spelled, so take a new one after writing.
 */
export class UserTree {
  private readonly listings = new Map<string, Map<string, FolderEntry>>();

  constructor(readonly root: string) {}

  /** The path as the disk spells it. That differs on a disk that ignores case or Unicode form, as a Mac's does. */
  spell(path: string): string {
    let spelled = '';
    for (const name of path.split('/')) spelled = childOf(spelled, this.spellName(spelled, name));
    return spelled;
  }

  /** Goes by the folder's listing. A shared or FUSE disk answers for a while under other spellings of a name that is gone. */
  isListed(path: string): boolean {
    const spelled = this.spell(path);
    return this.list(parentOf(spelled)).has(nameOf(spelled));
  }

  /** What the path leads to, under any spelling. */
  find(path: string): DiskFile | undefined {
    return this.isListed(path) ? this.read(this.spell(path)) : undefined;
  }

  /** Empty for anything but a folder. */
  list(folder: string): Map<string, FolderEntry> {
    if (!this.listings.has(folder)) {
      const isFolder = folder === '' || this.stat(folder)?.isDirectory();
      this.listings.set(folder, isFolder ? listFolder(this.root, folder) : new Map());
    }
    return this.listings.get(folder)!;
  }

  /** The first thing above a path that is a link or a file, where a folder should be. */
  obstacleAbove(path: string): string | undefined {
    return foldersAbove(path).find((folder) => this.lstat(folder)?.isDirectory() === false);
  }

  stat(path: string): Stats | undefined {
    return this.obstacleAbove(path) === undefined ? this.lstat(path) : undefined;
  }

  /** Undefined for anything but a file or a link. */
  read(path: string): DiskFile | undefined {
    const stats = this.stat(path);
    const place = onDisk(this.root, path);
    if (stats?.isSymbolicLink()) return { kind: 'link', content: readlinkSync(place, 'buffer') };
    if (!stats?.isFile()) return undefined;
    if (stats.size > 2 * LIMITS.snapshotFileBytes) {
      const most = `${LIMITS.snapshotFileBytes >> 19} MB`;
      throw new SandporchError('too-large', `Your ${path} is over ${most}, too large to merge. Move it away first.`);
    }
    return { kind: stats.mode & 0o100 ? 'executable' : 'file', mode: stats.mode & 0o777, content: readFileSync(place) };
  }

  private spellName(folder: string, name: string): string {
    const listing = this.list(folder);
    const stats = listing.size === 0 || listing.has(name) ? undefined : this.lstat(childOf(folder, name));
    if (!stats) return name;
    const [names, folded] = [[...listing.keys()], foldPath(name)];
    return (
      names.find((other) => foldPath(other) === folded) ??
      names.find((other) => this.lstat(childOf(folder, other))?.ino === stats.ino) ??
      name
    );
  }

  private lstat(path: string): Stats | undefined {
    try {
      return lstatSync(onDisk(this.root, path), { throwIfNoEntry: false });
    } catch (error) {
      if (NOT_THERE.includes(errnoOf(error) ?? '')) return undefined;
      throw error;
    }
  }
}

/** Permissions do not count, since not every disk keeps them. */
export function hasSameContent(a: LocalFile | undefined, b: LocalFile | undefined): boolean {
  return a && b ? (a.kind === 'link') === (b.kind === 'link') && a.content.equals(b.content) : a === b;
}

export function isSameFile(a: LocalFile | undefined, b: LocalFile | undefined): boolean {
  return a?.kind === b?.kind && hasSameContent(a, b);
}

/** `file` with the permissions of the one that it replaces. */
export function replacing(before: DiskFile | undefined, file: LocalFile): DiskFile {
  const { kind, content } = file;
  if (before?.mode === undefined || kind === 'link') return { kind, content };
  if (kind === before.kind) return { kind, content, mode: before.mode };
  return { kind, content, mode: kind === 'file' ? before.mode & ~0o111 : before.mode | ((before.mode & 0o444) >> 2) };
}
