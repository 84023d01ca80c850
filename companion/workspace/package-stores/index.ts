import { existsSync, lstatSync } from 'node:fs';
import { copyFile, mkdir, realpath, rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf } from '../../protocol/errors';
import { obstacleAbove, placeFile } from '../../protocol/files/place';
import type { StoreName } from '../../protocol/guest/stores';
import { copyPaths } from '../copy/copy';
import type { Manifest } from '../copy/manifests';
import { allDone, forEach } from '../parallel';
import type { CoreParts } from '../core-parts';
import { selectCargo } from './cargo';
import { selectGo } from './go';
import { selectGradle } from './gradle';
import { selectMaven } from './maven';
import { selectPython } from './python';
import type { Selection, StoreRequest } from './types';

interface Manager {
  name: StoreName;
  /** A sandbox without it has no use for the store. */
  program: string;
  /** A project with no such file does not use it. */
  manifest?: RegExp;
  select(request: StoreRequest): Promise<Selection>;
}

const MANAGERS: Manager[] = [
  { name: 'cargo', program: 'cargo', manifest: /Cargo\.toml$/, select: selectCargo },
  { name: 'go', program: 'go', manifest: /go\.mod$/, select: selectGo },
  { name: 'maven', program: 'java', manifest: /pom\.xml$/, select: selectMaven },
  { name: 'gradle', program: 'java', manifest: /\.gradle(\.kts)?$/, select: selectGradle },
  { name: 'python', program: 'python3', select: selectPython },
];

export type SelectedStore = Selection & Pick<Manager, 'name' | 'program'>;

/** What the project uses of the packages that its package managers keep in the user's home. */
export async function selectStores({ origin, env }: CoreParts, manifests: Manifest[]): Promise<SelectedStore[]> {
  const request = { root: origin.root, manifests, home: env.HOME || homedir(), env };
  const used = MANAGERS.filter(({ manifest }) => !manifest || manifests.some(({ path }) => manifest.test(path)));
  return Promise.all(
    used.map(async ({ name, program, select }) => {
      const selection = await select(request).catch((error: unknown): Selection => {
        const message = `The packages that ${name} has downloaded could not be read, so the sandbox lacks them: ${messageOf(error)}. Install them with "setup" in .sandporch.jsonc.`;
        return { parts: [], written: {}, gaps: [{ message }] };
      });
      return { ...selection, name, program };
    }),
  );
}

/** Each sandbox gets a copy of its own, so nothing that it writes reaches the user or a check. Gives whether there was any. */
export async function copyStore({ parts, written }: Selection, homeDir: string, signal: AbortSignal): Promise<boolean> {
  const copied = await allDone(
    parts.map(async ({ files = [], folders = [], ...part }) => {
      const from = files.length + folders.length > 0 && (await realpath(part.from).catch(() => undefined));
      // A link that was made for a toolchain would lead to the user's own folder.
      if (!from || (await obstacleAbove(homeDir, `${part.to}/`)) !== undefined) return false;
      const to = join(homeDir, part.to);
      await mkdir(to, { recursive: true });
      await copyPaths({ from, to, files, folders, signal });
      await copyLinked(from, to, files);
      return true;
    }),
  );
  await forEach(Object.entries(written), ([path, content]) => placeFile(homeDir, path, 'file', Buffer.from(content)));
  return copied.includes(true);
}

/** Part of a store may be links to another disk or to the system's packages, which `copyPaths` does not follow. */
async function copyLinked(from: string, to: string, files: string[]): Promise<void> {
  const isLinked = (path: string): boolean =>
    !lstatSync(join(to, path), { throwIfNoEntry: false })?.isFile() && existsSync(join(from, path));
  await forEach([...new Set(files)].filter(isLinked), async (path) => {
    if (!(await stat(join(from, path))).isFile() || (await obstacleAbove(to, path)) !== undefined) return;
    await mkdir(dirname(join(to, path)), { recursive: true });
    await rm(join(to, path), { force: true });
    await copyFile(join(from, path), join(to, path));
  });
}
