import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import ignore from 'ignore';
import { readText } from './text';

/** A folder of the project, as detection sees it. */
export interface Folder {
  path: string;
  has(name: string): boolean;
  /** Empty unless it is a small regular file, since detection never fails a start. */
  read(name: string): Promise<string>;
}

/** `dir` and each folder above it, up to `root`. */
export function pathsUpTo(root: string, dir: string): string[] {
  return dir === root || dir === dirname(dir) ? [dir] : [dir, ...pathsUpTo(root, dirname(dir))];
}

/** The top of the repository that holds `dir`, or `dir` itself. */
export function rootOf(dir: string): string {
  return pathsUpTo('/', dir).find((folder) => existsSync(join(folder, '.git'))) ?? dir;
}

/** Whether the `.gitignore` files of the first folder and those above it ignore a file of its. */
export async function ignores(folders: Folder[], name: string): Promise<boolean> {
  const file = join(folders[0]!.path, name);
  for (const { path, read } of folders) {
    const rules = (await read('.gitignore')).split(/\r?\n/);
    // Only rules that can match are compiled, since the library throws on some that git passes over.
    const simple = rules.filter((rule) => !/[[\\(]/.test(rule));
    const { ignored, unignored } = ignore().add(simple).test(relative(path, file));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Nearest first. */
export function foldersUpTo(root: string, dir: string): Promise<Folder[]> {
  return Promise.all(
    pathsUpTo(root, dir).map(async (path) => {
      const names = new Set(await readdir(path).catch((): string[] => []));
      return {
        path,
        has: (name: string) => names.has(name),
        read: async (name: string) =>
          (names.has(name) && (await readText(join(path, name), root).catch(() => ''))) || '',
      };
    }),
  );
}
