import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, fstatSync, ftruncateSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../protocol/errors';
import { OWN_NODE_ENV } from '../protocol/own-node';
import type { Home } from './home';

const START_MS = 60_000;
const POLL_MS = 10;
const RETRY_MS = 1000;
const LARGEST_LOG_BYTES = 5 * 1024 * 1024;

interface Reached {
  client: { isOpen: boolean };
  companion: { pid: number };
}

/** Starts a companion that outlives this process. Many clients may do so at once: all but one of theirs exit. */
export async function launchCompanion<T extends Reached>(
  home: Home,
  distDir: string,
  env: NodeJS.ProcessEnv,
  tryToConnect: () => Promise<T | undefined>,
): Promise<T> {
  const deadline = Date.now() + START_MS;
  let child = spawnCompanion(home, distDir, env);
  let spawnedAt = Date.now();
  while (Date.now() < deadline) {
    await sleep(POLL_MS);
    const connection = await tryToConnect();
    if (connection) {
      // Ours may still be booting. If the other were stopped meanwhile, ours would take its place unasked.
      while (isRivalOf(child, connection) && Date.now() < deadline) await sleep(POLL_MS);
      return connection;
    }
    if (child.exitCode) throw startFailure(home, lastLogLine(home));
    // Ours gave way to another, which may itself have been shutting down.
    if ((child.exitCode === 0 || child.signalCode) && Date.now() - spawnedAt > RETRY_MS) {
      child = spawnCompanion(home, distDir, env);
      spawnedAt = Date.now();
    }
  }
  throw startFailure(home, `no answer after ${START_MS / 1000} seconds`);
}

function isRivalOf({ pid, exitCode, signalCode }: ChildProcess, { client, companion }: Reached): boolean {
  return client.isOpen && pid !== companion.pid && exitCode === null && signalCode === null;
}

function spawnCompanion(home: Home, distDir: string, env: NodeJS.ProcessEnv): ChildProcess {
  const log = openSync(home.logFile, 'a', 0o600);
  try {
    if (fstatSync(log).size > LARGEST_LOG_BYTES) ftruncateSync(log);
    const { NODE_OPTIONS, VSCODE_INSPECTOR_OPTIONS, ...inherited } = env;
    // A flood of output would otherwise grow the heap's young part to 48 MB.
    const child = spawn(process.execPath, ['--max-semi-space-size=4', join(distDir, 'companion.cjs')], {
      cwd: '/',
      detached: true,
      stdio: ['ignore', log, log],
      env: {
        ...inherited,
        ...(env.SANDPORCH_HOME && { SANDPORCH_HOME: home.stateDir }),
        ...OWN_NODE_ENV,
      },
    });
    child.on('error', () => undefined).unref();
    return child;
  } finally {
    closeSync(log);
  }
}

function lastLogLine({ logFile }: Home): string {
  const lines = readFileSync(logFile, 'utf8').trim().split('\n');
  return lines.findLast((line) => /^\S*Error\b/.test(line)) ?? lines.at(-1) ?? '';
}

function startFailure(home: Home, cause: string): SandporchError {
  return new SandporchError('setup', `The companion did not start: ${cause}. See ${home.logFile}.`);
}
