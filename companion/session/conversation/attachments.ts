import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Attachment, PictureType, Upload } from '../../protocol/attachments';
import { errnoOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';

const SIGNATURES: [RegExp, PictureType][] = [
  [/^89504e470d0a1a0a/, 'image/png'],
  [/^ffd8ff/, 'image/jpeg'],
  [/^474946383[79]61/, 'image/gif'],
  [/^52494646.{8}57454250/, 'image/webp'],
];

/** By its first bytes, since a provider refuses a picture whose stated type is wrong. */
export function pictureTypeOf(bytes: Buffer): PictureType | undefined {
  const start = bytes.toString('hex', 0, 12);
  return SIGNATURES.find(([signature]) => signature.test(start))?.[1];
}

/** Throws for what could not be given to a model. */
export function checkUploads(uploads: Upload[] = []): void {
  let total = 0;
  for (const { name, base64 } of uploads) {
    const bytes = Buffer.byteLength(base64, 'base64');
    if ((total += bytes) > LIMITS.attachedBytes) {
      const most = `${LIMITS.attachedBytes >> 20} MB`;
      throw new SandporchError(
        'too-large',
        `The attachments are over ${most}. Put large files in the project instead.`,
      );
    }
    if (bytes > LIMITS.pictureBytes && pictureTypeOf(Buffer.from(base64.slice(0, 16), 'base64'))) {
      const most = `${LIMITS.pictureBytes / 2 ** 20} MB`;
      throw new SandporchError('too-large', `${name} is over ${most}, which models refuse. Crop it or scale it down.`);
    }
  }
}

/** The files that people have attached in one session, by the hash of their bytes. */
export class AttachmentStore {
  private readonly dir: string;

  constructor(sessionDir: string) {
    this.dir = join(sessionDir, 'attachments');
  }

  saveAll(uploads: Upload[] = []): Attachment[] | undefined {
    checkUploads(uploads);
    const saved = uploads.map(({ name, base64 }) => this.save(name, Buffer.from(base64, 'base64')));
    return saved.length > 0 ? saved : undefined;
  }

  save(given: string, bytes: Buffer): Attachment {
    const id = createHash('sha256').update(bytes).digest('hex');
    mkdirSync(this.dir, { recursive: true });
    writeFileSync(join(this.dir, id), bytes);
    const name = [...given.replace(/^.*[/\\]/s, '').replace(/\p{Cc}/gu, '')].slice(-60).join('');
    return { name: /^\.{0,2}$/.test(name) ? 'file' : name, id, picture: pictureTypeOf(bytes) };
  }

  /** Undefined in an imported session, since an export holds no attachments. */
  read(id: string): Buffer | undefined {
    try {
      return readFileSync(join(this.dir, id));
    } catch (error) {
      if (errnoOf(error) === 'ENOENT') return undefined;
      throw error;
    }
  }
}
