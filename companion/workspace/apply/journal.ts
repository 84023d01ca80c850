import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir, open, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { SandporchError } from '../../protocol/errors';
import { FILE_KINDS } from '../../protocol/files/records';
import { syncPaths, writeDurably } from '../../system/durable';
import { removeTree } from '../../system/remove';
import { ApplyProgress } from '../state';
import type { Changes } from './changes';
import type { DiskFile } from './user-tree';

const VERSION = 1;

const StoredFile = z.object({ kind: z.enum(FILE_KINDS), mode: z.int().optional(), at: z.int(), size: z.int() });
const Folders = z.array(z.object({ path: z.string(), mode: z.int().optional() }));
const Header = z.object({
  version: z.literal(VERSION),
  steps: z.array(z.object({ path: z.string(), before: StoredFile.optional(), after: StoredFile.optional() })),
  respelled: z.array(z.object({ from: z.string(), to: z.string() })),
  removedFolders: Folders,
  madeFolders: Folders,
  base: z.string(),
  earlier: ApplyProgress,
  later: ApplyProgress,
});

/** One apply or undo: its changes, and the session's progress on either side of it. */
export interface JournalEntry extends Changes {
  /** The branch's base at the time. */
  base: string;
  earlier: ApplyProgress;
  later: ApplyProgress;
}

/**
 * Each transaction's files as they were and as they become, in the session's storage. An entry is on the disk before the
 * first write, so that a crash can be rolled back, and stays afterwards, so that the user can undo.
 */
export class Journal {
  private readonly dir: string;
  private readonly pendingFile: string;

  constructor(storageDir: string) {
    this.dir = join(storageDir, 'applies');
    this.pendingFile = join(this.dir, 'pending');
  }

  static newId(): string {
    return randomBytes(4).toString('hex');
  }

  /** The transaction that has begun and not ended. */
  get pending(): string | undefined {
    return existsSync(this.pendingFile) ? readFileSync(this.pendingFile, 'utf8') : undefined;
  }

  /** Holds hard links to the files that the pending transaction has replaced, named by their steps' numbers. */
  get backupDir(): string {
    return join(this.dir, 'replaced');
  }

  async begin(id: string, entry: JournalEntry): Promise<void> {
    const contents: Buffer[] = [];
    let end = 0;
    const store = (file?: DiskFile): z.infer<typeof StoredFile> | undefined => {
      if (!file) return undefined;
      const { kind, mode, content } = file;
      contents.push(content);
      end += content.length;
      return { kind, mode, at: end - content.length, size: content.length };
    };
    const steps = entry.steps.map(({ path, before, after }) => ({ path, before: store(before), after: store(after) }));
    await removeTree(this.backupDir);
    await mkdir(this.backupDir, { recursive: true, mode: 0o700 });
    await writeFile(join(this.dir, `${id}.data`), contents, { mode: 0o600 });
    await writeFile(join(this.dir, `${id}.json`), JSON.stringify({ ...entry, version: VERSION, steps }), {
      mode: 0o600,
    });
    await syncPaths([`${id}.data`, `${id}.json`, '.', '..'].map((name) => join(this.dir, name)));
    await writeDurably(this.pendingFile, id);
  }

  /** Ends the pending transaction, and deletes every entry but these. */
  async end(kept: string[]): Promise<void> {
    await rm(this.pendingFile, { force: true });
    await syncPaths([this.dir]);
    const names = existsSync(this.dir) ? readdirSync(this.dir) : [];
    for (const name of names) if (!kept.includes(name.split('.')[0]!)) await removeTree(join(this.dir, name));
  }

  async read(id: string): Promise<JournalEntry> {
    const file = join(this.dir, `${id}.json`);
    try {
      const header = Header.parse(JSON.parse(readFileSync(file, 'utf8')));
      const data = await open(join(this.dir, `${id}.data`));
      const load = async (stored?: z.infer<typeof StoredFile>): Promise<DiskFile | undefined> => {
        if (!stored) return undefined;
        const { kind, mode, at, size } = stored;
        const { buffer, bytesRead } = await data.read(Buffer.alloc(size), 0, size, at);
        if (bytesRead < size) throw new Error('The contents are cut short.');
        return { kind, mode, content: buffer };
      };
      const steps = header.steps.map(async ({ path, before, after }) => {
        return { path, before: await load(before), after: await load(after) };
      });
      return { ...header, steps: await Promise.all(steps).finally(() => data.close()) };
    } catch (cause) {
      const message = `The record of that apply, ${file}, is missing or damaged, so it cannot be undone. Your files were not changed.`;
      throw new SandporchError('not-found', message, { cause });
    }
  }
}
