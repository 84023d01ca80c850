import { SandporchError } from '../../protocol/errors';
import { childOf, decodePath, encodePath } from '../../protocol/files/paths';
import type { FileKind } from '../../protocol/files/records';
import { LIMITS } from '../../protocol/limits';
import type { FileChange } from '../../protocol/shapes';
import type { Objects } from './objects';

export const MODES = { file: '100644', executable: '100755', link: '120000', submodule: '160000', folder: '40000' };

export interface Entry {
  kind: keyof typeof MODES;
  id: string;
}

export interface FileEntry extends Entry {
  kind: FileKind;
}

/** One path's difference between two trees. Folders are never listed. */
export interface Difference {
  path: string;
  before?: Entry;
  after?: Entry;
}

/** What each path is to become. Undefined deletes a file. */
export type Edits = Map<string, Entry | undefined>;

interface Tree {
  id: string;
  entries: ReadonlyMap<string, Entry>;
}

const CACHED_TREES = 2000;
const KINDS = new Map(Object.entries(MODES).map(([kind, mode]) => [mode, kind as Entry['kind']]));

export function isFile(entry: Entry | undefined): entry is FileEntry {
  return entry !== undefined && entry.kind !== 'folder' && entry.kind !== 'submodule';
}

export function isSame(a: Entry | undefined, b: Entry | undefined): boolean {
  return a?.id === b?.id && a?.kind === b?.kind;
}

export function asChange({ path, before, after }: Difference): FileChange {
  return { path, status: !before ? 'added' : after ? 'modified' : 'deleted' };
}

export function asEdits(differences: Difference[]): Edits {
  return new Map(differences.map(({ path, after }) => [path, after]));
}

/** Reads, compares and edits git trees, at a cost that follows the size of the change and not of the project. */
export class Trees {
  private readonly cache = new Map<string, Tree>();

  constructor(private readonly objects: Objects) {}

  /** Wherever a revision is asked for, a commit or a tree will do. */
  async idOf(revision: string): Promise<string> {
    return (await this.read(revision)).id;
  }

  /** For when objects may have been lost. */
  forget(): void {
    this.cache.clear();
  }

  /** What is at a path, unless that is a folder. */
  async find(revision: string, path: string): Promise<Entry | undefined> {
    const entry = await this.entryAt(revision, path);
    return entry?.kind === 'folder' ? undefined : entry;
  }

  async has(revision: string, path: string): Promise<boolean> {
    return (await this.entryAt(revision, path)) !== undefined;
  }

  private async entryAt(revision: string, path: string): Promise<Entry | undefined> {
    let entry: Entry | undefined = { kind: 'folder', id: revision };
    for (const name of path.split('/')) {
      if (entry?.kind !== 'folder') return undefined;
      entry = (await this.read(entry.id)).entries.get(name);
    }
    return entry;
  }

  /** `onTree` is told of each tree of `to` that differs. */
  async compare(
    from: string | undefined,
    to: string | undefined,
    onTree?: (id: string) => void,
  ): Promise<Difference[]> {
    const found: Difference[] = [];
    let steps = 0;
    const walk = async (folder: string, fromId?: string, toId?: string): Promise<void> => {
      if (fromId === toId) return;
      const [older, newer] = [await this.entriesOf(fromId), await this.entriesOf(toId)];
      if (toId) onTree?.(toId);
      // A few small trees that name each other many times over can stand for billions of files.
      if ((steps += newer.size + older.size) > 4 * LIMITS.projectFiles || folder.length > 2 * LIMITS.pathBytes) {
        throw new SandporchError('too-large', `Sandporch works on projects of up to ${LIMITS.projectFiles} files.`);
      }
      for (const name of new Set([...older.keys(), ...newer.keys()])) {
        if (isSame(older.get(name), newer.get(name))) continue;
        const [[before, folderBefore], [after, folderAfter]] = [split(older.get(name)), split(newer.get(name))];
        if (before || after) found.push({ path: childOf(folder, name), before, after });
        await walk(childOf(folder, name), folderBefore, folderAfter);
      }
    };
    await walk('', from && (await this.idOf(from)), to && (await this.idOf(to)));
    return found.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  /** Returns the new tree. A file takes the place of a folder in its way, and the other way round. */
  async edit(revision: string | undefined, edits: Edits): Promise<string> {
    if (revision && edits.size === 0) return this.idOf(revision);
    return this.write(await this.edited(revision, edits));
  }

  private async edited(id: string | undefined, edits: Edits): Promise<Map<string, Entry>> {
    const entries = new Map(await this.entriesOf(id));
    const deeper = new Map<string, Edits>();
    for (const [path, entry] of edits) {
      const at = path.indexOf('/');
      if (at >= 0) {
        const name = path.slice(0, at);
        deeper.set(name, (deeper.get(name) ?? (new Map() as Edits)).set(path.slice(at + 1), entry));
      } else if (entry) entries.set(path, entry);
      else if (entries.get(path)?.kind !== 'folder') entries.delete(path);
    }
    for (const [name, inner] of deeper) {
      const [, folder] = split(entries.get(name));
      const children = await this.edited(folder, inner);
      if (children.size > 0) entries.set(name, { kind: 'folder', id: await this.write(children) });
      else if (folder) entries.delete(name);
    }
    return entries;
  }

  private async entriesOf(id: string | undefined): Promise<Tree['entries']> {
    return id ? (await this.read(id)).entries : new Map();
  }

  private async read(revision: string): Promise<Tree> {
    const cached = this.cache.get(revision);
    if (cached) return cached;
    const { id, content } = await this.objects.read(revision, 'tree');
    const entries = new Map<string, Entry>();
    for (let at = 0; at < content.length;) {
      const space = content.indexOf(0x20, at);
      const end = content.indexOf(0, space);
      const kind = KINDS.get(content.toString('latin1', at, space).replace(/^0/, '')) ?? 'file';
      at = end + 1 + id.length / 2;
      entries.set(decodePath(content.subarray(space + 1, end)), { kind, id: content.toString('hex', end + 1, at) });
    }
    return this.remember(revision, { id, entries });
  }

  private async write(entries: Map<string, Entry>): Promise<string> {
    const rows = [...entries].map(([name, { kind, id }]) => {
      const bytes = /^[ -~]*$/.test(name) ? name : encodePath(name).toString('latin1');
      const text = `${MODES[kind]} ${bytes}\0${Buffer.from(id, 'hex').toString('latin1')}`;
      // Git orders a folder as if its name ended in a slash.
      return { key: kind === 'folder' ? `${bytes}/` : bytes, text };
    });
    rows.sort((a, b) => (a.key < b.key ? -1 : 1));
    const id = await this.objects.write('tree', Buffer.from(rows.map(({ text }) => text).join(''), 'latin1'));
    return this.remember(id, { id, entries }).id;
  }

  private remember(revision: string, tree: Tree): Tree {
    if (this.cache.size >= CACHED_TREES) this.cache.delete(this.cache.keys().next().value!);
    this.cache.set(revision, tree);
    return tree;
  }
}

/** An entry as a leaf or as a folder's id. */
function split(entry: Entry | undefined): [leaf?: Entry, folder?: string] {
  return entry?.kind === 'folder' ? [undefined, entry.id] : [entry];
}
