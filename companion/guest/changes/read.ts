import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  type Stats,
} from 'node:fs';
import { errnoOf } from '../../protocol/errors';
import { onDisk } from '../../protocol/files/paths';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import { LIMITS } from '../../protocol/limits';

/** Opening a pipe would otherwise wait for a writer. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** The host stores each piece once, so a small change to a large file costs about this much. */
const PIECE_BYTES = 1024 * 1024;

export function kindOfFile({ mode }: Stats): 'file' | 'executable' {
  return mode & 0o100 ? 'executable' : 'file';
}

export function isGone(error: unknown): boolean {
  return errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR';
}

/** A file or a link as it is now. Anything else counts as deleted, as it does for git. */
export function readEntry(root: string, path: string, largest: number = LIMITS.snapshotFileBytes): FileRecord {
  return [...readInPieces(root, path, largest, largest)].at(-1)!;
}

/** Like `readEntry`, but a file over `whole` bytes continues in `more` records. Any other record cancels those. */
export function* readInPieces(
  root: string,
  path: string,
  largest: number,
  whole: number,
): Generator<FileRecord, void, void> {
  const without = (kind: FileRecord['kind']): FileRecord => ({ path, kind, content: NO_CONTENT });
  const file = onDisk(root, path);
  let descriptor: number | undefined;
  try {
    const seen = lstatSync(file, { throwIfNoEntry: false });
    if (seen?.isSymbolicLink()) return yield { path, kind: 'link', content: readlinkSync(file, 'buffer') };
    if (!seen?.isFile()) return yield without('deleted');
    descriptor = openSync(file, READ_FLAGS);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) return yield without('deleted');
    if (stats.size > largest) return yield without('large');
    if (stats.size <= whole) {
      const content = readFileSync(descriptor);
      return yield content.length <= largest ? { path, kind: kindOfFile(stats), content } : without('large');
    }
    for (let at = 0; at < stats.size; at += PIECE_BYTES) {
      const piece = Buffer.allocUnsafe(Math.min(PIECE_BYTES, stats.size - at));
      const content = piece.subarray(0, readSync(descriptor, piece, 0, piece.length, at));
      yield { path, kind: at === 0 ? kindOfFile(stats) : 'more', content };
    }
  } catch (error) {
    yield without(isGone(error) ? 'deleted' : 'unreadable');
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
