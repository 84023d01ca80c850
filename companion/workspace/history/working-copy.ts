import { SandporchError } from '../../protocol/errors';
import type { FileRecord } from '../../protocol/files/records';
import type { GuestLink } from '../../protocol/guest';
import { settingsFiles } from '../copy/inner-git';
import type { Parts } from '../parts';
import { Checkpoints } from './checkpoints';
import type { Commits } from './commits';
import { repairStorage } from './repair';

/** The working copy as a guest sees it: its checkpoints, and its own throwaway repository. */
export class WorkingCopy {
  /** Present while a guest watches the copy. */
  checkpoints?: Checkpoints;
  /** The latest few snapshots in the session's log, from before this companion opened it. */
  earlierSnapshots: string[] = [];
  /** The last commit whose objects the guest was sent, if it cannot borrow them from the host. */
  private sentHead?: string;

  constructor(
    private readonly parts: Parts,
    private readonly commits: Commits,
  ) {}

  requireCheckpoints(): Checkpoints {
    if (this.checkpoints) return this.checkpoints;
    throw new SandporchError('ended', 'The session has no sandbox now. Resume it first.');
  }

  async attach(guest: GuestLink, ownCopy: boolean): Promise<void> {
    const { parts } = this;
    if (parts.isUsed) await repairStorage(parts);
    const checkpoints = new Checkpoints(parts, guest);
    const { origin, progress } = parts;
    this.sentHead = ownCopy ? origin.copiedCommit : undefined;
    const earlier = this.checkpoints ? undefined : this.earlierSnapshots;
    const { lagged, repaired } = await checkpoints.begin(ownCopy, earlier);
    if (repaired && !ownCopy) await this.rebuildInnerGit(checkpoints).catch(() => undefined);
    else if ((lagged && progress.head !== origin.copiedCommit) || progress.base || progress.innerGitLags)
      await this.moveInnerGit(checkpoints, progress.head);
    // Version 0.1.0 gave a copy refs from beyond its own history, which now lead nowhere.
    if (!origin.manifests && !ownCopy) await checkpoints.write(await parts.history.refsFiles());
    this.checkpoints = checkpoints;
  }

  /** Moves the copy's own repository to a commit. The work is safe without that, so it may wait for the next guest. */
  async showCommit(head: string): Promise<void> {
    const putOff = (): void => void this.parts.record({ innerGitLags: true });
    if (this.checkpoints) await this.moveInnerGit(this.checkpoints, head).catch(putOff);
    else putOff();
  }

  /** Tries once more if the cause of a failure was damaged storage or a pruned repository. */
  async retryAfterRepair<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const isFromGit = error instanceof SandporchError && ['git', 'not-found'].includes(error.code);
      if (!isFromGit || !(await repairStorage(this.parts))) throw error;
      if (this.parts.progress.needsRescan) await this.checkpoints?.rescan();
      return work();
    }
  }

  /** A crash that damaged a copy's files may have damaged its `.git` too. */
  private async rebuildInnerGit(checkpoints: Checkpoints): Promise<void> {
    const { parts } = this;
    await this.moveInnerGit(checkpoints, parts.progress.head);
    // Each sandbox's launch writes where its objects are.
    const files = Object.entries(settingsFiles(parts, parts.origin)).filter(([path]) => !path.startsWith('objects/'));
    const settings = files.map(([path, text]): FileRecord => ({
      path: `.git/${path}`,
      kind: 'file',
      content: Buffer.from(text),
    }));
    await checkpoints.write([...settings, ...(await parts.history.refsFiles())]);
  }

  private async moveInnerGit(checkpoints: Checkpoints, head: string): Promise<void> {
    const { history } = this.parts;
    const { merging, base } = this.parts.progress;
    for (const commit of merging ? [head, merging.tip] : [head]) {
      if (this.sentHead) await checkpoints.write(history.between(this.sentHead, commit));
      else await history.include(commit);
    }
    this.sentHead &&= head;
    await checkpoints.write(await this.commits.innerGitAt(head));
    if (base && (await history.moveBranches(head))) await checkpoints.write(await history.refsFiles());
    if (this.parts.progress.innerGitLags) this.parts.record({ innerGitLags: undefined });
  }
}
