import { existsSync } from 'node:fs';
import { readdir, readFile, readlink, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { VENV_MARKER } from '../../protocol/files/folders';
import { childOf, isWithin, nameOf, parentOf } from '../../protocol/files/paths';
import { statOf } from '../../protocol/files/place';
import { listSome } from '../../protocol/list-some';
import type { Manifest } from './manifests';
import type { Parts } from '../parts';
import type { Origin } from '../state';
import type { Gap } from './requests';

const MOST_LINKS = 2000;
/** How each kind of manifest names a folder. */
const NAMED_FOLDERS: [file: RegExp, folder: RegExp][] = [
  [/(Cargo|pyproject)\.toml$|Pipfile$/, /^[^#\n]*?\bpath\s*=\s*["']([^"'\n]+)/gm],
  [/go\.(mod|work)$/, /^(?:(?!\/\/).)*?(?:=>\s*|^\s*(?:use\s+)?)"?((?:\.\.?\/|\/(?!\/))[^\s"]*)/gm],
  [/pom\.xml$/, /(?:<(?:module|relativePath|systemPath)>\s*|<url>\s*file:(?:\/\/)?)([^<\s$]+)\s*</g],
  [/\.gradle(\.kts)?$/, /(?:\b(?:includeBuild|uri|files?|url)[\s(=]*["'])(?:file:(?:\/\/)?)?([./][^"'$\n]*)["']/g],
  [/requirements.*\.txt$/, /^(?:-e\s+)?(\.\.\/\S*|\/\S+)/gm],
  [/\.cargo\/config(\.toml)?$/, /^[^#\n]*?\b(?:directory|local-registry|path)\s*=\s*["']([^"'\n]+)/gm],
];

/** A path that works on the host because of something that the copy may lack. */
interface Use {
  /** What names it, for people. */
  by: string;
  /** What must exist in the sandbox: absolute, or from the project's top. */
  path: string;
  /** Absolute. */
  target: string;
}

/** Links and manifests that lead out of the copy. Nothing is brought in for them: the project may be hostile. */
export async function findOutsidePaths(parts: Parts): Promise<Gap[]> {
  const { origin, storage } = parts;
  const uses = [
    ...(await linkUses(origin, storage.copyDir)),
    ...(await editableInstalls(origin)),
    ...manifestUses(origin.root, await parts.home.manifests()),
    ...packagesAbove(origin),
  ];
  const byTarget = new Map<string, Use[]>();
  for (const use of uses) {
    // A package needs those beside it.
    const target = /^.*?\/node_modules(?=\/|$)/.exec(use.target)?.[0] ?? use.target;
    byTarget.set(target, [...(byTarget.get(target) ?? []), use]);
  }
  return [...byTarget].map(([target, group]) => {
    const isIgnored = isWithin(target, origin.root);
    const fix = isIgnored
      ? `is ignored and so not copied. To copy it, add "include": [${JSON.stringify(`/${relative(origin.root, target)}`)}]`
      : `is outside the project and so not in the sandbox. To show it, add "readOnly": [${JSON.stringify(target)}]`;
    const users = listSome([...new Set(group.map(({ by }) => by))]);
    return {
      message: `${target}, needed by ${users}, ${fix} to .sandporch.jsonc, approve that and start again.`,
      paths: group.map(({ path }) => path),
    };
  });
}

async function linkUses({ root, links = [], dependencies }: Origin, copyDir: string): Promise<Use[]> {
  const installed = await Promise.all(dependencies.map((folder) => linksAtTopOf(copyDir, folder)));
  const uses: Use[] = [];
  for (const path of [...links, ...installed.flat()]) {
    const text = await readlink(join(copyDir, path)).catch(() => undefined);
    if (text === undefined) continue;
    const target = resolve(root, parentOf(path), text);
    const isCopied = isWithin(target, root) && (await statOf(copyDir, relative(root, target)).catch(() => undefined));
    // One that dangles for the user too is no loss.
    if (!isCopied && existsSync(join(root, path)) && uses.push({ by: path, path, target }) >= MOST_LINKS) break;
  }
  return uses;
}

/** The folder if it is a link, or else its packages that are: those of `npm link`, `file:` or a path repository. */
async function linksAtTopOf(copyDir: string, folder: string): Promise<string[]> {
  if ((await statOf(copyDir, folder))?.isSymbolicLink()) return [folder];
  const links: string[] = [];
  for (const entry of await readdir(join(copyDir, folder), { withFileTypes: true }).catch(() => [])) {
    const path = childOf(folder, entry.name);
    const isScope = nameOf(folder) === 'vendor' || (nameOf(folder) === 'node_modules' && entry.name.startsWith('@'));
    if (entry.isSymbolicLink()) links.push(path);
    else if (isScope && entry.isDirectory()) links.push(...(await linksAtTopOf(copyDir, path)));
  }
  return links;
}

/** `pip install -e ../library` leaves that folder's path in the environment. */
async function editableInstalls({ root, dependencies }: Origin): Promise<Use[]> {
  const uses: Use[] = [];
  for (const venv of dependencies.filter((folder) => existsSync(join(root, folder, VENV_MARKER)))) {
    for (const python of await readdir(join(root, venv, 'lib')).catch(() => [])) {
      const packages = join(root, venv, 'lib', python, 'site-packages');
      for (const name of await readdir(packages).catch(() => [])) {
        if (!/\.(pth|egg-link)$|^__editable__.*\.py$/.test(name)) continue;
        if (!(await statOf(packages, name))?.isFile()) continue;
        const text = await readFile(join(packages, name), 'utf8').catch(() => '');
        for (const [target] of text.matchAll(/^\/.*[^\s/]|(?<=: ')\/[^']+/gm)) {
          const real = await realpath(target).catch(() => undefined);
          if (real && !isWithin(target, root)) uses.push({ by: `${basename(name)} in ${venv}`, path: target, target });
        }
      }
    }
  }
  return uses;
}

function manifestUses(root: string, manifests: Manifest[]): Use[] {
  return manifests.flatMap(({ path, text }) => {
    const [, pattern] = NAMED_FOLDERS.find(([file]) => file.test(path)) ?? [];
    // Cargo's settings count from the folder that holds `.cargo`.
    const base = join(root, parentOf(path).replace(/(^|\/)\.cargo$/, ''));
    return [...(pattern ? text.matchAll(pattern) : [])]
      .map(([, named]) => resolve(base, named!))
      .filter((target) => !isWithin(target, root) && !isWithin(root, target) && existsSync(target))
      .map((target) => ({ by: path, path: target, target }));
  });
}

/** Node looks in every folder above, so a worktree inside its main checkout needs no install of its own. */
function packagesAbove({ root, dependencies }: Origin): Use[] {
  if (dependencies.some((folder) => nameOf(folder) === 'node_modules') || existsSync(join(root, 'node_modules')))
    return [];
  if (!existsSync(join(root, 'package.json'))) return [];
  for (let folder = dirname(root); folder !== dirname(folder); folder = dirname(folder)) {
    const target = join(folder, 'node_modules');
    if (existsSync(target)) return [{ by: 'package.json', path: target, target }];
  }
  return [];
}
