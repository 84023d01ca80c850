import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { HeldBack } from '../protocol/shapes';

const VERSION = 1;
const Paths = z.array(z.string());

/** What is settled at the start. Paths in lists are relative to `root`. */
const Origin = z.object({
  root: z.string(),
  /** Where the session started, relative to `root`. */
  subfolder: z.string(),
  branch: z.string(),
  repository: z.object({ commonDir: z.string(), worktreeDir: z.string(), format: z.enum(['sha1', 'sha256']) }),
  isOwnStorage: z.boolean(),
  startCommit: z.string(),
  /** What the copy held before any command ran. */
  copiedCommit: z.string(),
  /** The latest commit that is the user's own. Only its attributes count, and only it is checked out by git. */
  trustedCommit: z.string().optional(),
  hasUncommitted: z.boolean(),
  baseBranch: z.string().optional(),
  excludes: z.string(),
  /** Installed dependencies, copied from the user's tree. */
  dependencies: Paths,
  /** Folders with a dependency folder's name that are part of the project. */
  trackedDependencies: Paths,
  /** Ignored files that the user named. */
  extras: Paths,
  /** New files of the user's that are in the copy but were held back from the first commit. */
  leftOut: Paths.default([]),
  /** Tracked files that are in the copy with edits that the user keeps from git. No change to one is committed. */
  localEdits: Paths.optional(),
  submodules: Paths,
  /** Their files, each with its blob's id. That is empty for a file that is not committed there. */
  borrowed: z.array(z.tuple([z.string(), z.string()])),
});
export type Origin = z.infer<typeof Origin>;

const Progress = z.object({
  snapshot: z.string(),
  /** Changes that no snapshot could take. */
  unsaved: z.array(HeldBack),
  /** The session's last commit, and the part of a snapshot that went into it. */
  head: z.string(),
  committed: z.string(),
  heldBack: z.array(HeldBack),
  /** Files that the user's commits on the branch added. Like the project's own, no rule ignores them. */
  adopted: Paths.optional(),
  /** The starting commit's files, with those that `apply` has given the user. */
  applied: z.string(),
  /** The last commit that was applied whole. */
  appliedHead: z.string().optional(),
  /** For each child, what `applied` is for the user. */
  merged: z.record(z.string(), z.string()),
  /** Whether the copied dependencies have been deleted. */
  released: z.boolean(),
  /** The snapshot that the copy stopped at, when work went on in one that was sent elsewhere. */
  lagging: z.object({ at: z.string(), isUntouched: z.boolean() }).optional(),
});
export type Progress = z.infer<typeof Progress>;

export function copyDirOf(storageDir: string): string {
  return join(storageDir, 'copy');
}

/** Where a workspace keeps what. */
export class Storage {
  readonly copyDir: string;
  readonly objectsDir: string;
  readonly attributesDir: string;
  readonly artifactsDir: string;
  /** Files as they were written, where git stores them otherwise. */
  readonly writtenDir: string;
  /** For a plain folder. */
  readonly ownRepositoryDir: string;
  /** Git's index of what was copied, with the times of the copy's files. */
  readonly indexFile: string;
  readonly baselineFile: string;
  /** Packs for sandboxes that cannot see the repository. */
  readonly historyDir: string;

  constructor(readonly dir: string) {
    this.copyDir = copyDirOf(dir);
    this.objectsDir = join(dir, 'objects');
    this.attributesDir = join(dir, 'attributes');
    this.artifactsDir = join(dir, 'artifacts');
    this.writtenDir = join(dir, 'written');
    this.ownRepositoryDir = join(dir, 'repository.git');
    this.indexFile = join(dir, 'index');
    this.baselineFile = join(dir, 'baseline');
    this.historyDir = join(dir, 'history');
  }

  make(): this {
    for (const dir of [join(this.copyDir, '.git'), this.attributesDir, join(this.objectsDir, 'info')]) {
      mkdirSync(dir, { recursive: true });
    }
    return this;
  }

  borrowFrom({ commonDir }: Origin['repository']): void {
    writeFileSync(join(this.objectsDir, 'info', 'alternates'), `${join(commonDir, 'objects')}\n`);
  }

  read(): { origin: Origin; progress: Progress } {
    return { origin: this.readPart('origin', Origin), progress: this.readPart('progress', Progress) };
  }

  write(name: 'origin' | 'progress', value: Origin | Progress): void {
    writeWhole(join(this.dir, `${name}.json`), JSON.stringify({ version: VERSION, ...value }));
  }

  private readPart<T>(name: string, shape: z.ZodType<T>): T {
    const file = join(this.dir, `${name}.json`);
    let version: unknown = VERSION;
    try {
      const value = JSON.parse(readFileSync(file, 'utf8')) as { version: unknown };
      ({ version } = value);
      if (version === VERSION) return shape.parse(value);
    } catch {
      // Told below.
    }
    if (typeof version === 'number' && version > VERSION) {
      throw new SandporchError('version', 'A newer Sandporch made this session. Update Sandporch to use it.');
    }
    throw new SandporchError(
      'not-found',
      `The session has no working copy: ${file} is missing or damaged. What was committed is on its branch.`,
    );
  }
}

/** A crash leaves the old content or the new. */
export function writeWhole(file: string, content: string | Buffer): void {
  writeFileSync(`${file}.new`, content);
  renameSync(`${file}.new`, file);
}
