import { readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { entriesOf, expand, isLink, isWithin, realPath, statOf } from '../paths';

const LARGEST_CONFIG_BYTES = 16 * 1024;
const FOLDERS_SEARCHED = 200;
const MOST_LINKS = 8;

export interface Interpreter {
  /** The path outside the project that the environment names. */
  named: string;
  real: string;
  /** Its standard library and shared libraries. */
  libraries: string[];
}

/** The folders in `dir` and near the top of the project. */
export function foldersNearTop(root: string, dir: string): string[] {
  const subfolders = (parent: string): string[] =>
    entriesOf(parent)
      .filter((entry) => entry.isDirectory() && entry.name !== 'node_modules' && entry.name !== '.git')
      .slice(0, FOLDERS_SEARCHED)
      .map(({ name }) => join(parent, name));
  const top = [...new Set([dir, root])].flatMap(subfolders);
  const workspaces = top.filter((folder) => /^(apps|libs|packages|projects|services)$/.test(basename(folder)));
  return [...top, ...workspaces.flatMap(subfolders)];
}

export function virtualEnvironments(root: string, dir = root): string[] {
  return foldersNearTop(root, dir)
    .flatMap((folder) => [folder, `${folder}/.venv`, `${folder}/venv`])
    .filter((folder) => statOf(join(folder, 'pyvenv.cfg')) && !isLink(folder));
}

/**
 * The Python that a virtual environment runs. The project may be hostile and chooses where its links lead, so only
 * an interpreter that sits beside its own standard library, outside the project, is trusted.
 */
export function interpreterOf(venv: string, root: string): Interpreter | undefined {
  const home = configuredHome(venv);
  const candidates = [firstStepOutside(join(venv, 'bin/python'), venv), ...(home ? expand(home, 'python3*') : [])];
  for (const named of candidates) {
    const real = named && realPath(named);
    if (!named || !real || isWithin(real, root) || !/\/bin\/(python|pypy)[\d.]*t?$/.test(real)) continue;
    const prefix = dirname(dirname(real));
    const standard = ['lib/py*/os.py', 'lib64/py*/os.py'].flatMap((pattern) => expand(prefix, pattern)).map(dirname);
    if (standard.length > 0) return { named, real, libraries: [...standard, ...expand(prefix, 'lib/libpy*')] };
  }
  return undefined;
}

function firstStepOutside(link: string, venv: string): string | undefined {
  let path = link;
  for (let steps = 0; steps < MOST_LINKS && isLink(path); steps++) {
    path = resolve(dirname(path), readlinkSync(path));
    if (!isWithin(path, venv)) return path;
  }
  return undefined;
}

function configuredHome(venv: string): string | undefined {
  const file = join(venv, 'pyvenv.cfg');
  const stats = statOf(file);
  if (isLink(file) || !stats?.isFile() || stats.size > LARGEST_CONFIG_BYTES) return undefined;
  const home = /^home *=(.*)$/m.exec(readFileSync(file, 'utf8'))?.[1]?.trim();
  return home && isAbsolute(home) ? resolve(home) : undefined;
}
