import type * as FileSystem from 'node:fs';

/** Paths are bytes here, written as Latin-1, so that any name can pass between threads. */
export interface Batch {
  from: string;
  to: string;
  /** One that ends in a slash is copied with all that it holds. */
  paths: string[];
  /** It stops after this long, or at a file that is larger than `largest`. */
  milliseconds: number;
  largest: number;
}

/** Gives what is left to copy. Its source is also a worker thread's program, so it may use nothing from outside. */
export function copyBatch(fs: typeof FileSystem, { from, to, paths, milliseconds, largest }: Batch): string[] {
  const deadline = performance.now() + milliseconds;
  const flags = fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL;
  while (paths.length > 0 && performance.now() < deadline) {
    const item = paths.pop()!;
    const path = item.endsWith('/') ? item.slice(0, -1) : item;
    const [source, target] = [`${from}/${path}`, `${to}/${path}`].map((whole) =>
      /[\x80-\xff]/.test(whole) ? Buffer.from(whole, 'latin1') : whole,
    ) as [string | Buffer, string | Buffer];
    try {
      const stats = fs.lstatSync(source);
      if (stats.isFile()) {
        if (stats.size > largest) return [...paths, item];
        fs.copyFileSync(source, target, flags);
        fs.utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      } else if (stats.isSymbolicLink()) {
        fs.symlinkSync(fs.readlinkSync(source, 'buffer'), target);
      } else if (stats.isDirectory() && item !== path) {
        fs.mkdirSync(target);
        for (const name of fs.readdirSync(source, 'latin1')) paths.push(`${item}${name}/`);
      }
    } catch (error) {
      // Gone, there already, or not the user's to read, as when a container running as root left it.
      if (!['ENOENT', 'EEXIST', 'EACCES'].includes((error as { code: string }).code)) throw error;
    }
  }
  return paths;
}
