// File system queries that never throw: what cannot be read counts as absent.
import { type Dirent, lstatSync, readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import picomatch from 'picomatch';

/** Whether `path` is `folder` or is under it. Both are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === '/' ? '/' : `${folder}/`);
}

function quietly<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function statOf(path: string): Stats | undefined {
  return quietly(() => statSync(path, { throwIfNoEntry: false }));
}

export function isLink(path: string): boolean {
  return quietly(() => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) ?? false;
}

export function realPath(path: string): string | undefined {
  return statOf(path) && quietly(() => realpathSync.native(path));
}

export function entriesOf(dir: string): Dirent[] {
  return (statOf(dir) && quietly(() => readdirSync(dir, { withFileTypes: true }))) ?? [];
}

export function textOf(path: string): string {
  return quietly(() => readFileSync(path, 'utf8')) ?? '';
}

/** A path and each folder above it, nearest first, except `/`. */
export function selfAndParents(path: string): string[] {
  return path === dirname(path) ? [] : [path, ...selfAndParents(dirname(path))];
}

/** Whether any step from `base` down to `path` is a link. */
export function crossesLink(base: string, path: string): boolean {
  return selfAndParents(path).some((step) => step !== base && isWithin(step, base) && isLink(step));
}

/**
 * The existing paths under `base` that match a glob with no `**`. Symlinks are followed and listed. The walk is done
 * here because tinyglobby omits links to folders, and `glob` adds about 50 ms of CPU time to a first start.
 */
export function expand(base: string, pattern: string): string[] {
  const children = (dir: string, step: string): string[] => {
    if (!step.includes('*')) return [join(dir, step)].filter(statOf);
    const matches = picomatch(step);
    return entriesOf(dir).flatMap(({ name }) => (matches(name) ? join(dir, name) : []));
  };
  return pattern.split('/').reduce((found, step) => found.flatMap((dir) => children(dir, step)), [base]);
}
