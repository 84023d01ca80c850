// What an installation takes from the user's two discs.
import { join } from 'node:path';
import { SandporchError } from '../../../protocol/errors';
import { NEW_SETUP_BUILD, releaseOf } from './editions';
import type { Archive } from './iso';
import { type Edition, readEditions } from './wim';

const INSTALL_FILES = ['sources/install.wim', 'sources/install.esd', 'sources/install.swm'];
/** For the disk and for the helper's port. Windows has its own for the other devices. */
const DRIVERS = ['viostor', 'vioserial'];

export async function editionsOn(disc: Archive): Promise<Edition[]> {
  const path = INSTALL_FILES.map((name) => disc.find(name)).find(Boolean);
  if (!path) {
    const way = disc.find(DRIVERS[0]!)
      ? 'It has the virtio drivers, so give it as --virtio-iso.'
      : disc.find('x64/sources')
        ? 'It has both 32-bit and 64-bit Windows. Download the one for x64 alone.'
        : 'Download one from Microsoft. For Linux, leave out --iso or use `sandporch image import`.';
    throw new SandporchError('usage', `${disc.file} is not a Windows ISO: it has no sources/install.wim. ${way}`);
  }
  const editions = await readEditions(disc.read(path));
  if (editions.length > 0) return editions;
  throw new SandporchError('usage', `${path} in ${disc.file} is damaged, or holds no Windows. Download it again.`);
}

/** Copies each driver into a folder of its own. */
export async function extractDrivers(disc: Archive, edition: Edition, into: string): Promise<void> {
  // The new Setup refuses a disk driver from before these folders existed, in any edition.
  const releases = [releaseOf(edition), ...(edition.build >= NEW_SETUP_BUILD ? ['2k25'] : [])];
  for (const driver of DRIVERS) {
    if (releases.some((release) => !disc.find(`${driver}/${release}/amd64/${infOf(driver)}`))) {
      const problem = disc.find(driver) ? `is too old for ${edition.title}` : `has no ${driver} driver`;
      throw new SandporchError('usage', `${disc.file} ${problem}. Give the latest virtio-win.iso as --virtio-iso.`);
    }
    const folder = `${driver}/${releases[0]}/amd64/`;
    const files = disc.paths.filter((path) => path.toLowerCase().startsWith(folder) && !/\.pdb$/i.test(path));
    await disc.extract(files, join(into, driver));
  }
}

function infOf(driver: string): string {
  return driver === 'vioserial' ? 'vioser.inf' : `${driver}.inf`;
}
