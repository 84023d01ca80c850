import { join } from 'node:path';
import type { ResourceLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { statOf } from '../paths';
import type { SandboxHost } from '../types';
import { findAccelerator, findQemu, type Qemu, type Hardware, hardwareFor } from './qemu';
import { helperDigest, runtimeDisk } from './runtime-disk';
import { BASE_FILES, type Conditions, FILES, linkFiles, SNAPSHOT_FILES, type StoredImage } from './store';
import type { Job } from './types';

/** What an image would run on here and now. */
export interface Plan {
  qemu: Qemu;
  shape: Hardware;
  image: StoredImage;
  conditions: Conditions;
}

export async function planMachine(
  host: SandboxHost,
  image: StoredImage,
  env: Environment,
  limits?: ResourceLimits,
): Promise<Plan> {
  const qemu = await findQemu(env);
  const kernel = join(image.dir, FILES.kernel);
  const shape = hardwareFor(await findAccelerator(qemu, host.cacheDir, statOf(kernel) && kernel), limits);
  const conditions = {
    'the image': `${image.version} ${statOf(join(image.dir, FILES.base))?.size}`,
    QEMU: qemu.version,
    "the machine's shape": JSON.stringify(shape),
    "Sandporch's helper": helperDigest(host),
  };
  return { qemu, shape, image, conditions };
}

/** Fills an empty folder with a machine's files: links to the frozen ones, and an overlay of its own on top. */
export async function layOut(
  host: SandboxHost,
  { qemu, image }: Plan,
  dir: string,
  isWarm: boolean,
  job: Job,
): Promise<void> {
  await linkFiles(image.dir, dir, BASE_FILES);
  await linkFiles(isWarm ? image.snapshotDir : await runtimeDisk(host, job), dir, SNAPSHOT_FILES);
  const under = isWarm ? FILES.booted : FILES.base;
  await qemu.img(['create', '-q', '-f', 'qcow2', '-F', 'qcow2', '-b', under, join(dir, FILES.overlay)]);
}
