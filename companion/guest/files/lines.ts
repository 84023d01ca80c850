import { SandporchError } from '../../protocol/errors';
import { encode, type Encoding } from './encoding';
import { type OpenFile, readAt } from './open';

const CHUNK_BYTES = 256 * 1024;
/** Counting lines holds up the helper, so it goes no further into a file than this. */
const SCANNED_MB = 256;
/** What a line's number adds to it in a page for a model. */
const NUMBER_BYTES = 9;

export interface LineRange {
  /** In bytes. */
  start: number;
  end: number;
  /** False if it ends inside a line. */
  isWhole: boolean;
  /** The first of the lines asked for that did not fit. */
  nextLine?: number;
}

/** The whole lines from `first` to `last` that fit in `size` bytes, or else the start of a first line that does not. */
export function findLines(file: OpenFile, encoding: Encoding, first: number, last: number, size: number): LineRange {
  let line = 1;
  let start = 0;
  let end = 0;
  const limit = (): number => (line < first ? SCANNED_MB * 1024 * 1024 : start + size);
  for (const lineEnd of lineEnds(file, encoding, limit)) {
    if (line < first) start = lineEnd;
    else if (line > last || lineEnd - start + (line - first) * NUMBER_BYTES > size) break;
    end = lineEnd;
    line++;
  }
  if (line > first) return { start, end, isWhole: true, nextLine: end < file.size && line <= last ? line : undefined };
  if (line === first && (start < file.size || first === 1))
    return { start, end: Math.min(file.size, start + size), isWhole: false };
  if (start < file.size) {
    throw new SandporchError('too-large', `Line ${first} is not in the first ${SCANNED_MB} MB. Use sed or tail.`);
  }
  const count = line - 1;
  throw new SandporchError(
    'not-found',
    `There is no line ${first}: the file has ${count} line${count === 1 ? '' : 's'}.`,
  );
}

/** The position after each line, until a chunk starts past the limit. */
function* lineEnds(file: OpenFile, encoding: Encoding, limit: () => number): Iterable<number> {
  const newline = encode('\n', encoding);
  let lastEnd = 0;
  for (let base = 0; base < file.size; base += CHUNK_BYTES) {
    if (base > limit()) return;
    const chunk = readAt(file, base, CHUNK_BYTES);
    for (let at = chunk.indexOf(newline); at >= 0; at = chunk.indexOf(newline, at + 1)) {
      // In UTF-16 the same two bytes can straddle two characters.
      if (at % newline.length === 0) yield (lastEnd = base + at + newline.length);
    }
  }
  if (lastEnd < file.size) yield file.size;
}
