import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';

const PARTS = ['dist', 'media', 'schemas'];
/** Two windows of different releases may each be starting a companion. */
const KEPT = 2;

/**
 * Copies the extension's programs into the cache, and returns that copy's `dist`. The editor deletes an
 * extension's folder on an upgrade, while a running companion still needs its files for every new sandbox.
 * Call it only when no companion runs.
 */
export async function keepRelease(extensionDir: string, cacheDir: string): Promise<string> {
  const releases = join(cacheDir, 'releases-v1');
  const { size, mtimeMs } = await stat(join(extensionDir, 'dist/companion.cjs'));
  const release = join(releases, `${size}-${Math.round(mtimeMs)}`);
  if (!existsSync(join(release, 'dist/companion.cjs'))) await copy(extensionDir, releases, release);
  await utimes(release, new Date(), new Date());
  await removeOld(releases);
  return join(release, 'dist');
}

async function copy(extensionDir: string, releases: string, release: string): Promise<void> {
  await mkdir(releases, { recursive: true });
  const draft = await mkdtemp(join(releases, '.draft-'));
  try {
    const options = { recursive: true, preserveTimestamps: true };
    await Promise.all(PARTS.map((part) => cp(join(extensionDir, part), join(draft, part), options)));
    if (existsSync(join(release, 'dist/companion.cjs'))) return;
    // A cache cleaner may have left its folders.
    if (existsSync(release)) await rm(release, { recursive: true, force: true });
    await rename(draft, release).catch((error: unknown) => {
      // Another window's copy is as good.
      if (!existsSync(release)) throw error;
    });
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

async function removeOld(releases: string): Promise<void> {
  const paths = (await readdir(releases)).filter((name) => !name.startsWith('.')).map((name) => join(releases, name));
  const copies = await Promise.all(paths.map(async (path) => ({ path, used: (await stat(path)).mtimeMs })));
  const old = copies.sort((a, b) => b.used - a.used).slice(KEPT);
  await Promise.all(old.map(({ path }) => rm(path, { recursive: true, force: true })));
}
