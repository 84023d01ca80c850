import { createReadStream, openSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { listFolder } from '../../protocol/files/folders';
import { childOf, decodePath, onDisk } from '../../protocol/files/paths';
import { checkArtifactSize, type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import type { GuestConfig } from '../../protocol/guest';
import { leadsOutside, relativePath } from '../relative-path';
import { kindOfFile, READ_FLAGS } from './read';

const PIECE_BYTES = 1 << 20;

interface Exported {
  /** Relative to the folder where commands start, or to the repository's root for a file outside that folder. */
  name: string;
  realPath: string;
  size: number;
}

const isWithin = (path: string, folder: string): boolean => !leadsOutside(relativePath(folder, path));

/** Expands paths to files. A symlink counts as its target, if that is in the project. */
export function findExports({ root, dir }: GuestConfig, paths: string[]): Exported[] {
  const realRoot = realpathSync(root);
  const inside = (path: string): string | undefined => {
    try {
      const real = decodePath(realpathSync.native(onDisk(path, ''), 'buffer'));
      return isWithin(real, realRoot) ? real : undefined;
    } catch {
      return undefined;
    }
  };
  const filesAt = (name: string, realPath: string | undefined, mayDescend: boolean): Exported[] => {
    if (realPath === undefined) return [];
    const stats = statSync(onDisk(realPath, ''));
    if (stats.isFile()) return [{ name, realPath, size: stats.size }];
    if (!stats.isDirectory() || !mayDescend) return [];
    return [...listFolder(realPath, '')].flatMap(([child, entry]) =>
      child === '.git' ? [] : filesAt(childOf(name, child), inside(`${realPath}/${child}`), entry.isDirectory()),
    );
  };
  const found = paths.flatMap((path) => {
    const whole = resolve(dir, path);
    const name = relativePath(isWithin(whole, dir) ? dir : root, whole);
    const files = isWithin(whole, root) ? filesAt(name, inside(whole), true) : [];
    if (files.length > 0) return files;
    throw new SandporchError(
      'not-found',
      `There is no file at ${path} in the project. Build it there, or leave it out.`,
    );
  });
  const files = [...new Map(found.map((file) => [file.name, file])).values()];
  // The host enforces this limit too, but only after the bytes have been sent.
  checkArtifactSize(
    files.reduce((sum, { size }) => sum + size, 0),
    files.length,
  );
  return files;
}

export async function* readExports(files: Exported[]): AsyncIterable<FileRecord> {
  for (const { name: path, realPath } of files) {
    const file = onDisk(realPath, '');
    yield { path, kind: kindOfFile(statSync(file)), content: NO_CONTENT };
    for await (const piece of createReadStream(file, { fd: openSync(file, READ_FLAGS), highWaterMark: PIECE_BYTES })) {
      yield { path, kind: 'more', content: piece as Buffer };
    }
  }
}
