import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskUse } from '../protocol/methods/companion';
import { sessionsDir } from '../session/log/storage';
import { BUILD_CACHE } from '../session/sandboxes/build-cache';
import { SETUP_CACHE } from '../session/sandboxes/project-setup';
import { diskUse } from '../system/folder-size';
import { removeLarge } from '../system/trash';
import { HISTORY_CACHE } from '../workspace';
import type { Companion } from './companion';

const CACHES = { 'packed history': HISTORY_CACHE, 'installed packages': SETUP_CACHE, 'compiler caches': BUILD_CACHE };

/** Frees what can be made again. Sessions and images are only measured. */
export async function clean(companion: Companion, dryRun: boolean): Promise<DiskUse[]> {
  const { registry, groups, verifier } = companion;
  const { shared } = registry;
  const { spares, cacheDir, stateDir } = shared;
  const cleanSpares = async (): Promise<DiskUse> => {
    const bytes = await diskUse([spares.dir, spares.trash.dir]);
    if (!dryRun) await spares.clear();
    return { name: 'spare copies', bytes, freed: true };
  };
  const cleanCache = async ([name, folder]: [string, string]): Promise<DiskUse> => {
    const dir = join(cacheDir, folder);
    const removed = `${dir}.removed`;
    const bytes = await diskUse([dir, removed]);
    if (!dryRun) await removeLarge(removed);
    // A sandbox that starts while its cache is being deleted would get half of it.
    const freed = registry.active.length === 0 && !groups.isBusy && !verifier.isBusy;
    if (freed && !dryRun && existsSync(dir)) {
      renameSync(dir, removed);
      await removeLarge(removed);
    }
    return { name, bytes, freed, fix: freed ? undefined : 'In use. Stop the open sessions first.' };
  };
  const kept = async (name: string, dir: string, command: string): Promise<DiskUse> => {
    return { name, bytes: await diskUse([dir]), freed: false, fix: `Free one with \`sandporch ${command}\`.` };
  };
  return Promise.all([
    cleanSpares(),
    ...Object.entries(CACHES).map(cleanCache),
    kept('sessions', sessionsDir(shared), 'remove SESSION'),
    kept('images', join(stateDir, 'images'), 'image remove NAME'),
  ]);
}
