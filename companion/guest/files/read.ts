import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import type { GuestMethods } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Params, Result } from '../../protocol/link/methods';
import { characterStart, decode, encodingOf, HEAD_BYTES } from './encoding';
import { findLines } from './lines';
import { readAt, withRegular } from './open';
import type { Place } from './paths';

/** Room to finish the characters at both ends of a page. */
const SLACK_BYTES = 12;

export function readPage(
  place: Place,
  { offset, size, lines }: Params<GuestMethods, 'file.read'>,
): Result<GuestMethods, 'file.read'> {
  return withRegular(place, (file) => {
    const found = { path: place.path, bytes: file.size };
    const encoding = encodingOf(readAt(file, 0, HEAD_BYTES), file.size);
    if (encoding === 'binary') return { ...found, content: '', binary: true };
    const range = lines && findLines(file, encoding, lines.first, lines.last ?? Infinity, size);
    const [from, length] = range ? [range.start, range.end - range.start] : [offset, size];
    const base = from - (from % 2);
    const bytes = readAt(file, base, length + SLACK_BYTES);
    // A line starts where it starts, also in a legacy encoding whose bytes look like the middle of a character.
    const start = range || from === 0 ? from - base : characterStart(bytes, from - base, encoding);
    const end = range?.isWhole ? start + length : characterStart(bytes, start + length, encoding);
    const content = decode(bytes.subarray(start, end), encoding);
    const next = base + end < file.size ? base + end : undefined;
    return { ...found, content, binary: false, next, line: lines?.first, nextLine: range?.nextLine };
  });
}

export async function listFolder(place: Place): Promise<Result<GuestMethods, 'file.list'>> {
  if (!lstatSync(place.real).isDirectory()) {
    throw new SandporchError('refused', `${place.name} is not a folder. Read a file with read_file.`);
  }
  const all = await readdir(place.real, { withFileTypes: true });
  const entries = all.slice(0, LIMITS.listedEntries).map((entry) => {
    const { name } = entry;
    if (!entry.isFile()) {
      return { name, type: entry.isDirectory() ? 'dir' : entry.isSymbolicLink() ? 'link' : 'other', bytes: 0 } as const;
    }
    const bytes = lstatSync(join(place.real, name), { throwIfNoEntry: false })?.size ?? 0;
    return { name, type: 'file', bytes } as const;
  });
  return { path: place.path, entries, omitted: all.length - entries.length };
}
