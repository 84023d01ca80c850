import { posix } from 'node:path';
import { isRegular } from '../git/merge';
import type { Entry } from '../git/trees';
import type { Parts } from '../parts';
import type { UserRepository } from './user-repository';
import type { UserTree } from './user-tree';

/** As in git, a file that shares this much of another's lines is that file under a new name. */
const LEAST_SHARED = 0.5;
/** With more new files than this, only those of the same name are read. */
const MOST_READ = 500;
const LARGEST_BYTES = 5 << 20;

/** Finds where the user has moved a file, whether or not they have told git. */
export class RenameFinder {
  private newFiles?: Promise<string[]>;
  private readonly taken = new Set<string>();

  constructor(
    private readonly parts: Parts,
    private readonly tree: UserTree,
    private readonly repository: UserRepository,
  ) {}

  /** `given` is the version that they had at `path`. Undefined unless exactly one file is like it. */
  async find(path: string, given: Entry | undefined): Promise<string | undefined> {
    if (!isRegular(given)) return undefined;
    const all = await (this.newFiles ??= this.listNewFiles());
    // A copy with another ending, such as a backup, is no rename.
    const kind = all.length > MOST_READ ? posix.basename : posix.extname;
    const lines = linesOf(await this.parts.store.loadFile(path, given));
    const alike = all.filter((other) => {
      const stats = kind(other) === kind(path) ? this.tree.stat(other) : undefined;
      const file = stats?.isFile() && stats.size <= LARGEST_BYTES ? this.tree.read(other) : undefined;
      return file && shareOf(lines, linesOf(file.content)) >= LEAST_SHARED;
    });
    const [found] = alike;
    if (found === undefined || alike.length > 1 || this.taken.has(found)) return undefined;
    this.taken.add(found);
    return found;
  }

  /** The user's files that the session has never had. */
  private async listNewFiles(): Promise<string[]> {
    const { store, origin, progress } = this.parts;
    const found: string[] = [];
    for (const path of await this.repository.files()) {
      if (!(await store.trees.find(progress.head, path)) && !(await store.trees.find(origin.copiedCommit, path)))
        found.push(path);
    }
    return found;
  }
}

function linesOf(content: Buffer): Set<string> {
  return new Set(content.toString('latin1').match(/\S(.*\S)?/g));
}

function shareOf(one: Set<string>, other: Set<string>): number {
  return [...one].filter((line) => other.has(line)).length / Math.max(one.size, other.size, 1);
}
