import { EventEmitter, once } from 'node:events';
import { type FSWatcher, readFileSync, watch } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { errnoOf } from '../../protocol/errors';
import { childOf, decodePath, onDisk } from '../../protocol/files/paths';
import type { ChangeWatcher } from './types';

const DEFAULT_QUEUE_LENGTH = 16_384;

export class Watcher implements ChangeWatcher {
  private readonly folders = new Map<string, FSWatcher>();
  private readonly trustedEvents = queueLength() / 2;
  private readonly waiters = new EventEmitter();
  private touched = new Set<string>();
  private events = 0;
  /** Only inotify has queued an event by the time that the write returns. */
  private working = process.platform === 'linux';

  constructor(private readonly root: string) {}

  add(folder: string): void {
    if (!this.working) return;
    const before = this.folders.get(folder);
    try {
      const watcher = watch(onDisk(this.root, folder), { encoding: 'buffer' }, (_, name) => {
        if (++this.events < this.trustedEvents && name) this.touched.add(childOf(folder, decodePath(name)));
        this.waiters.emit('activity');
      });
      this.folders.set(
        folder,
        watcher.on('error', () => this.close()),
      );
    } catch (error) {
      if (!['ENOENT', 'ENOTDIR', 'EACCES', 'ENAMETOOLONG'].includes(errnoOf(error) ?? '')) this.close();
    }
    before?.close();
  }

  remove(folder: string): void {
    this.folders.get(folder)?.close();
    this.folders.delete(folder);
  }

  async activity(signal: AbortSignal): Promise<void> {
    if (this.working && this.events === 0) await once(this.waiters, 'activity', { signal });
  }

  async take(): Promise<Set<string> | undefined> {
    // Node reads the whole queue once in each turn of its loop, and the first wait may end within the present turn.
    await nextTurn();
    await nextTurn();
    const complete = this.working && this.events < this.trustedEvents;
    const { touched } = this;
    this.touched = new Set();
    this.events = 0;
    return complete ? touched : undefined;
  }

  close(): void {
    this.working = false;
    this.waiters.emit('activity');
    for (const folder of [...this.folders.keys()]) this.remove(folder);
  }
}

function queueLength(): number {
  try {
    return Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8')) || DEFAULT_QUEUE_LENGTH;
  } catch {
    return DEFAULT_QUEUE_LENGTH;
  }
}
