import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import { decode, encode, type Encoding, encodingOf, HEAD_BYTES } from './encoding';
import { type OpenFile, readAt, refuseUnlessRegular, withRegular } from './open';
import type { Place } from './paths';
import { withSlashes } from '../relative-path';
import type { FileRules } from './types';

const TAIL_BYTES = 256 * 1024;

/** Changes files so that a write that fails, or is cut off, leaves the old content whole. */
export class FileWriter {
  private readonly drafts = new Set<string>();

  constructor(
    private readonly root: string,
    private readonly rules: FileRules,
  ) {}

  replace(place: Place, bytes: Buffer): void {
    const draft = this.startDraft(place);
    try {
      fs.writeFileSync(draft, bytes, { flag: 'wx' });
      this.putInPlace(draft, place);
    } finally {
      this.discard(draft);
    }
  }

  /** Gives the number of bytes that arrived. */
  async receive(place: Place, source: Readable, signal: AbortSignal): Promise<number> {
    const draft = this.startDraft(place);
    try {
      const sink = fs.createWriteStream(draft, { fd: fs.openSync(draft, 'wx') });
      await pipeline(source, sink, { signal });
      this.putInPlace(draft, place);
      return sink.bytesWritten;
    } finally {
      this.discard(draft);
    }
  }

  /** Adds to an existing file, in its own encoding and with the line end that it used last. */
  append(place: Place, text: string): void {
    withRegular(
      place,
      (file) => {
        try {
          const encoding = encodingOf(readAt(file, 0, HEAD_BYTES), file.size);
          fs.writeFileSync(file.fd, encode(withLineEndsOf(file, encoding, text), encoding));
        } catch (error) {
          fs.ftruncateSync(file.fd, file.size);
          throw error;
        }
      },
      fs.constants.O_RDWR | fs.constants.O_APPEND,
    );
  }

  discardDrafts(): void {
    for (const draft of this.drafts) this.discard(draft);
  }

  /** Drafts go in the throwaway `.git`: it is on the same file system, and nothing in it reaches the branch. */
  private startDraft(place: Place): string {
    writableMode(place);
    const git = join(this.root, '.git');
    const folder = fs.lstatSync(git, { throwIfNoEntry: false })?.isDirectory() ? git : this.root;
    const draft = join(folder, `.sandporch-draft-${crypto.randomUUID()}`);
    this.drafts.add(draft);
    return draft;
  }

  private putInPlace(draft: string, place: Place): void {
    const mode = writableMode(place);
    if (mode === undefined) fs.mkdirSync(dirname(place.real), { recursive: true });
    else fs.chmodSync(draft, mode);
    this.rules.replace(draft, place.real);
  }

  private discard(draft: string): void {
    this.drafts.delete(draft);
    fs.rmSync(draft, { force: true });
  }
}

/** Text that spells out a CR is taken to the letter. */
function withLineEndsOf(file: OpenFile, encoding: Encoding, text: string): string {
  if (encoding === 'binary' || text.includes('\r')) return text;
  const tail = decode(readAt(file, Math.max(0, file.size - TAIL_BYTES), TAIL_BYTES), encoding);
  return tail[tail.lastIndexOf('\n') - 1] === '\r' ? text.replaceAll('\n', '\r\n') : text;
}

/** The mode of the file that is there, if any. Throws unless a file may be written at this place. */
function writableMode(place: Place): number | undefined {
  if (withSlashes(place.name).endsWith('/'))
    throw new SandporchError('refused', `${place.name} names a folder. Add a file name.`);
  const stats = fs.lstatSync(place.real, { throwIfNoEntry: false });
  if (!stats) return undefined;
  refuseUnlessRegular(stats, place);
  fs.accessSync(place.real, fs.constants.W_OK);
  return stats.mode & 0o7777;
}
