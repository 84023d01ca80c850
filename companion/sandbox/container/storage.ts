import { basename } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { HOSTS_FILE } from '../helper-process';
import { Layout, type Mount, TEMPORARY_FOLDERS } from '../layout';
import { runProgram } from '../run-program';
import { RUNTIME_DIR } from '../runtime';
import { AsyncMemo } from '../async-memo';
import type { SandboxHost, SandboxSpec } from '../types';
import { mountOption, volumeOption } from './arguments';
import type { Engine } from './engine';

const HOME = '/home/sandporch';

/** Where a container's files are. */
export interface Storage {
  /** For the engine's `run`. */
  options: string[];
  home: string;
  writable: string[];
  objectDirs: string[];
}

/** The host's own folders, for an engine on this machine. */
export function sharedStorage(spec: SandboxSpec, host: SandboxHost, runtime: string): Storage {
  const layout = new Layout(spec, host, HOME);
  layout.add({ source: runtime, target: RUNTIME_DIR });
  // An engine would fill these from the host's own, which name its network.
  layout.addFile('/etc/hosts', HOSTS_FILE);
  layout.addFile('/etc/resolv.conf', '');
  const mounts = layout.finish();
  const writable = mounts.filter((mount) => mount.writable).map(({ target }) => target);
  return { options: mounts.map(storageOption), home: layout.home, writable, objectDirs: layout.objectDirs };
}

/** A Mac's folders reach a container through a virtual machine, slowly, and cannot hold sockets. */
function storageOption(mount: Mount): string {
  const inMemory = process.platform === 'darwin' && TEMPORARY_FOLDERS.includes(mount.target);
  return inMemory ? `--tmpfs=${mount.target}:rw,exec,mode=1777` : mountOption(mount);
}

const sentRuntimes = new AsyncMemo<string>();

/** Volumes that are removed with the container, for a remote engine. The project is then sent over the stream. */
export async function remoteStorage(
  { root }: SandboxSpec,
  engine: Engine,
  image: string,
  runtime: string,
): Promise<Storage> {
  const volume = await sentRuntimes.get(engine.key + runtime, () => sendRuntime(engine, image, runtime));
  const writable = [root, HOME, ...TEMPORARY_FOLDERS];
  const options = [
    volumeOption(RUNTIME_DIR, `source=${volume}`, 'ro'),
    ...writable.map((target) => volumeOption(target)),
  ];
  return { options, home: HOME, writable, objectDirs: [] };
}

/** The runtime is sent once, into a volume named by its content. A second, empty volume marks it as complete. */
async function sendRuntime({ program, env }: Engine, image: string, runtime: string): Promise<string> {
  const volume = `sandporch-runtime-${basename(runtime)}`;
  const run = async (...args: string[]): Promise<string> => {
    const { ok, stdout, errorText } = await runProgram([program, ...args], { env, timeoutMs: 0 });
    if (!ok) throw new SandporchError('setup', `Could not send the sandbox's helper to the engine: ${errorText}.`);
    return stdout.trim();
  };
  const present = (await run('volume', 'ls', '--quiet')).split('\n');
  if (present.includes(volume) && present.includes(`${volume}-whole`)) return volume;
  const carrier = await run(
    'create',
    '--network=none',
    volumeOption(RUNTIME_DIR, `source=${volume}`),
    '--entrypoint=/bin/sh',
    image,
  );
  await run('cp', `${runtime}/.`, `${carrier}:${RUNTIME_DIR}`).finally(() => run('rm', '--volumes', carrier));
  await run('volume', 'create', `${volume}-whole`);
  return volume;
}
