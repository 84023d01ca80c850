import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { nameOf } from '../../protocol/files/paths';
import { type FileRecord, NO_CONTENT } from '../../protocol/files/records';
import type { GuestLink } from '../../protocol/guest';
import { findDamage } from './copy-damage';
import { receiveFiles, sendFiles, withIdleTimeout } from './guest-files';
import { SnapshotBuilder } from './snapshot-builder';
import type { Parts } from '../parts';
import { repairBaseline } from './repair';
import { type Progress, writeAtomically } from '../state';
import { asChange, asEdits, type Difference, isFile } from '../git/trees';
import type { Workspace } from '../types';

const NAMED_FILES = 10;

/** Keeps the snapshots in sync with the copy, through one guest. */
export class Checkpoints {
  /** False after a checkpoint that failed: the guest then believes that it has sent what never arrived. */
  private isInSync = false;
  /** The snapshot that `take` last gave, if a repair has made a later one. */
  private reported?: string;

  constructor(
    private readonly parts: Parts,
    readonly guest: GuestLink,
  ) {}

  /**
   * Starts watching. A copy that lags is then brought up to the latest snapshot, and one that a crash damaged is put
   * right. `earlier` snapshots are given if an earlier companion may have left the copy.
   */
  async begin(ownCopy: boolean, earlier?: string[]): Promise<{ lagged: boolean; repaired: boolean }> {
    const { parts } = this;
    const isUsed = parts.isUsed && !parts.progress.lagging?.isUntouched;
    if (isUsed) await repairBaseline(parts);
    const lagged = await this.catchUp(ownCopy);
    const repaired = ((isUsed && earlier) || parts.progress.rewriting) && (await this.repairCopy(earlier));
    parts.record({ watchedAt: Date.now() });
    return { lagged, repaired: repaired === true };
  }

  private async catchUp(ownCopy: boolean): Promise<boolean> {
    const { parts } = this;
    const { baselineFile } = parts.storage;
    if (ownCopy) parts.record({ lagging: parts.laggingFromNow() });
    const { lagging, snapshot } = parts.progress;
    // The baseline is of files that went with their sandbox.
    if (lagging?.isUntouched) await rm(baselineFile, { force: true });
    await this.watch();
    if (!lagging) return false;
    // From the first write on, a shared copy is no longer as it was made.
    if (!ownCopy) parts.record({ lagging: { ...lagging, isUntouched: false } });
    if (lagging.at !== snapshot) {
      await this.write(this.recordsOf(await parts.store.trees.compare(lagging.at, snapshot)));
      // The guest has to know of these files, to notice one that is deleted before it next looks.
      await this.watch();
    }
    if (!ownCopy) parts.record({ lagging: undefined });
    return true;
  }

  async beginAgain(isClean: boolean): Promise<void> {
    const { snapshot } = this.parts.progress;
    await this.watch();
    // Whatever goes wrong, the damage that this takes in must not stay the latest snapshot.
    if (!isClean) await this.restore(snapshot).finally(() => this.parts.record({ snapshot }));
  }

  /** Tells the guest anew what the host has. */
  async watch(): Promise<void> {
    const { guest } = this;
    const { storage, store, origin, progress } = this.parts;
    const rules = { skip: [...origin.dependencies, ...origin.extras], excludes: origin.excludes };
    if (existsSync(storage.baselineFile)) {
      const changed = [...(await store.trees.compare(origin.copiedCommit, progress.snapshot)), ...progress.unsaved];
      const lists = [
        await readFile(storage.baselineFile),
        Buffer.from(JSON.stringify(changed.map(({ path }) => path))),
        Buffer.from(JSON.stringify(progress.adopted ?? [])),
      ];
      const records = lists.map((content): FileRecord => ({ path: '', kind: 'file', content }));
      await sendFiles(
        guest,
        (channel, signal) => guest.request('changes.resume', { channel, ...rules }, signal),
        records,
      );
    } else {
      const keep = ({ content }: FileRecord): void => writeAtomically(storage.baselineFile, content);
      await receiveFiles(
        guest,
        (channel, signal) => guest.request('changes.begin', { channel, ...rules }, signal),
        keep,
      );
      storage.syncs.add(storage.baselineFile);
    }
    this.isInSync = true;
  }

  async take(full: boolean): ReturnType<Workspace['checkpoint']> {
    const { parts } = this;
    if (parts.progress.rewriting) await this.repairCopy();
    await this.readChanges(full);
    const { snapshot } = parts.progress;
    const from = this.reported ?? snapshot;
    this.reported = undefined;
    if (from === snapshot) return undefined;
    const changed = (await parts.store.trees.compare(from, snapshot)).map(asChange);
    return changed.length > 0 ? { snapshot, changed } : undefined;
  }

  /** Reads the whole copy again, after the snapshots have been repaired. The next `take` tells what that found. */
  async rescan(): Promise<void> {
    await repairBaseline(this.parts);
    this.reported = undefined;
    this.isInSync = false;
    await this.readChanges(true);
  }

  /** Returns the large files that stay as they are, since that version's content has been dropped. */
  async restore(wanted: string): Promise<string[]> {
    const { store } = this.parts;
    await this.take(true);
    const differences = await store.trees.compare(this.parts.progress.snapshot, wanted);
    const dropped = differences.filter(({ after }) => !store.canLoad(after));
    const staying = new Map(dropped.map(({ path, before }) => [path, before]));
    const snapshot = staying.size > 0 ? await store.trees.edit(wanted, staying) : wanted;
    await this.atomically(snapshot, async () => {
      await this.writeFiles(snapshot);
      // Later files that only a later rule ignored are in sight now, and would pass for work.
      if (!differences.some(({ path }) => nameOf(path) === '.gitignore')) return;
      await this.readChanges(true);
      this.reported = undefined;
      await this.writeFiles(snapshot);
    });
    return [...staying.keys()];
  }

  /** Takes the copy from the latest snapshot to this one. */
  writeSnapshot(snapshot: string): Promise<void> {
    return this.atomically(snapshot, () => this.writeFiles(snapshot));
  }

  /** Runs `write`, which changes the files in which `to` differs. If it fails or the companion dies, they are put back. */
  async atomically(to: string, write: () => Promise<void>): Promise<void> {
    const { parts } = this;
    parts.record({ rewriting: { from: parts.progress.snapshot, to } });
    try {
      await parts.sync();
      await write();
      parts.record({ rewriting: undefined });
    } catch (error) {
      // If this fails too, the next checkpoint or guest tries again.
      await this.repairCopy().catch(() => undefined);
      throw error;
    }
  }

  write(records: Iterable<FileRecord> | AsyncIterable<FileRecord>): Promise<void> {
    const { guest } = this;
    return sendFiles(guest, (channel, signal) => guest.request('changes.write', { channel }, signal), records);
  }

  /** The caller makes it whole or undone. */
  async writeFiles(snapshot: string): Promise<void> {
    const { parts } = this;
    await this.write(this.recordsOf(await parts.store.trees.compare(parts.progress.snapshot, snapshot)));
    parts.record({ snapshot });
  }

  private async readChanges(full: boolean): Promise<void> {
    const { parts } = this;
    const { snapshot: before, needsRescan } = parts.progress;
    const found = await this.receive(full);
    const isNew = found && found.snapshot !== (await parts.store.trees.idOf(before));
    const hasChanged = isNew || (found && JSON.stringify(found.unsaved) !== JSON.stringify(parts.progress.unsaved));
    if (hasChanged || needsRescan)
      parts.record({ ...found, snapshot: isNew ? found.snapshot : before, needsRescan: undefined });
    if (isNew) this.reported ??= before;
    this.isInSync = true;
  }

  /** Undefined if nothing has changed. The caller records the result, and is then in sync again. */
  private async receive(full: boolean): Promise<Pick<Progress, 'snapshot' | 'unsaved'> | undefined> {
    const { guest, parts } = this;
    if (!this.isInSync) await this.watch();
    const { found } = await withIdleTimeout((signal) => guest.request('changes.look', { full }, signal));
    if (!found) return undefined;
    this.isInSync = false;
    const builder = new SnapshotBuilder(parts.store, parts.origin, parts.progress);
    await receiveFiles(
      guest,
      (channel, signal) => guest.request('changes.send', { channel, inPieces: true }, signal),
      (record) => builder.take(record),
    );
    return builder.finish();
  }

  /** Takes in the copy, less what an interrupted write or a power cut did to it. Says whether there was any of that. */
  private async repairCopy(earlier: string[] = []): Promise<boolean> {
    const { parts } = this;
    const { trees } = parts.store;
    const { rewriting, snapshot: latest, unsaved } = parts.progress;
    const saved = rewriting?.from ?? latest;
    const found = (await this.receive(true)) ?? { snapshot: latest, unsaved };
    const differences = await trees.compare(found.snapshot, saved);
    const damage = await findDamage(parts, differences, earlier);
    if (damage.length > 0) await this.write(this.recordsOf(damage));
    const snapshot = damage.length === differences.length ? saved : await trees.edit(found.snapshot, asEdits(damage));
    parts.record({ snapshot, unsaved: found.unsaved, rewriting: undefined, needsRescan: undefined });
    this.reported ??= saved;
    // The guest has to hear of the files that were written, and of the snapshot that it is now compared with.
    await this.watch();
    if (damage.length === 0) return false;
    const cause = rewriting ? 'A rewind or a merge was interrupted' : 'A crash left files empty or out of date';
    const names = damage.slice(0, NAMED_FILES).map(({ path }) => path);
    const more = damage.length > names.length ? ` and ${damage.length - names.length} more` : '';
    parts.onRepair(`${cause}. These are as in the last checkpoint again: ${names.join(', ')}${more}.`);
    return true;
  }

  private async *recordsOf(differences: Difference[]): AsyncIterable<FileRecord> {
    for (const { path, after } of differences) if (!after) yield { path, kind: 'deleted', content: NO_CONTENT };
    for (const { path, after } of differences) {
      if (isFile(after)) yield { path, kind: after.kind, content: await this.parts.store.loadAsWritten(path, after) };
    }
  }
}
