import { lstatSync, statfsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { listFolder } from '../../protocol/files/folders';
import { childOf, decodePath, foldersAbove, foldersOf, onDisk, parentOf } from '../../protocol/files/paths';
import { shells } from '../../system/shell-pool';
import { allDone } from '../parallel';

/**
 * A stamp for each path, which differs once the file has been written, replaced or had its mode changed. It holds the
 * size, the inode and its change time, which no program can set, unlike the modification time that npm and tar put back.
 * A folder comes before what it holds.
 */
export type Listing = Map<string, string>;

/** In a stamp, in place of the size. */
const FOLDER = 'folder';
const STATS_PER_SLICE = 500;
const SEARCHES = Math.min(4, availableParallelism());
/** So many make the searches' shares about even. pnpm keeps all packages one level further down. */
const BRANCHES = { wanted: 64, mostListings: 16, mostNames: 5000 };
/** ext4, XFS, Btrfs, ZFS, F2FS and overlayfs. On a network or Windows drive, a change time may be late or absent. */
const KEEPS_CHANGE_TIMES = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x794c7630];

export function canTellChanges(root: string): boolean {
  return process.platform === 'linux' && KEEPS_CHANGE_TIMES.includes(statfsSync(root).type);
}

export function isFolder(stamp: string | undefined): boolean {
  return stamp?.startsWith(FOLDER) === true;
}

export function sizeOf(stamp: string): number {
  return parseInt(stamp, 10) || 0;
}

export function changeTimeMsOf(stamp: string): number {
  return Number(stamp.slice(stamp.lastIndexOf(':') + 1)) * 1000;
}

export function stampOf(root: string, path: string): string | undefined {
  try {
    const stats = lstatSync(onDisk(root, path), { throwIfNoEntry: false });
    return stats && `${stats.isDirectory() ? FOLDER : stats.size}:${stats.ino}:${stats.ctimeMs / 1000}`;
  } catch {
    // A file is in the place of one of its folders, or that is closed to the user.
    return undefined;
  }
}

/** Lists these files and the folders that lead to them. Like a copy, it leaves out what lies behind a link. */
export async function listFiles(root: string, files: string[]): Promise<Listing> {
  const listing = listParents(root, files);
  for (const [index, path] of files.entries()) {
    if (index % STATS_PER_SLICE === STATS_PER_SLICE - 1) await nextTurn();
    const stamp = hasParent(listing, path) && stampOf(root, path);
    if (stamp && !isFolder(stamp)) listing.set(path, stamp);
  }
  return listing;
}

/** The same for folders, with all that they hold. */
export async function listFolders(root: string, folders: string[], signal?: AbortSignal): Promise<Listing> {
  const listing = listParents(root, folders);
  const format = ['-type', 'd', '-printf', `${FOLDER}:%i:%C@\\0%p\\0`, '-o', '-printf', '%s:%i:%C@\\0%p\\0'];
  const fields = decodePath(await find(root, reachable(root, folders), format, signal)).split('\0');
  for (let at = 0; at + 1 < fields.length; at += 2) listing.set(fields[at + 1]!.slice('./'.length), fields[at]!);
  return listing;
}

/** Those of the paths that exist, and not behind a link. */
export function reachable(root: string, paths: string[]): string[] {
  const isReal = (folder: string): boolean => isFolder(stampOf(root, folder));
  return paths.filter((path) => foldersAbove(path).every(isReal) && stampOf(root, path));
}

/** Whether anything in these folders changed after a file's modification time. It takes a third of a listing's time. */
export async function hasChangedSince(root: string, folders: string[], file: string): Promise<boolean> {
  const newer = ['-cnewer', file, '-print', '-quit'];
  const { listed, branches } = branchesOf(root, folders);
  const shares = Array.from({ length: SEARCHES }, (_, share) => branches.filter((_, at) => at % SEARCHES === share));
  const found = await allDone([
    ...shares.map((share) => find(root, share, newer)),
    find(root, listed, ['-maxdepth', '0', ...newer]),
  ]);
  return found.some((output) => output.length > 0);
}

/** Replaces the top folders by what they hold, so that several cores can search them. */
function branchesOf(root: string, folders: string[]): { listed: string[]; branches: string[] } {
  const [listed, branches] = [[] as string[], [...folders]];
  while (branches.length < BRANCHES.wanted && listed.length < BRANCHES.mostListings) {
    const at = branches.findIndex((path) => isFolder(stampOf(root, path)));
    if (at < 0) break;
    const names = [...listFolder(root, branches[at]!).keys()];
    // The names become a command's arguments.
    if (names.length > BRANCHES.mostNames || !names.every((name) => /^[ -~]+$/.test(name))) break;
    const [folder] = branches.splice(at, 1) as [string];
    listed.push(folder);
    branches.push(...names.map((name) => childOf(folder, name)));
  }
  return { listed, branches };
}

function listParents(root: string, paths: string[]): Listing {
  const listing: Listing = new Map();
  for (const folder of foldersOf(paths)) {
    const stamp = hasParent(listing, folder) && stampOf(root, folder);
    if (stamp && isFolder(stamp)) listing.set(folder, stamp);
  }
  return listing;
}

function hasParent(listing: Listing, path: string): boolean {
  return !path.includes('/') || isFolder(listing.get(parentOf(path)));
}

async function find(root: string, folders: string[], expression: string[], signal?: AbortSignal): Promise<Buffer> {
  if (folders.length === 0) return Buffer.alloc(0);
  const words = ['/usr/bin/find', ...folders.map((folder) => `./${folder}`), ...expression];
  const { exitCode, stdout, stderr } = await shells.run({ words, cwd: root, env: {}, signal });
  if (exitCode !== 0) throw new Error(`find failed: ${stderr.toString()}`);
  return stdout;
}
