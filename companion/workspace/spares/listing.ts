import { execFile } from 'node:child_process';
import { lstatSync, statfsSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import { decodePath, foldersOf, onDisk } from '../../protocol/files/paths';

/**
 * A stamp for each path, which differs once the file has been written, replaced or had its mode changed. It holds the
 * inode and its change time, which no program can set, unlike the modification time that npm and tar put back.
 */
export type Listing = Map<string, string>;

export const FOLDER = 'folder';

const STATS_PER_SLICE = 1000;
/** ext4, XFS, Btrfs, ZFS, F2FS and overlayfs. On a network or Windows drive, a change time may be late or absent. */
const KEEPS_CHANGE_TIMES = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x794c7630];

export function canTellChanges(root: string): boolean {
  return process.platform === 'linux' && KEEPS_CHANGE_TIMES.includes(statfsSync(root).type);
}

/** The first field of a stamp. */
export function sizeOf(stamp: string): number {
  return parseInt(stamp, 10) || 0;
}

export function stampOf(root: string, path: string): string | undefined {
  try {
    const stats = lstatSync(onDisk(root, path), { throwIfNoEntry: false });
    return stats && `${stats.size}:${stats.ino}:${stats.ctimeMs}`;
  } catch {
    // A file is in the place of one of its folders, or that is closed to the user.
    return undefined;
  }
}

/** Lists these files and the folders that lead to them. Like a copy, it leaves out what lies behind a link. */
export async function listFiles(root: string, files: string[]): Promise<Listing> {
  const listing: Listing = new Map();
  const hasParent = (path: string): boolean => !path.includes('/') || listing.has(path.slice(0, path.lastIndexOf('/')));
  for (const folder of foldersOf(files)) {
    if (hasParent(folder) && isFolder(root, folder)) listing.set(folder, FOLDER);
  }
  for (const [index, path] of files.entries()) {
    if (index % STATS_PER_SLICE === 0) await nextTurn();
    const stamp = hasParent(path) && !listing.has(path) && stampOf(root, path);
    if (stamp) listing.set(path, stamp);
  }
  return listing;
}

/** Lists these folders with all that they hold. */
export async function listFolders(root: string, folders: string[], signal?: AbortSignal): Promise<Listing> {
  const format = ['-type', 'd', '-printf', `${FOLDER}\\0%p\\0`, '-o', '-printf', '%s:%i:%C@\\0%p\\0'];
  const fields = decodePath(await find(root, folders, format, signal)).split('\0');
  const listing: Listing = new Map([...foldersOf(folders)].map((folder) => [folder, FOLDER]));
  for (let at = 0; at + 1 < fields.length; at += 2) listing.set(fields[at + 1]!.slice('./'.length), fields[at]!);
  return listing;
}

/** Whether anything in these folders has changed since a file was written. It takes a third of a listing's time. */
export async function hasChangedSince(root: string, folders: string[], file: string): Promise<boolean> {
  return (await find(root, folders, ['-cnewer', file, '-print', '-quit'])).length > 0;
}

async function find(root: string, folders: string[], expression: string[], signal?: AbortSignal): Promise<Buffer> {
  const args = [...folders.map((folder) => `./${folder}`), ...expression];
  const options = { cwd: root, encoding: 'buffer', maxBuffer: Infinity, signal } as const;
  return (await promisify(execFile)('/usr/bin/find', args, options)).stdout;
}

function isFolder(root: string, path: string): boolean {
  try {
    return lstatSync(onDisk(root, path)).isDirectory();
  } catch {
    return false;
  }
}
