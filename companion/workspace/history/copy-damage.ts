import { uptime } from 'node:os';
import { nameOf } from '../../protocol/files/paths';
import type { Parts } from '../parts';
import { type Difference, isFile, isSame } from '../git/trees';

/** What `placeFile` writes before it renames. */
const DRAFT = /^\.sandporch-[0-9a-f]{12}$/;
/** A disk takes whole blocks, so a file that a power cut tore ends at a multiple of this. */
const BLOCK_BYTES = 4096;

/**
 * Says which of a copy's differences from the last snapshot were made by a crash, and are no work. Each goes from what
 * the copy has to what the snapshot has. None of them holds content that exists nowhere else.
 */
export async function findDamage(parts: Parts, differences: Difference[], earlier: string[]): Promise<Difference[]> {
  const { store, origin, progress } = parts;
  const { rewriting, watchedAt } = progress;
  const halfWritten = new Set(rewriting && (await store.trees.compare(rewriting.from, rewriting.to)).map(pathOf));
  // Nobody waits for the copy's own files to reach the disk, so only a restart of the machine can set them back.
  const hasRestarted = watchedAt !== undefined && watchedAt < Date.now() - uptime() * 1000;

  const isSetBack = async ({ path, before: found }: Difference): Promise<boolean> => {
    if (!found) return true;
    for (const revision of [origin.copiedCommit, ...earlier])
      if (isSame(found, await store.trees.find(revision, path).catch(() => undefined))) return true;
    return false;
  };
  const isTorn = async ({ path, before: found, after: saved }: Difference): Promise<boolean> => {
    if (!isFile(found) || !isFile(saved) || found.id === saved.id || store.large.knows(found.id)) return false;
    const content = await store.loadAsWritten(path, found);
    if (content.every((byte) => byte === 0)) return true;
    if (content.length % BLOCK_BYTES !== 0) return false;
    return (await store.loadAsWritten(path, saved)).subarray(0, content.length).equals(content);
  };

  const damage: Difference[] = [];
  for (const difference of differences) {
    const { path, after: saved } = difference;
    if (!store.canLoad(saved)) continue;
    const isLitter = halfWritten.has(path) || (!saved && DRAFT.test(nameOf(path)));
    if (isLitter || (await isTorn(difference)) || (hasRestarted && saved && (await isSetBack(difference))))
      damage.push(difference);
  }
  return damage;
}

function pathOf({ path }: Difference): string {
  return path;
}
