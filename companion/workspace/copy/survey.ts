import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { GENERATED_FOLDERS, VENV_MARKER } from '../../protocol/files/folders';
import { childOf, foldersAbove, foldersOf, isWithin, nameOf, onDisk, parentOf } from '../../protocol/files/paths';
import { FILE_KINDS } from '../../protocol/files/records';
import { LIMITS } from '../../protocol/limits';
import { withoutFilters } from '../git/conversion';
import type { Git } from '../git/git';
import { findNewSecret, hasSecretName } from '../history/hold-back';
import { readLocalFile } from './local-files';
import { pickManifests } from './manifests';
import { forEach } from '../parallel';
import { readConfig } from '../git/repository';
import type { Origin, Submodule } from '../state';
import { gitInside, readGitmodules } from './submodules';
import { type FileEntry, MODES } from '../git/trees';

/** These hold dependencies if the project ignores them. */
const DEPENDENCIES_IF_IGNORED =
  /(^|\/)(vendor|vendor\/bundle|bower_components|jspm_packages|__pypackages__|Pods|deps|elm-stuff|\.pnp\.[\w.]+|\.yarn|\.yarn\/(cache|unplugged|install-state\.gz)|[^/]+\.egg-info)$/;

/** A library often ignores these, and its build then needs them all the same. */
const PINNING_FILES =
  /(^|\/)((Cargo|Gemfile|Pipfile|Podfile|bun|composer|deno|flake|mix|pdm|pixi|poetry|pubspec|uv|yarn)\.lock|bun\.lockb|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|Package\.resolved|go\.(sum|work|work\.sum)|[\w-]+\.lockfile|(gradle|maven)-wrapper\.(jar|properties)|rust-toolchain(\.toml)?|\.(nvmrc|tool-versions|(node|python|ruby)-version))$/;

export function isPinningFile(path: string): boolean {
  return PINNING_FILES.test(path);
}

export interface Tracked {
  /** Each one's blob, by its path. */
  files: Map<string, string>;
  /** Each one's commit, by its path. */
  submodules: Map<string, string>;
  /** Files whose changes git was told to overlook. */
  marked: Map<string, FileEntry>;
  links: string[];
  /** The index's lines for the sides of conflicts. */
  unmerged: string[];
}

/** What a folder holds beyond its last commit. */
export interface Survey {
  head?: string;
  branch?: string;
  /** Tracked paths that differ from `head`, in the index or on disk. */
  modified: string[];
  /** New files that are not ignored. */
  untracked: string[];
  /** The files of submodules. */
  borrowed: [path: string, id: string][];
  /** Nested ones too. */
  checkedOut: Submodule[];
  dependencies: string[];
  /** Ignored files that choose the versions of packages and tools. */
  lockfiles: string[];
  /** Those of that kind which hold credentials, and so are not among them. */
  secretLockfiles: string[];
}

export async function listTracked(git: Git, signal: AbortSignal): Promise<Tracked> {
  const files = new Map<string, string>();
  const submodules = new Map<string, string>();
  const marked: Tracked['marked'] = new Map();
  const links: string[] = [];
  const unmerged: string[] = [];
  for (const tagged of await git.fields(['ls-files', '--stage', '-v', '-z'], { signal })) {
    const line = tagged.slice(2);
    const tab = line.indexOf('\t');
    // The mode, the id and one digit for the stage come before the path.
    const [path, id] = [line.slice(tab + 1), line.slice(7, tab - 2)];
    (line.startsWith(MODES.submodule) ? submodules : files).set(path, id);
    // The tag is S for skip-worktree, and in lower case for assume-unchanged.
    const kind = /^[Ssh]/.test(tagged) && FILE_KINDS.find((one) => line.startsWith(MODES[one]));
    if (kind) marked.set(path, { kind, id });
    if (line.startsWith(MODES.link)) links.push(path);
    if (line[tab - 1] !== '0') unmerged.push(line);
  }
  return { files, submodules, marked, links, unmerged };
}

/** Looks at the user's own tree, and writes nothing. `indexFile` is a copy of their index, to use in its place. */
export async function survey(
  git: Git,
  root: string,
  listing: Promise<Tracked>,
  signal: AbortSignal,
  indexFile?: string,
): Promise<Survey> {
  const indexed = indexFile ? git.with({ env: { GIT_INDEX_FILE: indexFile } }) : git;
  const [status, tracked] = await Promise.all([readStatus(indexed, signal), listing]);
  const found: Survey = {
    ...status,
    untracked: [],
    borrowed: [],
    checkedOut: [],
    dependencies: [],
    lockfiles: [],
    secretLockfiles: [],
  };
  const dependencyOf = dependencyFinder(root, tracked, status);
  const dependencies = new Set<string>();
  for (const entry of status.ignored) {
    const path = entry.replace(/\/$/, '');
    const dependency = dependencyOf(entry) ?? (DEPENDENCIES_IF_IGNORED.test(path) ? path : undefined);
    if (dependency) dependencies.add(dependency);
    else if (PINNING_FILES.test(entry))
      found[(await holdsCredentials(root, entry)) ? 'secretLockfiles' : 'lockfiles'].push(entry);
  }
  const nested = [...tracked.submodules.keys()];
  for (const entry of status.untracked) {
    const dependency = dependencyOf(entry);
    if (dependency) dependencies.add(dependency);
    // Git lists no files inside another repository.
    else if (entry.endsWith('/')) nested.push(entry.slice(0, -1));
    else if (!hasSecretName(entry)) found.untracked.push(entry);
  }
  const gitmodules = tracked.submodules.size > 0 ? await readGitmodules(git) : undefined;
  await forEach(nested, async (folder) => {
    const inner = await surveyNested(git, root, folder, signal);
    const [head, recorded] = [inner.head, tracked.submodules.get(folder)];
    if (head && recorded) {
      const { name, url } = gitmodules?.get(folder) ?? { name: folder };
      const gitDir = `modules/${name}`;
      found.checkedOut.push(
        { path: folder, name, url, gitDir, head, recorded },
        ...inner.checkedOut.map((one) => ({
          ...one,
          path: `${folder}/${one.path}`,
          gitDir: `${gitDir}/${one.gitDir}`,
        })),
      );
    }
    for (const file of inner.files) {
      if (tracked.submodules.has(folder)) found.borrowed.push(file);
      else found.untracked.push(file[0]);
    }
    for (const path of inner.dependencies) dependencies.add(path);
  });
  found.dependencies = [...dependencies].filter((path) => nameOf(path) !== '__pycache__');
  if (tracked.files.size + found.untracked.length + found.borrowed.length > LIMITS.projectFiles) {
    throw new SandporchError(
      'too-large',
      `${root} holds over ${LIMITS.projectFiles} files. Ignore some, or start in a smaller project.`,
    );
  }
  return found;
}

/** The files and dependencies of a repository inside the user's, if one is checked out there. */
async function surveyNested(
  outer: Git,
  root: string,
  folder: string,
  signal: AbortSignal,
): Promise<{ files: Survey['borrowed'] } & Pick<Survey, 'head' | 'checkedOut' | 'dependencies'>> {
  const cwd = join(root, folder);
  if (!existsSync(join(cwd, '.git'))) return { files: [], checkedOut: [], dependencies: [] };
  const git = gitInside(outer, cwd);
  const listing = listTracked(git, signal);
  const { head, untracked, borrowed, checkedOut, dependencies } = await survey(git, cwd, listing, signal);
  const fromTop = (path: string): string => childOf(folder, path);
  const files = [...(await listing).files, ...untracked.map((path) => [path, ''] as const), ...borrowed];
  return {
    head,
    checkedOut,
    files: files.map(([path, id]) => [fromTop(path), id]),
    dependencies: dependencies.map(fromTop),
  };
}

/** An installer writes a private registry's address into a lockfile, at times with its password. */
async function holdsCredentials(root: string, path: string): Promise<boolean> {
  const content = (await readLocalFile(root, path).catch(() => undefined))?.content;
  return (
    content !== undefined && (/:\/\/[^\s/:@]+:[^\s/@]+@/.test(content.toString('latin1')) || !!findNewSecret(content))
  );
}

/** The files that can lead out of the project: to a package manager's store, or to another folder. */
export function externalReferencesOf(
  tracked: Tracked,
  found: Survey,
  newLinks: string[] = [],
): Pick<Origin, 'manifests' | 'links' | 'secretLockfiles'> {
  const paths = [
    ...tracked.files.keys(),
    ...found.untracked,
    ...found.lockfiles,
    ...found.borrowed.map(([path]) => path),
  ];
  return {
    manifests: pickManifests(paths),
    links: [...new Set([...tracked.links, ...newLinks])],
    secretLockfiles: found.secretLockfiles,
  };
}

/** The files outside the index that match these gitignore patterns. */
export async function listIncluded(git: Git, patterns: string[], signal: AbortSignal): Promise<string[]> {
  if (patterns.length === 0) return [];
  const rules = patterns.map((pattern) => `--exclude=${pattern.replace(/^\.\//, '/')}`);
  const paths = await git.fields(['ls-files', '-z', '--others', '--ignored', ...rules], { signal });
  return paths.filter((path) => !path.endsWith('/'));
}

export function withoutPathsUnder(paths: string[], folders: string[]): string[] {
  return folders.length === 0 ? paths : paths.filter((path) => !folders.some((folder) => isWithin(path, folder)));
}

interface Status extends Pick<Survey, 'head' | 'branch' | 'modified' | 'untracked'> {
  /** Here and in `untracked`, a folder ends in a slash. */
  ignored: string[];
}

/** How many fields come before the path, by the kind of line. */
const FIELDS_BEFORE_PATH: Record<string, number> = { 1: 8, u: 10 };

async function readStatus(git: Git, signal: AbortSignal): Promise<Status> {
  const args = ['status', '--porcelain=v2', '-z', '--branch', '--no-ahead-behind', '--no-renames'];
  args.push('--untracked-files=all', '--ignored=matching', '--ignore-submodules=dirty');
  // A filter that is required and not installed stops `status` altogether.
  const lines = await git
    .fields(args, { signal })
    .catch(async () => git.with({ settings: withoutFilters(await readConfig(git)) }).fields(args, { signal }));
  const status: Status = { modified: [], untracked: [], ignored: [] };
  for (const line of lines) {
    const [kind = '', name, value] = line.split(' ', 3);
    if (kind === '?') status.untracked.push(line.slice(2));
    else if (kind === '!') status.ignored.push(line.slice(2));
    else if (kind !== '#') status.modified.push(line.split(' ').slice(FIELDS_BEFORE_PATH[kind]).join(' '));
    else if (name === 'branch.oid' && value !== '(initial)') status.head = value;
    else if (name === 'branch.head' && value !== '(detached)') status.branch = value;
  }
  return status;
}

/** Finds the folder of installed packages that holds an entry of the status. One with tracked files does not count. */
function dependencyFinder(root: string, tracked: Tracked, status: Status): (entry: string) => string | undefined {
  let trackedFolders: Set<string> | undefined;
  const environments = new Set([
    ...[...status.untracked, ...status.ignored].filter((path) => nameOf(path) === VENV_MARKER).map(parentOf),
    ...status.ignored
      .filter((path) => path.endsWith('/') && existsSync(onDisk(root, path + VENV_MARKER)))
      .map(parentOf),
    ...[...status.untracked, ...status.ignored].filter(
      (path) => /env[^/]*$/i.test(path) && existsSync(onDisk(root, `${path}/${VENV_MARKER}`)),
    ),
  ]);
  return (entry) =>
    // The entry itself may be a link to such a folder, which a rule that ends in a slash does not ignore.
    foldersAbove(entry.endsWith('/') ? entry : `${entry}/`).find(
      (folder) =>
        (GENERATED_FOLDERS.has(nameOf(folder)) || environments.has(folder)) &&
        !(trackedFolders ??= foldersOf(tracked.files.keys())).has(folder),
    );
}
