import { EventEmitter, once } from 'node:events';
import { type FSWatcher, realpathSync, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { childOf, nameOf, parentOf } from '../../protocol/files/paths';
import type { ChangeWatcher } from '../changes/types';
import { relativePath, withSlashes } from '../relative-path';

const MARKER_WAIT_MS = 1000;
/** Past this many, looking at everything is as quick. */
const MOST_PATHS = 5000;
/** A file that is gone may be reported by its 8.3 name. */
const SHORT_NAME = /~\d/;

/**
 * One watch on the whole tree: on Windows, a watch on each folder would keep its parents from being renamed. A write to a
 * file that is still open may be reported only when it is closed.
 */
export class TreeWatcher implements ChangeWatcher {
  private readonly events = new EventEmitter();
  private readonly folders = new Set<string>();
  private watcher?: FSWatcher;
  private touched = new Set<string>();
  private retried: string[] = [];
  private isComplete = true;
  private markers = 0;

  constructor(private readonly root: string) {
    this.watcher = watch(root, { recursive: true }, (type, name) => this.note(type, name && withSlashes(name)));
    this.watcher.on('error', () => this.close());
  }

  add(folder: string): void {
    this.folders.add(folder);
  }

  remove(folder: string): void {
    this.folders.delete(folder);
  }

  retry(path: string): void {
    this.retried.push(path);
  }

  async activity(signal: AbortSignal): Promise<void> {
    if (this.watcher && this.isComplete && this.touched.size === 0) await once(this.events, 'activity', { signal });
  }

  async take(): Promise<Set<string> | undefined> {
    const isComplete = this.watcher !== undefined && (await this.flush()) && this.isComplete;
    const paths = [...this.touched, ...this.retried];
    [this.touched, this.retried, this.isComplete] = [new Set(), [], true];
    return isComplete ? new Set(paths.map((path) => this.inTrueCase(path))) : undefined;
  }

  close(): void {
    this.watcher?.close();
    this.watcher = undefined;
    this.events.emit('activity');
  }

  /** With no path, Windows' small queue has overflowed. */
  private note(type: string, path: string | null): void {
    if (path && /^\.git(\/|$)/.test(path)) return void this.events.emit(path);
    // A folder is reported as changed whenever its list is, and each entry has an event of its own.
    if (path && type === 'change' && this.folders.has(path)) return;
    if (!path || SHORT_NAME.test(path) || this.touched.size >= MOST_PATHS) this.isComplete = false;
    else this.touched.add(path);
    this.events.emit('activity');
  }

  /** An event has the path as a program spelled it. */
  private inTrueCase(path: string): string {
    const folder = parentOf(path);
    if (this.folders.has(folder)) return path;
    try {
      return childOf(relativePath(this.root, realpathSync.native(join(this.root, folder))), nameOf(path));
    } catch {
      return path;
    }
  }

  /** Creates a marker file and waits for its event. Events are ordered, so all earlier ones have then arrived. */
  private async flush(): Promise<boolean> {
    const marker = `.git/sandporch-marker-${++this.markers}`;
    try {
      writeFileSync(join(this.root, marker), '');
      rmSync(join(this.root, marker));
      if (this.isComplete) await once(this.events, marker, { signal: AbortSignal.timeout(MARKER_WAIT_MS) });
      return true;
    } catch {
      // The event was lost, or there is no .git to hide the marker in.
      return false;
    }
  }
}
