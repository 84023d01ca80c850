// The Node for Windows that runs the helper. It is kept with the image.
import { createHash } from 'node:crypto';
import { copyFile, readFile, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { SandporchError } from '../../../protocol/errors';
import { statOf } from '../../paths';
import { runProgram } from '../../run-program';
import { requireProgram } from '../qemu';
import type { Job } from '../types';
import { Archive } from './iso';

const RELEASES = 'https://nodejs.org/dist';
const LINE = 'latest-v22.x';
const PROGRAM = 'win-x64/node.exe';
const OLDEST_MAJOR = 20;
const X64 = 0x8664;
/** Begins the record of a program's version, whose major number is ten bytes on. */
const VERSION_RECORD = Buffer.from('bd04effe00000100', 'hex');

/** Makes `file` the user's node.exe, the one in their zip, or else the release that is downloaded. */
export async function placeNode(given: string | undefined, file: string, job: Job): Promise<void> {
  if (given === undefined) return download(file, job);
  if (!statOf(given)?.isFile()) throw new SandporchError('not-found', `There is no file ${given}.`);
  await (/\.zip$/i.test(given) ? unzip(given, file, job) : copyFile(given, file));
  const problem = problemWith(await readFile(file));
  if (problem) throw new SandporchError('usage', `${given} ${problem}. Give node.exe or the zip for Windows x64.`);
}

async function unzip(given: string, file: string, job: Job): Promise<void> {
  const zip = await Archive.open(given, 'zip', job);
  const path = zip.paths.find((one) => basename(one) === 'node.exe');
  if (!path) throw new SandporchError('usage', `${given} has no node.exe. Give Node's zip for Windows x64.`);
  await zip.extract([path], dirname(file));
  await rename(join(dirname(file), 'node.exe'), file);
}

function problemWith(program: Buffer): string | undefined {
  const header = program.length > 64 && program.toString('latin1', 0, 2) === 'MZ' ? program.readUInt32LE(0x3c) : 0;
  if (header + 6 > program.length || program.toString('latin1', header, header + 4) !== 'PE\0\0')
    return 'is not a Windows program';
  if (program.readUInt16LE(header + 4) !== X64) return 'is for another processor';
  const version = program.lastIndexOf(VERSION_RECORD);
  if (version < 0 || !program.includes('Node.js', version, 'utf16le')) return 'is not Node, or is cut short';
  const major = program.readUInt16LE(version + 10);
  return major < OLDEST_MAJOR ? `is Node ${major}, and the helper needs ${OLDEST_MAJOR} or later` : undefined;
}

async function download(file: string, { env, signal, onProgress }: Job): Promise<void> {
  const curl = requireProgram('curl', 'curl', env);
  const base = `${(env.NODEJS_ORG_MIRROR || RELEASES).replace(/\/$/, '')}/${LINE}`;
  const way = 'Try again, or download Node for Windows x64 yourself and give it as --node.';
  const get = async (path: string, ...args: string[]): Promise<string> => {
    const command = [
      curl,
      '-fsSL',
      '--connect-timeout',
      '30',
      '--speed-time',
      '60',
      ...args,
      '--url',
      `${base}/${path}`,
    ];
    const { ok, stdout, errorText } = await runProgram(command, { env, signal, timeoutMs: 0 });
    if (ok) return stdout;
    throw new SandporchError('setup', `Could not download Node for the helper: ${errorText}. ${way}`);
  };
  onProgress('downloading Node for Windows');
  const sums = (await get('SHASUMS256.txt')).split('\n').map((line) => line.trim().split(/\s+/));
  await get(PROGRAM, '-o', file);
  const actual = createHash('sha256')
    .update(await readFile(file))
    .digest('hex');
  if (!sums.some(([sum, path]) => path === PROGRAM && sum === actual)) {
    throw new SandporchError('setup', `The downloaded Node does not match its published checksum. ${way}`);
  }
}
