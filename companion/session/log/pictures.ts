import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Image } from '../../protocol/shapes';
import type { SessionStorage } from './storage';

/** Screenshots are kept beside the log, each under the number of its call. */
export async function keepPicture({ picturesDir }: SessionStorage, call: number, { base64 }: Image): Promise<void> {
  await mkdir(picturesDir, { recursive: true });
  await writeFile(join(picturesDir, `${call}.png`), base64, 'base64');
  const oldestFirst = (await readdir(picturesDir)).sort((a, b) => parseInt(a) - parseInt(b));
  for (const name of oldestFirst.slice(0, -LIMITS.pictures)) await rm(join(picturesDir, name), { force: true });
}

export async function readPicture({ picturesDir }: SessionStorage, call: number): Promise<Image> {
  const base64 = await readFile(join(picturesDir, `${call}.png`), 'base64').catch(() => {
    throw new SandporchError('not-found', `That picture is gone. A session keeps its latest ${LIMITS.pictures}.`);
  });
  return { mediaType: 'image/png', base64 };
}
