import { readFileSync, realpathSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import { LIMITS } from '../../protocol/limits';
import { cutMiddle } from '../text';

const LARGEST_FILE_BYTES = 1024 * 1024;

/** The project's AGENTS.md, and that of the session's folder in it. They come from the user's tree, not the copy. */
export function readInstructions(root: string, dir: string): string | undefined {
  const texts = [...new Set([root, dir])].flatMap((folder) => readInside(root, join(folder, 'AGENTS.md')) ?? []);
  return texts.length > 0 ? cutMiddle(texts.join('\n\n'), LIMITS.instructionBytes) : undefined;
}

function readInside(root: string, file: string): string | undefined {
  try {
    // A link to CLAUDE.md is common. A link to .env or out of the project would send a secret to the model.
    const real = realpathSync(file);
    const stats = statSync(real);
    if (!real.startsWith(root + sep) || !/\.md$/i.test(real) || !stats.isFile()) return undefined;
    if (stats.size > LARGEST_FILE_BYTES) return undefined;
    const bytes = readFileSync(real);
    const encoding = bytes[0] === 0xff ? 'utf-16le' : bytes[0] === 0xfe ? 'utf-16be' : 'utf-8';
    return new TextDecoder(encoding).decode(bytes).replace(/\r\n/g, '\n').trim() || undefined;
  } catch {
    return undefined;
  }
}
