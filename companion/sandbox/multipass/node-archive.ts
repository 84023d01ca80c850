// Ubuntu's images have no Node. An instance gets the user's version of it, for the helper and for commands.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SandporchError } from '../../protocol/errors';
import { findProgram } from '../../system/programs';
import { statOf } from '../paths';
import { runProgram } from '../run-program';
import { cachedFolder, type GuestArch } from '../runtime';
import type { SandboxHost, SandboxSpec } from '../types';

type Job = Pick<SandboxSpec, 'clientEnv' | 'signal' | 'onProgress'>;

const RELEASES = 'https://nodejs.org/dist';
const ARCHIVE = 'node.tar';
const PARTS = ['bin/node', 'bin/npm', 'bin/npx', 'bin/corepack', 'lib/node_modules/npm', 'lib/node_modules/corepack'];
const HEADERS = 'include/node';

/** Its last line says whether it is built as nodejs.org's is, with all its libraries inside. */
const DESCRIBE_NODE = `[process.version, process.execPath, process.platform + '-' + process.arch,
  !/NODE_SHARED_BUILTIN|"node_shared\\w*":true/.test(JSON.stringify(process.config))].join('\\n')`;

/** Gives a tar file, perhaps compressed, whose one folder holds `bin/node` and npm for Linux. */
export async function nodeArchive({ cacheDir }: SandboxHost, arch: GuestArch, job: Job): Promise<string> {
  const { clientEnv: env, signal } = job;
  const store = join(cacheDir, 'node-archives-v1');
  const node = findProgram('node', env);
  const answer = node ? (await runProgram([node, '-p', DESCRIBE_NODE], { env, signal })).stdout : '';
  const [usersVersion = '', path = '', platform, isWhole] = answer.split('\n');
  const isRecent = Number(/^v(\d+)\.\d+\.\d+$/.exec(usersVersion)?.[1]) >= 20;
  const version = isRecent ? usersVersion : `v${process.versions.node}`;

  const prefix = dirname(dirname(path));
  const parts = [...PARTS, HEADERS].filter((part) => statOf(join(prefix, part)));
  const canCopy = isRecent && platform === `linux-${arch}` && isWhole === 'true' && parts.includes('bin/npm');
  const mirror = env.NODEJS_ORG_MIRROR?.replace(/\/+$/, '');
  const dir =
    canCopy && !mirror
      ? await cachedFolder(store, [path, version], (out) => packFolder(prefix, parts, join(out, ARCHIVE)))
      : await cachedFolder(store, [arch, version], (out) => download(mirror || RELEASES, version, arch, out, job));
  return join(dir, ARCHIVE);
}

/** Every name in the tar file starts with `./`. */
export async function packFolder(dir: string, paths: string[], file: string): Promise<void> {
  // A Mac's tar would add a file of attributes beside each.
  const env = { PATH: process.env.PATH ?? '', COPYFILE_DISABLE: '1' };
  const command = ['tar', '-cf', file, '-C', dir, ...paths.map((path) => `./${path}`)];
  const { ok, errorText } = await runProgram(command, { env });
  if (!ok) throw new SandporchError('setup', `Could not pack ${dir} for the sandbox: ${errorText}.`);
}

async function download(mirror: string, version: string, arch: GuestArch, dir: string, job: Job): Promise<void> {
  const { clientEnv: env, signal, onProgress } = job;
  const name = `node-${version}-linux-${arch}.tar.gz`;
  const failure = (cause: string): SandporchError =>
    new SandporchError(
      'setup',
      `Could not download ${name} for the sandbox: ${cause}. NODEJS_ORG_MIRROR names another copy of ${RELEASES}.`,
    );
  // curl follows the user's proxy and certificate settings.
  const curl = findProgram('curl', env);
  if (!curl) throw failure('curl is not installed');
  const fetch = async (file: string, ...flags: string[]): Promise<string> => {
    const patience = ['--connect-timeout', '30', '--speed-limit', '1000', '--speed-time', '60'];
    const command = [curl, '-fsSL', ...patience, ...flags, '--url', `${mirror}/${version}/${file}`];
    const { ok, stdout, errorText } = await runProgram(command, { env, signal, timeoutMs: 0 });
    if (!ok) throw failure(errorText);
    return stdout;
  };
  onProgress(`Downloading Node ${version} for Linux`);
  const checksums = await fetch('SHASUMS256.txt');
  await fetch(name, '--output', join(dir, ARCHIVE));
  const checksum = createHash('sha256')
    .update(await readFile(join(dir, ARCHIVE)))
    .digest('hex');
  if (!checksums.includes(`${checksum}  ${name}`)) throw failure('it does not match its checksum');
}
