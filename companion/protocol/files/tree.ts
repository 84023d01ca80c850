// A whole folder on a channel, for a sandbox that shares none with the host. It travels only into a sandbox.
import {
  closeSync,
  constants,
  fchmodSync,
  futimesSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  openSync,
  readlinkSync,
  readSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { listFolder } from './folders';
import { childOf, decodePath, encodePath, onDisk } from './paths';
import { ByteReader } from './records';

const PIECE_BYTES = 256 * 1024;
const NEWLINE = 0x0a;
const PERMISSIONS = 0o777;

/** A line of JSON. A file's bytes follow it. `time` is in seconds. */
export type TreeEntry =
  | { path: string; kind: 'folder' }
  | { path: string; kind: 'link'; time: number; target: string }
  | { path: string; kind: 'file'; time: number; mode: number; size: number };

/** A folder of the host's, and its place in the tree. Nothing may change it while it is read. */
export interface TreeSource {
  dir: string;
  at: string;
  /** Paths in the tree to leave out. */
  skip?: string[];
}

/** Files keep their modes and times, since git's index and build tools go by them. No link is followed. */
export function* packTree(sources: TreeSource[]): Iterable<Buffer> {
  let pieces: Buffer[] = [];
  let held = 0;
  for (const source of sources) {
    for (const piece of packFolder(source, '')) {
      pieces.push(piece);
      if ((held += piece.length) < PIECE_BYTES) continue;
      yield Buffer.concat(pieces);
      [pieces, held] = [[], 0];
    }
  }
  yield Buffer.concat(pieces);
}

function* packFolder(source: TreeSource, folder: string): Iterable<Buffer> {
  for (const name of listFolder(source.dir, folder).keys()) {
    const inSource = childOf(folder, name);
    const [path, file] = [childOf(source.at, inSource), onDisk(source.dir, inSource)];
    if (source.skip?.includes(path)) continue;
    const stats = lstatSync(file);
    const time = stats.mtimeMs / 1000;
    if (stats.isDirectory()) {
      yield lineOf({ path, kind: 'folder' });
      yield* packFolder(source, inSource);
    } else if (stats.isSymbolicLink()) {
      yield lineOf({ path, kind: 'link', time, target: decodePath(readlinkSync(file, 'buffer')) });
    } else if (stats.isFile()) {
      yield lineOf({ path, kind: 'file', time, mode: stats.mode & PERMISSIONS, size: stats.size });
      yield* contentOf(file, stats.size);
    }
  }
}

function lineOf(entry: TreeEntry): Buffer {
  return Buffer.from(`${JSON.stringify(entry)}\n`);
}

function* contentOf(file: string | Buffer, size: number): Iterable<Buffer> {
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let left = size; left > 0;) {
      const piece = Buffer.allocUnsafe(Math.min(left, PIECE_BYTES));
      const count = readSync(descriptor, piece);
      if (count === 0) throw new Error(`${file.toString()} shrank while it was sent.`);
      left -= count;
      yield piece.subarray(0, count);
    }
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Fills `root`. A later source's file takes the place of an earlier one's. `choose` may leave an entry out, or call it
 * `plain`: a link is then written as a file that holds its target.
 */
export async function unpackTree(
  packed: AsyncIterable<Buffer>,
  root: string,
  choose?: (entry: TreeEntry) => 'skip' | 'plain',
): Promise<void> {
  const reader = new ByteReader(packed);
  while (await reader.hasMore()) {
    const entry = JSON.parse((await reader.takeUntil(NEWLINE)).toString()) as TreeEntry;
    const file = onDisk(root, entry.path);
    const choice = choose?.(entry);
    if (choice === 'skip') {
      for (let left = entry.kind === 'file' ? entry.size : 0; left > 0; left -= PIECE_BYTES) {
        await reader.take(Math.min(left, PIECE_BYTES));
      }
    } else if (entry.kind === 'folder') {
      mkdirSync(file, { recursive: true });
    } else if (entry.kind === 'link') {
      if (choice === 'plain') writeFileSync(file, encodePath(entry.target));
      else symlinkSync(encodePath(entry.target), file);
      lutimesSync(file, entry.time, entry.time);
    } else {
      const descriptor = openSync(file, 'w');
      try {
        for (let left = entry.size; left > 0; left -= PIECE_BYTES) {
          writeFileSync(descriptor, await reader.take(Math.min(left, PIECE_BYTES)));
        }
        fchmodSync(descriptor, entry.mode);
        futimesSync(descriptor, entry.time, entry.time);
      } finally {
        closeSync(descriptor);
      }
    }
  }
}
