import { constants, existsSync } from 'node:fs';
import { copyFile, link, mkdir, mkdtemp, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { errnoOf } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { removeTree } from '../../system/remove';
import type { Git } from './git';
import type { GitConfig } from './repository';

/** A repository to take history from. It is only read. */
export interface HistorySource {
  git: Git;
  config: GitConfig;
  commonDir: string;
  objectsDir: string;
}

export interface PackJob {
  /** As `git pack-objects --revs` reads them. */
  revisions: string[];
  into: string;
  /** Splits the pack. */
  largestBytes?: number;
  /** In a partial clone, first downloads what these revisions lack. */
  download?: boolean;
  signal?: AbortSignal;
}

/** A clone without trees learns of its missing files only once it has the trees. */
const DOWNLOAD_ROUNDS = 2;

/** Packs what the revisions reach, and nothing else. Returns false if a download left some of that missing. */
export async function writePack(source: HistorySource, job: PackJob): Promise<boolean> {
  const { into, largestBytes, signal } = job;
  const input = `${job.revisions.join('\n')}\n`;
  await mkdir(into, { recursive: true });
  // Git makes its drafts and downloads beside its objects, so it gets a folder of its own on the pack's disk.
  const objectsDir = await mkdtemp(`${into}.`);
  try {
    await mkdir(join(objectsDir, 'info'));
    await writeFile(join(objectsDir, 'info', 'alternates'), `${source.objectsDir}\n`);
    const git = source.git.with({ env: { GIT_OBJECT_DIRECTORY: objectsDir } });
    const remote = job.download ? promisorOf(source.config) : undefined;
    const isWhole = remote === undefined || (await downloadMissing(git, remote, input, signal));
    // Deltas that git has are reused, and no time goes on finding more.
    const options = ['--window=0', '--delta-base-offset', `--max-pack-size=${largestBytes ?? 0}`, '--non-empty'];
    await git.run(['pack-objects', '--quiet', '--revs', '--missing=allow-promisor', ...options, join(into, 'pack')], {
      input,
      signal,
    });
    return isWhole;
  } finally {
    await removeTree(objectsDir);
  }
}

/** The remote that a partial clone gets its missing objects from. */
export function promisorOf(config: GitConfig): string | undefined {
  const [name] = [...config].find(([name, value]) => /^remote\..+\.promisor$/.test(name) && value === 'true') ?? [];
  return name?.slice('remote.'.length, -'.promisor'.length) ?? config.get('extensions.partialclone');
}

/** Does at once what the user's git would do object by object, since a sandbox cannot reach their remote. */
async function downloadMissing(git: Git, remote: string, input: string, signal?: AbortSignal): Promise<boolean> {
  const settings = ['fetch.negotiationAlgorithm=noop', 'gc.auto=0', 'maintenance.auto=0', 'fetch.writeCommitGraph=0'];
  const options = ['--quiet', '--no-tags', '--no-write-fetch-head', '--recurse-submodules=no', '--filter=blob:none'];
  for (let round = 0; ; round++) {
    const listed = await git.text(['rev-list', '--objects', '--quiet', '--missing=print', '--stdin'], {
      input,
      signal,
    });
    const missing = listed.split('\n').flatMap((line) => (line.startsWith('?') ? [line.slice(1)] : []));
    if (missing.length === 0) return true;
    if (round === DOWNLOAD_ROUNDS || missing.length > LIMITS.downloadedObjects) return false;
    const { exitCode } = await git.with({ settings }).attempt(['fetch', ...options, '--stdin', '--', remote], {
      input: `${missing.join('\n')}\n`,
      timeoutMs: LIMITS.historyDownloadSeconds * 1000,
      signal,
    });
    if (exitCode !== 0) return false;
  }
}

/** In the order to place them in: git takes a pack for complete once its index is there. */
export async function packFilesIn(dir: string): Promise<string[]> {
  const names = (await readdir(dir).catch(() => [])).filter((name) => /^pack-\w+\.(pack|idx)$/.test(name));
  return names.sort().reverse();
}

/** A pack never changes, and no sandbox can write to one, so a hard link is as good as a copy. */
export async function linkPacks(from: string, to: string, names: string[]): Promise<void> {
  await mkdir(to, { recursive: true });
  for (const name of names) {
    const [source, target] = [join(from, name), join(to, name)];
    if (existsSync(target)) continue;
    await link(source, target).catch(async (error: unknown) => {
      if (errnoOf(error) !== 'EEXIST') await copyFile(source, target, constants.COPYFILE_FICLONE);
    });
  }
}
