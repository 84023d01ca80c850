import { existsSync } from 'node:fs';
import { appendFile, mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { errnoOf, messageOf, SandporchError } from '../../protocol/errors';
import { listFolder } from '../../protocol/files/folders';
import { childOf, foldersOf, isSafePath, onDisk, parentOf } from '../../protocol/files/paths';
import { statOf } from '../../protocol/files/place';
import { checkArtifactSize, type FileRecord } from '../../protocol/files/records';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Drafts } from '../../system/drafts';
import { syncPaths } from '../../system/durable';
import { removeTree } from '../../system/remove';
import { copyPaths } from '../copy/copy';
import { receiveFiles } from '../history/guest-files';
import type { Store } from '../git/store';

/** Replaces what was saved before, once all of the new has come. */
export async function saveArtifacts(
  guest: GuestLink,
  paths: string[],
  dir: string,
  signal: AbortSignal,
): Promise<string[]> {
  const draft = `${dir}.new`;
  const saved: string[] = [];
  let bytes = 0;
  const save = async ({ path, kind, content }: FileRecord): Promise<void> => {
    checkArtifactSize((bytes += content.length), saved.length);
    if (kind === 'more' && path === saved.at(-1)) return appendFile(onDisk(draft, path), content);
    if (!isSafePath(path) || (kind !== 'file' && kind !== 'executable')) {
      throw new SandporchError(
        'refused',
        `${JSON.stringify(path.slice(0, 200))} cannot be an artifact. Give it another name.`,
      );
    }
    await mkdir(onDisk(draft, parentOf(path)), { recursive: true });
    await writeFile(onDisk(draft, path), content, { flag: 'wx', mode: kind === 'executable' ? 0o755 : 0o644 });
    saved.push(path);
  };
  try {
    await restoreArtifacts(dir);
    await mkdir(draft);
    await receiveFiles(
      guest,
      (channel, stop) => guest.request('changes.export', { channel, paths }, stop),
      save,
      signal,
    );
    const written = [...saved, ...foldersOf(saved), ''];
    await syncPaths(written.map((path) => onDisk(draft, path)));
    if (existsSync(dir)) await rename(dir, `${dir}.old`);
    await rename(draft, dir);
    await syncPaths([dirname(dir)]);
    return saved.sort();
  } finally {
    await restoreArtifacts(dir);
  }
}

/** Ends a replacement that was interrupted: the earlier artifacts stay unless the new ones are in place. */
export async function restoreArtifacts(dir: string): Promise<void> {
  if (!existsSync(dir) && existsSync(`${dir}.old`)) await rename(`${dir}.old`, dir);
  await Promise.all([removeTree(`${dir}.old`), removeTree(`${dir}.new`)]);
}

/** The saved artifacts that a commit does not hold as they are. */
export async function artifactsBeyond({ storage, trees, objects }: Store, commit: string): Promise<string[]> {
  const dir = storage.artifactsDir;
  const beyond: string[] = [];
  for (const path of existsSync(dir) ? filesUnder(dir, '') : []) {
    const entry = await trees.find(commit, path);
    const isSmall = entry && ((await statOf(dir, path))?.size ?? 0) <= LIMITS.committedFileBytes;
    if (!isSmall || objects.idOf('blob', await readFile(onDisk(dir, path))) !== entry.id) beyond.push(path);
  }
  return beyond;
}

/** A file or folder whose name is taken gets a number, as a browser's download does. */
export async function downloadArtifacts(dir: string, folder: string, drafts: Drafts): Promise<string[]> {
  const names = existsSync(dir) ? await readdir(dir) : [];
  if (names.length === 0) {
    throw new SandporchError(
      'not-found',
      'This session has no artifacts. Ask the agent to name the files when it finishes.',
    );
  }
  const to = resolve(folder);
  const save = async (draft: string, complete: () => Promise<void>): Promise<string[]> => {
    await mkdir(draft);
    await copyPaths({ from: dir, to: draft, folders: names });
    const copied = new Set(filesUnder(draft, ''));
    const wanted = filesUnder(dir, '');
    if (copied.size < wanted.length) {
      const clash = `Its disk cannot tell ${wanted.find((path) => !copied.has(path))} from another artifact's name`;
      throw new SandporchError('conflict', `Could not save to ${to}. ${clash}. Have the session rename one.`);
    }
    await syncPaths([...copied, ...foldersOf(copied), ''].map((path) => onDisk(draft, path)));
    await complete();
    return moveIntoPlace(draft);
  };
  try {
    await mkdir(to, { recursive: true });
    return await drafts.use(to, save);
  } catch (error) {
    if (error instanceof SandporchError || !errnoOf(error)) throw error;
    throw new SandporchError('failed', `Could not save to ${to}: ${messageOf(error)}. Choose another folder.`);
  }
}

/** Moves what a download's draft holds into the folder above it. Returns the files' absolute paths. */
export async function moveIntoPlace(draft: string): Promise<string[]> {
  const to = dirname(draft);
  const saved: string[][] = [];
  for (const name of [...listFolder(draft, '').keys()].sort()) {
    const free = await freeName(to, name);
    await rename(onDisk(draft, name), onDisk(to, free));
    saved.push((await statOf(to, free))?.isDirectory() ? filesUnder(to, free) : [free]);
  }
  await syncPaths([to]);
  return saved.flat().map((path) => join(to, path));
}

async function freeName(folder: string, wanted: string): Promise<string> {
  const [, stem, extension] = /^(.+?)((?:\.tar)?\.[^.]+)?$/s.exec(wanted) ?? [];
  let name = wanted;
  for (let number = 2; await statOf(folder, name); number++) name = `${stem} (${number})${extension ?? ''}`;
  return name;
}

function filesUnder(root: string, folder: string): string[] {
  return [...listFolder(root, folder)]
    .flatMap(([name, entry]) => (entry.isDirectory() ? filesUnder(root, childOf(folder, name)) : childOf(folder, name)))
    .sort();
}
