import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { EventOf } from '../../protocol/events';
import { SessionStatus } from '../../protocol/methods/session';
import { SyncQueue, syncPaths } from '../../system/durable';
import { diskUse } from '../../system/folder-size';
import { removeTree } from '../../system/remove';
import { copyDirOf } from '../../workspace';
import { isCreated } from './event-log';
import type { SharedResources } from '../shared-resources';

const STATUS_VERSION = 1;
/** A session's folder gets this ending in one step, and can then be deleted in any number. */
export const REMOVED = '.removed';

/** What a session cannot be opened without, kept beside its log in case that is damaged. */
interface Spare {
  created: EventOf<'session.created'>;
  /** Present once it has been ready. */
  startCommit?: string;
}

export function sessionsDir({ stateDir }: SharedResources): string {
  return join(stateDir, 'sessions');
}

/** Holds an export's or an import's branch while that is under way. */
export function bundlesDir({ cacheDir }: SharedResources): string {
  return join(cacheDir, 'bundles');
}

/** Where one session keeps what. */
export class SessionStorage {
  readonly dir: string;
  readonly logFile: string;
  readonly workspaceDir: string;
  /** Sandboxes' homes and clean checkouts. Nothing in it outlasts the open session. */
  readonly temporaryDir: string;
  readonly picturesDir: string;
  readonly socketDir: string;
  readonly copyDir: string;
  /** What has been written here and may not be on the disk yet. */
  readonly syncs = new SyncQueue();
  private readonly statusFile: string;
  private readonly spareFile: string;
  private readonly importMark: string;

  constructor(shared: SharedResources, id: string) {
    this.dir = join(sessionsDir(shared), id);
    this.logFile = join(this.dir, 'events.jsonl');
    this.workspaceDir = join(this.dir, 'workspace');
    this.temporaryDir = join(this.dir, 'tmp');
    this.picturesDir = join(this.dir, 'pictures');
    this.socketDir = join(shared.runDir, id);
    this.copyDir = copyDirOf(this.workspaceDir);
    this.statusFile = join(this.dir, 'status.json');
    this.spareFile = join(this.dir, 'spare');
    this.importMark = join(this.dir, 'importing');
  }

  get hasCopy(): boolean {
    return existsSync(this.copyDir) && readdirSync(this.copyDir).some((name) => name !== '.git');
  }

  /** True of a session whose companion was killed before it had written anything. */
  get isBlank(): boolean {
    return this.logBytes === 0 && !existsSync(this.workspaceDir);
  }

  get madeAt(): string {
    return statSync(this.dir).mtime.toISOString();
  }

  /** An import that finds this set at the next start is undone. */
  get isImporting(): boolean {
    return existsSync(this.importMark);
  }

  set isImporting(isOn: boolean) {
    if (isOn) writeFileSync(this.importMark, '');
    else rmSync(this.importMark);
    this.syncs.add(this.importMark);
  }

  readSpare(): Spare | undefined {
    try {
      const spare = JSON.parse(readFileSync(this.spareFile, 'utf8')) as Spare;
      return isCreated(spare.created) ? spare : undefined;
    } catch {
      return undefined;
    }
  }

  /** No answer waits for it: the log is synced as soon as there is work to lose. */
  writeSpare(spare: Spare): void {
    try {
      writeFileSync(this.spareFile, JSON.stringify(spare), { mode: 0o600 });
      syncPaths([this.spareFile, this.dir, dirname(this.dir)]).catch(() => undefined);
    } catch {
      // The log is the truth.
    }
  }

  /** Whole or not at all: what a crash leaves is swept up at the next start. */
  async remove(): Promise<void> {
    if (existsSync(this.dir)) renameSync(this.dir, this.dir + REMOVED);
    await syncPaths([dirname(this.dir)]);
    await removeTree(this.dir + REMOVED);
  }

  /** An ended session's status, kept so that listing reads no logs. The log is the truth: this may be deleted. */
  readStatus({ evenIfOutdated = false } = {}): SessionStatus | undefined {
    try {
      const { version, status, logBytes } = JSON.parse(readFileSync(this.statusFile, 'utf8')) as Record<
        string,
        unknown
      >;
      const isCurrent = logBytes === undefined ? this.logBytes > 0 : logBytes === this.logBytes;
      return version === STATUS_VERSION && (isCurrent || evenIfOutdated) ? SessionStatus.parse(status) : undefined;
    } catch {
      return undefined;
    }
  }

  writeStatus(status: SessionStatus): void {
    try {
      writeFileSync(
        `${this.statusFile}.new`,
        JSON.stringify({ version: STATUS_VERSION, status, logBytes: this.logBytes }),
      );
      renameSync(`${this.statusFile}.new`, this.statusFile);
    } catch {
      this.forgetStatus();
    }
  }

  forgetStatus(): void {
    rmSync(this.statusFile, { force: true });
  }

  diskUse(): Promise<number> {
    return diskUse([this.dir]);
  }

  private get logBytes(): number {
    return statSync(this.logFile, { throwIfNoEntry: false })?.size ?? 0;
  }
}
