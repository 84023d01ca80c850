import { createHash } from 'node:crypto';
import { constants, type Dirent } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Options } from '../protocol/options';
import { digestOf } from './approvals';
import { isDependencyManifest, isLockfile } from './ecosystems';
import { pathsUpTo, rootOf } from './folders';
import { openRegular, readText } from './text';

const MAX_DEPTH = 2;
const MAX_FOLDERS = 2000;
const MAX_FILE_BYTES = 128 * 1024 * 1024;
const NOT_SOURCE = /^(\.|(node_modules|vendor|venv|target|dist|build)$)/;
const READS_SOURCE = /"((pre|post)?(install|prepare)|patchedDependencies|@prisma\/client)"\s*:|"file:/;
const INSTALLER_SETTINGS = /\/\.(npmrc|yarnrc(\.yml)?|nvmrc|node-version|python-version|ruby-version|tool-versions)$/;

/**
 * Stays the same for as long as `setup` would install the same packages. Undefined if there is no `setup`, no lockfile,
 * or a manifest that cannot be read safely. It follows no link, so `dir` may be a checkout of an agent's work.
 */
export async function setupCacheKey(dir: string, options: Options): Promise<string | undefined> {
  const { setup, sandbox, image, build, env } = options;
  if (!setup) return undefined;
  const root = rootOf(dir);
  const manifests = await findManifests(root, dir);
  if (!manifests.some(isLockfile)) return undefined;
  const contents: string[][] = [];
  for (const file of build ? [...manifests, build.file] : manifests) {
    const hash = await hashFile(file).catch(() => undefined);
    if (!hash) return undefined;
    contents.push([file === build?.file ? '' : relative(root, file), hash]);
  }
  const system = [process.platform, process.arch];
  return digestOf({ version: 2, setup, sandbox, image, env, system, dir: relative(root, dir), contents }).slice(0, 32);
}

/** Whether an install may also read the project's source, which the key does not cover. */
export async function installReadsSource(dir: string): Promise<boolean> {
  const root = rootOf(dir);
  for (const file of await findManifests(root, dir)) {
    if (isLockfile(file)) continue;
    if (READS_SOURCE.test((await readText(file, root).catch(() => '')) ?? '')) return true;
  }
  return false;
}

/** In the folders from `root` down to `dir`, and a little below `dir`, where a monorepo has its packages. */
async function findManifests(root: string, dir: string): Promise<string[]> {
  const queue = pathsUpTo(root, dir).map((path) => ({ path, depth: path === dir ? 0 : MAX_DEPTH }));
  const found: string[] = [];
  for (const { path, depth } of queue) {
    for (const entry of await readdir(path, { withFileTypes: true }).catch((): Dirent[] => [])) {
      const child = join(path, entry.name);
      if (!entry.isDirectory()) {
        if (isDependencyManifest(child) || INSTALLER_SETTINGS.test(child)) found.push(child);
      } else if (depth < MAX_DEPTH && queue.length < MAX_FOLDERS && !NOT_SOURCE.test(entry.name)) {
        queue.push({ path: child, depth: depth + 1 });
      }
    }
  }
  return found.sort();
}

async function hashFile(path: string): Promise<string | undefined> {
  const opened = await openRegular(path, constants.O_NOFOLLOW);
  if (!opened || opened.size > MAX_FILE_BYTES) return void (await opened?.file.close());
  const hash = createHash('sha256');
  for await (const chunk of opened.file.createReadStream()) hash.update(chunk as Buffer);
  return hash.digest('hex');
}
