// Installers write absolute paths into what they install. In a copy at another path, those would lead back to the
// user's own files, and a check would then test the wrong code.
import { type Dirent, existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { VENV_MARKER } from '../protocol/files/folders';
import { shellWord } from '../protocol/shell';

export interface Move {
  from: string;
  to: string;
}

const LARGEST_SCRIPT_BYTES = 1 << 20;
/** Older kernels cut a longer `#!` line short. */
const LONGEST_SHEBANG = 127;
/** In site-packages: what setuptools, Hatch, PDM, Poetry, Flit, Meson and scikit-build leave for an editable install. */
const EDITABLE = /\.(pth|egg-link)$|^_.*editable.*\.py$/;

export function relocate(folders: string[], moves: Move[]): void {
  const rewrite = rewriter(moves);
  for (const path of folders.flatMap(pathHolders)) {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isSymbolicLink()) {
      const target = readlinkSync(path, 'latin1');
      if (rewrite(target) === target) continue;
      rmSync(path);
      symlinkSync(Buffer.from(rewrite(target), 'latin1'), path);
    } else if (stats?.isFile() && stats.size <= LARGEST_SCRIPT_BYTES) {
      const text = readFileSync(path, 'latin1');
      if (text.includes('\0') || rewrite(text) === text) continue;
      // A new file, since this one may be read-only or a hard link.
      rmSync(path);
      writeFileSync(path, withWorkingShebang(text, rewrite), { encoding: 'latin1', mode: stats.mode });
    }
  }
}

/** Works on bytes, as Latin-1. A path that has been moved already is left alone, also where it lies inside the old one. */
function rewriter(moves: Move[]): (text: string) => string {
  const bytes = (path: string): string => Buffer.from(path).toString('latin1');
  const targets = new Map<string, string>();
  for (const { from, to } of moves) targets.set(bytes(from), bytes(to)).set(bytes(to), bytes(to));
  const paths = [...targets.keys()]
    .sort((a, b) => b.length - a.length)
    .map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const whole = new RegExp(`(?<![\\w.-])(?:${paths.join('|')})(?=[/"':;\\r\\n]|$)`, 'g');
  return (text) => text.replace(whole, (path) => targets.get(path)!);
}

/** A `#!` line cannot hold a space or a long path. The form that pip then uses is both shell and Python. */
function withWorkingShebang(text: string, rewrite: (text: string) => string): string {
  const [line, python, flags = ''] = /^#!(\/\S*\/(?:python|pypy)[\w.]*)( .*)?\n/.exec(text) ?? [];
  if (!line || !python) return rewrite(text);
  const moved = rewrite(python);
  if (!/[ \t]/.test(moved) && moved.length + flags.length + 2 <= LONGEST_SHEBANG) return rewrite(text);
  return `#!/bin/sh\n'''exec' ${shellWord(moved)}${flags} "$0" "$@"\n' '''\n${rewrite(text.slice(line.length))}`;
}

/** The files and links of a dependency folder that may hold a path. Reading all of it would take too long. */
function pathHolders(folder: string): string[] {
  if (lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) return [folder];
  const scripts = ['bin', '.bin'].flatMap((name) => pathsIn(join(folder, name), () => true));
  if (!existsSync(join(folder, VENV_MARKER))) {
    const scopes = pathsIn(folder, (entry) => entry.isDirectory() && entry.name.startsWith('@'));
    return [...scripts, ...[folder, ...scopes].flatMap((dir) => pathsIn(dir, (entry) => entry.isSymbolicLink()))];
  }
  const sites = pathsIn(join(folder, 'lib'), (entry) => entry.isDirectory()).map((dir) => join(dir, 'site-packages'));
  return [
    ...scripts,
    ...sites.flatMap((dir) => pathsIn(dir, (entry) => entry.isSymbolicLink() || EDITABLE.test(entry.name))),
    ...sites
      .flatMap((dir) => pathsIn(dir, (entry) => entry.isDirectory() && entry.name.endsWith('.dist-info')))
      .map((dir) => join(dir, 'direct_url.json')),
  ];
}

/** None if `dir` is a link, which may lead to the user's own files. */
function pathsIn(dir: string, isWanted: (entry: Dirent) => boolean): string[] {
  try {
    if (!lstatSync(dir).isDirectory()) return [];
    return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => (isWanted(entry) ? join(dir, entry.name) : []));
  } catch {
    return [];
  }
}
