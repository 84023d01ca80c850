import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { errnoOf, SandporchError } from '../../protocol/errors';
import type { Channel } from '../../protocol/link/channel';
import type { GuestContext } from '../context';
import type { WorkingCopy } from './types';

/** Fills a folder of a sandbox that shares none with the host. Gives the paths that were left out. */
export async function receiveTree(copy: WorkingCopy, root: string, channel: Channel): Promise<string[]> {
  mkdirSync(root, { recursive: true });
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- most sandboxes never need it, and loading it slows a start
  const { createGunzip } = require('node:zlib') as typeof import('node:zlib');
  try {
    return await pipeline(channel.end(), createGunzip({ chunkSize: 256 * 1024 }), (packed) =>
      copy.unpack(packed, root),
    );
  } catch (error) {
    if (errnoOf(error) !== 'ENOSPC') throw error;
    throw new SandporchError(
      'sandbox',
      'The project does not fit on the disk where the sandbox runs. Free some there.',
    );
  }
}

export async function receiveHome({ env }: GuestContext, copy: WorkingCopy, channel: Channel): Promise<void> {
  const home = env.HOME ?? homedir();
  const gitConfig = join(home, '.gitconfig');
  const imagesOwn = existsSync(gitConfig) ? readFileSync(gitConfig) : '';
  await receiveTree(copy, home, channel);
  appendFileSync(gitConfig, imagesOwn);
}
