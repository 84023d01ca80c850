import { chmodSync, linkSync, lstatSync, mkdirSync, renameSync, rmdirSync, type Stats, unlinkSync } from 'node:fs';
import { link, lutimes, open, rm, symlink } from 'node:fs/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errnoOf, messageOf } from '../../protocol/errors';
import { childOf, foldersAbove, foldPath, nameOf, onDisk, parentOf } from '../../protocol/files/paths';
import { syncPaths } from '../../system/durable';
import { forEach } from '../parallel';
import { byPath, type Changes, type Folder, type Step } from './changes';
import { type DiskFile, isSameFile, UserTree } from './user-tree';

/** The user's folder no longer holds what was planned for. */
export class ChangedMeanwhile extends Error {
  constructor(readonly path: string) {
    super(`${path} changed while Sandporch was writing`);
  }
}

export class WriteFailure extends Error {
  constructor(
    readonly path: string,
    cause: unknown,
  ) {
    super(`Could not write ${path}: ${messageOf(cause).replace(/, \w+ '.*/s, '')}`, { cause });
  }
}

export interface WriterOptions {
  /** Where to keep a hard link to the file that a step replaces. */
  backupOf?(step: Step): string;
  /** Takes a step's failure, and the other steps go on. Without it the first failure stops them. */
  onFailure?(error: ChangedMeanwhile | WriteFailure): void;
}

/** Makes changes in the user's folder. Each file is replaced in one move, and only if it is still what was planned for. */
export class Writer {
  /** The steps that were made. */
  readonly done = new Set<Step>();
  private readonly tree: UserTree;
  private readonly draftPrefix: string;
  private readonly backups: { path: string; file: string; stats: Stats }[] = [];
  private drafts = 0;

  /** `id` is in every temporary name, so that those which a crash leaves can be found. */
  constructor(
    private readonly root: string,
    private readonly id: string,
    private readonly options: WriterOptions = {},
  ) {
    this.tree = new UserTree(root);
    this.draftPrefix = `.sandporch-${id}-`;
  }

  /** Resolves once the changes would survive a power cut. */
  async write({ steps, respelled, removedFolders, madeFolders }: Changes): Promise<void> {
    const sorted = steps.toSorted(byPath);
    for (const { from, to } of respelled) await this.attempt(to, () => this.respell(from, to));
    const renamed = new UserTree(this.root);
    const locate = (path: string): string => (respelled.length > 0 ? renamed.spell(path) : path);
    const located = sorted.map((step) => ({ step, path: step.before ? locate(step.path) : step.path }));
    const emptied = removedFolders.toSorted(byPath).map(({ path }) => locate(path));
    for (const { step, path } of located) if (!step.after) await this.attempt(path, () => this.remove(step, path));
    for (const path of emptied.reverse()) this.removeIfEmpty(path);
    for (const folder of madeFolders.toSorted(byPath)) await this.attempt(folder.path, () => this.makeFolder(folder));
    await forEach(located, async ({ step, path }) => step.after && this.attempt(path, () => this.place(step, path)));
    const paths = [
      ...steps.map(({ path }) => path),
      ...respelled.map(({ to }) => to),
      ...madeFolders.map(({ path }) => path),
    ];
    await syncPaths(
      [...new Set(paths.map(parentOf))].filter((path) => this.isFolder(path)).map((path) => this.at(path)),
    );
    // A program that had a file open before it was replaced writes into the old one.
    const late = this.backups.find(({ file, stats }) => !isUntouched(stats, lstatSync(file)));
    if (late) throw new ChangedMeanwhile(late.path);
  }

  /** Clears what a writer of these changes left when it was killed. */
  async sweep({ steps, respelled }: Changes): Promise<void> {
    for (const { from } of respelled) {
      const parking = this.backupPathFor(from);
      if (this.tree.stat(parking) && !this.tree.stat(from)) renameSync(this.at(parking), this.at(from));
    }
    for (const folder of new Set(steps.map(({ path }) => parentOf(path)))) {
      const drafts = [...this.tree.list(folder).keys()].filter((name) => name.startsWith(this.draftPrefix));
      for (const name of drafts) await rm(this.at(childOf(folder, name)), { force: true });
    }
  }

  private async attempt(path: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      const failure = error instanceof ChangedMeanwhile ? error : new WriteFailure(path, error);
      if (!this.options.onFailure) throw failure;
      this.options.onFailure(failure);
    }
    await nextTurn();
  }

  /** By way of a third name, since Linux does nothing when asked to rename a file to itself. */
  private respell(from: string, to: string): void {
    const tree = new UserTree(this.root);
    const path = tree.spell(from);
    if (!tree.isListed(path) || nameOf(path) !== nameOf(from) || tree.list(parentOf(path)).has(nameOf(to))) return;
    const parking = this.at(this.backupPathFor(path));
    renameSync(this.at(path), parking);
    renameSync(parking, this.at(childOf(parentOf(path), nameOf(to))));
  }

  /** Not a draft's name, since it holds the user's only copy. */
  private backupPathFor(path: string): string {
    return childOf(parentOf(path), `.sandporch-renaming-${foldPath(nameOf(path)).slice(0, 40)}-${this.id}`);
  }

  private remove(step: Step, path: string): void {
    this.requireUnchanged(step, path);
    unlinkSync(this.at(path));
    this.done.add(step);
  }

  private removeIfEmpty(folder: string): void {
    try {
      if (this.isFolder(folder)) rmdirSync(this.at(folder));
    } catch {
      // It holds something else.
    }
  }

  private makeFolder({ path, mode }: Folder): void {
    for (const folder of [...foldersAbove(path), path]) {
      if (this.isFolder(folder)) continue;
      if (this.isOccupied(folder)) throw new ChangedMeanwhile(folder);
      mkdirSync(this.at(folder), { mode: folder === path ? mode : undefined });
      // The user's umask narrows the mode that `mkdir` is given.
      if (folder === path && mode !== undefined) ifSupported(() => chmodSync(this.at(folder), mode & 0o7777));
    }
  }

  private async place(step: Step, path: string): Promise<void> {
    const [file, folder] = [step.after!, parentOf(path)];
    if (!this.isFolder(folder)) throw new ChangedMeanwhile(path);
    const [draft, target] = [this.at(childOf(folder, `${this.draftPrefix}${this.drafts++}`)), this.at(path)];
    try {
      if (!(step.source && (await reuse(step.source, draft)))) await writeDraft(draft, file, this.tree.stat(path));
      this.requireUnchanged(step, path);
      if (step.before || file.kind === 'link' || !linkNew(path, draft, target)) renameSync(draft, target);
      this.done.add(step);
    } finally {
      await rm(draft, { force: true }).catch(() => undefined);
    }
  }

  /** Fails unless the path holds what the step expects. The caller changes it at once, with no wait in between. */
  private requireUnchanged(step: Step, path: string): void {
    if (!step.before) {
      if (this.isOccupied(path) || !this.isFolder(parentOf(path))) throw new ChangedMeanwhile(path);
      return;
    }
    const stats = this.tree.stat(path);
    if (!stats || !isSameFile(this.tree.read(path), step.before)) throw new ChangedMeanwhile(path);
    const file = stats.isFile() ? this.options.backupOf?.(step) : undefined;
    if (file && ifSupported(() => linkSync(this.at(path), file))) this.backups.push({ path, file, stats });
    if (!isUntouched(stats, lstatSync(this.at(path), { throwIfNoEntry: false }))) throw new ChangedMeanwhile(path);
  }

  private isOccupied(path: string): boolean {
    return this.tree.stat(path) !== undefined && new UserTree(this.root).isListed(path);
  }

  private isFolder(path: string): boolean {
    return path === '' || this.tree.stat(path)?.isDirectory() === true;
  }

  private at(path: string): string | Buffer {
    return onDisk(this.root, path);
  }
}

async function writeDraft(draft: string | Buffer, { kind, content, mode }: DiskFile, replaced?: Stats): Promise<void> {
  if (kind === 'link') return symlink(content, draft);
  const file = await open(draft, 'wx', mode ?? (kind === 'executable' ? 0o777 : 0o666));
  try {
    await file.writeFile(content);
    // Only root can give a file away, and some disks have no owners or permissions.
    if (replaced?.isFile()) await file.chown(replaced.uid, replaced.gid).catch(() => undefined);
    if (mode !== undefined) await file.chmod(mode).catch(() => undefined);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** It gets today's time, or a build that saw the file in between would not notice. */
function reuse(source: string, draft: string | Buffer): Promise<boolean> {
  const now = new Date();
  return link(source, draft).then(
    () => lutimes(draft, now, now).then(() => true),
    () => false,
  );
}

/** Unlike a rename, a link never replaces a file that has just appeared. False on a disk that has no hard links. */
function linkNew(path: string, draft: string | Buffer, target: string | Buffer): boolean {
  try {
    linkSync(draft, target);
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') throw new ChangedMeanwhile(path);
    return false;
  }
}

function isUntouched(before: Stats, now: Stats | undefined): boolean {
  return (
    before.ino === now?.ino && before.mtimeMs === now.mtimeMs && before.size === now.size && before.mode === now.mode
  );
}

/** Says whether the disk could do it. */
function ifSupported(work: () => void): boolean {
  try {
    work();
    return true;
  } catch {
    return false;
  }
}
