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
import { cachedFolder, guestRuntime, localNode, type NodeSource } from '../runtime';
import type { SandboxHost } from '../types';
import { BOOT_SCRIPT } from './guest-system';
import { requireProgram } from './qemu';
import { FILES } from './store';
import type { Job } from './types';

const digests = new Map<string, string>();

/** Differs whenever the helper does. A snapshot holds a running one. */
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

/** Gives a folder with the read-only disk that brings the helper and its Node, so that an image needs neither. */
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
