// The disc that brings the helper into a Windows guest.
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { WINDOWS_HELPER_FILES, windowsHelperArguments } from '../../../protocol/guest/windows';
import { removeTree } from '../../../system/remove';
import { cachedFolder } from '../../runtime';
import type { SandboxHost } from '../../types';
import { DESKTOP_READY, PORT_NAME } from '../guest-system';
import { FILES, type StoredImage } from '../store';
import type { Job } from '../types';
import { writeIso } from './iso';
import { batchFile, BOOT, DISC_DIR, report } from './scripts';

/** Node's name on the disc, so that an agent's `Stop-Process -Name node` misses the helper. */
const PROGRAM = 'porch-helper.exe';

/** Runs at each logon. The machine is of no use without its helper, so it restarts when that ends. */
const BOOT_SCRIPT = batchFile(
  report(DESKTOP_READY),
  'cd /d %SystemDrive%\\',
  [`%~dp0${PROGRAM}`, ...windowsHelperArguments(`%~d0\\${DISC_DIR}`, PORT_NAME)].join(' '),
  'shutdown.exe /r /f /t 0',
);

const digests = new Map<string, string>();

export function helperDigest({ distDir }: SandboxHost): string {
  const digest =
    digests.get(distDir) ??
    WINDOWS_HELPER_FILES.reduce((hash, name) => hash.update(readFileSync(join(distDir, name))), createHash('sha256'))
      .update(BOOT_SCRIPT)
      .digest('hex');
  digests.set(distDir, digest);
  return digest;
}

export function runtimeDisc(host: SandboxHost, image: StoredImage, job: Job): Promise<string> {
  const node = join(image.dir, FILES.node);
  const { size, mtimeMs } = statSync(node);
  return cachedFolder(join(host.cacheDir, 'runtime-disks-v1'), [helperDigest(host), size, mtimeMs], async (dir) => {
    const files = join(dir, 'files');
    const sources = [[PROGRAM, node], ...WINDOWS_HELPER_FILES.map((name) => [name, join(host.distDir, name)])];
    for (const [name, source] of sources) {
      await mkdir(dirname(join(files, DISC_DIR, name!)), { recursive: true });
      await symlink(source!, join(files, DISC_DIR, name!));
    }
    await writeFile(join(files, DISC_DIR, BOOT), BOOT_SCRIPT);
    await writeIso(files, join(dir, FILES.runtime), 'SANDPORCH', job);
    await removeTree(files);
  });
}
