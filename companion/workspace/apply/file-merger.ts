import {
  asCheckedOut,
  isRegular,
  mergeText,
  readSides,
  type Resolution,
  resolveFile,
  type Versions,
} from '../git/merge';
import type { LocalFile } from '../copy/local-files';
import type { Parts } from '../parts';
import { isOff } from '../git/repository';
import { type Entry, type FileEntry, isFile, isSame } from '../git/trees';
import { differOnlyInLineEnds, extraLines, mergeLines, withLineEndsOf } from './lines';
import type { UserRepository } from './user-repository';
import type { DiskFile, UserTree } from './user-tree';

/** Why a file cannot take the session's change. */
export type ConflictCause =
  'edited' | 'missing' | 'hidden' | 'filter' | 'taken-out' | 'in-the-way' | 'same-name' | 'unsafe';

export interface FileOutcome {
  /** What the file becomes, where no `file` deletes. Absent if it stays as it is. */
  write?: { file?: LocalFile };
  /** With `write`, markers show it. */
  conflict?: ConflictCause;
  /** Lines that git does not see went with the lines that the session changed. */
  dropsHidden?: boolean;
}

/** One of the user's files, on the disk and as their git sees it. */
export interface UserFile {
  path: string;
  disk?: DiskFile;
  entry?: Entry;
}

/**
 * Merges a change into a file of the user's. The merge is made on what git sees. What git does not see, such as line ends
 * or the outputs that a filter strips from a notebook, is then carried over from the file on the disk.
 */
export class FileMerger {
  constructor(
    private readonly parts: Parts,
    private readonly tree: UserTree,
    private readonly repository: UserRepository,
  ) {}

  /** `known` are the versions that the file is likely to be. */
  async read(path: string, known: (Entry | undefined)[]): Promise<UserFile> {
    const { store } = this.parts;
    const disk = this.tree.find(path);
    const versions = known.filter(isFile);
    if (!disk)
      return { path, entry: versions.length > 0 ? await this.repository.outsideSparseCheckout(path) : undefined };
    const [likeliest] = versions;
    const rawId = store.objects.idOf('blob', disk.content);
    const kind = this.kindInGit(disk, likeliest);
    if (versions.some(({ id }) => id === rawId)) return { path, disk, entry: { kind, id: rawId } };
    const stored = await store.storeFile(path, kind, disk.content, likeliest);
    if (kind !== 'link' && !versions.some(({ id }) => id === stored?.id) && (await store.hasFilter(path))) {
      // A filter that encrypts may never store a file the same way twice.
      for (const version of versions) {
        if (disk.content.equals(await store.loadFile(path, version)))
          return { path, disk, entry: { kind, id: version.id } };
      }
    }
    return { path, disk, entry: stored && { kind, id: stored.id } };
  }

  /** Whether the file has no part of the change from `base` to `given`. */
  async lacksChange({ path, entry: yours }: UserFile, base?: Entry, given?: Entry): Promise<boolean> {
    if (isSame(yours, base) || isSame(yours, given)) return isSame(yours, base);
    if (!isRegular(yours) || !isRegular(base) || !isRegular(given)) return false;
    if (base.kind !== given.kind && yours.kind === given.kind) return false;
    const { store } = this.parts;
    const sides = await readSides(store, path, { base: given, yours, theirs: base });
    const [added, present] = [extraLines(sides.base, sides.theirs), new Set(extraLines(sides.yours, sides.theirs))];
    if (added.some((line) => present.has(line))) return false;
    const [removed, absent] = [extraLines(sides.theirs, sides.base), new Set(extraLines(sides.theirs, sides.yours))];
    if (added.length === 0 && removed.some((line) => absent.has(line))) return false;
    // Taking the change back would do nothing, except where the user has rewritten its lines.
    const reverted = await mergeText(store, sides, 'start', { keepYours: true });
    return reverted?.content.equals(sides.yours) ?? false;
  }

  async merge(user: UserFile, base?: Entry, theirs?: Entry): Promise<FileOutcome> {
    const { store } = this.parts;
    const { path, disk, entry: yours } = user;
    if (disk && !yours) return { conflict: 'filter' };
    const resolution = await this.resolve(path, { base, yours, theirs });
    if (resolution === 'keep') return {};
    if (resolution === 'conflict') return { conflict: await this.causeOfConflict(path) };
    const { file, hasConflict } = resolution;
    const conflict = hasConflict ? await this.causeOfConflict(path) : undefined;
    if (!isRegular(disk) || !isRegular(yours)) {
      // A new file has nothing to carry over, so it comes as the session left it.
      const isNew = isRegular(file) && isRegular(theirs) && hasConflict === undefined && (await store.hasFilter(path));
      const content = isNew ? await store.loadAsWritten(path, theirs) : file?.content;
      return { write: { file: file && this.forDisk({ ...file, content: content! }, user) }, conflict };
    }
    const { content, ...rest } = await this.keepHiddenContent(path, disk.content, file, { base, yours, theirs });
    if (file && !content) return { conflict: 'hidden' };
    if (!file && rest.conflict) return rest;
    return {
      ...rest,
      conflict: conflict ?? rest.conflict,
      write: { file: file && this.forDisk({ ...file, content: content! }, user) },
    };
  }

  /** Git's merge, and a second try where its conflict comes from no edit that the user would call one. */
  private async resolve(path: string, versions: Versions): Promise<Resolution> {
    const { store, origin } = this.parts;
    const resolution = await resolveFile(store, path, versions, origin.branch);
    if (typeof resolution === 'string' || !resolution.hasConflict || !versions.base) return resolution;
    const read = await readSides(store, path, versions);
    const isReended = !withLineEndsOf(read.yours, read.base).equals(read.base);
    const ended = (side: Buffer): Buffer => (isReended ? withLineEndsOf(read.yours, side) : side);
    const sides = { base: ended(read.base), yours: read.yours, theirs: ended(read.theirs) };
    const again = isReended ? await mergeText(store, sides, origin.branch) : undefined;
    const byLine = again?.hasConflict !== false && (await this.repository.isOverlooked(path)) && mergeLines(sides);
    const merged = byLine ? { content: byLine, hasConflict: false } : again;
    if (!merged) return resolution;
    const content = await asCheckedOut(store, path, merged.content);
    return { file: { kind: resolution.file!.kind, content }, hasConflict: merged.hasConflict };
  }

  /** Gives `merged` what the disk's content has beyond git's view of it. There is no `content` if that cannot be done. */
  private async keepHiddenContent(
    path: string,
    onDisk: Buffer,
    merged: LocalFile | undefined,
    { base, yours, theirs }: Versions & { yours: FileEntry },
  ): Promise<Omit<FileOutcome, 'write'> & { content?: Buffer }> {
    const { store, origin } = this.parts;
    const seen = await store.loadFile(path, yours);
    if (seen.equals(onDisk)) return { content: merged?.content };
    const isStored = store.objects.idOf('blob', onDisk) === yours.id;
    if (isStored || differOnlyInLineEnds(seen, onDisk) || !(await store.hasFilter(path))) {
      const isReended = isRegular(merged) && !withLineEndsOf(onDisk, seen).equals(seen);
      return { content: isReended ? withLineEndsOf(onDisk, merged.content) : merged?.content };
    }

    // From here on a filter hides part of the file. What the session saw of that, it may replace.
    const isClean = isSame(yours, base);
    const wasSeen = isClean && (onDisk.equals(await store.loadAsWritten(path, yours)) || this.predatesSession(path));
    if (!isRegular(merged)) return wasSeen ? { content: merged?.content } : { conflict: 'hidden' };
    const written = isClean && isRegular(theirs) ? await store.loadAsWritten(path, theirs) : undefined;
    const hidden = extraLines(onDisk, seen);
    if (written && hidden.length > 0 && hidden.join('') === extraLines(written, merged.content).join(''))
      return { content: written };

    const sides = { base: seen, yours: onDisk, theirs: merged.content };
    const wanted = await this.throughFilter(path, merged.content);
    const fits = async (content?: Buffer): Promise<boolean> =>
      Boolean(content && wanted && (await this.throughFilter(path, content))?.equals(wanted));
    const text = await mergeText(store, sides, origin.branch);
    const carried = text && !text.hasConflict ? text.content : mergeLines(sides);
    if (await fits(carried)) return { content: carried };
    if (!wasSeen || !written) return { content: text?.hasConflict ? text.content : undefined, conflict: 'hidden' };
    const forced = mergeLines({ ...sides, theirs: written }, { theirsWin: true });
    const content = (await fits(forced)) ? forced! : written;
    return { content, dropsHidden: extraLines(content, merged.content).length < hidden.length };
  }

  /** The content as a commit and a checkout would leave it. */
  private async throughFilter(path: string, content: Buffer): Promise<Buffer | undefined> {
    const entry = await this.parts.store.storeFile(path, 'file', content);
    return entry && this.parts.store.loadFile(path, entry);
  }

  /** Whether the file has not been written since it was copied for the session. */
  private predatesSession(path: string): boolean {
    const { origin, storage } = this.parts;
    const wasCopied = origin.copiedCommit === origin.startCommit;
    return wasCopied && (this.tree.stat(path)?.ctimeMs ?? Infinity) < storage.copiedAtMs;
  }

  private async causeOfConflict(path: string): Promise<ConflictCause> {
    return (await this.repository.isOverlooked(path)) ? 'hidden' : 'edited';
  }

  /** Where the disk has no links or no permissions, git goes by what it has recorded. */
  private kindInGit({ kind }: DiskFile, recorded: FileEntry | undefined): FileEntry['kind'] {
    const { config } = this.parts.store;
    if (kind === 'link') return kind;
    if (recorded?.kind === 'link') return isOff(config.get('core.symlinks')) ? 'link' : kind;
    return isOff(config.get('core.filemode')) ? (recorded?.kind ?? 'file') : kind;
  }

  private forDisk({ kind, content }: LocalFile, { disk, entry }: UserFile): LocalFile {
    if (disk && kind === entry?.kind) return { kind: disk.kind, content };
    return { kind: kind === 'link' && isOff(this.parts.store.config.get('core.symlinks')) ? 'file' : kind, content };
  }
}
