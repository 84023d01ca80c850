import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ResourceLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { statOf } from '../paths';
import type { SandboxHost } from '../types';
import type { GuestSystem } from './guest-system';
import { LINUX } from './linux';
import { findAccelerator, findQemu, type Qemu, type Hardware, hardwareFor } from './qemu';
import { BASE_FILES, type Conditions, FILES, linkFiles, SNAPSHOT_FILES, type StoredImage } from './store';
import type { Job } from './types';
import { WINDOWS } from './windows/system';

/** What an image would run on here and now. */
export interface Plan {
  qemu: Qemu;
  system: GuestSystem;
  shape: Hardware;
  image: StoredImage;
  conditions: Conditions;
  failureScreen: string;
}

export function failureScreenOf({ cacheDir }: SandboxHost, image: string): string {
  return join(cacheDir, 'screens', `${image}.png`);
}

export async function planMachine(
  host: SandboxHost,
  image: StoredImage,
  env: Environment,
  limits?: ResourceLimits,
): Promise<Plan> {
  const qemu = await findQemu(env);
  const kernel = join(image.dir, FILES.kernel);
  const system = image.windows ? WINDOWS : LINUX;
  const shape = hardwareFor(
    system.platform,
    await findAccelerator(qemu, system.platform, host.cacheDir, statOf(kernel) && kernel),
    limits,
  );
  const conditions = {
    'the image': `${image.version} ${statOf(join(image.dir, FILES.base))?.size}`,
    QEMU: qemu.version,
    "the machine's shape": JSON.stringify(shape),
    "Sandporch's helper": system.helperDigest(host),
  };
  return { qemu, system, shape, image, conditions, failureScreen: failureScreenOf(host, image.name) };
}

/** Fills an empty folder with a machine's files: links to the frozen ones, and an overlay of its own on top. */
export async function layOut(
  host: SandboxHost,
  { qemu, system, image }: Plan,
  dir: string,
  isWarm: boolean,
  job: Job,
): Promise<void> {
  await linkFiles(image.dir, dir, BASE_FILES);
  await linkFiles(isWarm ? image.snapshotDir : await system.runtimeDisk(host, image, job), dir, SNAPSHOT_FILES);
  // A saved machine has the variables in its state too, and QEMU writes them here as it resumes.
  const variables = join(dir, FILES.variables);
  if (statOf(variables)) await writeFile(join(dir, FILES.ownVariables), await readFile(variables));
  const under = isWarm ? FILES.booted : FILES.base;
  await qemu.img(['create', '-q', '-f', 'qcow2', '-F', 'qcow2', '-b', under, join(dir, FILES.overlay)]);
}
