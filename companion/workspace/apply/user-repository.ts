import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { decodePath } from '../../protocol/files/paths';
import { FILE_KINDS } from '../../protocol/files/records';
import { baseOf, excluding } from '../history/branch-base';
import type { Git } from '../git/git';
import type { Parts } from '../parts';
import { type Edits, type Entry, isSame, MODES } from '../git/trees';

/** How far back to look for the session's work among the user's commits. */
const SEARCHED_COMMITS = 1000;

type Version = Entry | undefined;

/** Reads what the user's index and commits say about their files. */
export class UserRepository {
  /** Undefined for a plain folder, and for a worktree that git has forgotten. */
  private readonly git?: Git;
  private marked?: Promise<Map<string, { entry: Version; isSkipped: boolean }>>;

  constructor(private readonly parts: Parts) {
    const { root, isOwnStorage, repository } = parts.origin;
    const { worktreeDir } = repository;
    const env = { GIT_DIR: worktreeDir, GIT_WORK_TREE: root, GIT_INDEX_FILE: join(worktreeDir, 'index') };
    if (!isOwnStorage && existsSync(worktreeDir)) this.git = parts.store.git.with({ cwd: root, env });
  }

  /** Whether git was told to overlook the file's edits, with `--skip-worktree` or `--assume-unchanged`. */
  async isOverlooked(path: string): Promise<boolean> {
    return (await (this.marked ??= this.listMarked())).has(path);
  }

  /** Those that git tracks, and those that it would add. */
  async files(): Promise<Set<string>> {
    return new Set(await this.git?.fields(['ls-files', '--cached', '--others', '--exclude-standard', '-z']));
  }

  /** Git's version of a file that is missing on purpose. */
  async outsideSparseCheckout(path: string): Promise<Version> {
    if (!existsSync(join(this.parts.origin.repository.worktreeDir, 'info', 'sparse-checkout'))) return undefined;
    const found = (await (this.marked ??= this.listMarked())).get(path);
    return found?.isSkipped ? found.entry : undefined;
  }

  /**
   * The tree of what the user has been given of the work: by `apply`, or by their own merge, squash or cherry-pick, which
   * shows as a commit of theirs that has one of the session's versions of a file.
   */
  async received(): Promise<string> {
    const { store, progress } = this.parts;
    const base = baseOf(this.parts);
    const committed = await this.versionsIn([`--max-count=${SEARCHED_COMMITS}`, 'HEAD', ...excluding(base.commits)]);
    if (committed.size === 0) return progress.applied;
    const edits: Edits = new Map();
    for (const [path, versions] of await this.versionsIn(['--reverse', progress.head, ...excluding(base.commits)])) {
      const [start, applied] = [
        await store.trees.find(base.tree, path),
        await store.trees.find(progress.applied, path),
      ];
      // The session may have come back to a version. It counts from where it first was.
      const isFirst = (version: Version, at: number): boolean =>
        !isSame(version, start) && versions.findIndex((other) => isSame(other, version)) === at;
      const newest = versions.findLastIndex(
        (version, at) => isFirst(version, at) && committed.get(path)?.some((other) => isSame(other, version)),
      );
      const appliedAt = versions.findLastIndex((version) => isSame(version, applied));
      const wasApplied = !isSame(applied, start) || (appliedAt >= 0 && progress.appliedHead === progress.head);
      if (newest >= 0 && (!wasApplied || (appliedAt >= 0 && appliedAt < newest))) edits.set(path, versions[newest]);
    }
    return store.trees.edit(progress.applied, edits);
  }

  /** What these commits made of each file. */
  private async versionsIn(revisions: string[]): Promise<Map<string, Version[]>> {
    const versions = new Map<string, Version[]>();
    const commits = await this.git?.attempt(['rev-list', '--topo-order', '--no-merges', ...revisions, '--']);
    if (!this.git || !commits?.stdout.length) return versions;
    const args = ['diff-tree', '--stdin', '-r', '-z', '--raw', '--no-renames', '--no-abbrev', '--no-commit-id'];
    const changes = decodePath(await this.git.run(args, { input: commits.stdout }));
    for (const [, mode = '', id = '', path = ''] of changes.matchAll(/:\d+ (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g)) {
      if (!versions.has(path)) versions.set(path, []);
      versions.get(path)!.push(entryOf(mode, id));
    }
    return versions;
  }

  private async listMarked(): NonNullable<UserRepository['marked']> {
    const marked: Awaited<ReturnType<UserRepository['listMarked']>> = new Map();
    for (const line of (await this.git?.fields(['ls-files', '--stage', '-v', '-z'])) ?? []) {
      // The tag is S for skip-worktree, and in lower case for assume-unchanged.
      const [, tag, mode = '', id = '', path = ''] = /^([Ssh]) (\d+) (\w+) \d\t(.*)/s.exec(line) ?? [];
      if (tag) marked.set(path, { entry: entryOf(mode, id), isSkipped: tag !== 'h' });
    }
    return marked;
  }
}

function entryOf(mode: string, id: string): Version {
  const kind = FILE_KINDS.find((one) => MODES[one] === mode);
  return kind && { kind, id };
}
