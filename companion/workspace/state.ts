import { existsSync, mkdirSync, readFileSync, renameSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { HeldBack } from '../protocol/shapes';
import { SyncQueue } from '../system/durable';

const VERSION = 1;
const Paths = z.array(z.string());

/** One that is checked out. */
const Submodule = z.object({
  path: z.string(),
  name: z.string(),
  url: z.string().optional(),
  /** Its throwaway repository, inside the top one's `.git`. */
  gitDir: z.string(),
  /** The commit that it is at, and the one that its parent names. */
  head: z.string(),
  recorded: z.string(),
});
export type Submodule = z.infer<typeof Submodule>;

/** What is settled at the start. Paths in lists are relative to `root`. */
const Origin = z.object({
  root: z.string(),
  /** Finds that folder again if it is moved. */
  rootId: z.string().optional(),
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
  isImported: z.boolean().optional(),
  baseBranch: z.string().optional(),
  /** The full ref of `baseBranch`, if the session was started from that by name. It may be a remote's. */
  baseRef: z.string().optional(),
  /** What the user had checked out, if the session was started from a revision. */
  checkoutCommit: z.string().optional(),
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
  checkedOutSubmodules: z.array(Submodule).optional(),
  /** Present if the user's index had conflicts. `stages` are lines of `git ls-files --stage`. */
  conflict: z.object({ stages: z.array(z.string()), mergeHeads: z.array(z.string()) }).optional(),
  /** The files that say which packages the project needs. */
  manifests: Paths.optional(),
  links: Paths.optional(),
  /** Ignored lockfiles that hold credentials. They are copied only if the user names them. */
  secretLockfiles: Paths.optional(),
  /** No sandbox has written any of its commits. */
  isForReading: z.boolean().optional(),
  /** Where packed history is kept between sessions. */
  cacheDir: z.string().optional(),
});
export type Origin = z.infer<typeof Origin>;

export function baseRefOf({ baseRef, baseBranch }: Origin): string | undefined {
  return baseRef ?? (baseBranch && `refs/heads/${baseBranch}`);
}

/** What the session's changes are measured from, once its branch has been rebased or merged into. */
const BranchBase = z.object({
  /** A commit where one will do. */
  tree: z.string(),
  /** The branch's work is what comes after these. */
  commits: z.array(z.string()),
});
export type BranchBase = z.infer<typeof BranchBase>;

/** A conflict lasts while `file` has more marker lines than `ownMarkers`, which the two sides had as content. */
const Conflict = z.object({ path: z.string(), file: z.string(), ownMarkers: z.number() });
export type Conflict = z.infer<typeof Conflict>;

/** A merge of the commit `tip` into the session's last commit, and the tree that it gave. */
const Merge = z.object({ tip: z.string(), tree: z.string(), message: z.string() });
export type Merge = z.infer<typeof Merge>;

export const ApplyProgress = z.object({
  /** The base's files, with those that `apply` has given the user. */
  applied: z.string(),
  /** The last commit that was applied whole. */
  appliedHead: z.string().optional(),
  /** Files that were given with conflict markers. */
  marked: Paths.optional(),
  /** The journal's entries for the applies that can be undone, oldest first. */
  undoable: z.array(z.string()).optional(),
});
export type ApplyProgress = z.infer<typeof ApplyProgress>;

const Progress = z.object({
  snapshot: z.string(),
  /** Changes that no snapshot could take. */
  unsaved: z.array(HeldBack),
  /** The session's last commit, and the part of a snapshot that went into it. */
  head: z.string(),
  committed: z.string(),
  heldBack: z.array(HeldBack),
  /** The branch has moved without the copy's own repository, as when no sandbox was there to be told. */
  innerGitLags: z.boolean().optional(),
  /** A commit that the next one replaces, if it is still the tip and nobody else has it. */
  draft: z.string().optional(),
  /** Files that the user's commits on the branch added. Like the project's own, no rule ignores them. */
  adopted: Paths.optional(),
  base: BranchBase.optional(),
  /** A merge of the base branch that had conflicts. The next commit concludes it. */
  merging: Merge.optional(),
  /** Those of the last such merge, resolved or not, since a rewind can bring markers back. */
  conflicts: z.array(Conflict).optional(),
  ...ApplyProgress.shape,
  /** The last apply or undo that was completed. */
  lastTransaction: z.string().optional(),
  /** For each child, what `applied` is for the user. */
  merged: z.record(z.string(), z.string()),
  /** Whether the copied dependencies have been deleted. */
  released: z.boolean(),
  /** The snapshot that the copy stopped at, when work went on in one that was sent elsewhere. */
  lagging: z.object({ at: z.string(), isUntouched: z.boolean() }).optional(),
  /** Present while the copy is being taken from one snapshot to another. If that is interrupted, it is undone. */
  rewriting: z.object({ from: z.string(), to: z.string() }).optional(),
  /** When a guest last began to watch the copy, in milliseconds. */
  watchedAt: z.number().optional(),
  /** The latest snapshot was lost, and the copy has not been read since. */
  needsRescan: z.boolean().optional(),
  /** All records of progress were lost, and this one has not been checked against the branch yet. */
  isGuessed: z.boolean().optional(),
});
export type Progress = z.infer<typeof Progress>;

/** For a copy and a branch that are both at this commit. */
export function progressAt(commit: string): Progress {
  const revisions = { snapshot: commit, head: commit, committed: commit, applied: commit };
  return { ...revisions, unsaved: [], heldBack: [], merged: {}, released: false };
}

export function copyDirOf(storageDir: string): string {
  return join(storageDir, 'copy');
}

/** What a workspace's own records say of its session, for when the log is damaged. */
export function recordedStart(storageDir: string): { origin: Origin; hasWork: boolean } | undefined {
  try {
    const { origin, progress } = new Storage(storageDir).read();
    return { origin, hasWork: progress.snapshot !== origin.copiedCommit };
  } catch {
    return undefined;
  }
}

/** Where a workspace keeps what. */
export class Storage {
  readonly copyDir: string;
  readonly objectsDir: string;
  readonly attributesDir: string;
  readonly artifactsDir: string;
  /** Files as they were written, where git stores them otherwise. */
  readonly writtenDir: string;
  readonly largeFilesDir: string;
  /** For a plain folder. */
  readonly ownRepositoryDir: string;
  /** Git's index of what was copied, with the times of the copy's files. */
  readonly indexFile: string;
  readonly baselineFile: string;
  /** The history that sandboxes may read, and the part of that folder which they borrow. */
  readonly historyDir: string;
  /** What has been written here and may not be on the disk yet. */
  readonly syncs = new SyncQueue();
  /** The text of the progress file, and whether that is on the disk. */
  private written?: { text: string; isSynced: boolean };
  readonly lentObjectsDir: string;
  /** For a workspace that was given no cache. */
  readonly historyCacheDir: string;

  constructor(readonly dir: string) {
    this.copyDir = copyDirOf(dir);
    this.objectsDir = join(dir, 'objects');
    this.attributesDir = join(dir, 'attributes');
    this.artifactsDir = join(dir, 'artifacts');
    this.writtenDir = join(dir, 'written');
    this.largeFilesDir = join(dir, 'large');
    this.ownRepositoryDir = join(dir, 'repository.git');
    this.indexFile = join(dir, 'index');
    this.baselineFile = join(dir, 'baseline');
    this.historyDir = join(dir, 'history');
    this.lentObjectsDir = join(this.historyDir, 'objects');
    this.historyCacheDir = join(dir, 'history-cache');
  }

  make(): this {
    const { copyDir, attributesDir, objectsDir, lentObjectsDir } = this;
    for (const dir of [join(copyDir, '.git'), attributesDir, join(objectsDir, 'info'), lentObjectsDir]) {
      mkdirSync(dir, { recursive: true });
    }
    return this;
  }

  borrowFrom({ commonDir }: Origin['repository']): void {
    const [file, text] = [join(this.objectsDir, 'info', 'alternates'), `${join(commonDir, 'objects')}\n`];
    if (existsSync(file) && readFileSync(file, 'utf8') === text) return;
    for (const dir of [join(this.objectsDir, 'info'), this.attributesDir]) mkdirSync(dir, { recursive: true });
    // Its time stands for when the project was copied, and a move of the repository does not change that.
    const before = statSync(file, { throwIfNoEntry: false });
    writeFileSync(file, text);
    if (before) utimesSync(file, before.atime, before.mtime);
  }

  /** Just before the user's files were copied, which is when `borrowFrom` was called. */
  get copiedAtMs(): number {
    return statSync(join(this.objectsDir, 'info', 'alternates')).mtimeMs;
  }

  /** A record that is damaged is read from its spare. */
  read(): { origin: Origin; progress: Progress } {
    const origin = readRecord(this.fileOf('origin'), Origin) ?? readRecord(this.spareOf('origin'), Origin);
    if (!origin) {
      const files = existsSync(this.copyDir) ? ` Its files are in ${this.copyDir}.` : '';
      throw new SandporchError(
        'not-found',
        `The session has no working copy that can be opened: ${this.fileOf('origin')} is missing or damaged.${files}`,
      );
    }
    const progress = readRecord(this.fileOf('progress'), Progress);
    if (progress) this.written = { text: JSON.stringify({ version: VERSION, ...progress }), isSynced: true };
    const guess = {
      ...progressAt(origin.copiedCommit),
      applied: origin.startCommit,
      released: true,
      isGuessed: true,
      needsRescan: true,
    };
    return { origin, progress: progress ?? readRecord(this.spareOf('progress'), Progress) ?? guess };
  }

  /** It is on the disk after the next `sync`. Until then the spare holds the last record that was. */
  write(name: 'origin' | 'progress', value: Origin | Progress): void {
    const [file, spare] = [this.fileOf(name), this.spareOf(name)];
    const text = JSON.stringify({ version: VERSION, ...value });
    writeFileSync(`${file}.new`, text);
    if (mkdirSync(dirname(spare), { recursive: true })) this.syncs.add(dirname(spare));
    if (name === 'origin') {
      writeAtomically(spare, text);
      this.syncs.add(spare);
    } else if (this.written?.isSynced && existsSync(file)) {
      renameSync(file, spare);
      this.written.isSynced = false;
    }
    renameSync(`${file}.new`, file);
    this.syncs.add(file);
    if (name === 'progress') this.written = { text, isSynced: false };
  }

  /** Resolves once all that has been written would survive a power cut. */
  async sync(): Promise<void> {
    const { written } = this;
    await this.syncs.flush();
    if (!written || written.isSynced || written !== this.written) return;
    written.isSynced = true;
    try {
      writeFileSync(this.spareOf('progress'), written.text);
    } catch {
      // The record itself is safe.
    }
  }

  lastSyncedSnapshot(): string | undefined {
    return readRecord(this.spareOf('progress'), Progress)?.snapshot;
  }

  private fileOf(name: string): string {
    return join(this.dir, `${name}.json`);
  }

  private spareOf(name: string): string {
    return join(this.dir, 'spare', name);
  }
}

/** Undefined if it is missing or damaged. */
function readRecord<T>(file: string, shape: z.ZodType<T>): T | undefined {
  let value: { version?: unknown } | null;
  try {
    value = JSON.parse(readFileSync(file, 'utf8')) as typeof value;
  } catch {
    return undefined;
  }
  if (typeof value?.version === 'number' && value.version > VERSION)
    throw new SandporchError('version', 'A newer Sandporch made this session. Update Sandporch to use it.');
  return value?.version === VERSION ? shape.safeParse(value).data : undefined;
}

/** A crash leaves the old content or the new. */
export function writeAtomically(file: string, content: string | Buffer): void {
  writeFileSync(`${file}.new`, content);
  renameSync(`${file}.new`, file);
}
