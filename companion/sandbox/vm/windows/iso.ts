// Reads discs with 7-Zip, which knows the UDF of Microsoft's, and writes them with xorriso.
import { spawn } from 'node:child_process';
import { open } from 'node:fs/promises';
import { messageOf, SandporchError } from '../../../protocol/errors';
import type { Environment } from '../../../protocol/shapes';
import { findProgram } from '../../../system/programs';
import { statOf } from '../../paths';
import { runProgram } from '../../run-program';
import { requireProgram } from '../qemu';
import type { Job } from '../types';

const SECTOR = 2048;
const DESCRIPTOR_SECTOR = 16;
/** Otherwise 7-Zip cannot open a path with letters beyond ASCII. */
const UTF8 = { LC_ALL: 'C.UTF-8' };

export function requireSevenZip(env: Environment): string {
  return findProgram('7zz', env) ?? requireProgram('7z', process.platform === 'darwin' ? 'sevenzip' : '7zip', env);
}

/** An ISO or a zip file. Paths in it have forward slashes. */
export class Archive {
  private constructor(
    readonly file: string,
    readonly paths: string[],
    private readonly type: string,
    private readonly job: Job,
  ) {}

  /** Throws, with the cause, unless the file is a whole disc image. */
  static async openIso(file: string, job: Job): Promise<Archive> {
    await checkWhole(file);
    // On Microsoft's discs, the older file system holds only a note that says to read the newer.
    return (await Archive.open(file, 'udf', job).catch(() => undefined)) ?? Archive.open(file, 'iso', job);
  }

  static async open(file: string, type: 'udf' | 'iso' | 'zip', job: Job): Promise<Archive> {
    const paths: string[] = [];
    let rest = '';
    const { ok, errorText } = await runProgram(
      [requireSevenZip(job.env), 'l', '-slt', '-ba', `-t${type}`, '--', file],
      {
        ...{ env: UTF8, signal: job.signal },
        onOutput(text) {
          const lines = (rest + text).split('\n');
          rest = lines.pop()!;
          for (const line of lines) if (line.startsWith('Path = ')) paths.push(line.slice('Path = '.length));
        },
      },
    );
    if (!ok) throw new SandporchError('usage', `${file} cannot be read: ${errorText}.`);
    return new Archive(file, paths, type, job);
  }

  /** The path as it is spelled here, since Windows ignores case. */
  find(path: string): string | undefined {
    return this.paths.find((one) => one.toLowerCase() === path.toLowerCase());
  }

  /** Copies files into a folder, without the folders that they were in. */
  async extract(paths: string[], into: string): Promise<void> {
    const command = [...this.command('e'), '-y', `-o${into}`, '--', this.file, ...paths];
    const { ok, errorText } = await runProgram(command, { env: UTF8, signal: this.job.signal, timeoutMs: 0 });
    if (!ok) throw new SandporchError('failed', `${this.file} cannot be read: ${errorText}.`);
  }

  /** A file's bytes. They end early if it is damaged. */
  async *read(path: string): AsyncGenerator<Buffer> {
    const [program, ...args] = [...this.command('e'), '-so', '--', this.file, path];
    const child = spawn(program!, args, { env: UTF8, stdio: ['ignore', 'pipe', 'ignore'], signal: this.job.signal });
    child.on('error', () => undefined);
    try {
      yield* child.stdout;
      this.job.signal.throwIfAborted();
    } finally {
      child.kill('SIGKILL');
    }
  }

  private command(action: string): string[] {
    return [requireSevenZip(this.job.env), action, `-t${this.type}`, '-spd'];
  }
}

async function checkWhole(file: string): Promise<void> {
  const stat = statOf(file);
  if (!stat?.isFile()) throw new SandporchError('not-found', `There is no file ${file}.`);
  const handle = await open(file).catch((error: unknown) => {
    throw new SandporchError('usage', `${file} cannot be read: ${messageOf(error)}.`);
  });
  const { buffer } = await handle
    .read(Buffer.alloc(SECTOR), 0, SECTOR, DESCRIPTOR_SECTOR * SECTOR)
    .finally(() => handle.close());
  const format = buffer.toString('latin1', 1, 6);
  if (format !== 'CD001' && format !== 'BEA01') {
    throw new SandporchError('usage', `${file} is not an ISO. If it is an archive that holds one, unpack it first.`);
  }
  const size = format === 'CD001' && buffer[0] === 1 ? buffer.readUInt32LE(80) * SECTOR : 0;
  if (stat.size < size) {
    const share = Math.floor((stat.size / size) * 100);
    throw new SandporchError('usage', `${file} is cut short: only ${share}% of it is there. Download it again.`);
  }
}

/** Makes a disc of a folder, with names that Windows reads whole. */
export async function writeIso(folder: string, file: string, label: string, { env, signal }: Job): Promise<void> {
  const xorriso = requireProgram('xorriso', 'xorriso', env);
  const command = [xorriso, '-no_rc', '-as', 'mkisofs', '-quiet', '-J', '-f', '-V', label, '-o', file, folder];
  const { ok, errorText } = await runProgram(command, { env: UTF8, signal, timeoutMs: 0 });
  if (!ok) throw new SandporchError('setup', `Could not make a disc for the virtual machine: ${errorText}.`);
}
