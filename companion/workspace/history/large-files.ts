import { createHash } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '../../protocol/limits';
import type { SyncQueue } from '../../system/durable';
import type { ObjectFormat } from '../git/repository';

export interface Chunk {
  hash: string;
  size: number;
}

/** Earlier versions may take this many times the room of the present ones, or `LIMITS.largeVersionsBytes` if more. */
const ROOM_FACTOR = 3;

/**
 * Files that are too large for the branch. A snapshot names one by its git id, as it does any other, but its content is
 * kept here in chunks: versions share what they have in common, and none is ever in memory whole.
 */
export class LargeFiles {
  private readonly chunksDir: string;
  private readonly listsDir: string;

  constructor(
    private readonly dir: string,
    private readonly format: ObjectFormat,
    private readonly syncs: SyncQueue,
  ) {
    this.chunksDir = join(dir, 'chunks');
    this.listsDir = join(dir, 'files');
  }

  /** Also if its content has been dropped. */
  knows(id: string): boolean {
    return existsSync(join(this.listsDir, id));
  }

  hasContent(id: string): boolean {
    const chunks = this.chunksOf(id);
    return chunks.length > 0 && chunks.every((chunk) => this.isStored(chunk));
  }

  async addChunk(content: Buffer): Promise<Chunk> {
    const chunk = { hash: createHash('sha256').update(content).digest('hex'), size: content.length };
    if (!this.isStored(chunk)) await this.write(this.chunksDir, chunk.hash, content);
    return chunk;
  }

  /** Returns the id of the blob that these chunks make. */
  async add(chunks: Chunk[]): Promise<string> {
    const hash = createHash(this.format).update(`blob ${sizeOf(chunks)}\0`);
    for await (const content of this.contentOf(chunks)) hash.update(content);
    const id = hash.digest('hex');
    await this.write(this.listsDir, id, JSON.stringify(chunks));
    return id;
  }

  read(id: string): AsyncIterable<Buffer> {
    return this.contentOf(this.chunksOf(id));
  }

  /** Drops the content of the oldest versions that do not fit. Those `present` and `previous` always stay. */
  async prune(present: string[], previous: string[]): Promise<void> {
    const room = Math.max(LIMITS.largeVersionsBytes, ROOM_FACTOR * sizeOf(present.flatMap((id) => this.chunksOf(id))));
    const needed = new Set([...present, ...previous]);
    const others = (await readdir(this.listsDir))
      .filter((id) => !needed.has(id))
      .map((id) => ({ id, time: statSync(join(this.listsDir, id)).mtimeMs }))
      .sort((a, b) => b.time - a.time);
    const kept = new Set<string>();
    let used = 0;
    for (const id of [...needed, ...others.map((other) => other.id)]) {
      const more = this.chunksOf(id).filter(({ hash }) => !kept.has(hash));
      if ((used += sizeOf(more)) > room && !needed.has(id)) break;
      for (const { hash } of more) kept.add(hash);
    }
    for (const hash of await readdir(this.chunksDir)) if (!kept.has(hash)) await rm(join(this.chunksDir, hash));
  }

  private async *contentOf(chunks: Chunk[]): AsyncIterable<Buffer> {
    for (const { hash } of chunks) yield await readFile(join(this.chunksDir, hash));
  }

  private chunksOf(id: string): Chunk[] {
    try {
      return JSON.parse(readFileSync(join(this.listsDir, id), 'utf8')) as Chunk[];
    } catch {
      return [];
    }
  }

  private isStored({ hash, size }: Chunk): boolean {
    return statSync(join(this.chunksDir, hash), { throwIfNoEntry: false })?.size === size;
  }

  private async write(folder: string, name: string, content: Buffer | string): Promise<void> {
    if (await mkdir(folder, { recursive: true })) this.syncs.add(folder, this.dir);
    await writeFile(join(folder, name), content);
    this.syncs.add(join(folder, name));
  }
}

function sizeOf(chunks: Chunk[]): number {
  return chunks.reduce((sum, { size }) => sum + size, 0);
}
