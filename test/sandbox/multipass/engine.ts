import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { shellWord } from '../../../companion/protocol/shell';
import { findProgram } from '../../../companion/system/programs';
import { cannotBe } from '../../support/accounts';
import { hasProgram } from '../../support/engines';
import { afterThisTest, type Defer, REPO_DIR, tempDir, TEST_ENV, writeFiles } from '../../support/folders';
import { imageTar } from '../../support/images';

export const REAL_MULTIPASS = findProgram('multipass', TEST_ENV);
/** Where the stand-in's instances find a server, on their gateway. */
export const GATEWAY_URLS = ['http://10.77.0.1:8080', 'http://[fd77::1]:8080'];

const SYSTEM_ENV = { PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' };

export type Engine = ReturnType<typeof engineIn>;
export type StandIn = Awaited<ReturnType<typeof standIn>>;

export function lacksStandIn() {
  const absent = ['mmdebstrap', '/sbin/ip', 'tmux', 'curl'].filter((name) => !hasProgram(name));
  return cannotBe('root') || (absent.length > 0 && `${absent.join(', ')} not installed`);
}

/** Puts a `multipass` that runs this shell command on the PATH in `env`. */
function engineIn(dir: string, command: string) {
  const program = join(dir, 'bin/multipass');
  writeFiles(dir, { 'bin/multipass': `#!/bin/sh\n${command} "$@"\n` });
  chmodSync(program, 0o755);
  // A snap needs pipes, where Node gives sockets.
  const piped = ['-o', 'pipefail', '-c', '"$0" "$@" 2>&1 | cat', program];
  const run = async (...args: string[]) => (await execa('bash', [...piped, ...args], { stdin: 'ignore' })).stdout;
  const instances = async (): Promise<string[]> =>
    JSON.parse(await run('list', '--format', 'json')).list.map(({ name }: { name: string }) => name);
  return { env: { PATH: `${dir}/bin:${TEST_ENV.PATH}` }, run, instances };
}

/** Its client's certificate is in the user's own home, which tests replace. */
export function realMultipass(defer: Defer): Engine {
  const variables = ['HOME', 'XDG_RUNTIME_DIR'].map((name) => `${name}=${shellWord(process.env[name] ?? '')}`);
  return engineIn(tempDir(defer), `${variables.join(' ')} exec ${shellWord(REAL_MULTIPASS!)}`);
}

/** Its instances reach a server in a network namespace of the test's, and nothing else. */
export async function standIn(defer = afterThisTest) {
  const [dir, tar] = [tempDir(defer), await imageTar('server')];
  const image = tar.replace(/\.tar$/, '');
  const unpack = '[ -d "$1" ] || { mkdir -p "$1.part" && tar -xf "$0" -C "$1.part" && mv "$1.part" "$1"; }';
  await execa('flock', [`${tar}.lock`, 'sh', '-c', unpack, tar, image]);

  const bridge = `ip link add mpqemubr0 address 02:00:00:00:00:01 type bridge; ip link set mpqemubr0 up
    ip addr add 10.77.0.1/16 dev mpqemubr0; ip addr add fd77::1/64 dev mpqemubr0 nodad; exec "$@"`;
  const server = "http.createServer((_, response) => response.end('gateway')).listen(8080, () => console.log('up'))";
  const options = { env: SYSTEM_ENV, reject: false };
  const network = execa('unshare', ['--net', 'sh', '-ec', bridge, 'sh', process.execPath, '-e', server], options);
  defer(() => (network.kill(), network));
  await once(network.stdout, 'data');

  mkdirSync(join(dir, 'instances'));
  writeFiles(dir, { 'config.json': JSON.stringify({ image, networkPid: network.pid, env: SYSTEM_ENV }), calls: '' });
  const words = [process.execPath, join(REPO_DIR, 'test/sandbox/multipass/stand-in.mjs'), dir];
  const engine = engineIn(dir, `exec ${words.map(shellWord).join(' ')}`);
  defer(async () => {
    for (const name of await engine.instances()) await engine.run('delete', '--purge', name);
  });
  return {
    ...engine,
    /** `hold` keeps launches waiting, and `image-script` runs as root in each new instance. Gives the way to unset it. */
    set(knob: 'fault' | 'version' | 'hold' | 'image-script', value: string) {
      const unset = () => rmSync(join(dir, knob), { force: true });
      writeFiles(dir, { [knob]: value });
      afterThisTest(unset);
      return unset;
    },
    calls: (command: string): string[][] =>
      readFileSync(join(dir, 'calls'), 'utf8')
        .split('\n')
        .filter((line) => line.startsWith(`["${command}"`))
        .map((line) => JSON.parse(line)),
  };
}
