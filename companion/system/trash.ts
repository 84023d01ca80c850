import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { holdsManyFiles } from './folder-size';
import { removeTree } from './remove';

const AT_ONCE = 4;

/** Deletes large folders in the background, since nobody should wait seconds for a `node_modules` to go. */
export class Trash {
  private readonly queue = pLimit(1);
  private readonly waiting = new Set<string>();
  private readonly stopping = new AbortController();

  /** `dir` must be on the same disk as what is thrown away. What an earlier process left there is deleted. */
  constructor(readonly dir: string) {
    if (existsSync(dir)) for (const name of readdirSync(dir)) this.deleteLater(join(dir, name));
  }

  /** A path for work in progress, which a crash will not leave behind for good. */
  scratchPath(): string {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    return join(this.dir, randomUUID());
  }

  /** The path is free once this resolves. It follows no link. */
  async discard(path: string): Promise<void> {
    if (!holdsManyFiles([path])) return removeTree(path);
    try {
      const moved = this.scratchPath();
      renameSync(path, moved);
      this.deleteLater(moved);
    } catch {
      // A full disk may refuse even a rename.
      await removeTree(path);
    }
  }

  /** Resolves once all that has been discarded is gone. */
  emptied(): Promise<void> {
    return this.queue(() => undefined);
  }

  /** The same for someone who waits: all is deleted side by side, and at full speed. */
  async emptyNow(): Promise<void> {
    await pLimit(AT_ONCE).map([...this.waiting], (path) => removeLarge(path, this.stopping.signal));
    await this.emptied();
  }

  /** The next process deletes the rest. */
  stop(): Promise<void> {
    this.stopping.abort();
    return this.emptied();
  }

  /** For a path that `scratchPath` gave. */
  deleteLater(path: string): void {
    const { signal } = this.stopping;
    this.waiting.add(path);
    this.queue(() => removeLarge(path, signal, ['nice']))
      .catch(console.error)
      .finally(() => this.waiting.delete(path));
  }
}

/** Node's own removal is slow and keeps the event loop busy. It takes over where `rm` cannot, in read-only folders. */
export async function removeLarge(path: string, signal?: AbortSignal, wrapper: string[] = []): Promise<void> {
  if (signal?.aborted) return;
  const [program, ...args] = [...wrapper, 'rm', '-rf', '--', path];
  if (holdsManyFiles([path])) await promisify(execFile)(program, args, { signal }).catch(() => undefined);
  if (!signal?.aborted) await removeTree(path);
}
