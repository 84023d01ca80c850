import { stat } from 'node:fs';
import type { Families, Family } from './families';
import { listProcesses, type ProcessEntry, sendSignal } from './table';

const POLL_MS = 250;
const KILL_ROUNDS = 50;

/**
 * At its limit the kernel only refuses to fork, so a runaway would stay and keep every later command from starting.
 * This ends the command that holds the most processes, and no other. It is for isolated guests only.
 */
export class ProcessLimiter {
  constructor(
    private readonly limit: number,
    private readonly listFile: string | undefined,
    private readonly families: Families,
    private readonly tell: (family: Family, message: string) => void,
  ) {
    // Node starts its pool of threads on first use, and aborts if the sandbox is full then.
    stat('/', () => undefined);
    setInterval(() => this.makeRoom(), POLL_MS).unref();
  }

  makeRoom(): void {
    const crowds = [...this.crowds()];
    if (crowds.reduce((sum, [, members]) => sum + sizeOf(members), 0) <= this.limit) return;
    const [owner] = crowds.reduce((most, next) => (sizeOf(next[1]) > sizeOf(most[1]) ? next : most));
    if (typeof owner !== 'number') {
      this.tell(owner, `Sandporch ended this command: it went past the limit of ${this.limit} processes and threads.`);
    }
    for (let round = 0, left; round < KILL_ROUNDS && (left = this.crowds().get(owner)); round++) {
      // A whole group goes at once, which leaves its members no time to fork again.
      for (const group of new Set(left.map(({ group }) => group))) if (group > 1) sendSignal(-group, 'SIGKILL');
    }
  }

  /** Every process but the helper's own, by family, or else by session. */
  private crowds(): Map<Family | number, ProcessEntry[]> {
    const table = listProcesses(this.listFile);
    const ownSession = table.find(({ pid }) => pid === process.pid)?.session;
    const crowds = new Map<Family | number, ProcessEntry[]>();
    for (const entry of table.filter(({ session }) => session !== ownSession)) {
      const owner = this.families.familyOf(entry) ?? entry.session ?? entry.pid;
      if (!crowds.get(owner)?.push(entry)) crowds.set(owner, [entry]);
    }
    return crowds;
  }
}

function sizeOf(members: ProcessEntry[]): number {
  return members.reduce((sum, { threads = 1 }) => sum + threads, 0);
}
