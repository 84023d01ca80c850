import { randomUUID } from 'node:crypto';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { errnoOf } from '../protocol/errors';

/** Enough for the disk to join them into few writes, and far below any limit on open files. */
const SYNCS_AT_ONCE = 64;
/** The path has been replaced since, or its file system cannot sync this kind of thing. */
const NOTHING_TO_SYNC = ['ENOENT', 'ENOTDIR', 'EINVAL', 'ENOTSUP'];

/** Resolves once these files and folders would survive a power cut. A new name needs its folder synced too. */
export async function syncPaths(paths: Iterable<string | Buffer>): Promise<void> {
  const all = [...paths];
  while (all.length > 0) await Promise.all(all.splice(0, SYNCS_AT_ONCE).map(syncPath));
}

async function syncPath(path: string | Buffer): Promise<void> {
  try {
    const file = await open(path);
    await file.sync().finally(() => file.close());
  } catch (error) {
    if (!NOTHING_TO_SYNC.includes(errnoOf(error) ?? '')) throw error;
  }
}

/** A crash or a power cut leaves the old content or the new. Only the user can read it. */
export async function writeDurably(file: string, content: string): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await writeFile(draft, content, { mode: 0o600, flush: true });
    await rename(draft, file);
    await syncPath(dirname(file));
  } finally {
    await rm(draft, { force: true });
  }
}

/** Collects what has been written, so that one wait for the disk covers all of it. */
export class SyncQueue {
  private waiting = new Set<string>();
  private readonly oneAtATime = pLimit(1);

  /** Takes the files' folders too. */
  add(...files: string[]): void {
    for (const file of files) this.waiting.add(file).add(dirname(file));
  }

  /** Resolves once all that was added so far is on the disk. What fails waits for the next call. */
  flush(): Promise<void> {
    return this.oneAtATime(async () => {
      const paths = this.waiting;
      this.waiting = new Set();
      await syncPaths(paths).catch((error: unknown) => {
        for (const path of paths) this.waiting.add(path);
        throw error;
      });
    });
  }
}
