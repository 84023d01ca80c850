import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { GENERATED_FOLDERS } from '../../protocol/files/folders';
import { childOf, encodePath, foldersOf, nameOf } from '../../protocol/files/paths';
import { placeFile } from '../../protocol/files/place';
import type { Environment } from '../../protocol/shapes';
import { copyPaths } from './copy';
import { formatGitConfig, identityOf, type Setting } from '../git/settings';
import type { CoreParts } from '../core-parts';
import { REFS_FILE } from '../git/refs';
import { type GitConfig, readIfThere, type Repository } from '../git/repository';
import type { Origin, Submodule } from '../state';

/** They say how the copy's bytes relate to the commits, and hold nothing private. */
const CARRIED_SETTINGS = ['autocrlf', 'eol', 'filemode', 'symlinks', 'ignorecase', 'precomposeunicode'];
/** Lists the folders that restoring cached dependencies must leave alone. */
export const TRACKED_DEPENDENCIES_FILE = '.git/tracked-dependencies.json';
export const MERGE_HEAD_FILE = '.git/MERGE_HEAD';

export function dependencyFoldersIn(paths: Iterable<string>): string[] {
  return [...foldersOf(paths)].filter((folder) => GENERATED_FOLDERS.has(nameOf(folder)));
}

/** The files that put a throwaway repository on the session's branch, at a commit. */
export function headFiles(branch: string, commit: string): Record<string, string> {
  return { '.git/HEAD': `ref: refs/heads/${branch}\n`, [`.git/refs/heads/${branch}`]: `${commit}\n` };
}

/**
 * Gives a copy that has its index the rest of a `.git` of its own, so that `status`, `diff` and `log` work there. It has
 * none of the user's remotes, hooks or credentials. The host never reads it again.
 */
export async function writeInnerGit(
  copyDir: string,
  parts: CoreParts & { history: { include(commit: string, signal: AbortSignal): Promise<unknown> } },
  origin: Origin,
  { commit, signal }: { commit: string; signal: AbortSignal },
): Promise<void> {
  const { store, storage, history } = parts;
  const { checkedOutSubmodules = [] } = origin;
  const gitDir = join(copyDir, '.git');
  await history.include(commit, signal);
  writeFiles(gitDir, settingsFiles(parts, origin));
  writeFiles(copyDir, {
    ...headFiles(origin.branch, commit),
    [TRACKED_DEPENDENCIES_FILE]: JSON.stringify(origin.trackedDependencies),
  });
  await copyPaths({ from: storage.historyDir, to: gitDir, files: [REFS_FILE], folders: ['modules'], signal });
  for (const { path, gitDir: own } of checkedOutSubmodules) {
    if (!existsSync(join(gitDir, own, 'index'))) continue;
    const pointer = `gitdir: ${posix.relative(`/${path}`, `/.git/${own}`)}\n`;
    await placeFile(copyDir, childOf(path, '.git'), 'file', encodePath(pointer));
  }
  // The session's first commit concludes the merge, as it would for the user.
  if (!origin.conflict || commit !== origin.startCommit) return;
  const { stages, mergeHeads } = origin.conflict;
  if (mergeHeads.length > 0) writeFiles(copyDir, { [MERGE_HEAD_FILE]: `${mergeHeads.join('\n')}\n` });
  const paths = new Set(stages.map((line) => line.slice(line.indexOf('\t') + 1)));
  const removals = [...paths].map((path) => `0 ${'0'.repeat(commit.length)}\t${path}`);
  await store.setIndexEntries(join(gitDir, 'index'), [...removals, ...stages]);
}

/** The top repository's files that do not depend on a commit, by path in its `.git`. */
export function settingsFiles({ store, storage, env }: CoreParts, origin: Origin): Record<string, string> {
  const { repository, excludes } = origin;
  const [submodules, objectsDir] = [submodulesOf(origin, ''), storage.lentObjectsDir];
  return repositoryFiles({ repository, config: store.config, env, excludes, objectsDir, submodules });
}

/** Those that belong directly to the repository at `gitDir`, which is empty for the top one. */
export function submodulesOf({ checkedOutSubmodules = [] }: Origin, gitDir: string): Submodule[] {
  return checkedOutSubmodules.filter((one) => one.gitDir === childOf(gitDir, `modules/${one.name}`));
}

interface InnerRepository {
  repository: Repository;
  config: GitConfig;
  env: Environment;
  excludes: string;
  /** Where it borrows its objects. */
  objectsDir: string;
  /** A submodule's files, from its `.git`. */
  workTree?: string;
  submodules: Submodule[];
}

/** What the top repository and a submodule's have in common, by path in the `.git`. */
export function repositoryFiles(inner: InnerRepository): Record<string, string> {
  const { repository, config, env, excludes, objectsDir, workTree, submodules } = inner;
  const { format, commonDir } = repository;
  const settings: Setting[] = [
    ['core.repositoryformatversion', format === 'sha1' ? '0' : '1'],
    ['extensions.objectformat', format === 'sha1' ? undefined : format],
    ['core.worktree', workTree],
    // A copy keeps its files' sizes and times, but not their inodes.
    ['core.checkStat', 'minimal'],
    ['core.trustctime', 'false'],
    ...CARRIED_SETTINGS.map((name): Setting => [`core.${name}`, config.get(`core.${name}`)]),
    // Some agents commit by themselves, and stop if git knows no name.
    ...identityOf(config, env),
    ['gc.auto', '0'],
    ...submodules.flatMap(({ name, url }): Setting[] => [
      [`submodule.${name}.active`, 'true'],
      [`submodule.${name}.url`, url],
    ]),
  ];
  const shallow = readIfThere(join(commonDir, 'shallow'));
  return {
    config: formatGitConfig(settings),
    'objects/info/alternates': `${objectsDir}\n`,
    'info/exclude': [...GENERATED_FOLDERS].map((name) => `${name}/\n`).join('') + excludes,
    ...(shallow && { shallow }),
  };
}

export function writeFiles(dir: string, files: Record<string, string>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
}
