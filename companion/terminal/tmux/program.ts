// Finding tmux, and ending servers that were left behind.
import { rm } from 'node:fs/promises';
import { delimiter } from 'node:path';
import { execa } from 'execa';
import { SandporchError } from '../../protocol/errors';
import type { Diagnosis, Environment } from '../../protocol/shapes';
import { installHint } from '../../system/install';
import { listProcesses } from '../../system/processes';
import { findProgram, pathFolders } from '../../system/programs';

/** The first version with flags for clients and with modified keys. */
const OLDEST_VERSION = 3.2;
const PASSED_ON = /^(?:LANG|LC_ALL|LC_CTYPE|LOCPATH|LOCALE_ARCHIVE|TERMINFO(?:_DIRS)?|LD_LIBRARY_PATH|HOME)$/;
const TIMEOUT_MS = 5000;

/** The path of tmux. */
export function requireTmux(env: Environment): string {
  const path = findProgram('tmux', env);
  if (path) return path;
  throw new SandporchError(
    'setup',
    `tmux is not installed, and every session's terminal needs it. Install it with: ${installHint('tmux')}`,
  );
}

/** All that a tmux process gets. It holds none of the user's keys, and no `TMUX` of an outer server. */
export function tmuxEnvironment(env: Environment): Environment {
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => PASSED_ON.test(name))),
    PATH: [...pathFolders(env), '/usr/bin', '/bin'].join(delimiter),
    SHELL: '/bin/sh',
    TERM: 'xterm-256color',
  };
}

export async function diagnoseTmux(env: Environment): Promise<Diagnosis> {
  const missing = (detail: string): Diagnosis => ({
    name: 'tmux',
    status: 'missing',
    detail,
    fix: installHint('tmux'),
  });
  const path = findProgram('tmux', env);
  if (!path) return missing("tmux is not installed, and every session's terminal needs it.");
  const { failed, stdout, stderr } = await execa(path, ['-V'], {
    env: tmuxEnvironment(env),
    extendEnv: false,
    reject: false,
    stdin: 'ignore',
    timeout: TIMEOUT_MS,
  });
  if (failed) return missing(`${path} does not run. ${stderr}`.trim());
  const tooOld = Number(/\d+\.\d/.exec(stdout)?.[0]) < OLDEST_VERSION && !stdout.includes('openbsd');
  if (tooOld) return missing(`${stdout} is too old: Sandporch needs ${OLDEST_VERSION} or later.`);
  return { name: 'tmux', status: 'ok', detail: stdout };
}

/** Ends the servers whose sockets are in one session's folder, and removes the folder. */
export async function reapTerminals(socketDir: string, env: Environment): Promise<void> {
  // Not `kill-server`: tmux waits for ever on a control client whose reader died with a reply under way.
  for (const { pid, command } of await listProcesses(env)) {
    if (!command.includes(`tmux -S ${socketDir}/`)) continue;
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has exited already.
    }
  }
  await rm(socketDir, { recursive: true, force: true });
}
