import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, stat, utimes, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { KeyedMutex } from '../../system/keyed-mutex';
import { removeTree } from '../../system/remove';
import { type HistorySource, linkPacks, packFilesIn, writePack } from '../git/packs';
import { readIfThere } from '../git/repository';

export const HISTORY_CACHE = 'history-v1';
const KEPT = { repositories: 200, commits: 12, days: 30 };
/** How far back to look for a commit that is packed already. */
const SEARCHED_COMMITS = 2000;
/** A first pack ends this far back, so that it also serves after an amend, a rebase or a switch of branch. */
const BASE_DISTANCE = 200;
const MOST_PACK_FILES = 16;
/** In the entry of a partial clone that lacks objects. It names the packs that the clone had then. */
const INCOMPLETE_MARK = 'incomplete';
const DAY_MS = 86_400_000;

/** One for each repository, so that sessions which start together pack its history only once. */
const mutex = new KeyedMutex();

export interface CachedHistory {
  /** The files that were linked. */
  packs: string[];
  isWhole: boolean;
}

/** Packs that hold a commit's history and nothing else. An entry is an ancestor's packs and one more. */
export class HistoryCache {
  private readonly dir: string;

  constructor(
    cacheDir: string,
    private readonly source: HistorySource,
    private readonly signal?: AbortSignal,
  ) {
    // Deepening a shallow clone changes every commit's history.
    const key = `${source.commonDir}\0${readIfThere(join(source.commonDir, 'shallow'))}`;
    this.dir = join(cacheDir, HISTORY_CACHE, createHash('sha256').update(key).digest('hex').slice(0, 16));
  }

  /** Puts the commit's packs in a folder, and first makes those that the cache lacks. */
  linkInto(packDir: string, commit: string): Promise<CachedHistory> {
    const { dir } = this;
    return mutex.run(dir, async () => {
      const entry = join(dir, commit);
      if (await this.has(commit)) await Promise.all([touch(entry), touch(dir)]);
      else await this.fill(commit);
      const packs = await packFilesIn(entry);
      await linkPacks(entry, packDir, packs);
      return { packs, isWhole: !existsSync(join(entry, INCOMPLETE_MARK)) };
    });
  }

  private async has(commit: string): Promise<boolean> {
    const entry = join(this.dir, commit);
    const mark = readIfThere(join(entry, INCOMPLETE_MARK));
    if (mark && mark !== (await this.packsOfClone())) await removeTree(entry);
    return (await packFilesIn(entry)).length > 0;
  }

  private async fill(commit: string): Promise<void> {
    const { dir, signal } = this;
    await mkdir(dir, { recursive: true, mode: 0o700 });
    const args = ['rev-list', '--first-parent', `--max-count=${SEARCHED_COMMITS}`, commit, '--'];
    const ancestors = (await this.source.git.text(args, { signal })).split('\n');
    const names = new Set(await readdir(dir));
    const usable: string[] = [];
    for (const id of ancestors.filter((id) => names.has(id))) {
      if ((await this.has(id)) && (await packFilesIn(join(dir, id))).length < MOST_PACK_FILES) usable.push(id);
    }
    const base = ancestors[BASE_DISTANCE];
    if (usable.length === 0 && base) usable.push(await this.make(base));
    const [nearest, farthest] = [usable[0], usable.at(-1)];
    for (const id of [nearest, farthest]) if (id) await touch(join(dir, id));
    await this.make(commit, nearest);
    await evict(dir, KEPT.commits);
    await evict(dirname(dir), KEPT.repositories);
  }

  private async make(commit: string, ancestor?: string): Promise<string> {
    const { dir, source, signal } = this;
    const [draft, entry, earlier] = [join(dir, 'draft'), join(dir, commit), ancestor && join(dir, ancestor)];
    await Promise.all([removeTree(draft), removeTree(entry)]);
    try {
      if (earlier) await linkPacks(earlier, draft, await packFilesIn(earlier));
      const revisions = [commit, ...(ancestor ? [`^${ancestor}`] : [])];
      const isWhole = await writePack(source, { revisions, into: draft, download: true, signal });
      if (!isWhole || (earlier && existsSync(join(earlier, INCOMPLETE_MARK))))
        await writeFile(join(draft, INCOMPLETE_MARK), await this.packsOfClone());
      await rename(draft, entry);
      return commit;
    } finally {
      await removeTree(draft);
    }
  }

  private async packsOfClone(): Promise<string> {
    return JSON.stringify(await packFilesIn(join(this.source.commonDir, 'objects', 'pack')));
  }
}

function touch(path: string): Promise<void> {
  return utimes(path, new Date(), new Date());
}

async function evict(folder: string, kept: number): Promise<void> {
  const paths = (await readdir(folder)).map((name) => join(folder, name));
  const times = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  const entries = paths.map((path, at) => ({ path, used: times[at]?.mtimeMs ?? 0 })).sort((a, b) => b.used - a.used);
  for (const [rank, { path, used }] of entries.entries()) {
    if (!mutex.isHeld(path) && (rank >= kept || Date.now() - used > KEPT.days * DAY_MS)) await removeTree(path);
  }
}
