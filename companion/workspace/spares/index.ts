import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync, statfsSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { errnoOf } from '../../protocol/errors';
import { holdsManyFiles, MANY_FILES } from '../../system/folder-size';
import type { Trash } from '../../system/trash';
import { type CopyJob, copyPaths } from '../copy/copy';
import { canTellChanges, sizeOf } from './listing';
import { type Source, Spare } from './spare';

/** A proof opens two sandboxes at once, and each needs the dependencies. */
const KEPT = { files: 1, folders: 2 };
const KEPT_DAYS = 7;
const SHARE_OF_FREE_DISK = 0.1;
const DEFAULTS = {
  budgetBytes: 4 * 1024 ** 3,
  /** Longer than the coarsest tick of a change time. */
  settleMs: 1100,
};
const BLOCK_BYTES = 4096;
/** Less than `settleMs`. */
const CLOCK_DRIFT_MS = 1000;

/** A spare's folder is named by these, so that choosing one reads no file. */
interface Entry {
  name: string;
  key: string;
  madeAt: number;
  bootedAt: number;
  bytes: number;
}

export interface SpareJob extends CopyJob {
  /** Nothing is written to `to` before this resolves. */
  after?: Promise<unknown>;
}

/** Copies from the user's folders, as fast as a rename if it has a spare copy. It then makes the next in the background. */
export class SpareCopies {
  private readonly filling = pLimit(1);
  private lifetime = new AbortController();

  /** `dir` must be on the same disk as the copies. */
  constructor(
    readonly dir: string,
    readonly trash: Trash,
    private readonly settings = DEFAULTS,
  ) {}

  /** Like `copyPaths`, for either files or folders. */
  async copy(job: SpareJob): Promise<void> {
    const { from: root, files, folders = [] } = job;
    const source: Source = files ? { root, kind: 'files', paths: files } : { root, kind: 'folders', paths: folders };
    const isLarge = files ? files.length >= MANY_FILES : holdsManyFiles(folders.map((path) => join(root, path)));
    const usesSpares = isLarge && canTellChanges(root);
    try {
      if (!(usesSpares && (await this.moveSpare(source, job)))) await copyDirectly(job);
    } catch (error) {
      if (errnoOf(error) === 'ENOSPC') await this.clear();
      throw error;
    }
    const { signal } = this.lifetime;
    // A spare that cannot be made costs only time.
    if (usesSpares) this.filling(() => this.refill(source, signal)).catch(() => undefined);
  }

  /** Resolves once no spare is being made. */
  filled(): Promise<void> {
    return this.filling(() => undefined);
  }

  /** Deletes the spares that are too old, or that a restart of the machine may have torn. */
  async expire(): Promise<void> {
    for (const entry of this.entries()) if (!isUsable(entry)) await this.discard(entry);
  }

  async clear(): Promise<void> {
    await this.stop();
    for (const entry of this.entries()) await this.discard(entry);
    await this.trash.emptied();
    this.lifetime = new AbortController();
  }

  stop(): Promise<void> {
    this.lifetime.abort();
    return this.filled();
  }

  /** Says whether that worked. If not, whatever it has moved is right, and a direct copy does the rest. */
  private async moveSpare(source: Source, job: SpareJob): Promise<boolean> {
    const entry = this.entries().findLast((one) => one.key === keyOf(source) && isUsable(one));
    if (!entry) return false;
    const spare = new Spare(this.trash.scratchPath());
    try {
      renameSync(join(this.dir, entry.name), spare.dir);
      await spare.update(source, job.signal);
      await job.after;
      spare.moveInto(job.to);
      return true;
    } catch {
      job.signal?.throwIfAborted();
      return false;
    } finally {
      await this.trash.discard(spare.dir);
    }
  }

  private async refill(source: Source, signal: AbortSignal): Promise<void> {
    await this.expire();
    const key = keyOf(source);
    const kept = (): number => this.entries().filter((entry) => entry.key === key).length;
    for (let wanted = KEPT[source.kind] - kept(); wanted > 0 && !signal.aborted; wanted--) {
      const spare = new Spare(this.trash.scratchPath());
      try {
        const [madeAt, bootedAt] = [Date.now(), bootTime()];
        const listing = await spare.survey(source, this.settings.settleMs, signal);
        let bytes = 0;
        for (const stamp of listing.values()) bytes += Math.ceil((sizeOf(stamp) || 1) / BLOCK_BYTES) * BLOCK_BYTES;
        if (!(await this.makeRoom(key, bytes))) return;
        await spare.fill(source, listing, this.settings.settleMs, signal);
        renameSync(spare.dir, join(this.dir, [key, madeAt, bootedAt, bytes, randomBytes(4).toString('hex')].join('-')));
      } finally {
        await this.trash.discard(spare.dir);
      }
    }
  }

  /** Other sources' spares give way, oldest first. */
  private async makeRoom(key: string, bytes: number): Promise<boolean> {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    const total = (entries: Entry[]): number => entries.reduce((sum, entry) => sum + entry.bytes, 0);
    const all = this.entries();
    const { bavail, bsize } = statfsSync(this.dir);
    const budget = Math.min(this.settings.budgetBytes, (bavail * bsize + total(all)) * SHARE_OF_FREE_DISK);
    const room = budget - bytes - total(all.filter((entry) => entry.key === key));
    const others = all.filter((entry) => entry.key !== key);
    while (room >= 0 && total(others) > room) await this.discard(others.shift()!);
    return room >= 0;
  }

  /** Oldest first. */
  private entries(): Entry[] {
    const entries = (existsSync(this.dir) ? readdirSync(this.dir) : []).map((name): Entry => {
      const [key = '', ...fields] = name.split('-');
      const [madeAt = 0, bootedAt = 0, bytes = 0] = fields.map(Number);
      return { name, key, madeAt, bootedAt, bytes };
    });
    return entries.sort((a, b) => a.madeAt - b.madeAt);
  }

  /** The rename comes first, so that nobody takes one that is half deleted. */
  private async discard({ name }: Entry): Promise<void> {
    if (!existsSync(join(this.dir, name))) return;
    const moved = this.trash.scratchPath();
    renameSync(join(this.dir, name), moved);
    await this.trash.discard(moved);
  }
}

/** For a caller that may have no spares. */
export function copyWith(spares: SpareCopies | undefined, job: SpareJob): Promise<void> {
  return spares ? spares.copy(job) : copyDirectly(job);
}

async function copyDirectly(job: SpareJob): Promise<void> {
  await job.after;
  await copyPaths(job);
}

function keyOf({ root, kind }: Source): string {
  return createHash('sha256').update(`${kind} ${root}`).digest('hex').slice(0, 16);
}

/** It moves when the machine restarts, and when the clock is set, after which change times prove nothing. */
function bootTime(): number {
  return Math.round(Date.now() - uptime() * 1000);
}

function isUsable({ madeAt, bootedAt }: Entry): boolean {
  return Math.abs(bootedAt - bootTime()) < CLOCK_DRIFT_MS && Date.now() - madeAt < KEPT_DAYS * 24 * 3600_000;
}
