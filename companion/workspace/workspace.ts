import { resolve } from 'node:path';
import type { Readable } from 'node:stream';
import pLimit from 'p-limit';
import type { GuestLink } from '../protocol/guest';
import type { StoreName } from '../protocol/guest/stores';
import type { FileChange } from '../protocol/shapes';
import { Drafts } from '../system/drafts';
import { applyToUser, recoverApply, undoApply } from './apply';
import { artifactsBeyond, downloadArtifacts, saveArtifacts } from './apply/artifacts';
import { cleanCopy } from './copy/checkout';
import { findGaps } from './copy/gaps';
import { forkFromCommit } from './copy/from-commit';
import { discardInstalled } from './copy/installed';
import { prepareCopy, releaseCopy } from './copy/release';
import { findBaseTip } from './history/base-tip';
import { findUnresolved } from './history/conflicts';
import { mergeBase } from './history/merge-base';
import { mergePushed } from './history/merge-pushed';
import { baseOf, startForExport } from './history/branch-base';
import { Commits } from './history/commits';
import { findMovedTip, followBranch } from './history/follow-branch';
import { keepingFiles } from './history/keep-files';
import { mergeChild } from './history/merge-child';
import { Revisions } from './history/revisions';
import { WorkingCopy } from './history/working-copy';
import type { Parts } from './parts';
import type { Gap, HomeRequest } from './copy/requests';
import type {
  Applied,
  ApplyRequest,
  BaseTip,
  BranchSummary,
  CheckoutSpec,
  CommitOptions,
  Copy,
  MergeSummary,
  RecoveryContext,
  UndoRequest,
  Workspace,
  WorkspaceSpec,
} from './types';

/** Queues each call and passes it to the part that does the job. `Workspace` documents the calls. */
export class GitWorkspace implements Workspace {
  readonly copyDir: string;
  readonly objectDirs: string[];
  readonly dependencies: string[];
  readonly artifactsDir: string;
  readonly gitDir: string;
  readonly isOwnStorage: boolean;
  readonly branch: string;
  readonly baseBranch?: string;
  readonly revisions: Revisions;
  private readonly commits: Commits;
  private readonly copy: WorkingCopy;
  private readonly queue = pLimit(1);

  constructor(private readonly parts: Parts) {
    const { storage, origin } = parts;
    this.copyDir = storage.copyDir;
    this.artifactsDir = storage.artifactsDir;
    this.objectDirs = [storage.lentObjectsDir];
    this.dependencies = origin.dependencies;
    this.gitDir = origin.repository.commonDir;
    this.isOwnStorage = origin.isOwnStorage;
    this.branch = origin.branch;
    this.baseBranch = origin.baseBranch;
    this.revisions = new Revisions(parts);
    this.commits = new Commits(parts);
    this.copy = new WorkingCopy(parts, this.commits);
  }

  get base(): string {
    return baseOf(this.parts).tree;
  }

  get snapshot(): string {
    return this.parts.progress.snapshot;
  }

  get startCommit(): string {
    return this.parts.origin.startCommit;
  }

  get uncommittedCommit(): string | undefined {
    return this.parts.origin.hasUncommitted ? this.startCommit : undefined;
  }

  get needsRescan(): boolean {
    return this.parts.progress.needsRescan === true;
  }

  get wasBranchGone(): boolean {
    return this.parts.branch.wasGone;
  }

  get copyLags(): boolean {
    return this.parts.progress.lagging !== undefined;
  }

  withRecovery({ snapshots, onRepair }: RecoveryContext): this {
    if (snapshots) this.copy.earlierSnapshots = snapshots;
    if (onRepair) this.parts.onRepair = onRepair;
    return this;
  }

  packHistory(signal: AbortSignal): Promise<string> {
    return this.parts.history.forSending(signal);
  }

  fillHome(request: HomeRequest): Promise<StoreName[]> {
    return this.parts.home.fill(request);
  }

  findGaps(withStores = true): Promise<Gap[]> {
    return findGaps(this.parts, withStores);
  }

  prepare(signal: AbortSignal): Promise<void> {
    return this.exclusively(() => prepareCopy(this.parts, signal));
  }

  track(guest: GuestLink, ownCopy = false): Promise<void> {
    const tracked = this.queue(() => this.copy.attach(guest, ownCopy));
    // There is no work to lose yet, so a start does not wait for the disk.
    this.exclusively(async () => undefined).catch(() => undefined);
    return tracked;
  }

  trackAgain(isClean: boolean): Promise<void> {
    return this.exclusively(() => this.copy.requireCheckpoints().beginAgain(isClean));
  }

  checkpoint({ full = false } = {}): ReturnType<Workspace['checkpoint']> {
    return this.exclusively(() => this.copy.retryAfterRepair(() => this.copy.requireCheckpoints().take(full)));
  }

  restore(snapshot: string): Promise<string[]> {
    return this.exclusively(() => this.copy.requireCheckpoints().restore(snapshot));
  }

  async followBranch(): Promise<MergeSummary | undefined> {
    const { parts } = this;
    // The branch has rarely moved, so that is checked before waiting in the queue.
    if (!(await findMovedTip(parts))) return undefined;
    return this.exclusively(async () => {
      const head = await findMovedTip(parts);
      if (!head) return undefined;
      const earlier = this.snapshot;
      const conflicts = await followBranch(parts, this.copy, head);
      return { ...(await this.changedSince(earlier)), conflicts };
    });
  }

  findBaseTip(request: Parameters<Workspace['findBaseTip']>[0]): Promise<BaseTip> {
    return findBaseTip(this.parts.origin, request);
  }

  mergeBase(tip: BaseTip): ReturnType<Workspace['mergeBase']> {
    return this.exclusively(async () => {
      const earlier = this.snapshot;
      const { isMerged, conflicts } = await mergeBase(this.parts, this.copy, this.commits, tip);
      return { ...(await this.changedSince(earlier)), conflicts, isMerged };
    });
  }

  mergePushed(commit: string): Promise<void> {
    return this.exclusively(() => mergePushed(this.parts, commit));
  }

  async unresolvedConflicts(): Promise<string[]> {
    const { store, progress } = this.parts;
    return progress.conflicts?.length ? findUnresolved(store, await this.committableTree(), progress.conflicts) : [];
  }

  commit(message: string, options?: CommitOptions): Promise<BranchSummary> {
    return this.exclusively(async () => {
      const { commits, copy } = this;
      const { head, isNew } = await copy.retryAfterRepair(() => commits.commit(message, options));
      const [summary] = await Promise.all([commits.summaryAt(head), isNew && copy.showCommit(head)]);
      return summary;
    });
  }

  keepHead(): Promise<string> {
    return this.exclusively(() => this.commits.keepHead());
  }

  async refWithWork(): Promise<string | undefined> {
    const { branch, progress } = this.parts;
    return (await branch.tip())?.commit === progress.head ? this.branch : branch.refHolding(progress.head);
  }

  restoreBranch(): Promise<void> {
    return this.exclusively(() =>
      this.copy.retryAfterRepair(() => this.parts.branch.restore(this.parts.progress.head)),
    );
  }

  summary(): Promise<BranchSummary> {
    return this.exclusively(() => this.commits.summaryAt(this.parts.progress.head));
  }

  committedTree(): Promise<string> {
    return this.revisions.treeOf(this.parts.progress.committed);
  }

  committableTree(): Promise<string> {
    return this.exclusively(async () => (await this.commits.committable()).tree);
  }

  /** It skips the queue, so that checkpoints do not wait for it. */
  checkout(spec: CheckoutSpec): Promise<Copy> {
    return cleanCopy(this.parts, spec);
  }

  async keepingFiles(...[guest, spec, work]: Parameters<Workspace['keepingFiles']>): Promise<string[]> {
    return keepingFiles(this.parts, guest, spec.revision, work);
  }

  changes(from: string, to: string): Promise<FileChange[]> {
    return this.revisions.changes(from, to);
  }

  diff(only?: { paths?: string[]; stat?: boolean }): Promise<Readable> {
    return this.exclusively(async () => this.revisions.patch(this.base, (await this.commits.committable()).tree, only));
  }

  readFile(revision: string, path: string): Promise<Readable | undefined> {
    return this.revisions.readFile(revision, path);
  }

  apply(request: ApplyRequest): Promise<Applied> {
    return this.exclusively(() => applyToUser(this.parts, request));
  }

  undoApply(request: UndoRequest): Promise<Applied> {
    return this.exclusively(() => undoApply(this.parts, request));
  }

  recoverApply(): Promise<string | undefined> {
    return this.exclusively(() => recoverApply(this.parts));
  }

  saveArtifacts(paths: string[], signal: AbortSignal): Promise<string[]> {
    return this.exclusively(async () =>
      paths.length > 0 ? saveArtifacts(this.copy.requireCheckpoints().guest, paths, this.artifactsDir, signal) : [],
    );
  }

  uncommittedArtifacts(): Promise<string[]> {
    return this.exclusively(() => artifactsBeyond(this.parts.store, this.parts.progress.head));
  }

  download(to: string): Promise<string[]> {
    return this.exclusively(() => downloadArtifacts(this.artifactsDir, to, new Drafts(this.parts.storage.dir)));
  }

  async fork(spec: WorkspaceSpec): Promise<Workspace> {
    const commit = await this.exclusively(() => this.commits.commitDetached(`Work of ${this.branch} so far`));
    return new GitWorkspace(await forkFromCommit(this.parts, spec, commit));
  }

  async merge(child: Workspace, { markers }: { markers: boolean }): Promise<Applied> {
    const work = { branch: child.branch, startCommit: child.startCommit, head: (await child.summary()).head };
    return this.exclusively(() => mergeChild(this.parts, this.copy.requireCheckpoints(), work, markers));
  }

  hasMerged(branch: string): boolean {
    return Object.keys(this.parts.progress.merged).some((key) => key.startsWith(`${branch} `));
  }

  bundle(file: string): ReturnType<Workspace['bundle']> {
    return this.exclusively(async () => ({
      head: await this.parts.branch.bundle(resolve(file)),
      startCommit: await startForExport(this.parts),
    }));
  }

  discard(): Promise<void> {
    return this.exclusively(() => this.parts.branch.deleteIfAt(this.parts.origin.copiedCommit));
  }

  release(): Promise<void> {
    return this.exclusively(() => {
      this.copy.checkpoints = undefined;
      return releaseCopy(this.parts);
    });
  }

  discardInstalled(): Promise<void> {
    return this.exclusively(() => discardInstalled(this.parts));
  }

  private async changedSince(earlier: string): Promise<Omit<MergeSummary, 'conflicts'>> {
    const { head, snapshot } = this.parts.progress;
    return { ...(await this.commits.summaryAt(head)), snapshot, changed: await this.changes(earlier, snapshot) };
  }

  /** Runs work alone, and resolves once what it stored is on the disk. */
  private exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.queue(async () => {
      const result = await work();
      await this.parts.sync();
      return result;
    });
  }
}
