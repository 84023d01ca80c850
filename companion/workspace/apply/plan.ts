import { join } from 'node:path';
import { foldersAbove, foldPath, isSafePath, isWithin, nameOf } from '../../protocol/files/paths';
import { baseOf } from '../history/branch-base';
import { forEach } from '../parallel';
import type { Parts } from '../parts';
import { type Edits, type Entry, isFile, isSame } from '../git/trees';
import type { ApplyRequest } from '../types';
import { type Changes, findBlocked, foldersFor, type Step } from './changes';
import { type ConflictCause, FileMerger, type UserFile } from './file-merger';
import { RenameFinder } from './renames';
import { selectPaths } from './selection';
import { UserRepository } from './user-repository';
import { isSameFile, replacing, UserTree } from './user-tree';

export interface Plan {
  changes: Changes;
  /** What is written, deleted or renamed, by the branch's names. */
  files: string[];
  conflicts: Map<string, ConflictCause>;
  /** Conflicts that leave the user's side as it is. */
  unmarked: string[];
  /** Files from which the user has taken all that they were given, and which do not get it again. */
  takenOut: string[];
  /** Files that lose lines which git does not see. */
  droppedHidden: string[];
  /** The new names of files that the user has renamed, and that get the work there. */
  followed: Map<string, string>;
  /** The tree of what the user has been given, once the changes are made. */
  applied: string;
}

/** One file of the session's work. */
interface Item {
  path: string;
  /** Its earlier name, if the session changed only the spelling and the user's disk takes both for one. */
  oldPath?: string;
  start?: Entry;
  given?: Entry;
  theirs?: Entry;
}

interface ReadItem extends Item {
  user: UserFile;
  /** It had part of the work, and has none now. */
  isTakenOut: boolean;
}

/** Works out what an apply would do, and writes nothing to the user's folder. `clashes` are names that the disk refused. */
export function planApply(parts: Parts, request: ApplyRequest, clashes: Set<string>): Promise<Plan> {
  return new Planner(parts, request, clashes).plan();
}

class Planner {
  private readonly tree: UserTree;
  private readonly repository: UserRepository;
  private readonly merger: FileMerger;
  private readonly renames: RenameFinder;
  private readonly conflicts = new Map<string, ConflictCause>();
  private readonly droppedHidden: string[] = [];
  /** The files that take the session's change, each with the write that this needs, if any. */
  private readonly accepted = new Map<ReadItem, Step | undefined>();

  constructor(
    private readonly parts: Parts,
    private readonly request: ApplyRequest,
    private readonly clashes: Set<string>,
  ) {
    this.tree = new UserTree(parts.origin.root);
    this.repository = new UserRepository(parts);
    this.merger = new FileMerger(parts, this.tree, this.repository);
    this.renames = new RenameFinder(parts, this.tree, this.repository);
  }

  async plan(): Promise<Plan> {
    const { store, origin } = this.parts;
    const received = await this.repository.received();
    const items: ReadItem[] = [];
    await forEach(await this.listItems(received), async (item) => {
      if (this.isWritable(item.path)) items.push(await this.read(item, received));
      else this.conflicts.set(item.path, 'unsafe');
    });
    const startsOver = this.request.again === true || wasDiscarded(items);
    await forEach(items, (item) => this.merge(item, startsOver));
    this.refuseBlocked();

    const steps = [...this.accepted.values()].filter((step) => step !== undefined);
    const renamed = [...this.accepted.keys()].filter(({ oldPath }) => oldPath !== undefined);
    const respelled = await this.respellings(renamed);
    const given: Edits = new Map(renamed.map(({ oldPath }) => [oldPath!, undefined]));
    for (const { path, theirs } of this.accepted.keys()) given.set(path, theirs);
    const isMoved = ({ oldPath, path }: Item): boolean =>
      oldPath !== undefined && respelled.some(({ to }) => isWithin(path, to));
    const files = [...this.accepted].flatMap(([item, step]) =>
      isMoved(item) ? [item.oldPath!, item.path] : step ? [item.user.path] : [],
    );
    return {
      changes: { steps, respelled, ...foldersFor(this.tree, steps, origin.subfolder) },
      files: files.sort(),
      conflicts: this.conflicts,
      unmarked: [...this.conflicts.keys()].filter((path) => !given.has(path)).sort(),
      takenOut: startsOver ? [] : items.flatMap(({ path, isTakenOut }) => (isTakenOut ? path : [])).sort(),
      droppedHidden: this.droppedHidden.sort(),
      followed: new Map(
        [...this.accepted].flatMap(([{ path, user }, step]) => (step && user.path !== path ? [[path, user.path]] : [])),
      ),
      applied: await store.trees.edit(received, given),
    };
  }

  private async listItems(received: string): Promise<Item[]> {
    const { store, origin, progress } = this.parts;
    const revisions = [baseOf(this.parts).tree, received, progress.head];
    const differences = [
      ...(await store.trees.compare(revisions[0], progress.head)),
      ...(await store.trees.compare(received, progress.head)),
    ];
    const all: Item[] = [];
    for (const path of new Set(differences.map((difference) => difference.path))) {
      const entries = await Promise.all(revisions.map((revision) => store.trees.find(revision, path)));
      const [start, given, theirs] = entries.map((entry) => (isFile(entry) ? entry : undefined));
      if (start ?? given ?? theirs) all.push({ path, start, given, theirs });
    }
    const items = this.joinRespelled(all);
    const { files, cwd } = this.request;
    if (!files) return items;
    const chosen = selectPaths(
      all.map(({ path }) => path),
      files,
      origin,
      cwd,
    );
    return items.filter(({ path, oldPath = path }) => chosen.has(path) || chosen.has(oldPath));
  }

  /** A deleted name and a new one that lead to one file on the disk are a rename. Deleting would take the new with it. */
  private joinRespelled(items: Item[]): Item[] {
    const deleted = new Map<string, Item>();
    const safe = items.filter(({ path }) => isSafePath(path));
    for (const item of safe) {
      const place = item.theirs ? undefined : this.tree.spell(item.path);
      if (place !== undefined && (item.given || !deleted.has(place))) deleted.set(place, item);
    }
    const joined = new Set(items);
    for (const item of deleted.size > 0 ? safe : []) {
      const old = item.theirs && deleted.get(this.tree.spell(item.path));
      // If the user has both names, they are two files that this disk cannot tell apart.
      if (!old || (old.given && item.given) || !joined.delete(old)) continue;
      Object.assign(item, { oldPath: old.path, start: item.start ?? old.start, given: item.given ?? old.given });
    }
    return [...joined];
  }

  private isWritable(path: string): boolean {
    const { root, repository } = this.parts.origin;
    return isSafePath(path) && !isWithin(foldPath(join(root, path)), foldPath(repository.commonDir));
  }

  private async read(item: Item, received: string): Promise<ReadItem> {
    const { start, given, theirs } = item;
    const user = (await this.isAnotherFile(item, received)) ? { path: item.path } : await this.readWhereItIs(item);
    const isTakenOut = !isSame(start, given) && !isSame(user.entry, theirs);
    // However the user resolves conflict markers, they have had the work.
    const lacksWork = async (): Promise<boolean> =>
      this.parts.progress.marked?.includes(item.path)
        ? isSame(user.entry, start)
        : this.merger.lacksChange(user, start, given);
    return { ...item, user, isTakenOut: isTakenOut && (await lacksWork()) };
  }

  /** A file that the session has changed is followed to the name that the user gave it. */
  private async readWhereItIs({ path, oldPath, start, given, theirs }: Item): Promise<UserFile> {
    const user = await this.merger.read(path, [given, start, theirs]);
    const isMissing = !user.disk && !user.entry && theirs && oldPath === undefined;
    const moved = isMissing && (await this.renames.find(path, given));
    return moved && this.isWritable(moved) ? this.merger.read(moved, [given, start, theirs]) : user;
  }

  /** Whether the path leads to a different file of the project, whose name the disk takes for the same. */
  private async isAnotherFile({ path, oldPath }: Item, received: string): Promise<boolean> {
    const { store, progress } = this.parts;
    const place = this.tree.spell(path);
    if (place === path || oldPath !== undefined) return false;
    for (const name of [place, path.replace(/[^/]+$/, () => nameOf(place))].filter((name) => name !== path)) {
      if ((await store.trees.find(received, name)) ?? (await store.trees.find(progress.head, name))) return true;
    }
    return false;
  }

  private async merge(item: ReadItem, startsOver: boolean): Promise<void> {
    const { path, user, start, given, theirs, isTakenOut } = item;
    if (this.clashes.has(path)) return void this.conflicts.set(path, 'same-name');
    // What the session has taken back since must go, also when starting over.
    const isFromStart = startsOver && (isTakenOut || (this.request.again && isSame(given, theirs)));
    const { write, conflict, dropsHidden } =
      this.request.again && !isFromStart
        ? await this.mergeAgain(item)
        : await this.merger.merge(user, isFromStart ? start : given, theirs);
    const cause = conflict === 'edited' && !user.entry ? 'missing' : conflict;
    if (cause) this.conflicts.set(path, isTakenOut && !startsOver && isSame(user.entry, start) ? 'taken-out' : cause);
    if (conflict && !write) return;
    if (dropsHidden) this.droppedHidden.push(path);
    const { disk: before } = user;
    const after = write?.file && replacing(before, write.file);
    const step = { path: before ? this.tree.spell(user.path) : path, before, after };
    this.accepted.set(item, write && !isSameFile(before, after) ? step : undefined);
  }

  /** Merges from the start a file that the session has changed since it was given. */
  private mergeAgain({ user, start, given, theirs }: ReadItem): ReturnType<FileMerger['merge']> {
    return this.merger.merge(user, isSame(user.entry, given) || isSame(start, theirs) ? given : start, theirs);
  }

  private refuseBlocked(): void {
    const blocked = findBlocked(
      this.tree,
      [...this.accepted.values()].filter((step) => step !== undefined),
    );
    for (const [item, step] of this.accepted) {
      if (!step || !blocked.has(step)) continue;
      this.accepted.delete(item);
      const isAlias = nameOf(this.tree.spell(item.path)) !== nameOf(item.path);
      this.conflicts.set(item.path, isAlias ? 'same-name' : 'in-the-way');
    }
  }

  /** A folder takes its new spelling only if the branch has nothing left under the old. Outer ones come first. */
  private async respellings(renamed: Item[]): Promise<Changes['respelled']> {
    const { store, progress } = this.parts;
    const found = new Map<string, string>();
    for (const { path, oldPath = path } of renamed) {
      const [old, onDisk, wanted] = [oldPath, this.tree.spell(path), path].map((one) => [...foldersAbove(one), one]);
      for (const [depth, to] of wanted!.entries()) {
        const [was, from] = [old![depth]!, onDisk![depth]!];
        const isWanted = nameOf(was) !== nameOf(to) && nameOf(from) === nameOf(was);
        if (isWanted && !(await store.trees.has(progress.head, was))) found.set(to, from);
      }
    }
    return [...found].map(([to, from]) => ({ from, to })).sort((a, b) => a.to.length - b.to.length);
  }
}

/**
 * Whether the user has thrown the earlier applies away, so that they want all of the work. Anything less is an edit of
 * theirs, and stays. If there is nothing new, the request can mean nothing else, so less evidence will do: the user may
 * have edited since, and `git checkout .` leaves new files behind.
 */
function wasDiscarded(items: ReadItem[]): boolean {
  const earlier = items.filter(({ start, given }) => !isSame(start, given));
  // Taking the work out of a single file is as likely the deleting of one line.
  if (items.some(({ given, theirs }) => !isSame(given, theirs)))
    return earlier.length > 1 && earlier.every(({ user, start }) => isSame(user.entry, start));
  const tracked = earlier.filter(({ start }) => start);
  return earlier.length > 0 && (tracked.length > 0 ? tracked : earlier).every(({ isTakenOut }) => isTakenOut);
}
