import { isUtf8 } from 'node:buffer';
import { LIMITS } from '../limits';

// A file's name is bytes. Where those are not UTF-8, each byte over 127 is kept as a lone surrogate, which JSON carries.
const ESCAPE_BASE = 0xdc00;
const ESCAPED = /[\udc80-\udcff]/u;

export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString('latin1').replace(/[^/\0]+/g, (name) => {
    const part = Buffer.from(name, 'latin1');
    if (isUtf8(part)) return part.toString();
    return name.replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(ESCAPE_BASE + byte.charCodeAt(0)));
  });
}

export function encodePath(path: string): Buffer {
  if (!ESCAPED.test(path)) return Buffer.from(path);
  return Buffer.concat(
    [...path].map((one) => (ESCAPED.test(one) ? Buffer.of(one.charCodeAt(0) - ESCAPE_BASE) : Buffer.from(one))),
  );
}

/** A path under a folder, in the form that `fs` takes. */
export function onDisk(root: string, path: string): string | Buffer {
  const whole = path ? `${root}/${path}` : root;
  return ESCAPED.test(whole) ? encodePath(whole) : whole;
}

export function childOf(folder: string, name: string): string {
  return folder ? `${folder}/${name}` : name;
}

/** Empty for a name at the top. */
export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** `a/b/c` gives `a` and `a/b`. */
export function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let at = path.indexOf('/'); at > 0; at = path.indexOf('/', at + 1)) folders.push(path.slice(0, at));
  return folders;
}

/** Every folder that holds one of these paths, each after its parent. */
export function foldersOf(paths: Iterable<string>): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) {
    if (!folders.has(parentOf(path))) for (const folder of foldersAbove(path)) folders.add(folder);
  }
  return folders;
}

export function isWithin(path: string, folder: string): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}

/** The same for all paths that differ only in case or Unicode form, which some disks take for one. */
export function foldPath(path: string): string {
  return path.normalize('NFD').toUpperCase().toLowerCase();
}

/** The name as macOS or Windows would compare it. */
export function foldName(name: string): string {
  return name
    .replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, '')
    .replace(/:.*/s, '')
    .replace(/(?<![. ])[. ]+$/, '')
    .toLowerCase();
}

/** Whether a relative path stays under its folder and out of `.git`, on every file system. */
export function isSafePath(path: string): boolean {
  const bytes = encodePath(path);
  if (bytes.length > LIMITS.pathBytes || path.includes('\0') || decodePath(bytes) !== path) return false;
  const names = path.split('/');
  if (names.length > LIMITS.pathDepth || names.some((name) => /^\.{0,2}$/.test(name))) return false;
  return !path.split(/[/\\]/).some((name) => /^(\.git|git~1)$/.test(foldName(name)));
}
