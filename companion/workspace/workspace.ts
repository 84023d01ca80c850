import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { SandporchError } from '../protocol/errors';
import { obstacleAbove } from '../protocol/files/place';
import type { FileRecord } from '../protocol/files/records';
import type { GuestLink } from '../protocol/guest';
import type { StoreName } from '../protocol/guest/stores';
import type { Environment, FileChange } from '../protocol/shapes';
import { Drafts } from '../system/drafts';
import { removeTree } from '../system/remove';
import { applyToUser, recoverApply, undoApply } from './apply';
import { artifactsBeyond, downloadArtifacts, saveArtifacts } from './apply/artifacts';
import { baseOf, lacksBase } from './history/branch-base';
import { followBase, mergeBranchEdits } from './history/branch-edits';
import { checkOut } from './copy/checkout';
import { Checkpoints } from './history/checkpoints';
import { Commits } from './history/commits';
import { copyDependencies } from './copy/dependencies';
import { establishFromCommit } from './copy/from-commit';
import { findGaps } from './copy/gaps';
import { settingsFiles } from './copy/inner-git';
import { keepingFiles } from './history/keep-files';
import { findCopiedLocalEdits } from './copy/local-edits';
import { mergeChild } from './history/merge-child';
import { Parts, progressAt } from './parts';
import { removeLeftovers, repairOwnRepository, repairStorage, seemsWhole } from './history/repair';
import { readConfig } from './git/repository';
import { Revisions } from './history/revisions';
import { Storage } from './state';
import { gitForRepository } from './git/store';
import { isFile } from './git/trees';
import type {
  Applied,
  ApplyRequest,
  BranchSummary,
  CheckoutSpec,
  Copy,
  Followed,
  Past,
  Gap,
  HomeRequest,
  UndoRequest,
  Workspace,
  WorkspaceSpec,
} from './types';

/** Reopens a workspace that was made earlier, and repairs its storage if that is damaged. */
export async function openWorkspace(storageDir: string, env: Environment, past: Past = {}): Promise<Workspace> {
  const storage = new Storage(storageDir);
  const { origin, progress } = storage.read();
  storage.borrowFrom(origin.repository);
  await repairOwnRepository(origin, env);
  const config = await readConfig(gitForRepository(origin.repository, storage, env));
  const parts = new Parts(storage, origin, progress, config, env);
  if (past.onRepair) parts.onRepair = past.onRepair;
  try {
    if (progress.isGuessed || !(await seemsWhole(parts))) await repairStorage(parts);
    if (!origin.localEdits) parts.amendOrigin({ localEdits: await findCopiedLocalEdits(parts.store, origin.root) });
  } catch (error) {
    await parts.store.close();
    throw error;
  }
  return new GitWorkspace(parts).knowing(past);
}

export function createChildWorkspace(spec: WorkspaceSpec, parent: Workspace): Promise<Workspace> {
  return parent.fork(spec);
}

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
  private checkpoints?: Checkpoints;
  /** The last commit whose objects the guest has, if it cannot borrow them. */
  private sentHead?: string;
  private earlierSnapshots: string[] = [];
  private last: Promise<unknown> = Promise.resolve();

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

  knowing({ snapshots, onRepair }: Past): this {
    if (snapshots) this.earlierSnapshots = snapshots;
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
    return this.inTurn(async () => {
      const { origin, progress } = this.parts;
      await this.parts.history.include(progress.head, signal);
      if (!progress.released) return;
      this.parts.record({ released: false });
      await copyDependencies({ from: origin.root, to: this.copyDir, folders: origin.dependencies, signal });
    });
  }

  track(guest: GuestLink, ownCopy = false): Promise<void> {
    const tracked = this.queued(async () => {
      if (this.parts.isUsed) await repairStorage(this.parts);
      const checkpoints = new Checkpoints(this.parts, guest);
      const { origin, progress } = this.parts;
      this.sentHead = ownCopy ? origin.copiedCommit : undefined;
      const { lagged, repaired } = await checkpoints.begin(
        ownCopy,
        this.checkpoints ? undefined : this.earlierSnapshots,
      );
      if (repaired && !ownCopy) await this.renewInnerGit(checkpoints).catch(() => undefined);
      else if (lagged && progress.head !== origin.copiedCommit) await this.showCommit(checkpoints, progress.head);
      // The first release gave a copy refs from beyond its own history, which now lead nowhere.
      if (!origin.manifests && !ownCopy) await checkpoints.write(await this.parts.history.refsFiles());
      this.checkpoints = checkpoints;
    });
    // There is no work to lose yet, so a start does not wait for the disk.
    this.inTurn(async () => undefined).catch(() => undefined);
    return tracked;
  }

  trackAgain(isClean: boolean): Promise<void> {
    return this.inTurn(() => this.tracking().beginAgain(isClean));
  }

  checkpoint({ full = false } = {}): ReturnType<Workspace['checkpoint']> {
    return this.inTurn(() => this.repairing(() => this.tracking().take(full)));
  }

  restore(snapshot: string): Promise<string[]> {
    return this.inTurn(() => this.tracking().restore(snapshot));
  }

  async followBranch(): Promise<Followed | undefined> {
    const { parts } = this;
    const movedTo = async (): Promise<string | undefined> => {
      const tip = await parts.branch.tip();
      return tip?.commit === parts.progress.head && !lacksBase(parts) ? undefined : tip?.commit;
    };
    // Mostly it has not, and then nobody waits for a turn.
    if (!(await movedTo())) return undefined;
    return this.inTurn(async () => {
      const head = await movedTo();
      if (!head) return undefined;
      const { checkpoints } = this;
      const earlier = parts.progress.snapshot;
      await checkpoints?.take(true);
      await parts.branch.keep(head, parts.progress.head);
      const { snapshot, committed, adopted, conflicts } = await mergeBranchEdits(parts, head);
      const moved = { ...(await followBase(parts, head)), snapshot, committed, adopted, head };
      await checkpoints?.writeSnapshot(snapshot);
      parts.record({ ...moved, ...(!checkpoints && { lagging: parts.laggingFromNow() }) });
      await checkpoints?.watch();
      if (checkpoints) await this.showCommit(checkpoints, head).catch(() => undefined);
      const changed = await this.changes(earlier, snapshot);
      return { ...(await this.commits.summaryAt(head)), snapshot, changed, conflicts };
    });
  }

  commit(message: string): Promise<BranchSummary> {
    return this.inTurn(async () => {
      const { commits, checkpoints } = this;
      const { head, isNew } = await this.repairing(() => commits.commit(message));
      const shown = isNew && checkpoints && this.showCommit(checkpoints, head);
      // The work is safe, whatever has become of the copy's own repository.
      const [summary] = await Promise.all([commits.summaryAt(head), shown && shown.catch(() => undefined)]);
      return summary;
    });
  }

  async refWithWork(): Promise<string | undefined> {
    const { branch, progress } = this.parts;
    return (await branch.tip())?.commit === progress.head ? this.branch : branch.refHolding(progress.head);
  }

  restoreBranch(): Promise<void> {
    const { parts } = this;
    const restore = async (): Promise<void> => {
      if (await parts.branch.tip()) return;
      await parts.branch.admit(parts.progress.head);
      await parts.branch.move(undefined, parts.progress.head);
    };
    return this.inTurn(() => this.repairing(restore));
  }

  summary(): Promise<BranchSummary> {
    return this.inTurn(() => this.commits.summaryAt(this.parts.progress.head));
  }

  committedTree(): Promise<string> {
    return this.revisions.treeOf(this.parts.progress.committed);
  }

  committableTree(): Promise<string> {
    return this.inTurn(async () => (await this.commits.committable()).tree);
  }

  /** It takes no turn, so that checkpoints do not wait for it. */
  async checkout(spec: CheckoutSpec): Promise<Copy> {
    const { store, origin, progress, history } = this.parts;
    const isCommit = spec.revision !== (await store.trees.idOf(spec.revision));
    const head = isCommit ? spec.revision : progress.head;
    await checkOut(this.parts, origin, { ...spec, head });
    const packHistory = async (signal: AbortSignal): Promise<string> => {
      await history.addTo(spec.into, head);
      return history.forSending(signal);
    };
    const fillHome: Copy['fillHome'] = (request) => this.parts.home.fill(request, spec.revision);
    const { objectDirs, dependencies } = this;
    return { copyDir: spec.into, objectDirs, dependencies, packHistory, fillHome };
  }

  async keepingFiles(...[guest, spec, work]: Parameters<Workspace['keepingFiles']>): Promise<string[]> {
    return keepingFiles(this.parts, guest, spec.revision, work);
  }

  changes(from: string, to: string): Promise<FileChange[]> {
    return this.revisions.changes(from, to);
  }

  diff(): Promise<Readable> {
    return this.inTurn(async () => {
      const { tree } = await this.commits.committable();
      const git = this.parts.store.git.with({ settings: ['core.quotePath=false'] });
      return git.stream([
        'diff-tree',
        '-r',
        '--patch',
        '--find-renames',
        '--no-ext-diff',
        '--no-textconv',
        this.base,
        tree,
      ]);
    });
  }

  async readFile(revision: string, path: string): Promise<Readable | undefined> {
    const { store, progress } = this.parts;
    const entry = await store.trees.find(revision, path);
    const isOutdated = revision === progress.snapshot && progress.unsaved.some((held) => held.path === path);
    if (!isFile(entry) || isOutdated) return undefined;
    const pieces = store.large.hasContent(entry.id) ? store.large.read(entry.id) : [await store.loadFile(path, entry)];
    return Readable.from(pieces, { objectMode: false });
  }

  apply(request: ApplyRequest): Promise<Applied> {
    return this.inTurn(() => applyToUser(this.parts, request));
  }

  undoApply(request: UndoRequest): Promise<Applied> {
    return this.inTurn(() => undoApply(this.parts, request));
  }

  recoverApply(): Promise<string | undefined> {
    return this.inTurn(() => recoverApply(this.parts));
  }

  saveArtifacts(paths: string[], signal: AbortSignal): Promise<string[]> {
    return this.inTurn(async () =>
      paths.length > 0 ? saveArtifacts(this.tracking().guest, paths, this.artifactsDir, signal) : [],
    );
  }

  uncommittedArtifacts(): Promise<string[]> {
    return this.inTurn(() => artifactsBeyond(this.parts.store, this.parts.progress.head));
  }

  download(to: string): Promise<string[]> {
    return this.inTurn(() => downloadArtifacts(this.artifactsDir, to, new Drafts(this.parts.storage.dir)));
  }

  async fork(spec: WorkspaceSpec): Promise<Workspace> {
    const { store, origin } = this.parts;
    const startCommit = await this.inTurn(() => this.commits.commitAside(`Work of ${this.branch} so far`));
    const own = { branch: spec.branch, startCommit, copiedCommit: startCommit, conflict: undefined };
    const dependencies = spec.copyDependencies ? origin.dependencies : [];
    const storage = new Storage(spec.storageDir).make();
    storage.borrowFrom(origin.repository);
    const parts = new Parts(
      storage,
      { ...origin, ...own, dependencies },
      progressAt(startCommit),
      store.config,
      spec.env,
    );
    await parts.branch.keep(startCommit);
    await establishFromCommit(parts, spec.signal);
    return new GitWorkspace(parts);
  }

  async merge(child: Workspace, { markers }: { markers: boolean }): Promise<Applied> {
    const work = { branch: child.branch, startCommit: child.startCommit, head: (await child.summary()).head };
    return this.inTurn(() => mergeChild(this.parts, this.tracking(), work, markers));
  }

  hasMerged(branch: string): boolean {
    return Object.keys(this.parts.progress.merged).some((key) => key.startsWith(`${branch} `));
  }

  bundle(file: string): Promise<{ head: string }> {
    return this.inTurn(async () => ({ head: await this.parts.branch.bundle(resolve(file)) }));
  }

  discard(): Promise<void> {
    return this.inTurn(() => this.parts.branch.deleteIfAt(this.parts.origin.copiedCommit));
  }

  release(): Promise<void> {
    return this.inTurn(async () => {
      const { store, origin, progress } = this.parts;
      this.checkpoints = undefined;
      await Promise.all([store.close(), this.parts.history.remove()]);
      await removeLeftovers(this.parts.storage);
      if (progress.released) return;
      this.parts.record({ released: true });
      for (const folder of origin.dependencies) {
        if ((await obstacleAbove(this.copyDir, folder)) === undefined) await removeTree(join(this.copyDir, folder));
      }
    });
  }

  /** What damaged a copy's files has damaged its own repository too. */
  private async renewInnerGit(checkpoints: Checkpoints): Promise<void> {
    const { parts } = this;
    await this.showCommit(checkpoints, parts.progress.head);
    // Each sandbox's launch writes where its objects are.
    const files = Object.entries(settingsFiles(parts, parts.origin)).filter(([path]) => !path.startsWith('objects/'));
    const settings = files.map(([path, text]): FileRecord => ({
      path: `.git/${path}`,
      kind: 'file',
      content: Buffer.from(text),
    }));
    await checkpoints.write([...settings, ...(await parts.history.refsFiles())]);
  }

  /** Moves the copy's own repository to a commit. */
  private async showCommit(checkpoints: Checkpoints, head: string): Promise<void> {
    const { history } = this.parts;
    if (this.sentHead) {
      await checkpoints.write(history.between(this.sentHead, head));
      this.sentHead = head;
    } else {
      await history.include(head);
    }
    await checkpoints.write(await this.commits.innerGitAt(head));
  }

  /** Tries once more if the cause of a failure was damaged storage or a pruned repository. */
  private async repairing<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const isFromGit = error instanceof SandporchError && ['git', 'not-found'].includes(error.code);
      if (!isFromGit || !(await repairStorage(this.parts))) throw error;
      if (this.needsRescan) await this.checkpoints?.rescan();
      return work();
    }
  }

  /** What the work has stored is on the disk when this resolves. */
  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.queued(async () => {
      const result = await work();
      await this.parts.sync();
      return result;
    });
  }

  private queued<T>(work: () => Promise<T>): Promise<T> {
    const done = this.last.then(work);
    this.last = done.catch(() => undefined);
    return done;
  }

  private tracking(): Checkpoints {
    if (this.checkpoints) return this.checkpoints;
    throw new SandporchError('ended', 'The session has no sandbox now. Resume it first.');
  }
}
