import { join } from 'node:path';
import { obstacleAbove } from '../../protocol/files/place';
import { removeTree } from '../../system/remove';
import { removeLeftovers } from '../history/repair';
import type { Parts } from '../parts';
import { copyDependencies } from './dependencies';

/** Ends git's processes, and deletes what `prepareCopy` can make again: the packed history and the dependencies. */
export async function releaseCopy(parts: Parts): Promise<void> {
  const { store, storage, origin, progress } = parts;
  await Promise.all([store.close(), parts.history.remove()]);
  await removeLeftovers(storage);
  if (progress.released) return;
  parts.record({ released: true });
  for (const folder of origin.dependencies) {
    if ((await obstacleAbove(storage.copyDir, folder)) !== undefined) continue;
    const path = join(storage.copyDir, folder);
    await (parts.spares?.trash.discard(path) ?? removeTree(path));
  }
}

export async function prepareCopy(parts: Parts, signal: AbortSignal): Promise<void> {
  const { storage, origin, progress } = parts;
  await parts.history.include(progress.head, signal);
  if (!progress.released) return;
  parts.record({ released: false });
  await copyDependencies(
    { from: origin.root, to: storage.copyDir, folders: origin.dependencies, signal },
    parts.spares,
  );
}
