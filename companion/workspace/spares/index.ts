import { createHash, randomBytes } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, statfsSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isDiskFull } from '../../protocol/errors';
import { listFolder } from '../../protocol/files/folders';
import { childOf, onDisk } from '../../protocol/files/paths';
import { holdsManyFiles, MANY_FILES } from '../../system/folder-size';
import type { Trash } from '../../system/trash';
import { type CopyJob, copyPaths } from '../copy/copy';
import { CopyRecipe, type Source } from './copy-recipe';
import { canTellChanges } from './listing';
import { filesDirOf, type Recipe } from './recipe';

/** Of each recipe. A proof opens two sandboxes at once. */
const KEPT = 2;
const MOST_WAITS = 3;
const KEPT_DAYS = 7;
const SHARE_OF_FREE_DISK = 0.1;
const DEFAULTS = {
  budgetBytes: 4 * 1024 ** 3,
  /** Longer than the coarsest tick of a change time. */
  settleMs: 1100,
  /** The next spare is begun this long after one was asked for, so that it does not slow that sandbox's start. */
  quietMs: 500,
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

type Destination = Pick<SpareJob, 'to' | 'after' | 'signal'>;

/**
 * Copies that are made in the background, so that filling a sandbox takes a check and a rename. Each is handed out once,
 * so none has been in a sandbox.
 */
export class SpareCopies {
  private readonly filling = pLimit(1);
  private lifetime = new AbortController();
  private lastAskedAt = 0;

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
    const recipe = isLarge && canTellChanges(root) ? new CopyRecipe(source, this.settings.settleMs) : undefined;
    await this.provide(recipe, job, () => copyDirectly(job));
  }

  /** Fills `to` from a spare, or else by `directly`. That may find part of a spare there, which is right as it is. */
  async provide(recipe: Recipe | undefined, job: Destination, directly: () => Promise<void>): Promise<void> {
    this.lastAskedAt = performance.now();
    try {
      if (!(recipe && (await this.moveSpare(recipe, job)))) await directly();
    } catch (error) {
      if (isDiskFull(error)) await this.clear();
      throw error;
    }
    if (recipe) this.keep(recipe);
  }

  /** Makes the spares that this recipe lacks, in the background. */
  keep(recipe: Recipe): void {
    const { signal } = this.lifetime;
    this.lastAskedAt = performance.now();
    // A spare that cannot be made costs only time.
    this.filling(() => this.refill(recipe, signal)).catch(() => undefined);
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
    await this.trash.emptyNow();
    this.lifetime = new AbortController();
  }

  stop(): Promise<void> {
    this.lifetime.abort();
    return this.filled();
  }

  /** Says whether that worked. */
  private async moveSpare(recipe: Recipe, { to, after, signal }: Destination): Promise<boolean> {
    const entry = this.entries().findLast((one) => one.key === keyOf(recipe) && isUsable(one));
    if (!entry) return false;
    const dir = this.trash.scratchPath();
    try {
      renameSync(join(this.dir, entry.name), dir);
      if (!(await recipe.update(dir, signal))) return false;
      await after;
      moveInto(filesDirOf(dir), to);
      return true;
    } catch {
      signal?.throwIfAborted();
      return false;
    } finally {
      this.trash.deleteLater(dir);
    }
  }

  /** A spare is made in the trash, so one that a crash interrupts is never taken. */
  private async refill(recipe: Recipe, signal: AbortSignal): Promise<void> {
    await this.expire();
    const key = keyOf(recipe);
    const kept = (): number => this.entries().filter((entry) => entry.key === key).length;
    for (let wanted = KEPT - kept(); wanted > 0; wanted--) {
      await this.quiet(signal);
      const dir = this.trash.scratchPath();
      try {
        const [madeAt, bootedAt] = [Date.now(), bootTime()];
        const plan = await recipe.plan(dir, signal);
        if (!plan) return;
        const bytes = plan.sizes.reduce((sum, size) => sum + Math.ceil((size || 1) / BLOCK_BYTES) * BLOCK_BYTES, 0);
        if (!(await this.makeRoom(key, bytes))) return;
        await plan.fill();
        renameSync(dir, join(this.dir, [key, madeAt, bootedAt, bytes, randomBytes(4).toString('hex')].join('-')));
      } finally {
        await this.trash.discard(dir);
      }
    }
  }

  /** Under a steady stream of starts it gives up waiting, since those need spares most. */
  private async quiet(signal: AbortSignal): Promise<void> {
    const { quietMs } = this.settings;
    for (let waits = 0; waits < MOST_WAITS; waits++)
      await sleep(Math.max(0, this.lastAskedAt + quietMs - performance.now()), undefined, { signal });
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

/** Like a copy, it follows no link and replaces nothing. */
function moveInto(from: string, to: string, folder = ''): void {
  for (const [name, entry] of listFolder(from, folder)) {
    const path = childOf(folder, name);
    const there = lstatSync(onDisk(to, path), { throwIfNoEntry: false });
    if (!there) renameSync(onDisk(from, path), onDisk(to, path));
    else if (there.isDirectory() && entry.isDirectory()) moveInto(from, to, path);
  }
}

function keyOf({ name }: Recipe): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 16);
}

/** It moves when the machine restarts, and when the clock is set, after which change times prove nothing. */
function bootTime(): number {
  return Math.round(Date.now() - uptime() * 1000);
}

function isUsable({ madeAt, bootedAt }: Entry): boolean {
  return Math.abs(bootedAt - bootTime()) < CLOCK_DRIFT_MS && Date.now() - madeAt < KEPT_DAYS * 24 * 3600_000;
}
