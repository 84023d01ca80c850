import { execFile } from 'node:child_process';
import { type Dirent, lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

/** From here on, copying or deleting takes long enough for a person to notice. */
export const MANY_FILES = 500;

/** It stops counting at `MANY_FILES`, so it is quick however large the folders are. It follows no link. */
export function holdsManyFiles(paths: string[]): boolean {
  const folders = paths.filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isDirectory());
  let count = 0;
  for (const folder of folders) {
    const entries = entriesIfReadable(folder);
    if ((count += entries.length) >= MANY_FILES) return true;
    for (const entry of entries) if (entry.isDirectory()) folders.push(join(folder, entry.name));
  }
  return false;
}

function entriesIfReadable(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The bytes that these take on the disk. What is missing or unreadable counts for nothing. */
export function diskUse(paths: string[]): Promise<number> {
  if (paths.length === 0) return Promise.resolve(0);
  return new Promise((resolve) => {
    execFile('du', ['-skc', '--', ...paths], (_error, stdout) =>
      resolve(1024 * Number(/(\d+)\s+\S+\n$/.exec(stdout)?.[1] ?? 0)),
    );
  });
}
