import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Absent where the system does not say. */
  session?: number;
  /** The foreground group of its terminal. */
  foreground: number;
  threads?: number;
  /** Seconds after the system's start. */
  startedAt?: number;
  /** Its environment at the start, in a form that is good only for searching. */
  environment(): string;
}

/** Where processes are looked up. */
export interface ProcessTable {
  list(): ProcessEntry[];
  /** Present if `list` gives a snapshot, which this renews. */
  refresh?(): Promise<void>;
  /** True if every process in it was started by a command. */
  holdsOnlyCommands?: boolean;
}

const TICKS_PER_SECOND = 100;

/** Every live process, or those that a file lists. Zombies do not count. */
export function listProcesses(listFile?: string): ProcessEntry[] {
  if (process.platform !== 'linux') return listWithPs();
  const names = listFile ? readFileSync(listFile, 'latin1').split('\n') : readdirSync('/proc');
  return names.flatMap((name) => (/^\d+$/.test(name) && readEntry(Number(name))) || []);
}

/** Empty if the process is gone or may not be read. */
export function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return '';
  }
}

/** False if the process is gone or may not be signalled. */
export function sendSignal(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

function readEntry(pid: number): ProcessEntry | undefined {
  const stat = readProc(`${pid}/stat`);
  // The name before these fields can hold anything, brackets included.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const threads = Number(fields[17]);
  if (!stat || (/[ZX]/.test(fields[0] ?? '') && threads <= 1)) return undefined;
  return {
    pid,
    parent: Number(fields[1]),
    group: Number(fields[2]),
    session: Number(fields[3]),
    foreground: Number(fields[5]),
    threads,
    startedAt: Number(fields[19]) / TICKS_PER_SECOND,
    environment: () => readProc(`${pid}/environ`),
  };
}

function listWithPs(): ProcessEntry[] {
  const columns = 'pid=,ppid=,pgid=,tpgid=,state=,command=';
  const listing = execFileSync('/bin/ps', ['-xEww', '-o', columns], { encoding: 'latin1', maxBuffer: Infinity });
  return [...listing.matchAll(/^ *(\d+) +(\d+) +(\d+) +(-?\d+) +[^Z ]\S* +(.*)$/gm)].map((row) => ({
    pid: Number(row[1]),
    parent: Number(row[2]),
    group: Number(row[3]),
    foreground: Number(row[4]),
    environment: () => row[5] ?? '',
  }));
}
