import type { GuestContext } from '../context';
import { type ProcessEntry, type ProcessTable, sendSignal } from './table';

/**
 * The processes of a sandbox that shares the host's process table and cannot read it. The host lists them all, and
 * those that the kernel lets this one signal are the sandbox's. No process can hide from that, whatever it has
 * done to its parent, session or environment.
 */
export class SandboxTable implements ProcessTable {
  readonly holdsOnlyCommands = true;
  private entries: ProcessEntry[] = [];

  constructor(private readonly host: GuestContext['host']) {}

  list(): ProcessEntry[] {
    return this.entries;
  }

  async refresh(): Promise<void> {
    const rows = await this.host.request('system.processes', {});
    const ownGroup = rows.find(({ pid }) => pid === process.pid)?.group;
    const members = rows.filter(({ pid, group }) => group !== ownGroup && sendSignal(pid, 0));
    const parents = new Map(members.map(({ pid, parent }) => [pid, parent]));
    // macOS's `ps` does not tell a session's number, so the earliest living ancestor stands for its leader.
    const leaderOf = (pid: number): number => (parents.has(parents.get(pid)!) ? leaderOf(parents.get(pid)!) : pid);
    this.entries = members.map(({ marks, ...row }) => ({
      ...row,
      session: leaderOf(row.pid),
      environment: () => marks,
    }));
  }
}
