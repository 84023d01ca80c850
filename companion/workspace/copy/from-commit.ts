import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { checkOut } from './checkout';
import type { Parts } from '../parts';

/** Makes the copy and the branch of a workspace that starts from a commit, and not from the user's files. */
export async function establishFromCommit(parts: Parts, signal: AbortSignal): Promise<void> {
  const { store, storage, origin, progress } = parts;
  const dependencies = progress.released ? [] : origin.dependencies;
  const { head } = progress;
  try {
    await checkOut(parts, { ...origin, dependencies }, { revision: head, head, into: storage.copyDir, signal });
    await copyFile(join(storage.copyDir, '.git', 'index'), storage.indexFile);
    signal.throwIfAborted();
    await parts.establish();
  } finally {
    await store.close();
  }
}
