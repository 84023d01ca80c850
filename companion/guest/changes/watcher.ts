import { EventEmitter, once } from 'node:events';
import { type FSWatcher, mkdirSync, readFileSync, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf } from '../../protocol/errors';
import { childOf, decodePath, onDisk } from '../../protocol/files/paths';
import type { ChangeWatcher } from './types';

const MARKER_WAIT_MS = 1000;
const DEFAULT_QUEUE_LENGTH = 16_384;

export class Watcher implements ChangeWatcher {
  private readonly folders = new Map<string, FSWatcher>();
  private readonly markerDir: string;
  private readonly trustedEvents = queueLength() / 2;
  private readonly waiters = new EventEmitter();
  private markerWatch?: FSWatcher;
  private marker?: { name: string; seen(): void };
  private markers = 0;
  private touched = new Set<string>();
  private events = 0;
  /** Only inotify delivers events in order, which the marker depends on. */
  private working = process.platform === 'linux';

  constructor(
    private readonly root: string,
    privateDir: string,
  ) {
    this.markerDir = join(privateDir, 'markers');
    try {
      mkdirSync(this.markerDir, { recursive: true });
      this.markerWatch = watch(this.markerDir, (_, name) => void (name === this.marker?.name && this.marker.seen()));
      this.markerWatch.on('error', () => this.close());
    } catch {
      this.close();
    }
  }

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
    const complete = this.working && (await this.flush()) && this.events < this.trustedEvents;
    const { touched } = this;
    this.touched = new Set();
    this.events = 0;
    return complete ? touched : undefined;
  }

  close(): void {
    this.working = false;
    this.waiters.emit('activity');
    this.markerWatch?.close();
    for (const folder of [...this.folders.keys()]) this.remove(folder);
  }

  /** Creates a marker file and waits for its event. Events are ordered, so all earlier ones have then arrived. */
  private async flush(): Promise<boolean> {
    const name = String(++this.markers);
    let timer: NodeJS.Timeout | undefined;
    try {
      writeFileSync(join(this.markerDir, name), '');
      rmSync(join(this.markerDir, name));
      return await new Promise<boolean>((resolve) => {
        this.marker = { name, seen: () => resolve(true) };
        timer = setTimeout(() => resolve(false), MARKER_WAIT_MS);
      });
    } catch {
      // A command emptied the temporary folder.
      this.close();
      return false;
    } finally {
      clearTimeout(timer);
    }
  }
}

function queueLength(): number {
  try {
    return Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8')) || DEFAULT_QUEUE_LENGTH;
  } catch {
    return DEFAULT_QUEUE_LENGTH;
  }
}
