import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errnoOf, SandporchError } from '../../protocol/errors';
import { foldersAbove, nameOf } from '../../protocol/files/paths';
import { placeFile, removeFile } from '../../protocol/files/place';
import type { FileKind, FileRecord } from '../../protocol/files/records';
import { type TreeEntry, unpackTree } from '../../protocol/files/tree';
import { LIMITS } from '../../protocol/limits';
import type { ChangeWatcher, WorkingCopy } from '../changes/types';
import type { GuestContext } from '../context';
import { relativePath } from '../relative-path';
import { problemWithName } from './names';
import { TreeWatcher } from './watcher';

/** So that git in the guest sees the same files as the host, and a checkout there converts no line ends. */
const GIT_SETTINGS = `
[core]
\tfilemode = false
\tsymlinks = false
\tignorecase = true
\tautocrlf = false
\teol = lf
\tlongpaths = true
`;

/** What a path is in the project, where the disk cannot show that. `absent` is a name that it cannot hold. */
type Note = 'executable' | 'link' | 'absent';

/**
 * Windows has no executable bit, and refuses some names. As git does there, this writes a link as a file that holds its
 * target. What is lost that way is noted, and put back in what is sent, so none of it shows as a change.
 */
export class WindowsCopy implements WorkingCopy {
  /** Beside the project, so that it outlasts a reboot and `git clean`. */
  private readonly notesFile: string;
  private readonly notes: Map<string, Note>;

  constructor(private readonly context: Pick<GuestContext, 'root' | 'dir'>) {
    this.notesFile = join(dirname(context.root), `.${basename(context.root)}.sandporch.json`);
    const saved = existsSync(this.notesFile) ? readFileSync(this.notesFile, 'utf8') : '[]';
    this.notes = new Map(JSON.parse(saved) as [string, Note][]);
  }

  async unpack(packed: AsyncIterable<Buffer>, folder: string): Promise<string[]> {
    const notes = folder === this.context.root ? this.notes : new Map<string, Note>();
    const spellings = new Map<string, string>();
    notes.clear();
    await unpackTree(packed, folder, (entry: TreeEntry) => {
      const { path, kind } = entry;
      if (isAbsent(notes, path)) return 'skip';
      const isTaken = (spellings.get(path.toUpperCase()) ?? path) !== path;
      if (isTaken || problemWithName(nameOf(path))) return (notes.set(path, 'absent'), 'skip');
      spellings.set(path.toUpperCase(), path);
      if (kind === 'link') notes.set(path, 'link');
      else if (kind === 'file' && entry.mode & 0o100) notes.set(path, 'executable');
      return 'plain';
    });
    if (notes !== this.notes) return [];
    this.saveNotes();
    if (existsSync(join(folder, '.git/config'))) appendFileSync(join(folder, '.git/config'), GIT_SETTINGS);
    return [...notes].filter(([path, note]) => note === 'absent' && !path.startsWith('.git/')).map(([path]) => path);
  }

  async apply(records: AsyncIterable<FileRecord>): Promise<void> {
    try {
      for await (const record of records) {
        await this.applyOne(record).catch((error: unknown) => {
          if (!['EBUSY', 'EPERM'].includes(errnoOf(error) ?? '')) throw error;
          throw new SandporchError('refused', `Another program has ${record.path} open. End it and try again.`);
        });
      }
    } finally {
      this.saveNotes();
    }
  }

  *translate(records: Iterable<FileRecord>): Iterable<FileRecord> {
    for (const record of records) {
      const { path, kind, content } = record;
      const note = this.notes.get(path);
      if (isAbsent(this.notes, path)) continue;
      if (kind === 'link') yield { path, kind, content: Buffer.from(content.toString().replaceAll('\\', '/')) };
      else if (kind === 'file' && note === 'link' && canBeTarget(content)) yield { ...record, kind: note };
      else if (kind === 'file' && note === 'executable') yield { ...record, kind: note };
      else yield record;
    }
  }

  watch(): ChangeWatcher {
    return new TreeWatcher(this.context.root);
  }

  private async applyOne({ path, kind, content }: FileRecord): Promise<void> {
    const { root, dir } = this.context;
    if (path.split('/').some(problemWithName)) this.notes.set(path, 'absent');
    if (isAbsent(this.notes, path)) return;
    if (kind === 'deleted') return removeFile(root, path, relativePath(root, dir));
    if (kind !== 'file' && kind !== 'executable' && kind !== 'link') return;
    await placeFile(root, path, 'file', content);
    this.noteKind(path, kind);
  }

  private noteKind(path: string, kind: FileKind): void {
    if (kind === 'file') this.notes.delete(path);
    else this.notes.set(path, kind);
  }

  /** Flushed, since a machine may be reset at any time. */
  private saveNotes(): void {
    if (this.notes.size === 0 && !existsSync(this.notesFile)) return;
    writeFileSync(this.notesFile, JSON.stringify([...this.notes]), { flush: true });
  }
}

function isAbsent(notes: Map<string, Note>, path: string): boolean {
  return [...foldersAbove(path), path].some((part) => notes.get(part) === 'absent');
}

/** Otherwise a real file has taken the link's place. */
function canBeTarget(content: Buffer): boolean {
  return content.length > 0 && content.length <= LIMITS.pathBytes && !/[\0\n]/.test(content.toString('latin1'));
}
