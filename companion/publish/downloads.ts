import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ZipFile } from 'yazl';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';

const ARCHIVE = 'artifacts.zip';

/** A file of a release. */
export interface Download {
  name: string;
  file: string;
  size: number;
}

export interface Downloads {
  downloads: Download[];
  /** Changes with any artifact's path or content. */
  digest: string;
}

/** A release has no folders, renames odd names and takes no empty file. Where that would matter, a zip keeps all. */
export async function prepareDownloads(artifactsDir: string, paths: string[], scratch: string): Promise<Downloads> {
  const sorted = [...new Set(paths)].sort();
  const hash = createHash('sha256');
  const taken = new Set([ARCHIVE]);
  const files: Download[] = [];
  for (const path of sorted) {
    const file = join(artifactsDir, path);
    const stats = await lstat(file).catch(() => undefined);
    if (!stats?.isFile() || path.split('/').includes('..')) {
      throw new SandporchError('not-found', `The artifact ${path} is gone. Resume the session and finish it again.`);
    }
    hash.update(`${path}\0${stats.size}\0`);
    for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
    files.push({ name: freeName(path, taken), file, size: stats.size });
  }
  const downloads = files.length > LIMITS.releaseFiles ? [] : files.filter(({ size }) => size > 0);
  const losesNothing =
    downloads.length === files.length &&
    (files.length === 1 || files.every(({ name, file }) => file === join(dirname(files[0]!.file), name)));
  if (!losesNothing) downloads.push(await archive(artifactsDir, sorted, join(scratch, ARCHIVE)));
  return { downloads, digest: hash.digest('hex') };
}

/** A name that no forge changes, and that no other download has in any case. */
function freeName(path: string, taken: Set<string>): string {
  const plain = basename(path).normalize('NFKD').replace(/\p{M}/gu, '').slice(-150);
  const wanted = plain
    .replace(/[^\w.-]+/g, '-')
    .replace(/\.{2,}/g, '.')
    .replace(/^[.-]+|[.-]+$/g, (edge, at: number) => (at === 0 ? `file${edge.endsWith('.') ? '.' : ''}` : ''));
  let name = wanted;
  for (let count = 2; taken.has(name.toLowerCase()); count++) name = wanted.replace(/(?=\.)|$/, `-${count}`);
  taken.add(name.toLowerCase());
  return name;
}

async function archive(folder: string, paths: string[], file: string): Promise<Download> {
  const zip = new ZipFile();
  const output = createWriteStream(file);
  zip.on('error', (error: Error) => output.destroy(error));
  // To an unpacker, a backslash would start a folder and a colon name a drive.
  for (const path of paths) zip.addFile(join(folder, path), path.replace(/[\\:]/g, '_'));
  zip.end();
  await pipeline(zip.outputStream, output);
  return { name: ARCHIVE, file, size: output.bytesWritten };
}
