import { copyFile, mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { HELPER_BUNDLE } from '../helper-process';
import { LIMIT_NAMES } from '../limits';
import { cachedFolder, guestArch, type GuestArch, RUNTIME_DIR } from '../runtime';
import { COLLECT, NODE_LAUNCHER } from '../runtime/scripts';
import type { LimitName, SandboxHost, SandboxSpec } from '../types';
import type { Multipass } from './client';
import { nodeArchive, packFolder } from './node-archive';

/** Starts and stops sandboxes, inside an instance. */
export const SANDBOX_SCRIPT = `${RUNTIME_DIR}/sandbox.sh`;

const UPLOADS = '/root/uploads';
const PROVISION_MS = 30 * 60_000;
const DESCRIBE_SYSTEM = 'uname -m; cat /sys/fs/cgroup/cgroup.controllers 2>/dev/null || :';

export interface Provisioned {
  /** Its address on Multipass's network. */
  address: string;
  enforces: LimitName[];
}

/** Gives a new instance Node, the helper, the sandboxes' user, and the packages that the settings ask for. */
export async function provision(
  host: SandboxHost,
  multipass: Multipass,
  instance: string,
  job: Pick<SandboxSpec, 'clientEnv' | 'signal' | 'onProgress' | 'options'>,
): Promise<Provisioned> {
  const { signal, onProgress, options } = job;
  // The companion's own processor is no guide, since a Mac may be emulating it.
  const [system, address] = await Promise.all([
    multipass.exec(instance, ['sh', '-c', DESCRIBE_SYSTEM], 'run a command in its instance', { signal }),
    multipass.addressOf(instance, signal),
  ]);
  const [machine = '', ...controllers] = system.trim().split(/\s+/);
  const arch = guestArch(machine);
  if (!arch) throw new SandporchError('setup', `Sandporch runs on x64 and arm64, and the instance is ${machine}.`);

  const [node, helper] = await Promise.all([nodeArchive(host, arch, job), helperArchive(host, arch)]);
  await Promise.all([
    multipass.upload(instance, node, `${UPLOADS}/node.tar`, signal),
    multipass.upload(instance, helper, `${UPLOADS}/helper.tar`, signal),
  ]);
  const packages = options.multipass?.packages ?? [];
  if (packages.length > 0) onProgress(`Installing ${packages.join(', ')}`);
  const script = await readFile(mediaFile(host, 'provision.sh'), 'utf8');
  await multipass.exec(instance, ['bash', '-c', script, 'provision', UPLOADS, ...packages], 'set up its instance', {
    signal,
    timeoutMs: PROVISION_MS,
  });
  const hasGroups = ['memory', 'pids', 'cpu'].every((name) => controllers.includes(name));
  return { address, enforces: hasGroups ? LIMIT_NAMES : [] };
}

function mediaFile({ distDir }: SandboxHost, name: string): string {
  return join(distDir, '../media/multipass', name);
}

/** The runtime's folder without Node, which is collected in the instance. */
async function helperArchive(host: SandboxHost, arch: GuestArch): Promise<string> {
  const bundled = [HELPER_BUNDLE, `prebuilds/linux-${arch}/pty.node`];
  const scripts = {
    node: NODE_LAUNCHER,
    'collect.js': COLLECT,
    'sandbox.sh': await readFile(mediaFile(host, 'sandbox.sh'), 'utf8'),
  };
  const stamps = (await Promise.all(bundled.map((name) => stat(join(host.distDir, name))))).map((s) => s.mtimeMs);
  const store = join(host.cacheDir, 'helper-archives-v1');
  const dir = await cachedFolder(store, [host.distDir, arch, stamps, scripts], async (out) => {
    for (const name of bundled) {
      await mkdir(dirname(join(out, name)), { recursive: true });
      await copyFile(join(host.distDir, name), join(out, name));
    }
    for (const [name, text] of Object.entries(scripts)) await writeFile(join(out, name), text, { mode: 0o755 });
    await packFolder(out, [...bundled, ...Object.keys(scripts)], join(out, 'helper.tar'));
  });
  return join(dir, 'helper.tar');
}
