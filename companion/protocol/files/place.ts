// Writing into a folder whose links cannot be trusted. None is followed, provided that nothing else changes the folder
// meanwhile.
import type { Stats } from 'node:fs';
import { chmod, lstat, mkdir, rename, rm, rmdir, symlink, unlink, writeFile } from 'node:fs/promises';
import { errnoOf } from '../errors';
import { childOf, foldersAbove, onDisk, parentOf } from './paths';
import type { FileKind } from './records';

export async function statOf(root: string, path: string): Promise<Stats | undefined> {
  try {
    return await lstat(onDisk(root, path));
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** The first thing above a path that is a link or a file, where a folder should be. */
export async function obstacleAbove(root: string, path: string): Promise<string | undefined> {
  for (const folder of foldersAbove(path)) {
    const stats = await statOf(root, folder);
    if (!stats) return undefined;
    if (!stats.isDirectory()) return folder;
  }
  return undefined;
}

/** Replaces whatever is at the path or in its way. A file that was there keeps its permissions. */
export async function placeFile(root: string, path: string, kind: FileKind, content: Buffer): Promise<void> {
  const obstacle = await obstacleAbove(root, path);
  if (obstacle !== undefined) await unlink(onDisk(root, obstacle));
  await mkdir(onDisk(root, parentOf(path)), { recursive: true });
  const before = await statOf(root, path);
  const draft = onDisk(root, childOf(parentOf(path), `.sandporch-${crypto.randomUUID().slice(-12)}`));
  try {
    if (kind === 'link') {
      await symlink(content, draft);
    } else {
      await writeFile(draft, content, { flag: 'wx', mode: kind === 'executable' ? 0o777 : 0o666 });
      if (before?.isFile()) await chmod(draft, permissionsFor(kind, before.mode & 0o777));
    }
    if (before?.isDirectory()) await rm(onDisk(root, path), { recursive: true });
    await rename(draft, onDisk(root, path));
  } catch (error) {
    await unlink(draft).catch(() => undefined);
    throw error;
  }
}

function permissionsFor(kind: FileKind, before: number): number {
  if (kind === 'file') return before & ~0o111;
  return before & 0o100 ? before : before | ((before & 0o444) >> 2);
}

/** Removes a file or a link, and the folders that this empties, short of the folder `keep`. */
export async function removeFile(root: string, path: string, keep = ''): Promise<void> {
  if ((await obstacleAbove(root, path)) !== undefined) return;
  const stats = await statOf(root, path);
  if (!stats || stats.isDirectory()) return;
  await unlink(onDisk(root, path));
  try {
    for (let folder = parentOf(path); folder && folder !== keep; folder = parentOf(folder)) {
      await rmdir(onDisk(root, folder));
    }
  } catch {
    // It holds something else.
  }
}
