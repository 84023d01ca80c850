import { stat } from 'node:fs';
import type { ProcessTrees, ProcessTree } from './process-trees';
import { type ProcessEntry, type ProcessTable, sendSignal } from './table';

const POLL_MS = 250;
const KILL_ROUNDS = 50;

/**
 * At its limit the kernel only refuses to fork, so a runaway would stay and keep every later command from starting.
 * This ends the command that holds the most processes, and no other. It is for isolated guests only.
 */
export class ProcessLimiter {
  constructor(
    private readonly limit: number,
    private readonly table: ProcessTable,
    private readonly trees: ProcessTrees,
    private readonly tell: (tree: ProcessTree, message: string) => void,
  ) {
    // Node starts its pool of threads on first use, and aborts if the sandbox is full then.
    stat('/', () => undefined);
    const poll = (): void => void setTimeout(() => void this.makeRoom().then(poll, poll), POLL_MS).unref();
    poll();
  }

  async makeRoom(): Promise<void> {
    await this.table.refresh?.();
    const groups = [...this.groups()];
    if (groups.reduce((sum, [, members]) => sum + sizeOf(members), 0) <= this.limit) return;
    const [owner] = groups.reduce((most, next) => (sizeOf(next[1]) > sizeOf(most[1]) ? next : most));
    if (typeof owner !== 'number') {
      this.tell(owner, `Sandporch ended this command: it went past the limit of ${this.limit} processes and threads.`);
    }
    for (let round = 0, left; round < KILL_ROUNDS && (left = this.groups().get(owner)); round++) {
      // Killing a whole process group at once leaves its members no time to fork again.
      for (const group of new Set(left.map(({ group }) => group))) if (group > 1) sendSignal(-group, 'SIGKILL');
      if (this.table.refresh) await this.table.refresh();
    }
  }

  /** Groups all processes except the helper's by process tree, or else by session. */
  private groups(): Map<ProcessTree | number, ProcessEntry[]> {
    const table = this.table.list();
    const ownSession = table.find(({ pid }) => pid === process.pid)?.session;
    const groups = new Map<ProcessTree | number, ProcessEntry[]>();
    for (const entry of table.filter(({ session }) => session !== ownSession)) {
      const owner = this.trees.treeOf(entry) ?? entry.session ?? entry.pid;
      if (!groups.get(owner)?.push(entry)) groups.set(owner, [entry]);
    }
    return groups;
  }
}

function sizeOf(members: ProcessEntry[]): number {
  return members.reduce((sum, { threads = 1 }) => sum + threads, 0);
}
