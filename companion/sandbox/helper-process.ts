import { type ChildProcess, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { streamTransport } from '../protocol/link/transport';
import type { Environment } from '../protocol/shapes';
import type { RunningHelper } from './types';

const KEPT_CHARS = 2000;
const DRAIN_MS = 200;

export const HOST_NAME = 'sandporch';
export const HOSTS_FILE = `127.0.0.1 localhost ${HOST_NAME}\n::1 localhost ip6-localhost\n`;
/** Where Sandporch's own files appear in a sandbox. */
export const GUEST_BASE = '/.sandporch';
/** The helper's files in `dist`. */
export const HELPER_BUNDLE = 'guest.cjs';
export const HELPER_FILES = [HELPER_BUNDLE, 'prebuilds'];
/** Threads count against a sandbox's process limit, and the helper has no use for more. */
export const NODE_FLAGS = ['--v8-pool-size=1'];

export interface HelperProcess extends Omit<RunningHelper, 'stop'> {
  child: ChildProcess;
  isRunning(): boolean;
  /** Whether it has ended within this time. */
  endsWithin(ms: number): Promise<boolean>;
}

/** Starts a program whose standard input and output are a helper's stream. Further pipes begin at descriptor 3, and files follow them. */
export function spawnHelper(
  [program, ...args]: string[],
  env: Environment,
  extraPipes = 0,
  files: number[] = [],
): HelperProcess {
  // Its own session keeps a terminal's Ctrl-C away from it.
  const child = spawn(program!, args, {
    cwd: '/',
    env,
    detached: true,
    stdio: [...Array(3 + extraPipes).fill('pipe'), ...files],
  });
  for (const pipe of child.stdio) pipe?.on('error', () => undefined);
  let errorText = '';
  child.stderr!.setEncoding('utf8').on('data', (text: string) => (errorText = (errorText + text).slice(-KEPT_CHARS)));
  const ended = new Promise<string>((resolve) => {
    child.on('error', (error) => resolve(error.message));
    child.on('exit', (code, signal) => {
      const finish = (): void => {
        clearTimeout(draining);
        for (const pipe of child.stdio) pipe?.destroy();
        resolve(describeEnd(code, signal, errorText));
      };
      // A process that outlives it can hold its pipes open.
      const draining = setTimeout(finish, DRAIN_MS);
      child.on('close', finish);
    });
  });
  return {
    child,
    transport: streamTransport(child.stdout!, child.stdin!),
    ended,
    isRunning: () => isRunning(child),
    endsWithin: (ms) => Promise.race([ended.then(() => true), sleep(ms, false, { ref: false })]),
  };
}

export function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}

function describeEnd(code: number | null, signal: string | null, errorText: string): string {
  if (signal === 'SIGKILL' || code === 137) return 'it was killed, by someone or for lack of memory';
  return errorSummary(errorText) || (signal ? `it was ended by ${signal}` : `it exited with status ${code}`);
}

/** The end of what a program printed, as one line of plain text with no stack trace. */
export function errorSummary(output: string): string {
  return stripVTControlCharacters(output)
    .split(/[\r\n]+/)
    .filter((line) => line.trim() !== '' && !/^\s+at |^Node\.js v|level=warning|^See '.* --help'/.test(line))
    .slice(-4)
    .join(' ')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .replace(/\.$/, '')
    .slice(-600);
}

/** A negative number names a process group. */
export function killProcess(pid: number): void {
  // To the system, 0 means this process's own group and -1 every process.
  if (!(Math.abs(pid) > 1)) return;
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has gone already.
  }
}
