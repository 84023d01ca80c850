import { lstatSync, mkdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { messageOf, SandporchError } from '../protocol/errors';

/** Where one companion keeps everything. */
export interface Home {
  /** Differs from every other home's on this machine. */
  id: string;
  stateDir: string;
  configDir: string;
  cacheDir: string;
  /** Holds sockets, so its path is short. Only its user can enter it. */
  runDir: string;
  socket: string;
  logFile: string;
}

/** Socket paths end near 100 bytes, and the longest name under the run folder takes about 40. */
const LONGEST_RUN_DIR = 60;

/** Finds the home that an environment names, and makes its private folders. */
export function openHome(env: NodeJS.ProcessEnv): Home {
  const chosen = env.SANDPORCH_HOME ? resolve(env.SANDPORCH_HOME) : undefined;
  const xdg = (variable: string, fallback: string): string => {
    const base = env[variable];
    return join(base && isAbsolute(base) ? base : join(env.HOME || homedir(), fallback), 'sandporch');
  };
  const stateDir = makeStateDir(chosen ?? xdg('XDG_STATE_HOME', '.local/state'));
  const id = shortHash(stateDir);
  // Not TMPDIR or XDG_RUNTIME_DIR: they differ between an editor and a shell, which must find the same companion.
  const near = join(stateDir, 'run');
  const runDir = Buffer.byteLength(near) <= LONGEST_RUN_DIR ? near : `/tmp/sandporch-${id}`;
  assertPrivateFolder(runDir);
  return {
    id,
    stateDir,
    configDir: chosen ? stateDir : xdg('XDG_CONFIG_HOME', '.config'),
    cacheDir: chosen ? join(stateDir, 'cache') : xdg('XDG_CACHE_HOME', '.cache'),
    runDir,
    socket: join(runDir, 'companion.sock'),
    logFile: join(stateDir, 'companion.log'),
  };
}

export function makeRunDir({ runDir }: Home): void {
  mkdirSync(runDir, { recursive: true, mode: 0o700 });
  assertPrivateFolder(runDir);
}

/** FNV-1a, folded to 48 bits. It need only tell homes apart, and every command would pay to load `node:crypto`. */
function shortHash(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return BigInt.asUintN(48, hash ^ (hash >> 48n))
    .toString(16)
    .padStart(12, '0');
}

function makeStateDir(dir: string): string {
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    return realpathSync(dir);
  } catch (error) {
    throw new SandporchError(
      'setup',
      `Cannot keep state in ${dir} (${messageOf(error)}). Set SANDPORCH_HOME to a folder that you can write to.`,
    );
  }
}

/** Clients send their keys to whatever listens in this folder. */
function assertPrivateFolder(dir: string): void {
  const stats = lstatSync(dir, { throwIfNoEntry: false });
  if (!stats || (stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0)) return;
  throw new SandporchError(
    'setup',
    `${dir} must be a folder of yours that nobody else can enter. Remove it, or run chmod 700 on it.`,
  );
}
