import { readFile, readlink } from 'node:fs/promises';
import { onDisk } from '../../protocol/files/paths';
import { obstacleAbove, statOf } from '../../protocol/files/place';
import type { FileKind } from '../../protocol/files/records';
import { type Entry, isFile } from '../git/trees';
import type { CoreParts } from '../core-parts';

export interface LocalFile {
  kind: FileKind;
  content: Buffer;
}

/** A file or a link, in a folder that no sandbox can write. No link is followed on the way. */
export async function readLocalFile(root: string, path: string): Promise<LocalFile | undefined> {
  const stats = (await obstacleAbove(root, path)) === undefined ? await statOf(root, path) : undefined;
  if (stats?.isSymbolicLink()) return { kind: 'link', content: await readlink(onDisk(root, path), 'buffer') };
  if (!stats?.isFile()) return undefined;
  return { kind: stats.mode & 0o100 ? 'executable' : 'file', content: await readFile(onDisk(root, path)) };
}

/** Whether the user's own file is this version, or is absent like it. */
export async function userHas({ store, origin }: CoreParts, path: string, entry: Entry | undefined): Promise<boolean> {
  const local = await readLocalFile(origin.root, path);
  return isFile(entry) ? local?.content.equals(await store.loadFile(path, entry)) === true : !local;
}
