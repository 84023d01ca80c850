import { constants } from 'node:fs';
import { type FileHandle, open, realpath } from 'node:fs/promises';
import { relative } from 'node:path';
import { errnoOf, SandporchError } from '../protocol/errors';
import { decodeText } from '../protocol/files/decode-text';
import { LIMITS } from '../protocol/limits';

export function isInside(root: string, path: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(root, path));
}

/** Where a path in the project really leads. Undefined if nothing is there. Throws if that is outside the project. */
export async function realPathInside(root: string, path: string): Promise<string | undefined> {
  const real = await realpath(path).catch((error: unknown) => absent(error, path));
  if (real === undefined || isInside(root, real)) return real;
  throw new SandporchError('setup', `${printable(path)} leads outside the project. Put it in the project itself.`);
}

/** Opens a regular file, and never waits on a FIFO. Undefined if nothing is there. */
export async function openRegular(path: string, flags = 0): Promise<{ file: FileHandle; size: number } | undefined> {
  const opening = open(path, constants.O_RDONLY | constants.O_NONBLOCK | flags);
  const file = await opening.catch((error: unknown) => absent(error, path));
  if (!file) return undefined;
  const stats = await file.stat();
  if (stats.isFile()) return { file, size: stats.size };
  await file.close();
  throw new SandporchError('setup', `${printable(path)} is not a regular file. Remove it, or make it one.`);
}

/** A small file as people save it: UTF-8 or UTF-16, with or without a BOM. With `root`, it must be in that folder. */
export async function readText(path: string, root?: string): Promise<string | undefined> {
  const real = root === undefined ? path : await realPathInside(root, path);
  const opened = real === undefined ? undefined : await openRegular(real);
  if (!opened) return undefined;
  try {
    if (opened.size > LIMITS.settingsKb * 1024) {
      throw new SandporchError('setup', `${printable(path)} is over ${LIMITS.settingsKb} KB. Make it smaller.`);
    }
    const { buffer, bytesRead } = await opened.file.read(Buffer.alloc(opened.size), 0, opened.size, 0);
    return decodeText(buffer.subarray(0, bytesRead));
  } finally {
    await opened.file.close();
  }
}

/** Text from a repository, made safe to show: it can neither hide a part of itself nor steer a terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) =>
    hidden === '\n' ? '\\n' : `\\u${hidden.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}

function absent(error: unknown, path: string): undefined {
  const code = errnoOf(error);
  if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
  throw new SandporchError('setup', `Cannot read ${printable(path)} (${code}). Mend its permissions, or remove it.`);
}
