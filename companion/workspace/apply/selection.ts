import { realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, posix, relative } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { foldPath, isWithin } from '../../protocol/files/paths';
import type { Origin } from '../state';

/** Those of `paths` that the user's names stand for. A name counts from `cwd`, the top, or where the session started. */
export function selectPaths(
  paths: string[],
  wanted: string[],
  { root, subfolder }: Pick<Origin, 'root' | 'subfolder'>,
  cwd = '',
): Set<string> {
  const here = cwd && withoutLinks(cwd);
  const folders = [...(isWithin(here, root) ? [relative(root, here)] : []), '', subfolder];
  const under = (name: string, spell: (path: string) => string): string[] => {
    const folder = spell(posix.normalize(name).replace(/^\.\/?$|\/$/, ''));
    return paths.filter((path) => isWithin(spell(path), folder));
  };
  const select = (name: string): string[] => {
    const names = isAbsolute(name)
      ? [name, join(withoutLinks(dirname(name)), basename(name)), withoutLinks(name)].map((one) => relative(root, one))
      : folders.map((folder) => posix.join(folder, name));
    // A Mac's shell completes a name as the disk spells it, which need not be as git does.
    for (const spell of [String, foldPath]) {
      const found = names.map((one) => under(one, spell)).find(({ length }) => length > 0);
      if (found) return found;
    }
    throw new SandporchError(
      'not-found',
      `The session's branch does not change ${name}. \`sandporch diff\` shows what it does.`,
    );
  };
  return new Set(wanted.flatMap(select));
}

/** The real path of as much of it as exists. */
function withoutLinks(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(withoutLinks(dirname(path)), basename(path));
  }
}
