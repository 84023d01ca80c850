import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readCargoSettings, readToml } from './cargo-settings';
import { folderOf, isPlainName, namesIn, notDownloaded, tableOf, textOf, textsOf } from './reading';
import type { Selection, StorePart, StoreRequest } from './types';

const DEPENDENCY_TABLES = /^((dev|build)[-_])?dependencies$/;
/** What makes a bare repository. The rest, such as `FETCH_HEAD`, holds addresses. */
const REPOSITORY_PARTS = ['HEAD', 'config', 'objects', 'refs', 'packed-refs', 'shallow'];

interface Needs {
  /** Versions by name. With none, no lockfile has chosen yet, and Cargo may take any that it has. */
  crates: Map<string, Set<string>>;
  repositories: { name: string; commit?: string }[];
}

/** The project's crates and their lines of each registry's index. Cargo unpacks them itself. */
export async function selectCargo(request: StoreRequest): Promise<Selection> {
  const cargoHome = folderOf(request, 'CARGO_HOME', '.cargo');
  const needs = await readNeeds(request);
  const settings = await readCargoSettings(request, cargoHome);
  const direct = [...needs.crates.keys()];
  const found = new Set<string>();
  const parts = [await fromGit(cargoHome, needs)];
  const registries = await namesIn(join(cargoHome, 'registry/index'));
  for (const registry of registries) {
    // The old clone of crates.io's index is hundreds of megabytes, and a Cargo that has the new one never reads it.
    if (/^github\.com-1ecc6299db9ec823$/.test(registry) && registries.some((one) => one.startsWith('index.crates.io-')))
      continue;
    parts.push(await fromRegistry(cargoHome, registry, needs, found));
  }
  for (const folder of settings.folders) parts.push({ ...folder, ...(await fromFolder(folder.from, needs, found)) });
  const isVendored = textsOf(request, /\.cargo\/config/).some((text) =>
    /^\s*(directory|local-registry)\s*=/m.test(text),
  );
  const missing = isVendored ? [] : direct.filter((name) => !found.has(name));
  return {
    parts,
    written: settings.text ? { '.cargo/config.toml': settings.text } : {},
    gaps: notDownloaded(missing, { manager: 'Cargo', fetch: 'cargo fetch', preset: 'crates' }),
  };
}

async function readNeeds(request: StoreRequest): Promise<Needs> {
  const needs: Needs = { crates: new Map(), repositories: [] };
  const locked = new Set<string>();
  const repositoryName = (url: string): string =>
    url
      .replace(/(\.git)?\/?([?#].*)?$/, '')
      .split('/')
      .at(-1)!
      .toLowerCase();
  for (const text of textsOf(request, /Cargo\.lock$/)) {
    for (const { name, version, source } of Object.values(tableOf((await readToml(text)).package)).map(tableOf)) {
      locked.add(String(name));
      if (typeof source !== 'string') continue;
      if (source.startsWith('git+'))
        needs.repositories.push({ name: repositoryName(source), commit: source.split('#')[1] });
      else needs.crates.set(String(name), (needs.crates.get(String(name)) ?? new Set<string>()).add(String(version)));
    }
  }
  for (const text of textsOf(request, /Cargo\.toml$/)) {
    const manifest = await readToml(text);
    const sections = [manifest, manifest.workspace, ...Object.values(tableOf(manifest.target))];
    const tables = sections
      .flatMap((one) => Object.entries(tableOf(one)))
      .filter(([key]) => DEPENDENCY_TABLES.test(key));
    for (const [key, given] of tables.flatMap(([, table]) => Object.entries(tableOf(table)))) {
      const { package: name = key, git, path, workspace } = tableOf(given);
      if (locked.has(String(name)) || path || workspace) continue;
      if (typeof git === 'string') needs.repositories.push({ name: repositoryName(git) });
      else needs.crates.set(String(name), new Set());
    }
  }
  return needs;
}

async function fromRegistry(cargoHome: string, registry: string, needs: Needs, found: Set<string>): Promise<StorePart> {
  const [index, cache] = [`registry/index/${registry}`, `registry/cache/${registry}`];
  const files = await chooseCrates(cargoHome, { entries: `${index}/.cache`, crates: cache }, needs, found);
  const own = ['config.json', '.last-updated', ...REPOSITORY_PARTS.map((name) => `.git/${name}`)];
  return {
    from: cargoHome,
    to: '.cargo',
    files,
    folders: files.length > 0 ? own.map((name) => `${index}/${name}`) : [],
  };
}

/** A folder that stands in for a registry, with its crates packed or, as `cargo vendor` leaves them, not. */
async function fromFolder(
  dir: string,
  needs: Needs,
  found: Set<string>,
): Promise<Pick<StorePart, 'files' | 'folders'>> {
  if (existsSync(join(dir, 'index')) && !existsSync(join(dir, 'index/Cargo.toml')))
    return { files: await chooseCrates(dir, { entries: 'index', crates: '' }, needs, found) };
  const crateOf = (folder: string): string => folder.replace(/-\d+\.\d+\.\d+.*$/, '');
  const folders = (await namesIn(dir)).filter((folder) => needs.crates.has(crateOf(folder)));
  for (const folder of folders) found.add(crateOf(folder));
  return { folders };
}

async function chooseCrates(
  base: string,
  layout: { entries: string; crates: string },
  needs: Needs,
  found: Set<string>,
): Promise<string[]> {
  const downloaded = new Set(await namesIn(join(base, layout.crates)));
  const wanted = new Map(needs.crates);
  const files: string[] = [];
  for (const [name, versions] of wanted) {
    const entry = join(layout.entries, indexPathOf(name));
    if (!isPlainName(name) || !existsSync(join(base, entry))) continue;
    found.add(name);
    const releases = versions.size > 0 ? [] : releasesIn(await textOf(join(base, entry)));
    const isDownloaded = (version: string): boolean => downloaded.has(`${name}-${version}.crate`);
    const usable = releases.filter(({ vers }) => isDownloaded(vers));
    // One for another platform is not downloaded, but Cargo still has to resolve it.
    for (const { deps } of usable.length > 0 ? usable : releases.slice(-1)) {
      for (const { name: key, package: real, kind } of deps)
        if (kind !== 'dev' && !wanted.has(real ?? key)) wanted.set(real ?? key, new Set());
    }
    const chosen = [...versions, ...usable.map(({ vers }) => vers)].filter(isDownloaded);
    files.push(entry, ...chosen.map((version) => join(layout.crates, `${name}-${version}.crate`)));
  }
  return files;
}

interface Release {
  vers: string;
  deps: { name: string; package?: string; kind?: string }[];
}

/** An index has a line of JSON for each. Cargo's cache of it separates them with NULs. */
function releasesIn(entry: string): Release[] {
  return entry.split(/[\0\n]/).flatMap((line) => (line.startsWith('{') ? [JSON.parse(line) as Release] : []));
}

function indexPathOf(crate: string): string {
  const name = crate.toLowerCase();
  if (name.length < 3) return `${name.length}/${name}`;
  return name.length === 3 ? `3/${name[0]}/${name}` : `${name.slice(0, 2)}/${name.slice(2, 4)}/${name}`;
}

async function fromGit(cargoHome: string, { repositories }: Needs): Promise<StorePart> {
  const folders = new Set<string>();
  for (const clone of repositories.length > 0 ? await namesIn(join(cargoHome, 'git/db')) : []) {
    const checkouts = await namesIn(join(cargoHome, 'git/checkouts', clone));
    for (const { name, commit } of repositories) {
      const used = checkouts.filter((short) => commit?.startsWith(short) ?? true);
      if (clone.replace(/-\w+$/, '').toLowerCase() !== name || (used.length === 0 && checkouts.length > 0)) continue;
      for (const part of REPOSITORY_PARTS) folders.add(`git/db/${clone}/${part}`);
      for (const short of used) folders.add(`git/checkouts/${clone}/${short}`);
    }
  }
  return { from: cargoHome, to: '.cargo', folders: [...folders] };
}
