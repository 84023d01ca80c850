import { uptime } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { JOB_MARK } from '../../protocol/guest/job-mark';
import { type ProcessEntry, type ProcessTable, sendSignal } from './table';

/** A terminal's leader and everything that it started. */
export interface ProcessTree {
  id: number;
  /** An environment marker that identifies members, even one that has left the session and lost its parent. */
  env: Record<string, string>;
  lasting: boolean;
  leader?: number;
  /** Seconds after the system's start. */
  leaderExitedAt?: number;
}

/** Time to remove lock files after SIGTERM. It is short enough for a cancellation to finish within a second. */
const TERM_GRACE_MS = 200;
/** A process that is stuck in the kernel cannot be killed, and must not hold up the rest. */
const KILL_TIMEOUT_MS = 3000;
const EXIT_ROUNDS = 50;

/** Finds and kills the processes that a command started: by session id, by parent and by an environment marker. */
export class ProcessTrees {
  private readonly variable = `${JOB_MARK}${Math.random().toString(36).slice(2, 10).toUpperCase()}`;
  private readonly mark = new RegExp(`${this.variable}=(\\d+)`);
  private readonly all: ProcessTree[] = [];

  constructor(private readonly table: ProcessTable) {}

  create(): ProcessTree {
    const id = this.all.length;
    const tree = { id, env: { [this.variable]: String(id) }, lasting: false };
    this.all.push(tree);
    return tree;
  }

  follow(tree: ProcessTree, leader: { pid: number; exited: Promise<unknown> }): void {
    tree.leader = leader.pid;
    void leader.exited.then(() => (tree.leaderExitedAt = uptime()));
  }

  /** Finds a process's tree by its environment marker, or else by its session leader. */
  treeOf(entry: ProcessEntry): ProcessTree | undefined {
    const led = this.all.findLast(({ leader }) => leader === entry.session);
    return led ?? this.all[Number(this.mark.exec(entry.environment())?.[1])];
  }

  end(tree: ProcessTree): Promise<void> {
    return this.endEach(this.memberLister([tree]));
  }

  endAllButLasting(): Promise<void> {
    if (!this.table.holdsOnlyCommands)
      return this.endEach(this.memberLister(this.all.filter(({ lasting }) => !lasting)));
    // This also ends a daemon that no tree knows of any more.
    const findSpared = this.memberLister(this.all.filter(({ lasting }) => lasting));
    return this.endEach(() => {
      const spared = findSpared();
      return this.table.list().filter((entry) => !spared.includes(entry));
    });
  }

  killAllNow(): void {
    const find = this.memberLister(this.all);
    for (let round = 0; round < EXIT_ROUNDS && signalEach(find(), 'SIGKILL'); round++);
  }

  private async endEach(find: () => ProcessEntry[]): Promise<void> {
    await this.table.refresh?.();
    const started = performance.now();
    const first = find();
    signalEach(first, 'SIGTERM');
    for (let left = signalEach(first, 'SIGCONT'); left && performance.now() - started < KILL_TIMEOUT_MS;) {
      await sleep(10);
      await this.table.refresh?.();
      const members = find();
      left = performance.now() - started < TERM_GRACE_MS ? members.length > 0 : signalEach(members, 'SIGKILL');
    }
  }

  /**
   * Returns a function that lists the tree's processes, including those whose parent has died since an earlier call.
   */
  private memberLister(trees: ProcessTree[]): () => ProcessEntry[] {
    const ids = new Set(trees.map(({ id }) => id));
    const byLeader = new Map(trees.map((tree) => [tree.leader, tree]));
    const known = new Map<number, number | undefined>();
    const belongs = (entry: ProcessEntry): boolean => {
      if (known.has(entry.pid) && known.get(entry.pid) === entry.startedAt) return true;
      const tree = byLeader.get(entry.session ?? entry.pid);
      // Once the leader has exited, its pid may be reused by an unrelated session.
      if (tree && (entry.startedAt ?? Infinity) <= (tree.leaderExitedAt ?? Infinity)) return true;
      return ids.has(Number(this.mark.exec(entry.environment())?.[1]));
    };
    return () => {
      const table = this.table.list();
      const members = new Set(table.filter(belongs));
      for (const member of members) {
        known.set(member.pid, member.startedAt);
        for (const entry of table) if (entry.parent === member.pid) members.add(entry);
      }
      return [...members];
    };
  }
}

/** Returns whether the signal was delivered to any of them. */
function signalEach(entries: ProcessEntry[], signal: NodeJS.Signals): boolean {
  return entries.filter(({ pid }) => sendSignal(pid, signal)).length > 0;
}
