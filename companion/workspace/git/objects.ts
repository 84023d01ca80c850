import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { constants, deflate, deflateSync, inflate } from 'node:zlib';
import { SandporchError } from '../../protocol/errors';
import type { SyncQueue } from '../../system/durable';
import { type Git, GitServer } from './git';
import type { ObjectFormat } from './repository';

type ObjectType = 'blob' | 'tree';

/** Smaller objects are compressed sooner than a thread could be woken for them. */
const INLINE_BYTES = 64 * 1024;
/** Past this many new objects, making one pack of them is quicker than waiting for the disk for each. */
const PACK_FROM_OBJECTS = 64;
const COMPRESSION = { level: constants.Z_BEST_SPEED };

/**
 * A session's own git objects, laid over the repository's. Checkpoints stay here, so that what is held back never
 * enters the user's repository.
 */
export class Objects {
  private readonly reader: GitServer;
  private readonly unsynced = new Set<string>();

  constructor(
    private readonly git: Git,
    private readonly dir: string,
    readonly format: ObjectFormat,
    private readonly syncs: SyncQueue,
  ) {
    this.reader = new GitServer(git, ['cat-file', '--batch']);
  }

  idOf(type: ObjectType, content: Buffer): string {
    return createHash(this.format).update(headerOf(type, content)).update(content).digest('hex');
  }

  async write(type: ObjectType, content: Buffer, id = this.idOf(type, content)): Promise<string> {
    const folder = join(this.dir, id.slice(0, 2));
    const file = join(folder, id.slice(2));
    if (existsSync(file)) return id;
    const whole = Buffer.concat([headerOf(type, content), content]);
    const packed =
      whole.length < INLINE_BYTES ? deflateSync(whole, COMPRESSION) : await promisify(deflate)(whole, COMPRESSION);
    const draft = join(folder, `tmp_obj_${randomBytes(6).toString('hex')}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(draft, packed, { mode: 0o444 });
    renameSync(draft, file);
    return this.noteWritten(id);
  }

  /** For an object that git wrote here. */
  noteWritten(id: string): string {
    this.unsynced.add(id);
    return id;
  }

  /** Hands the objects that are new since the last call to the queue. */
  async queueForSync(): Promise<void> {
    const ids = [...this.unsynced];
    const files = ids.map((id) => join(this.dir, id.slice(0, 2), id.slice(2)));
    if (ids.length < PACK_FROM_OBJECTS) {
      for (const file of files) this.syncs.add(file, dirname(file));
    } else {
      await this.pack(ids.join('\n'));
      await Promise.all(files.map((file) => rm(file, { force: true })));
    }
    for (const id of ids) this.unsynced.delete(id);
  }

  /** Puts objects, one a line, into a pack of the session's own. They may be the repository's. */
  async pack(lines: string): Promise<void> {
    const packs = join(this.dir, 'pack');
    mkdirSync(packs, { recursive: true });
    const args = ['pack-objects', '--quiet', '--window=0', '--compression=1', join(packs, 'pack')];
    const name = join(packs, `pack-${await this.git.text(args, { input: `${lines}\n` })}`);
    this.syncs.add(`${name}.pack`, `${name}.idx`, packs);
  }

  async hasAll(ids: string[]): Promise<boolean> {
    if (ids.length === 0) return true;
    const input = `${ids.join('\n')}\n`;
    const { exitCode, stdout } = await this.git.attempt(['cat-file', '--batch-check'], { input });
    return exitCode === 0 && !stdout.includes('missing');
  }

  /** Deletes the files that a crash left unfinished, since git stops at one even if it has a good copy. Returns how many. */
  async removeDamaged(repositoryObjectsDir: string): Promise<number> {
    await this.reader.close();
    let removed = 0;
    for (const folder of (await readdir(this.dir)).filter((name) => /^([0-9a-f]{2}|pack)$/.test(name))) {
      for (const name of await readdir(join(this.dir, folder))) {
        // The repository's copy of one of our objects was written by us, and may have met the same power cut.
        const twin = join(repositoryObjectsDir, folder, name);
        if (folder !== 'pack' && (await stat(twin).catch(() => undefined))?.size === 0) await rm(twin);
        const file = join(this.dir, folder, name);
        if (!name.startsWith('tmp_') && (await (folder === 'pack' ? hasContent(file) : inflates(file)))) continue;
        await rm(file, { force: true });
        this.unsynced.delete(folder + name);
        removed++;
      }
    }
    return removed;
  }

  /** A commit's id also names its tree. */
  async read(id: string, type: ObjectType): Promise<{ id: string; content: Buffer }> {
    const found = /^[0-9a-f]{40,64}$/.test(id) && (await this.ask(type === 'tree' ? `${id}^{tree}` : id));
    if (found) return found;
    throw new SandporchError('not-found', `Neither the session nor its repository has ${JSON.stringify(id)}.`);
  }

  async blob(id: string): Promise<Buffer> {
    return (await this.read(id, 'blob')).content;
  }

  close(): Promise<void> {
    return this.reader.close();
  }

  private ask(name: string): Promise<{ id: string; content: Buffer } | undefined> {
    return this.reader.ask(`${name}\n`, async (output) => {
      const [id = '', , size] = (await output.takeUntil(0x0a)).toString().split(' ');
      return size === undefined ? undefined : { id, content: (await output.take(Number(size) + 1)).subarray(0, -1) };
    });
  }
}

async function hasContent(file: string): Promise<boolean> {
  return (await stat(file)).size > 0;
}

/** The compressed form ends in a checksum. */
async function inflates(file: string): Promise<boolean> {
  const packed = await readFile(file);
  return promisify(inflate)(packed).then(
    ({ length }) => length > 0,
    () => false,
  );
}

function headerOf(type: ObjectType, content: Buffer): Buffer {
  return Buffer.from(`${type} ${content.length}\0`);
}
