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
  const { COPYFILE_EXCL, COPYFILE_FICLONE, O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;
  // Linux reads and writes a small file in two thirds of the time that `copyFile` takes.
  const buffer = Buffer.allocUnsafe(process.platform === 'linux' ? 32 * 1024 : 0);
  const modesThatPassUmask = new Set<number>();

  const copySmall = (source: string | Buffer, target: string | Buffer, stats: FileSystem.Stats): boolean => {
    const input = fs.openSync(source, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      if (fs.readSync(input, buffer, 0, buffer.length, null) !== stats.size) return false;
    } finally {
      fs.closeSync(input);
    }
    const output = fs.openSync(target, 'wx', stats.mode);
    try {
      for (let at = 0; at < stats.size;) at += fs.writeSync(output, buffer, at, stats.size - at);
      if (modesThatPassUmask.has(stats.mode) || fs.fstatSync(output).mode === stats.mode)
        modesThatPassUmask.add(stats.mode);
      else fs.fchmodSync(output, stats.mode);
      fs.futimesSync(output, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      return true;
    } finally {
      fs.closeSync(output);
    }
  };
  const onDisk = (whole: string): string | Buffer => (/[\x80-\xff]/.test(whole) ? Buffer.from(whole, 'latin1') : whole);

  while (paths.length > 0 && performance.now() < deadline) {
    const item = paths.pop()!;
    const path = item.endsWith('/') ? item.slice(0, -1) : item;
    const source = onDisk(`${from}/${path}`);
    const target = onDisk(`${to}/${path}`);
    try {
      const stats = fs.lstatSync(source);
      if (stats.isFile()) {
        if (stats.size > largest) return [...paths, item];
        if (stats.size < buffer.length && copySmall(source, target, stats)) continue;
        fs.copyFileSync(source, target, COPYFILE_FICLONE | COPYFILE_EXCL);
        fs.utimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
      } else if (stats.isSymbolicLink()) {
        fs.symlinkSync(fs.readlinkSync(source, 'buffer'), target);
      } else if (stats.isDirectory() && item !== path) {
        fs.mkdirSync(target);
        for (const name of fs.readdirSync(source, 'latin1')) paths.push(`${item}${name}/`);
      }
    } catch (error) {
      // There already, or not the user's to read, as when a container running as root left it. Or else it has been
      // deleted, or replaced by another kind of file, during the copy.
      const passedOver = ['EEXIST', 'EACCES', 'ENOENT', 'ENOTDIR', 'EISDIR', 'ELOOP'];
      if (!passedOver.includes((error as { code: string }).code)) throw error;
    }
  }
  return paths;
}
