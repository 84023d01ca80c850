import { existsSync } from 'node:fs';
import { mkdir, readdir, realpath, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isWithin, nameOf, onDisk } from '../../protocol/files/paths';
import { obstacleAbove, statOf } from '../../protocol/files/place';
import { copyWith, type SpareCopies, type SpareJob } from '../spares';

/** What npm, pnpm and Yarn leave in a folder that they installed into. */
const INSTALL_MARKS = ['.package-lock.json', '.modules.yaml', '.yarn-integrity', '.yarn-state.yml'];

/**
 * Copies installed dependencies. A `node_modules` that links to one kept elsewhere becomes a real folder, so that it can
 * be written and its links to the project's own packages lead into the copy.
 */
export async function copyDependencies(job: SpareJob & { folders: string[] }, spares?: SpareCopies): Promise<void> {
  const plain: string[] = [];
  for (const folder of job.folders) {
    const from = await linkedPackages(job.from, folder, job.folders);
    if (from) await job.after;
    if (!from) plain.push(folder);
    else if ((await obstacleAbove(job.to, folder)) === undefined && !(await statOf(job.to, folder))) {
      const to = join(job.to, folder);
      await mkdir(to, { recursive: true });
      await copyWith(spares, { ...job, from, to, folders: await readdir(from) });
    }
  }
  await copyWith(spares, { ...job, folders: plain });
  // A virtual environment's own settings for pip may hold an index's password.
  for (const settings of plain.map((folder) => `${folder}/pip.conf`)) {
    if ((await obstacleAbove(job.to, settings)) === undefined)
      await rm(onDisk(job.to, settings), { force: true, recursive: true });
  }
}

/** A downloaded project chooses where its links lead, so only a folder of installed packages is believed. */
async function linkedPackages(root: string, folder: string, copied: string[]): Promise<string | undefined> {
  if (nameOf(folder) !== 'node_modules' || !(await statOf(root, folder))?.isSymbolicLink()) return undefined;
  const real = await realpath(join(root, folder)).catch(() => undefined);
  if (!real || !(await statOf(real, ''))?.isDirectory()) return undefined;
  if (copied.some((other) => isWithin(real, join(root, other)))) return undefined;
  const isInstall =
    /^node_modules\b/.test(basename(real)) || INSTALL_MARKS.some((name) => existsSync(join(real, name)));
  return isInstall ? real : undefined;
}
