import { existsSync } from 'node:fs';
import type { Environment } from '../protocol/shapes';
import { Branch } from './history/branch';
import { attributesIn } from './git/conversion';
import { History } from './copy/shared-history';
import { Home } from './copy/home';
import type { GitConfig } from './git/repository';
import type { SpareCopies } from './spares';
import type { Origin, Progress, Storage } from './state';
import { Store } from './git/store';

/** What the pieces of one open workspace share. */
export class Parts {
  readonly store: Store;
  readonly branch: Branch;
  /** Tells the user what was repaired. */
  onRepair: (text: string) => void = () => undefined;
  spares?: SpareCopies;
  readonly history: History;
  readonly home = new Home(this);

  constructor(
    readonly storage: Storage,
    readonly origin: Origin,
    private current: Progress,
    config: GitConfig,
    readonly env: Environment,
  ) {
    const store = new Store(storage, origin.repository, config, env);
    this.store = store.convertBy(origin.root, attributesIn(origin.trustedCommit, store.trees, store.objects));
    this.branch = new Branch(store, origin.branch, env);
    this.history = new History(this);
  }

  get progress(): Progress {
    return this.current;
  }

  /** Whether a guest has watched the copy, so that commands may have run in it. */
  get isUsed(): boolean {
    return this.current.watchedAt !== undefined || existsSync(this.storage.baselineFile);
  }

  record(change: Partial<Progress>): void {
    const progress = { ...this.current, ...change };
    this.storage.write('progress', progress);
    this.current = progress;
  }

  /** Resolves once all that has been recorded, and the objects that it names, would survive a power cut. */
  async sync(): Promise<void> {
    await this.store.objects.queueForSync();
    await this.storage.sync();
  }

  /** Only for repairs and migrations, since the origin is settled at the start. */
  amendOrigin(change: Partial<Origin>): void {
    const { store, origin } = this;
    this.storage.write('origin', Object.assign(origin, change));
    store.convertBy(origin.root, attributesIn(origin.trustedCommit, store.trees, store.objects));
  }

  /** What to record when the snapshots go on without the host's copy. */
  laggingFromNow(): Progress['lagging'] {
    const { lagging, snapshot } = this.current;
    return lagging ?? { at: snapshot, isUntouched: !this.isUsed };
  }

  /** The last step of making a workspace, so that a failure before it leaves no branch behind. */
  async establish(): Promise<void> {
    this.storage.write('origin', this.origin);
    this.record({});
    if (!this.origin.isForReading) await this.branch.move(undefined, this.progress.head);
  }
}
