// The disk that brings the helper into a Linux guest.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { removeTree } from '../../system/remove';
import { Engines } from '../container/engine';
import { Images } from '../container/images';
import { HELPER_BUNDLE } from '../helper-process';
import { runProgram } from '../run-program';
import { cachedFolder, guestRuntime, HELPER_COMMAND, localNode, type NodeSource } from '../runtime';
import type { SandboxHost } from '../types';
import { PORT_NAME, SYNCED } from './guest-system';
import { requireProgram } from './qemu';
import { FILES } from './store';
import type { Job } from './types';

/** The guest's init runs this from the runtime's disk. Writes reach the disk within a second, in case of a reset. */
const BOOT_SCRIPT = `#!/bin/sh
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
trap '' TERM
modprobe virtio_console
echo 50 >/proc/sys/vm/dirty_expire_centisecs
echo 50 >/proc/sys/vm/dirty_writeback_centisecs
until port=$(grep -ls ${PORT_NAME} /sys/class/virtio-ports/*/name); do sleep 0.1; done
port=\${port%/name}
bash -c 'git --version; date; mkdir -p /' >/dev/null 2>&1 &
(trap - TERM; exec ${HELPER_COMMAND.join(' ')} 0<>"/dev/\${port##*/}" >&0)
sync
echo ${SYNCED} >/dev/console
sleep 2
reboot -f
`;

const digests = new Map<string, string>();

export function helperDigest({ distDir }: SandboxHost): string {
  const digest =
    digests.get(distDir) ??
    createHash('sha256')
      .update(readFileSync(join(distDir, HELPER_BUNDLE)))
      .update(BOOT_SCRIPT)
      .digest('hex');
  digests.set(distDir, digest);
  return digest;
}

export async function runtimeDisk(host: SandboxHost, job: Job): Promise<string> {
  const mke2fs = requireProgram('mke2fs', 'e2fsprogs', job.env);
  const runtime = await guestRuntime(host, (await localNode('x64', job.env)) ?? (await nodeOfContainers(host, job)));
  return cachedFolder(join(host.cacheDir, 'runtime-disks-v1'), [runtime, BOOT_SCRIPT], async (dir) => {
    const files = join(dir, 'files');
    await cp(runtime, files, { recursive: true });
    await writeFile(join(files, 'boot'), BOOT_SCRIPT, { mode: 0o755 });
    const command = [
      mke2fs,
      '-q',
      '-t',
      'ext4',
      '-O',
      '^has_journal',
      '-N',
      '200',
      '-d',
      files,
      join(dir, FILES.runtime),
      '256M',
    ];
    const { ok, errorText } = await runProgram(command, { env: {} });
    if (!ok) throw new SandporchError('setup', `Could not make the disk for the sandbox's helper: ${errorText}.`);
    await removeTree(files);
  });
}

async function nodeOfContainers(host: SandboxHost, job: Job): Promise<NodeSource> {
  const engine = await new Engines().find(job.env).catch(() => undefined);
  if (engine?.arch === 'x64') return new Images(host).defaultNode(engine, job);
  throw new SandporchError(
    'setup',
    "A virtual machine needs a Node for x64 Linux to copy. Put nodejs.org's on PATH, or install Podman or Docker.",
  );
}
