import { SandporchError } from '../../protocol/errors';
import { foldName, isSafePath, isWithin, nameOf } from '../../protocol/files/paths';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import { LIMITS } from '../../protocol/limits';
import type { HeldBack } from '../../protocol/shapes';
import { isLargeFile, TOO_LARGE } from './hold-back';
import type { Chunk } from './large-files';
import type { Origin, Progress } from '../state';
import type { Store } from '../git/store';
import { type Edits, isFile } from '../git/trees';

/** Git refuses these as links, since it would read whatever they lead to. */
const GIT_FILES = /^(\.git(modules|attributes|ignore)|\.mailmap|gitmod~\d)$/;
const LISTED_UNSAVED = 1000;

/** The file whose pieces are coming in. Once it is too large for the branch, they go to the disk as `chunks`. */
interface IncomingFile extends Pick<FileRecord, 'path' | 'kind'> {
  size: number;
  pieces: Buffer[];
  chunks?: Chunk[];
}

/** Turns the files that a sandbox sends into one snapshot. Nothing of theirs is written under its own name. */
export class SnapshotBuilder {
  private readonly edits: Edits = new Map();
  private readonly unsaved: Map<string, string>;
  private borrowed?: Map<string, string>;
  private incoming?: IncomingFile;
  private hasLargeFiles = false;
  private files = 0;
  private bytes = 0;

  constructor(
    private readonly store: Store,
    private readonly origin: Origin,
    private readonly before: Progress,
  ) {
    this.unsaved = new Map(before.unsaved.map(({ path, reason }) => [path, reason]));
  }

  async take({ path, kind, content }: FileRecord): Promise<void> {
    this.bytes += content.length;
    if (++this.files > LIMITS.projectFiles || this.bytes > 2 * LIMITS.checkpointBytes) {
      throw new SandporchError(
        'too-large',
        'Too much has changed for one checkpoint. Add what is generated to .gitignore.',
      );
    }
    const isSameFile = this.incoming?.path === path;
    // Any other record for the same file says that the guest could not read it to its end.
    if (!isSameFile) await this.complete();
    if (!this.incoming || !isSameFile || kind !== 'more') this.incoming = { path, kind, size: 0, pieces: [] };
    await this.extend(this.incoming, content);
  }

  async finish(): Promise<{ snapshot: string; unsaved: HeldBack[] }> {
    await this.complete();
    const snapshot = await this.store.trees.edit(this.before.snapshot, this.edits);
    if (this.hasLargeFiles)
      await this.store.large.prune(await this.largeFilesIn(snapshot), await this.largeFilesIn(this.before.snapshot));
    return { snapshot, unsaved: [...this.unsaved].map(([path, reason]) => ({ path, reason })) };
  }

  private async extend(file: IncomingFile, content: Buffer): Promise<void> {
    const wasSmall = file.size <= LIMITS.committedFileBytes;
    file.pieces.push(content);
    file.size += content.length;
    if (file.size > LIMITS.snapshotFileBytes) return void Object.assign(file, { kind: 'large', pieces: [] });
    if (wasSmall && file.size > LIMITS.committedFileBytes && (await this.isHeldBackIfLarge(file))) file.chunks = [];
    if (file.chunks)
      for (const piece of file.pieces.splice(0)) file.chunks.push(await this.store.large.addChunk(piece));
  }

  /** A filter, such as Git LFS, may make it small. */
  private async isHeldBackIfLarge({ path, kind }: IncomingFile): Promise<boolean> {
    const { store, origin } = this;
    if ((kind !== 'file' && kind !== 'executable') || !isSafePath(path) || this.submoduleOf(path)) return false;
    return (
      !(await store.hasFilter(path)) && !(await isLargeFile(store, await store.trees.find(origin.copiedCommit, path)))
    );
  }

  private async complete(): Promise<void> {
    const file = this.incoming;
    this.incoming = undefined;
    if (!file) return;
    const reason = await this.save(file);
    const path = file.path.slice(0, LIMITS.pathBytes);
    if (!reason) this.unsaved.delete(path);
    else if (this.unsaved.size < LISTED_UNSAVED) this.unsaved.set(path, reason);
  }

  private async largeFilesIn(snapshot: string): Promise<string[]> {
    const { trees, large } = this.store;
    const files = (await trees.compare(this.origin.copiedCommit, snapshot)).map(({ after }) => after).filter(isFile);
    return files.map(({ id }) => id).filter((id) => large.knows(id));
  }

  private submoduleOf(path: string): string | undefined {
    return this.origin.submodules.find((folder) => isWithin(path, folder));
  }

  /** Returns the reason if it cannot. */
  private async save({ path, kind, pieces, chunks }: IncomingFile): Promise<string | undefined> {
    const content = pieces.length > 1 ? Buffer.concat(pieces) : (pieces[0] ?? NO_CONTENT);
    const { store, origin } = this;
    if (kind === 'unreadable' || kind === 'more') return 'it cannot be read; check its permissions';
    if (!isSafePath(path)) return kind === 'deleted' ? undefined : 'git does not allow this name';
    const submodule = this.submoduleOf(path);
    if (submodule) {
      const id = kind === 'deleted' ? undefined : store.objects.idOf('blob', content);
      if (id === (this.borrowed ??= new Map(origin.borrowed)).get(path)) return undefined;
      return `it is in the submodule ${submodule}, which has commits of its own`;
    }
    if (kind === 'deleted') return void this.edits.set(path, undefined);
    if (kind === 'large') return TOO_LARGE;
    if (chunks) {
      this.hasLargeFiles = true;
      return void this.edits.set(path, { kind, id: await store.large.add(chunks) });
    }
    if (kind === 'link') {
      if (content.length === 0 || content.length >= LIMITS.pathBytes || content.includes(0))
        return 'it is not a valid link';
      if (GIT_FILES.test(foldName(nameOf(path)))) return 'git does not allow a link of this name';
    }
    const atStart = await store.trees.find(origin.startCommit, path);
    const entry = await store.storeFile(path, kind, content, atStart);
    if (!entry) return 'its git filter failed; check that the filter is installed and unlocked';
    if (entry.id !== atStart?.id) await store.keepAsWritten(path, entry, content);
    return void this.edits.set(path, entry);
  }
}
