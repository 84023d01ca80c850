// The life of an instance when things go wrong. Only the stand-in can be made to fail like this.
import { createHash } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { requireEngine } from '../../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';
import { serve } from '../../support/model';
import { lacksStandIn, type StandIn, standIn } from './engine';

const USERS_OWN = 'sandporch-mine';
const ON_MULTIPASS = { sandbox: 'multipass' } as const;
const missing = lacksStandIn();
const shared = cleanUps();
let engine: StandIn;

requireEngine(missing);
beforeAll(async () => {
  if (missing) return;
  engine = await standIn(shared.defer);
  await engine.run('launch', '--name', USERS_OWN);
});
afterAll(shared.cleanUp);
afterEach(() => void (missing || expect(engine.calls('purge')).toEqual([])));

const noneIsLeft = () => expect.poll(engine.instances, { interval: 300 }).toEqual([USERS_OWN]);
const startByCli = (home: ReturnType<typeof testHome>, ...flags: string[]) =>
  home.cli(['start', '--sandbox', 'multipass', '--dir', makeProject(), ...flags]);

test('doctor gives the version, or what is wrong and its fix', async () => {
  const home = testHome(engine.env);
  const row = async () => (await home.json('doctor')).checks.find(({ name }: any) => name === 'multipass');
  const faults = { down: /snap restart/, denied: /Join the group/, unauthenticated: /multipass authenticate/ };
  for (const [fault, fix] of Object.entries(faults)) {
    const unset = engine.set('fault', fault);
    expect(await row()).toMatchObject({ status: 'limited', fix: expect.stringMatching(fix) });
    unset();
  }
  engine.set('version', '1.9.2+mac');
  expect((await row()).detail).toBe('Multipass 1.9.2+mac is too old.');
  engine.set('version', '2.0.0');
  expect(await row()).toMatchObject({ status: 'ok', detail: 'Multipass 2.0.0' });
});

test.for(['node:22', 'nosuch', '--mount=/'])('the image %s is refused with the way out', async (image) => {
  const { exitCode, stderr } = await startByCli(testHome(engine.env), `--image=${image}`);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('multipass find')]);
  await noneIsLeft();
});

test.for([
  ['keeps its network', 'unshare', '--net', /can connect past the proxy/],
  ['can gain privileges', 'setpriv', '--no-new-privs', /can gain privileges/],
] as const)('a sandbox that %s does not start', async ([, program, flag, cause]) => {
  const without = `for word; do shift; [ "$word" = ${flag} ] || set -- "$@" "$word"; done; exec /usr/bin/${program} "$@"`;
  const file = `/usr/local/bin/${program}`;
  engine.set('image-script', `printf '#!/bin/sh\\n%s\\n' '${without}' >${file}; chmod +x ${file}`);
  const { exitCode, stderr } = await startByCli(testHome(engine.env));
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(cause)]);
  await noneIsLeft();
});

test('a stop during a launch answers at once, and the instance is deleted when it appears', async () => {
  const release = engine.set('hold', 'yes');
  const { client, env } = testHome(engine.env);
  const peer = await client();
  const { session } = await peer.request('session.start', { dir: makeProject(), env, options: ON_MULTIPASS });
  const events = async () => JSON.stringify(await peer.request('session.events', { session }));
  await expect.poll(events).toContain('downloading its image: 50%');
  await peer.request('session.stop', { session }).catch(() => undefined);
  const name = engine.calls('launch').at(-1)![2];
  release();
  await expect.poll(() => engine.calls('delete').at(-1)).toEqual(['delete', '--purge', name]);
  await noneIsLeft();
});

test('the instance of a killed companion is deleted at once, and after a power cut at the next start', async () => {
  const home = testHome(engine.env);
  const companionPid = async (): Promise<number> =>
    JSON.parse((await home.cli(['companion', 'status', '--json'])).stdout).pid;
  await home.start(makeProject(), ON_MULTIPASS);
  process.kill(await companionPid(), 'SIGKILL');
  await noneIsLeft();

  const session = await home.start(makeProject(), ON_MULTIPASS);
  await session.exec('echo saved >work.txt');
  const pid = await companionPid();
  const name = engine.calls('launch').at(-1)![2];
  const watchdog = sh('/', `pgrep --parent ${pid} --full 'launch-status.*${name}'`);
  for (const each of [Number(watchdog), pid]) process.kill(each, 'SIGKILL');
  await session.client.closed;
  expect(await engine.instances()).toContain(name);
  expect((await home.json('report', session.session)).files).toEqual(['work.txt']);
  await noneIsLeft();
});

test('limits and the disk size shape the instance, any path works, and work outlives the instance', async () => {
  const home = testHome(engine.env);
  const dir = join(tempDir(), `it's "é" $HOME`);
  cpSync(makeProject(), dir, { recursive: true });
  const session = await home.start(dir, { ...ON_MULTIPASS, limits: { memoryMb: 6000 }, multipass: { diskGb: 12 } });
  const launch = engine.calls('launch').at(-1)!;
  expect(launch.join(' ')).toContain('--memory 7024M --disk 12G');
  expect((await session.exec('pwd; echo saved >work.txt')).output).toBe(`${dir}\n`);
  await engine.run('delete', '--purge', launch[2]!);
  await expect.poll(async () => (await session.status()).state, { timeout: 90_000 }).toBe('ended');
  expect((await home.json('report', session.session)).files).toEqual(['work.txt']);
  await noneIsLeft();
});

test('a package that apt does not know is named', async () => {
  // The instance has no way to a mirror.
  engine.set('image-script', 'rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*');
  const options = { ...ON_MULTIPASS, multipass: { packages: ['git', 'no-such-package'] } };
  await expect(testHome(engine.env).start(makeProject(), options)).rejects.toThrow(/locate package no-such-package/);
  await noneIsLeft();
});

test("Node is downloaded once where the user's cannot be copied, and only if its checksum is right", async () => {
  const [dir, name] = [tempDir(), `node-${process.version}-linux-${process.arch}`];
  writeFiles(join(dir, name), { 'bin/from-mirror': '' });
  cpSync(process.execPath, join(dir, name, 'bin/node'));
  sh(dir, `tar -c ${name} | gzip -1 >archive`);
  const archive = readFileSync(join(dir, 'archive'));
  let checksum = '0'.repeat(64);
  const requests: string[] = [];
  const NODEJS_ORG_MIRROR = await serve(({ url = '' }, response) => {
    requests.push(url);
    response.end(url.endsWith('SHASUMS256.txt') ? `${checksum}  ${name}.tar.gz\n` : archive);
  });
  const home = testHome({ ...engine.env, NODEJS_ORG_MIRROR });
  await expect(home.start(makeProject(), ON_MULTIPASS)).rejects.toThrow(/does not match its checksum/);

  checksum = createHash('sha256').update(archive).digest('hex');
  const session = await home.start(makeProject(), ON_MULTIPASS);
  expect((await session.exec('ls /usr/local/bin')).output).toMatch(/^from-mirror\s+node\n$/);
  await session.stop();
  await (await home.start(makeProject(), ON_MULTIPASS)).stop();
  const paths = ['SHASUMS256.txt', `${name}.tar.gz`].map((file) => `/${process.version}/${file}`);
  expect(requests).toEqual([...paths, ...paths]);
  await noneIsLeft();
});
