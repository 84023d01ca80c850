import { mkdir, readFile, rename, statfs, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { SandporchError } from '../../../protocol/errors';
import type { SandboxHost } from '../../types';
import type { BootSpec } from '../boot';
import { ACCELERATOR_NAMES, findAccelerator, findQemu, hardwareFor, requireProgram } from '../qemu';
import { FILES } from '../store';
import type { Job, WindowsRecipe } from '../types';
import { answerFile } from './answer-file';
import { chooseEdition, setupKeyFor } from './editions';
import { findFirmware } from './firmware';
import { Archive, requireSevenZip, writeIso } from './iso';
import { editionsOn, extractDrivers } from './media';
import { placeNode } from './node';
import { DISC_DIR, INSTALL_SCRIPTS } from './scripts';
import { runSetup } from './setup';
import { WINDOWS } from './system';
import type { Edition } from './wim';

/** It takes only the room that is used. Visual Studio alone can fill 50 GB. */
const DISK_SIZE = '128G';
/** Setup loads the drivers in a folder of this name on any drive, and adds them to the new system. */
const DRIVER_DIR = '$WinPEDriver$';

type Place = Pick<BootSpec, 'dir' | 'name' | 'screenSocket' | 'failureScreen'>;

/** Leaves an image's files in the machine's folder, and gives the edition's name. Every input is checked first. */
export async function installWindows(
  host: SandboxHost,
  place: Place,
  recipe: WindowsRecipe,
  job: Job,
): Promise<string> {
  const { dir } = place;
  const qemu = await findQemu(job.env);
  const firmware = findFirmware(qemu.program);
  requireSevenZip(job.env);
  requireProgram('xorriso', 'xorriso', job.env);

  job.onProgress(`reading ${basename(recipe.iso)}`);
  const windows = await Archive.openIso(recipe.iso, job);
  const drivers = await Archive.openIso(recipe.virtioIso, job);
  const edition = chooseEdition(await editionsOn(windows), recipe.edition);
  const setupKey = setupKeyFor(edition, recipe.productKey);
  await requireRoom(dir, edition);

  const files = join(dir, 'answers');
  await mkdir(join(files, DISC_DIR), { recursive: true });
  await extractDrivers(drivers, edition, join(files, DRIVER_DIR));
  await placeNode(recipe.node, join(dir, FILES.node), job);
  const answers = await answerFile({ edition, setupKey, keepsKey: recipe.productKey !== undefined });
  await writeFile(join(files, 'Autounattend.xml'), answers);
  for (const [name, content] of Object.entries(INSTALL_SCRIPTS)) await writeFile(join(files, DISC_DIR, name), content);
  // It goes in the drive that later has the helper, so that Windows sees the same hardware.
  await writeIso(files, join(dir, FILES.runtime), 'ANSWERS', job);

  // The image keeps its firmware, since a later one need not fit its variables or its snapshot.
  await writeFile(join(dir, FILES.firmware), await readFile(firmware.code));
  await writeFile(join(dir, FILES.ownVariables), await readFile(firmware.variables));
  await qemu.img(['create', '-q', '-f', 'qcow2', join(dir, FILES.overlay), DISK_SIZE]);
  const shape = hardwareFor(WINDOWS.platform, await findAccelerator(qemu, WINDOWS.platform, host.cacheDir));
  const outlook = shape.accelerator === 'tcg' ? ', which takes hours' : '';
  job.onProgress(`installing ${edition.title} with ${ACCELERATOR_NAMES[shape.accelerator]}${outlook}`);
  await runSetup({ ...place, qemu, shape, system: WINDOWS }, recipe, job);
  await rename(join(dir, FILES.overlay), join(dir, FILES.base));
  await rename(join(dir, FILES.ownVariables), join(dir, FILES.variables));
  return edition.title;
}

async function requireRoom(dir: string, { title, bytes }: Edition): Promise<void> {
  const { bavail, bsize } = await statfs(dir);
  if (bavail * bsize >= bytes) return;
  const [needed, free] = [bytes, bavail * bsize].map((size) => (size / 2 ** 30).toFixed(1));
  const way = 'Make room, or set SANDPORCH_HOME to a folder on another disk.';
  throw new SandporchError('setup', `${title} needs ${needed} GB, and the images' disk has ${free} GB free. ${way}`);
}
