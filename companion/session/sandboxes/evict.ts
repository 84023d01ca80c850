import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '../../system/remove';

/** Keeps only the most recently used entries of a cache folder. */
export async function evict(folder: string, kept: number): Promise<void> {
  const paths = (await readdir(folder)).map((name) => join(folder, name));
  const entries = await Promise.all(paths.map(async (path) => ({ path, used: (await stat(path)).mtimeMs })));
  for (const { path } of entries.sort((a, b) => b.used - a.used).slice(kept)) await removeTree(path);
}
