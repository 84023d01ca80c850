import { existsSync } from 'node:fs';
import { copyFile, readFile, rm } from 'node:fs/promises';
import { SandporchError } from '../../protocol/errors';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import type { HeldBack } from '../../protocol/shapes';
import { baseOf } from './branch-base';
import { findUnresolved } from './conflicts';
import { mergeTrees } from '../git/merge';
import type { Merge } from '../state';
import { HoldBack } from './hold-back';
import { headFiles, MERGE_HEAD_FILE } from '../copy/inner-git';
import type { Parts } from '../parts';
import { asChange, asEdits, type Edits, isSame } from '../git/trees';
import type { BranchSummary, CommitOptions } from '../types';

/** Turns snapshots into commits on the session's branch. */
export class Commits {
  private readonly holdBack: HoldBack;

  constructor(private readonly parts: Parts) {
    this.holdBack = new HoldBack(parts.store, parts.origin.localEdits);
  }

  /** The latest snapshot, with each file that is held back as it was last committed. */
  async committable(): Promise<{ tree: string; heldBack: HeldBack[] }> {
    const { store, origin, progress } = this.parts;
    const { committed, unsaved } = progress;
    const snapshot = progress.rewriting?.from ?? progress.snapshot;
    const held: HeldBack[] = [];
    const reverted: Edits = new Map();
    for (const one of await this.holdBack.among(
      await store.trees.compare(progress.base?.tree ?? origin.copiedCommit, snapshot),
    )) {
      const entry = await store.trees.find(committed, one.path);
      // The user may have committed it themselves.
      if (isSame(entry, await store.trees.find(snapshot, one.path))) continue;
      held.push(one);
      reverted.set(one.path, entry);
    }
    const heldBack = [...held, ...unsaved.filter(({ path }) => !reverted.has(path))];
    return {
      tree: await store.trees.edit(snapshot, reverted),
      heldBack: heldBack.sort((a, b) => (a.path < b.path ? -1 : 1)),
    };
  }

  async commit(message: string, { isDraft, rewords }: CommitOptions = {}): Promise<{ head: string; isNew: boolean }> {
    const { store, branch, progress } = this.parts;
    const { trees } = store;
    if (progress.needsRescan) throw new SandporchError('failed', 'The working copy has to be read again first.');
    const [{ tree, heldBack }, tip] = await Promise.all([this.committable(), branch.tip()]);
    // Only what is new is laid on the branch, so that a commit which has not been followed yet keeps its other files.
    const parent = tip?.commit ?? progress.head;
    const edits = asEdits(await trees.compare(progress.committed, tree));
    const { merging } = progress;
    if (merging) {
      branch.requireMovable(tip);
      await branch.restore(parent);
      const merged = await mergeTrees(store, { base: progress.head, yours: merging.tree, theirs: parent });
      const head = await this.commitMerge({ ...merging, tree: await trees.edit(merged, edits) }, parent);
      this.parts.record({ head, committed: tree, heldBack, merging: undefined, draft: await this.ifUnresolved(head) });
      return { head, isNew: true };
    }
    const next = await trees.edit(parent, edits);
    const isNew = next !== (await trees.idOf(parent));
    if (isNew) branch.requireMovable(tip);
    if (isNew && !tip) await branch.copyToRepository(parent);
    const replaces = (isNew || rewords) && tip && !tip.checkedOutAt && (await this.isReplaceable(tip.commit));
    let head = parent;
    if (replaces) head = await this.replace(parent, next, message);
    else if (isNew) head = await branch.makeCommit(next, parent, message);
    // A branch that the user deleted comes back only for new work.
    if (head !== parent) await branch.move(tip?.commit, head);
    const isOwn = replaces ? !(await branch.parentsOf(parent)).includes(head) : isNew;
    const isMerge = replaces && (await branch.parentsOf(head)).length > 1;
    const draft = isMerge ? await this.ifUnresolved(head) : isOwn ? (isDraft ? head : undefined) : progress.draft;
    this.parts.record({ head, committed: tree, heldBack, draft });
    return { head, isNew: head !== parent };
  }

  async keepHead(): Promise<string> {
    const { branch, progress } = this.parts;
    if (progress.draft) this.parts.record({ draft: undefined });
    return (await branch.tip())?.commit ?? progress.head;
  }

  /** A merge with conflict markers is a draft, so that no such commit stays in the history. */
  private async ifUnresolved(head: string): Promise<string | undefined> {
    const { store, progress } = this.parts;
    return (await findUnresolved(store, head, progress.conflicts)).length > 0 ? head : undefined;
  }

  private async isReplaceable(tip: string): Promise<boolean> {
    const { branch, progress } = this.parts;
    return tip === progress.draft && !branch.isBeingRebased() && !(await branch.isHeldElsewhere(tip));
  }

  /** A commit in the place of `draft`, or its parent if all of its changes have been taken back. */
  private async replace(draft: string, tree: string, message: string): Promise<string> {
    const { store, branch } = this.parts;
    const parents = await branch.parentsOf(draft);
    const [first, merged] = parents;
    if (merged)
      return branch.makeCommit(
        tree,
        first,
        await store.git.text(['log', '-1', '--no-show-signature', '--format=%B', draft]),
        merged,
      );
    const isEmpty = first !== undefined && tree === (await store.trees.idOf(first));
    return isEmpty ? first : branch.makeCommit(tree, first, message);
  }

  /** Moves the branch from `parent` to a merge commit, or straight to `tip` if it has nothing of its own. */
  async commitMerge({ tip, tree, message }: Merge, parent: string): Promise<string> {
    const { store, branch } = this.parts;
    await branch.copyToRepository(tip);
    const isFastForward =
      tree === (await store.trees.idOf(tip)) && (await store.git.answer(['merge-base', parent, tip])) === parent;
    const head = isFastForward ? tip : await branch.makeCommit(tree, parent, message, tip);
    await branch.move(parent, head);
    return head;
  }

  /** A commit of what `commit` would take, which the branch does not move to. */
  async commitDetached(message: string): Promise<string> {
    const { store, branch, progress } = this.parts;
    const { tree } = await this.committable();
    await branch.copyToRepository(progress.head);
    return tree === (await store.trees.idOf(progress.head))
      ? progress.head
      : branch.makeCommit(tree, progress.head, message);
  }

  async summaryAt(head: string): Promise<BranchSummary> {
    const { store, branch, progress } = this.parts;
    const base = baseOf(this.parts);
    const [own, differences] = await Promise.all([
      branch.commitsBetween(base.commits, head),
      store.trees.compare(base.tree, head),
    ]);
    // The base branch may have merged all of them.
    const commits = own.length === 0 && differences.length > 0 ? [head] : own;
    const unresolved = await findUnresolved(store, head, progress.conflicts);
    return { head, commits, files: differences.map(asChange), heldBack: progress.heldBack, unresolved };
  }

  /** The files that move the copy's own repository to a commit, so that `git status` and `git log` there are true. */
  async innerGitAt(head: string): Promise<FileRecord[]> {
    const { store, storage, origin, progress } = this.parts;
    const { merging } = progress;
    const draft = `${storage.indexFile}.new`;
    await rm(`${draft}.lock`, { force: true });
    await (existsSync(storage.indexFile) ? copyFile(storage.indexFile, draft) : rm(draft, { force: true }));
    await store.updateIndex(draft, asEdits(await store.trees.compare(origin.copiedCommit, await this.staged(head))));
    const files = Object.entries({ ...headFiles(origin.branch, head), '.git/index': await readFile(draft) });
    if (merging) files.push([MERGE_HEAD_FILE, Buffer.from(`${merging.tip}\n`)]);
    const records = files.map(([path, content]): FileRecord => ({ path, kind: 'file', content: Buffer.from(content) }));
    const wasMerging = !merging && (origin.conflict ?? progress.conflicts);
    return wasMerging ? [...records, { path: MERGE_HEAD_FILE, kind: 'deleted', content: NO_CONTENT }] : records;
  }

  /** What the copy's index holds. In a merge that is all but the conflicts, so that `git diff` shows just those. */
  private async staged(head: string): Promise<string> {
    const { trees } = this.parts.store;
    const { merging, conflicts = [] } = this.parts.progress;
    if (!merging) return head;
    const edits: Edits = new Map();
    for (const { file } of conflicts) edits.set(file, await trees.find(head, file));
    return trees.edit(merging.tree, edits);
  }
}
