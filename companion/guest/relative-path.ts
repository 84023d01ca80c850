import { isAbsolute, relative, sep } from 'path';

/** With slashes on every system. A backslash is a separator only on Windows. */
export function withSlashes(path: string): string {
  return sep === '/' ? path : path.split(sep).join('/');
}

/** As the protocol and git write it. */
export function relativePath(from: string, to: string): string {
  return withSlashes(relative(from, to));
}

/** For a result of `relativePath`, which is absolute if it is on another drive. */
export function leadsOutside(path: string): boolean {
  return /^\.\.(\/|$)/.test(path) || isAbsolute(path);
}
