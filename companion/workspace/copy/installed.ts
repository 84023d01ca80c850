import { listFolder } from '../../protocol/files/folders';
import { childOf } from '../../protocol/files/paths';
import { LIMITS } from '../../protocol/limits';
import { removeTree } from '../../system/remove';
import type { Parts } from '../parts';
import { isDependencyFolder } from './dependency-cache';

/** Deletes the copy's dependency folders, except any that holds work. No sandbox may be running. No link is followed. */
export async function discardInstalled({ storage, store, progress }: Parts): Promise<void> {
  const kept = [...(await store.trees.compare(undefined, progress.snapshot)), ...progress.unsaved].map(
    ({ path }) => path,
  );
  const folders = [''];
  for (const folder of folders) {
    const entries = listFolder(storage.copyDir, folder);
    if (folder !== '' && isDependencyFolder(folder, entries)) {
      if (!kept.some((path) => path.startsWith(`${folder}/`))) await removeTree(`${storage.copyDir}/${folder}`);
    } else if (folder.split('/').length < LIMITS.pathDepth) {
      for (const [name, entry] of entries)
        if (entry.isDirectory() && name !== '.git') folders.push(childOf(folder, name));
    }
  }
}
