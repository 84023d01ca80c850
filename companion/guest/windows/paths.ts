import { lstatSync, readlinkSync, realpathSync, renameSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { errnoOf, SandporchError } from '../../protocol/errors';
import { toWindowsPath } from '../../protocol/guest/windows';
import { LIMITS } from '../../protocol/limits';
import type { FileRules } from '../files/types';
import { problemWithName } from './names';

/** A virus scanner or the search indexer may hold a new file for a moment. */
const RENAME_PAUSES_MS = [10, 40, 150, 300];
const LOCKED = ['EBUSY', 'EPERM', 'EACCES'];

export const windowsFiles: FileRules = {
  realPath(dir, name) {
    const path = toWindowsPath(name, dir.slice(0, 2)).replace(/^\\\\\?\\(?=[a-z]:\\)/i, '');
    if (path.startsWith('\\\\')) {
      throw new SandporchError('refused', `${name} is a share or a device. Use a path in the project.`);
    }
    const parts = path.replace(/^[a-z]:\\/i, '').split('\\');
    const problem = parts.map((part) => !/^\.{0,2}$/.test(part) && problemWithName(part)).find(Boolean);
    if (problem) throw new SandporchError('refused', `${name} cannot be a path on Windows: ${problem}.`);
    return followLinks(resolve(dir, path), name);
  },

  replace(draft, target) {
    for (const pause of RENAME_PAUSES_MS) {
      try {
        return renameSync(draft, target);
      } catch (error) {
        if (!LOCKED.includes(errnoOf(error) ?? '')) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pause);
      }
    }
    renameSync(draft, target);
  },

  explain(error, name) {
    if (!LOCKED.includes(errnoOf(error) ?? '')) return undefined;
    const way = errnoOf(error) === 'EBUSY' ? '' : ' If none has, it is read-only or protected: see attrib and icacls.';
    return new SandporchError('refused', `Another program has ${name} open. End that program and try again.${way}`);
  },
};

/** Follows junctions too, and gives each existing name in its true case and its long form. */
function followLinks(path: string, name: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch {
    // Its end does not exist, or it is a link that leads nowhere.
  }
  if (dirname(path) === path) return path;
  if (links > LIMITS.linksInPath)
    throw new SandporchError('refused', `${name} is a loop of links. Remove one of them.`);
  const here = join(followLinks(dirname(path), name, links), basename(path));
  const isLink = lstatSync(here, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? followLinks(resolve(dirname(here), readlinkSync(here)), name, links + 1) : here;
}
