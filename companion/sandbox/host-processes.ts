// The host's process table, for the sandboxes that have none of their own.
import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import type { Environment } from '../protocol/shapes';
import { killProcess } from './helper-process';
import type { SandboxHost } from './types';

/** Every process of a sandbox inherits this variable, which finds them once their helper has gone. */
const MARK = 'SANDPORCH_SANDBOX';
const SWEEPS = 10;

export interface ProcessRow {
  pid: number;
  parent: number;
  group: number;
  /** The foreground group of its terminal. */
  foreground: number;
  /** Its arguments and environment. They hold other programs' secrets, and must not reach a sandbox. */
  text: string;
}

export function markOf({ homeId }: SandboxHost, id: string): Environment {
  return { [MARK]: `${homeId}/${id}` };
}

/** The user's live processes. Zombies do not count. */
export async function readProcessTable(): Promise<ProcessRow[]> {
  const withEnvironments = process.platform === 'darwin' ? '-xEww' : 'xeww';
  const args = [withEnvironments, '-o', 'pid=,ppid=,pgid=,tpgid=,state=,command='];
  const { stdout } = await promisify(execFile)('/bin/ps', args, { env: {}, encoding: 'latin1', maxBuffer: Infinity });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +(-?\d+) +[^Z ]\S* +(.*)$/gm)].map((row) => ({
    pid: Number(row[1]),
    parent: Number(row[2]),
    group: Number(row[3]),
    foreground: Number(row[4]),
    text: row[5] ?? '',
  }));
}

/** Kills the processes that still have the mark of one of these sandboxes. */
export async function killMarked(host: SandboxHost, ids: string[]): Promise<void> {
  const marks = ids.map((id) => `${MARK}=${markOf(host, id)[MARK]} `);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const marked = (await readEnvironments()).filter(
      ({ pid, text }) => pid !== process.pid && marks.some((mark) => `${text} `.includes(mark)),
    );
    if (marked.length === 0) return;
    for (const { pid } of marked) killProcess(pid);
  }
}

async function readEnvironments(): Promise<Pick<ProcessRow, 'pid' | 'text'>[]> {
  if (process.platform !== 'linux') return readProcessTable();
  // A small Linux system has no `ps`.
  const found = [];
  for (const pid of (await readdir('/proc')).map(Number).filter(Boolean)) {
    const variables = await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '');
    found.push({ pid, text: variables.replaceAll('\0', ' ') });
  }
  return found;
}
