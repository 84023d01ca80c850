import type { Readable } from 'node:stream';
import type { GuestLink } from '../protocol/guest';
import type { StoreName } from '../protocol/guest/stores';
import type { Environment, FileChange, HeldBack, Warning } from '../protocol/shapes';
import type { Revisions } from './history/revisions';
import type { SpareCopies } from './spares';
import type { Gap, HomeRequest } from './copy/requests';

export interface Project {
  /** The real path of the repository's top folder, or of the folder itself if it is in none. */
  root: string;
  /** The real path of the folder that the user named. */
  dir: string;
  isRepository: boolean;
}

/** A commit to start from, in place of the user's files. */
export interface StartPoint {
  commit: string;
  /** The branch that it was named by, as a forge knows that, and its full ref here. */
  branch?: string;
  ref?: string;
}

export interface WorkspaceSpec {
  project: Project;
  /** `sandporch/<name>`. It is made at the start, and creation fails with `conflict` if it exists. */
  branch: string;
  /** A folder of this session's own. Everything that reopening needs is kept there. */
  storageDir: string;
  /** Ignored files to copy all the same, as gitignore patterns. */
  include: string[];
  /** False where the host's installed dependencies would not run in the sandbox. */
  copyDependencies: boolean;
  /** Sandporch's own folders. They are not copied, should the project hold them. */
  hiddenPaths?: string[];
  /** Where packed history is kept for later sessions. */
  cacheDir?: string;
  spares?: SpareCopies;
  /** For a plain folder: the `storageDir` of its earlier sessions, newest first. Their history is continued. */
  earlierStorageDirs?: string[];
  /** It serves only for its revisions and clean checkouts, so no branch is made. */
  isForReading?: boolean;
  /** Says where the copy is while it is still being filled, so that a sandbox can start meanwhile. */
  onPlaced?(copy: Copy): void;
  /** Names the files whose local edits stay out of the copy. */
  onWithheld?(paths: string[]): void;
  onProgress?(text: string): void;
  env: Environment;
  signal: AbortSignal;
}

/** A folder that a sandbox can be started on. */
export interface Copy {
  copyDir: string;
  /** Folders that its throwaway `.git` borrows objects from. */
  objectDirs: string[];
  /** For a sandbox that cannot see those: gives a folder to lay over its `.git`. Absent until the copy is complete. */
  packHistory?(signal: AbortSignal): Promise<string>;
  /** Installed dependencies that were taken from the user's tree. Absent until the copy is complete. */
  dependencies?: string[];
  /** Gives a sandbox's new home what the project needs of the user's. Absent until the copy is complete. */
  fillHome?(request: HomeRequest): Promise<StoreName[]>;
}

export interface BranchSummary {
  /** The branch's last commit, which is `startCommit` if there is no work. */
  head: string;
  /** After the base, oldest first. */
  commits: string[];
  /** From the base to `head`. */
  files: FileChange[];
  heldBack: HeldBack[];
  /** Files of `head` that still have the conflict markers of a `mergeBase`. */
  unresolved: string[];
}

export interface CommitOptions {
  /** The next commit replaces this one, unless `keepHead` is called first or another ref holds it. */
  isDraft?: boolean;
  /** Gives a draft the new message even if no file has changed since. */
  rewords?: boolean;
}

export interface MergeSummary extends BranchSummary {
  snapshot: string;
  /** Since the last snapshot. */
  changed: FileChange[];
  /** The session had changed these too. */
  conflicts: string[];
}

/** The commit to merge into a session, and the branch's name. */
export interface BaseTip {
  commit: string;
  name: string;
  /** Tells the user why this may not be the latest commit. */
  note?: string;
}

export interface CheckoutSpec {
  /** A commit or a snapshot. */
  revision: string;
  /** It must not exist yet. The caller removes it. */
  into: string;
  signal: AbortSignal;
}

export interface ApplyRequest {
  /** Files or folders, from `cwd`, the repository's top or the folder where the session started. All, if absent. */
  files?: string[];
  cwd?: string;
  /** Writes what can be written, with conflict markers. Without it, one conflict stops everything. */
  markers: boolean;
  /** Also gives what was applied before and is no longer in the user's files. */
  again?: boolean;
  dryRun: boolean;
  env: Environment;
}

export type UndoRequest = Pick<ApplyRequest, 'markers' | 'dryRun'>;

export interface Applied {
  /** Those that were written or deleted. None if a conflict stopped it. */
  files: string[];
  conflicts: string[];
  warnings: Warning[];
}

/** What a session's log knows of its workspace. */
export interface RecoveryContext {
  /** The latest few, by which a file that a power cut set back is told from new work. */
  snapshots?: string[];
  /** Told what was repaired, in words for the user. */
  onRepair?(text: string): void;
}

/** What `bundle` wrote on another machine. None of it is trusted. */
export interface BundleSource {
  bundleFile: string;
  startCommit: string;
  head: string;
  /** Whether `startCommit` holds someone's uncommitted work. */
  hasUncommitted?: boolean;
}

/** A session's working copy and branch. Calls may overlap: they are queued, and each answers once what it
 * stored is on the disk. A snapshot is a git object's id. */
export interface Workspace extends Copy {
  /** The repository that holds the branch: the user's, or Sandporch's own for a plain folder. */
  readonly gitDir: string;
  readonly isOwnStorage: boolean;
  readonly branch: string;
  /** What the agent started from. It is also the first snapshot. */
  readonly startCommit: string;
  /** `startCommit`, if that holds work which the user had not committed. */
  readonly uncommittedCommit?: string;
  /** The branch that the session started from. */
  readonly baseBranch?: string;
  /** What the session's changes are measured from: `startCommit`, until the branch is rebased or merged into. */
  readonly base: string;
  /** The latest snapshot. */
  readonly snapshot: string;
  /** True if the last sandbox had a copy of its own. The host's then holds nothing that the snapshots lack. */
  readonly copyLags: boolean;
  readonly revisions: Revisions;
  /** The latest snapshot was lost, so nothing can be committed until a guest has read the copy. */
  readonly needsRescan: boolean;
  /** Whether the user had deleted or renamed the branch when it was last looked for. */
  readonly wasBranchGone: boolean;

  withRecovery(recovery: RecoveryContext): this;

  /** What the user should be told at the start. Host mode has the user's own stores, and so no need of `withStores`. */
  findGaps(withStores?: boolean): Promise<Gap[]>;
  /** Makes the copy usable again after `release`. Called before a sandbox is started to resume. */
  prepare(signal: AbortSignal): Promise<void>;
  /**
   * Has this guest watch the copy, and brings that up to the latest snapshot if it lags. Called before any command, with
   * each new sandbox, also after a crash. `ownCopy` says that the guest was sent the host's copy, and does not share it.
   */
  track(guest: GuestLink, ownCopy?: boolean): Promise<void>;
  /** The same guest has a new helper, on the same disk. Unless `isClean`, files that a crash damaged are put right. */
  trackAgain(isClean: boolean): Promise<void>;
  /** Records what changed. Undefined if nothing did. `full` rescans and does not rely on the watcher. */
  checkpoint(options?: { full?: boolean }): Promise<{ snapshot: string; changed: FileChange[] } | undefined>;
  /**
   * Records what the user has committed on the branch. Undefined if it has not moved. With no guest, the snapshots
   * must hold all that the copy does, which then lags until the next.
   */
  followBranch(): Promise<MergeSummary | undefined>;
  /** The latest commit of the base branch, or of `from`. It asks the branch's remote too. */
  findBaseTip(request: { from?: string; env: Environment; signal: AbortSignal }): Promise<BaseTip>;
  /**
   * Merges that commit into the branch and the copy, and makes it the base. Commit first. Conflicts stay in the copy
   * until the next commit. With no guest, a merge that has any is not made.
   */
  mergeBase(tip: BaseTip): Promise<MergeSummary & { isMerged: boolean }>;
  /** Moves the branch on to include a commit that others pushed to it. Commit first, and follow the branch after. */
  mergePushed(commit: string): Promise<void>;
  /** Files of the latest snapshot that still have the conflict markers of a `mergeBase`. */
  unresolvedConflicts(): Promise<string[]>;
  /** Commits the latest snapshot, less what is held back. It needs no guest, and makes no empty commit. */
  commit(message: string, options?: CommitOptions): Promise<BranchSummary>;
  /** Ends the last commit's time as a draft, and gives the branch's tip. Called before a commit leaves the machine. */
  keepHead(): Promise<string>;
  /** A branch or tag that holds the session's last commit: its own branch, if that does. */
  refWithWork(): Promise<string | undefined>;
  /** Makes the branch again if the user has deleted it. */
  restoreBranch(): Promise<void>;
  summary(): Promise<BranchSummary>;
  /** The tree that the last commit took, and the one that a commit would take now. */
  committedTree(): Promise<string>;
  committableTree(): Promise<string>;
  /**
   * Makes the copy's files those of a snapshot, through the guest, whole or not at all. The branch is not touched. Gives
   * the large files that stay as they are, since that version is no longer kept.
   */
  restore(snapshot: string): Promise<string[]>;
  /** A clean checkout, with dependencies as the user has them and never as the agent left them. */
  checkout(spec: CheckoutSpec): Promise<Copy>;
  /** Runs `work` in a checkout's sandbox, then puts back the revision's files that it changed, and gives their paths. */
  keepingFiles(guest: GuestLink, of: Pick<CheckoutSpec, 'revision'>, work: () => Promise<void>): Promise<string[]>;
  changes(from: string, to: string): Promise<FileChange[]>;
  /** A patch from the base to the latest snapshot, less what is held back. */
  diff(only?: { paths?: string[]; stat?: boolean }): Promise<Readable>;
  /** Undefined if the revision has no such file, or if the latest snapshot could not take its changes. */
  readFile(revision: string, path: string): Promise<Readable | undefined>;
  /** Merges the branch's changes into the user's tree. */
  apply(request: ApplyRequest): Promise<Applied>;
  /** Puts back what the last apply replaced, and keeps what the user has edited since. */
  undoApply(request: UndoRequest): Promise<Applied>;
  /** Leaves whole or undone an apply that a crash interrupted. Returns what to tell the user. */
  recoverApply(): Promise<string | undefined>;
  /** Copies files or folders out through the guest, ignored and large ones too. Returns the saved files' paths. */
  saveArtifacts(paths: string[], signal: AbortSignal): Promise<string[]>;
  /** The folder that holds the saved artifacts under those paths. It has only regular files and folders. */
  readonly artifactsDir: string;
  /** The saved artifacts that the branch does not hold. */
  uncommittedArtifacts(): Promise<string[]>;
  /** Copies the saved artifacts into a folder, overwriting nothing. Returns absolute paths. */
  download(to: string): Promise<string[]>;
  /**
   * A child that starts from the latest snapshot, less what is held back. Its branch is in the same `gitDir`, which for a
   * plain folder goes when the parent is removed.
   */
  fork(spec: WorkspaceSpec): Promise<Workspace>;
  /** Merges a child's commits into this copy, as `apply` does into the user's. Take a checkpoint before and after. */
  merge(child: Workspace, options: { markers: boolean }): Promise<Applied>;
  /** Whether the child with this branch has been merged. */
  hasMerged(branch: string): boolean;
  /** Writes the branch and its history, and nothing else of the repository, as a git bundle. */
  bundle(file: string): Promise<Pick<BundleSource, 'head' | 'startCommit'>>;
  /** Deletes the branch, unless it has been committed to or is checked out. */
  discard(): Promise<void>;
  /** Called once the sandbox has stopped. Ends helper processes and deletes the copied dependencies. */
  release(): Promise<void>;
  /** Frees what a `setup` installed, which a resume installs again. Only for a copy with no sandbox. */
  discardInstalled(): Promise<void>;
}
