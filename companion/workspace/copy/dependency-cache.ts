import { randomBytes } from 'node:crypto';
import { constants, existsSync } from 'node:fs';
import {
  copyFile,
  type FileHandle,
  mkdir,
  open,
  readFile,
  readlink,
  rename,
  symlink,
  utimes,
  writeFile,
} from 'node:fs/promises';
import { join } from 'node:path';
import { errnoOf } from '../../protocol/errors';
import { type FolderEntry, listFolder, VENV_MARKER } from '../../protocol/files/folders';
import { childOf, onDisk, parentOf } from '../../protocol/files/paths';
import { obstacleAbove, statOf } from '../../protocol/files/place';
import { LIMITS } from '../../protocol/limits';
import { removeTree } from '../../system/remove';
import { copyPaths } from './copy';
import { TRACKED_DEPENDENCIES_FILE } from './inner-git';
import { readLocalFile } from './local-files';
import { copyWith, type SpareCopies } from '../spares';
import { forEach } from '../parallel';

const VERSION = 1;
const LIST_FILE = 'folders.json';
const DEPENDENCY_FOLDERS = new Set(['node_modules', '.venv', 'bower_components', '__pypackages__']);
/** Files that only an installer writes, in folders whose names say nothing. */
const MARKERS = [VENV_MARKER];
const IS_LINUX = process.platform === 'linux';
/** macOS can refuse a link anywhere in a path. */
const O_NOFOLLOW_ANY = 0x20000000;
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | (IS_LINUX ? constants.O_NOFOLLOW : O_NOFOLLOW_ANY);

/**
 * Keeps a copy's dependency folders in `cacheDir`, which appears whole or not at all. One that is filled already stays.
 * With `backdate`, its files seem to be from 1970. The sandbox may still be running: a folder that it swaps for a link meanwhile is not followed.
 */
export async function saveDependencies(
  copyDir: string,
  cacheDir: string,
  { isWanted = isDependencyFolder, backdate = false } = {},
): Promise<string[]> {
  const draft = `${cacheDir}.${randomBytes(6).toString('hex')}`;
  const to = join(draft, 'files');
  const folders: string[] = [];
  const walk = (at: string, path: string, isInside: boolean): Promise<void> =>
    withOpen(at, async (handle, pinned) => {
      if (!(await handle.stat()).isDirectory() || path.split('/').length > LIMITS.pathDepth) return;
      const entries = listFolder(pinned, '');
      const isDependency = isInside || (path !== '' && isWanted(path, entries));
      if (isDependency) {
        if (!isInside) folders.push(path);
        await mkdir(onDisk(to, path), { recursive: true });
        const leaves = [...entries].filter(([, entry]) => !entry.isDirectory());
        await forEach(leaves, ([name, entry]) =>
          copyLeaf(`${pinned}/${name}`, entry, onDisk(to, childOf(path, name)), backdate),
        );
      }
      for (const [name, entry] of entries) {
        if (entry.isDirectory() && (isDependency || name !== '.git'))
          await walk(`${pinned}/${name}`, childOf(path, name), isDependency);
      }
    });
  try {
    await mkdir(to, { recursive: true });
    await walk(copyDir, '', false);
    if (folders.length === 0) return [];
    await writeFile(join(draft, LIST_FILE), JSON.stringify({ version: VERSION, folders }));

    await rename(draft, cacheDir).catch((error: unknown) => {
      if (!existsSync(cacheDir)) throw error;
    });
    return folders.sort();
  } finally {
    await removeTree(draft);
  }
}

/**
 * Puts cached folders in place of a copy's own, before any command has run in it. Returns their paths: none if there is no
 * such cache.
 */
export async function restoreDependencies(cacheDir: string, copyDir: string, spares?: SpareCopies): Promise<string[]> {
  const folders = await savedFolders(cacheDir);
  const tracked = (await readLocalFile(copyDir, TRACKED_DEPENDENCIES_FILE))?.content.toString() ?? '';
  const restored: string[] = [];
  for (const folder of folders) {
    if (tracked.includes(JSON.stringify(folder)) || (await obstacleAbove(copyDir, folder)) !== undefined) continue;
    if (!(await statOf(copyDir, parentOf(folder)))) continue;
    await (spares?.trash.discard(join(copyDir, folder)) ?? removeTree(join(copyDir, folder)));
    restored.push(folder);
  }
  await copyWith(spares, { from: join(cacheDir, 'files'), to: copyDir, folders: restored });
  return restored.sort();
}

/** Adds the cached folders that `dir` lacks, with the folders above them. */
export async function addSavedFolders(cacheDir: string, dir: string): Promise<void> {
  await copyPaths({ from: join(cacheDir, 'files'), to: dir, folders: await savedFolders(cacheDir) });
}

async function savedFolders(cacheDir: string): Promise<string[]> {
  const list = await readFile(join(cacheDir, LIST_FILE), 'utf8').catch(() => '{}');
  const { version, folders = [] } = JSON.parse(list) as { version?: number; folders?: string[] };
  return version === VERSION ? folders : [];
}

export function isDependencyFolder(path: string, entries: Map<string, FolderEntry>): boolean {
  return DEPENDENCY_FOLDERS.has(path.slice(path.lastIndexOf('/') + 1)) || MARKERS.some((name) => entries.has(name));
}

async function copyLeaf(source: string, entry: FolderEntry, target: string | Buffer, backdate: boolean): Promise<void> {
  if (entry.isSymbolicLink()) return symlink(await readlink(onDisk(source, ''), 'buffer'), target);
  if (!entry.isFile()) return;
  await withOpen(source, async (handle, pinned) => {
    const stats = await handle.stat();
    if (!stats.isFile()) return;
    if (IS_LINUX) await copyFile(pinned, target, constants.COPYFILE_FICLONE);
    else await writeFile(target, handle.createReadStream({ autoClose: false }), { mode: stats.mode & 0o777 });
    await utimes(target, stats.atimeMs / 1000, backdate ? 1 : stats.mtimeMs / 1000);
  });
}

/** `pinned` names what was opened, whatever happens to its path afterwards. What is a link or gone is passed over. */
async function withOpen(path: string, use: (handle: FileHandle, pinned: string) => Promise<void>): Promise<void> {
  const handle = await open(onDisk(path, ''), OPEN_FLAGS).catch((error: unknown) => {
    if (!['ELOOP', 'ENOENT', 'ENXIO'].includes(errnoOf(error) ?? '')) throw error;
  });
  if (handle) await use(handle, IS_LINUX ? `/proc/self/fd/${handle.fd}` : path).finally(() => handle.close());
}
