// On macOS, Node's `copyFile` never clones, whatever its flags say. `cp -c` does, with clonefile(2).
import { execFile } from 'node:child_process';
import { lstatSync, mkdirSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { removeTree } from '../../system/remove';
import { allDone } from '../parallel';

/** A smaller file is written sooner than `cp` starts. */
const SMALLEST_FILE_BYTES = 1 << 20;
const AT_ONCE = 4;

/**
 * Clones the folders, whose paths end in a slash, and the large files. Gives the paths that are left to copy, with any
 * that could not be cloned, as on another volume.
 */
export async function clonePaths(
  { from, to, signal }: { from: string; to: string; signal?: AbortSignal },
  paths: string[],
  cp = '/bin/cp',
): Promise<string[]> {
  const clone = async (path: string): Promise<boolean> => {
    const name = path.replace(/\/$/, '');
    const [source, target] = [join(from, name), join(to, name)];
    const stats = statsOf(source);
    const isFolder = name !== path && stats?.isDirectory();
    if (!(isFolder || (stats?.isFile() && stats.size >= SMALLEST_FILE_BYTES)) || statsOf(target)) return false;
    try {
      if (isFolder) mkdirSync(target);
      await promisify(execFile)(cp, ['-c', '-RPp', isFolder ? `${source}/.` : source, target], { env: {}, signal });
      return true;
    } catch {
      signal?.throwIfAborted();
      await removeTree(target);
      return false;
    }
  };
  const inTurn = pLimit(AT_ONCE);
  const isCloned = await allDone(paths.map((path) => inTurn(clone, path)));
  return paths.filter((_, index) => !isCloned[index]);
}

function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}
