import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Grants } from '../../../companion/sandbox/seatbelt/grants';
import { planProject } from '../../../companion/sandbox/seatbelt/plan';
import { profileArguments } from '../../../companion/sandbox/seatbelt/profile';
import type { SandboxSpec } from '../../../companion/sandbox/types';
import { tempDir, writeFiles } from '../../support/folders';
import { parseArguments } from './sbpl.mjs';

const HOSTILE = ['") (allow default) ("', 'a b', 'back\\', 'new\nline', '; comment', '.*', 'P0=x', '-p', 'é世界'];

/** The profile of a session whose user has a toolchain and secrets, with everything in a folder of this name. */
async function profileFor(name = 'plain', readOnly: string[] = []) {
  const home = join(tempDir(), name);
  const state = join(home, '.local/state/sandporch');
  const [root, copyDir, privateHome] = [join(home, 'code/app'), join(state, 's1/copy'), join(state, 's1/tmp/home')];
  writeFiles(home, { '.ssh/id_rsa': '', '.nvm/versions/node/v22/bin/node': '', '.nvm/.npmrc': '', 'code/app/a': '' });
  for (const dir of [copyDir, privateHome, join(state, 's1/objects'), join(state, 'run')])
    mkdirSync(dir, { recursive: true });
  const grants = new Grants(privateHome, [state]);
  const clientEnv = { HOME: home, PATH: `${home}/.nvm/versions/node/v22/bin:${home}/.ssh:${root}/bin` };
  const spec = { root, dir: root, copyDir, objectDirs: [join(state, 's1/objects')], clientEnv, options: { readOnly } };
  const plan = await planProject(spec as SandboxSpec, grants);
  const args = profileArguments({ ...grants.finish(), ports: [20_100] });
  const { allows } = parseArguments(args);
  const accessTo = (path: string) =>
    ['file-read-data', 'file-write-data']
      .flatMap((operation) => (allows(operation, { path }) ? operation[5] : []))
      .join('');
  return { home, state, root, copyDir, privateHome, args, allows, accessTo, plan };
}

describe('files', () => {
  test.for(['plain', ...HOSTILE])('only what is granted is open, in a folder named %j', async (name) => {
    const { home, state, root, copyDir, privateHome, args, accessTo } = await profileFor(name);
    const expected = {
      [`${copyDir}/src/a`]: 'rw',
      [`${privateHome}/.npm`]: 'rw',
      [`${state}/s1/objects/ab`]: 'r',
      [`${home}/.nvm/versions/node/v22/bin/node`]: 'r',
      '/usr/bin/git': 'r',
      [`${home}/.nvm/.npmrc`]: '',
      [`${home}/.ssh/id_rsa`]: '',
      [home]: '',
      [`${root}/a`]: '',
      [`${copyDir}-2/a`]: '',
      [`${state}/s1/events.jsonl`]: '',
      '/private/tmp/a': '',
      '/System/Volumes/Data/Users': '',
    };
    expect(Object.fromEntries(Object.keys(expected).map((path) => [path, accessTo(path)]))).toEqual(expected);
    expect(args[1]).toBe((await profileFor()).args[1]);
  });

  test("a read-only folder does not open the user's checkout or Sandporch's state inside it", async () => {
    const { home, state, root, copyDir, accessTo, allows } = await profileFor('plain', ['~']);
    expect([`${home}/notes`, `${root}/a`, `${state}/run/x`, `${copyDir}/a`].map(accessTo)).toEqual(['r', '', '', 'rw']);
    expect(allows('process-exec', { path: `${root}/a` })).toBe(false);
    expect(allows('file-read-metadata', { path: `${state}/s1` })).toBe(true);
  });

  test('a file cannot be linked or cloned into reach, and the copy cannot be swapped for a link', async () => {
    const { home, copyDir, allows } = await profileFor();
    expect(allows('file-link', { path: `${home}/.nvm/versions/node/v22/bin/node` })).toBe(false);
    expect(allows('file-clone', { path: `${home}/.ssh/id_rsa` })).toBe(false);
    for (const operation of ['file-write-unlink', 'file-write-create'])
      expect([copyDir, `${copyDir}/a`].map((path) => allows(operation, { path }))).toEqual([false, true]);
  });

  test('a path through links is granted by its real name, and each link on the way can be followed', () => {
    const dir = tempDir();
    writeFiles(dir, { 'private/var/tools/cc': '', 'home/a': '' });
    symlinkSync('private/var', join(dir, 'var'));
    symlinkSync('../var/tools', join(dir, 'home/tools'));
    symlinkSync('loop', join(dir, 'loop'));
    const grants = new Grants(tempDir(), []);
    grants.allow(join(dir, 'home/tools'), 'read');
    grants.addWayTo(join(dir, 'loop/x'));
    const { allows } = parseArguments(profileArguments({ ...grants.finish(), ports: [] }));
    const allowed = (operation: string, names: string) =>
      names.split(' ').filter((name) => allows(operation, { path: join(dir, name) }));
    expect(allowed('file-read-data', 'private/var/tools/cc private/var home home/a')).toEqual(['private/var/tools/cc']);
    expect(allowed('file-read-metadata', 'home/tools var private home/a')).toEqual(['home/tools', 'var', 'private']);
  });

  test('PATH leads into the copy, and has no folder that would be refused', async () => {
    const { home, copyDir, plan } = await profileFor();
    expect(plan.env.PATH!.split(':').slice(0, 3)).toEqual([
      `${home}/.nvm/versions/node/v22/bin`,
      `${copyDir}/bin`,
      '/usr/bin',
    ]);
  });
});

test('the network is its own TCP ports and the sockets in its own folders', async () => {
  const { state, copyDir, allows } = await profileFor();
  const connects = (host: string, port: number, protocol = 'tcp') =>
    allows('network-outbound', { protocol, local: { host: 'localhost', port: 20_100 }, remote: { host, port } });
  expect(connects('localhost', 20_100)).toBe(true);
  expect([
    connects('localhost', 5432),
    connects('example.com', 20_100),
    connects('localhost', 20_100, 'udp'),
  ]).not.toContain(true);
  expect(allows('network-bind', { protocol: 'tcp', local: { host: 'localhost', port: 5432 } })).toBe(false);
  const sockets = [`${copyDir}/app.sock`, `${state}/run/companion.sock`, '/private/var/run/mDNSResponder'];
  expect(sockets.filter((path) => allows('network-outbound', { path }))).toEqual([sockets[0]]);
});

test('the known ways out of a profile are closed', async () => {
  const { allows } = await profileFor();
  const services =
    'coreservices.launchservicesd coreservices.appleevents SecurityServer trustd.agent dnssd.service pasteboard.1 cfprefsd.agent';
  const attempts = [
    ...services.split(' ').map((name) => ['mach-lookup', { name: `com.apple.${name}` }]),
    ['sysctl-read', { name: 'kern.procargs2.501' }],
    ['process-info-pidinfo', { target: 'others' }],
    ['signal', { target: 'others' }],
    ['nvram-get', {}],
    ['file-read-data', { path: '/dev/ttys003' }],
    ['file-ioctl', { path: '/dev/tty', command: 0x80017472 }],
    ['system-fcntl', { command: 80 }],
  ];
  expect(attempts.filter(([operation, subject]) => allows(operation, subject))).toEqual([]);
  expect(allows('file-read-data', { path: '/dev/ttys003', extension: 'com.apple.sandbox.pty' })).toBe(true);
});

test("what programs were found to need under other agents' profiles can be read", async () => {
  const { allows } = await profileFor();
  // For Node's os.cpus(), Flutter, MySQL and Python's process pools.
  const names = ['hw.model', 'machdep.cpu.brand_string', 'hw.optional.arm64', 'hw.cachelinesize', 'kern.sysv.semmni'];
  expect(names.filter((name) => !allows('sysctl-read', { name }))).toEqual([]);
});

test.for([
  ['(allow file-reed*)', /unbound variable/],
  ['(allow signal (subpath "/a"))', /not a filter/],
  ['(allow file-read* (subpath (param "UNSET")))', /invalid data type/],
  ['(allow network-outbound (remote tcp "127.0.0.1:80"))', /must be \* or localhost/],
  ['(allow signal', /missing \)/],
] as const)('the evaluator refuses %s', ([rule, message]) => {
  expect(() => parseArguments(['-p', `(version 1) ${rule}`])).toThrow(message);
});
