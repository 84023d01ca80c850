import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PNG } from 'pngjs';
import { describe, expect, test } from 'vitest';
import { HOST_ALIAS } from '../../companion/protocol/guest/network';
import { sh, tempDir } from '../support/folders';
import { installTestImage, IS_SHORT_RUN, lacksMachines, TEST_IMAGE } from '../support/machines';
import { mcpClient } from '../support/mcp';
import { scriptedModel, serve } from '../support/model';
import { processesNaming } from '../support/processes';
import { conformance, type Suite } from './conformance';
import type { Target } from './conformance/rig';

const longTest = test.skipIf(IS_SHORT_RUN);

const target: Target = {
  who: 'root',
  missing: lacksMachines(),
  ownSystem: true,
  enforces: ['memoryMb', 'processes', 'cpus'],
  skipsLimits: IS_SHORT_RUN,
  async prepare({ dir }) {
    await installTestImage(join(dir, 'state'));
    const inventory = async () => processesNaming(`file=${dir}/`).map(({ command }) => command);
    return { options: { sandbox: 'vm', image: TEST_IMAGE }, inventory };
  },
};

conformance('a virtual machine', target, (suite) => {
  describe('running', () => running(suite));
  describe('the desktop', () => desktop(suite));
  describe('images', () => images(suite));
});

const qemuOf = (session: string) =>
  processesNaming(`sessions/${session}/tmp`).find(({ command }) => command.includes('qemu-system'))!;
const said = async (session: Suite['session']) => JSON.stringify(await session.events());

function running(suite: Suite) {
  test('a warm start has root, no network device, the right time and randomness of its own', async () => {
    const session = await suite.rig.start(suite.rig.project());
    expect(await said(session)).toMatch(/Resuming desk with (KVM|software emulation)/);
    expect(await session.out('id -u; ls /sys/class/net')).toBe('0\nlo');
    const before = Date.now() / 1000;
    // The snapshot is older than this by a boot, at the least.
    expect(Number(await session.out('date +%s'))).toBeGreaterThan(before - 10);
    expect(await session.out('dmesg')).toContain('crng reseeded due to virtual machine fork');
  });

  longTest('apt installs through the proxy', async () => {
    const repository = tempDir();
    sh(
      repository,
      `mkdir -p p/DEBIAN p/usr/bin; echo 'echo installed' >p/usr/bin/porch-hello; chmod +x p/usr/bin/porch-hello
       printf 'Package: porch-hello\\nVersion: 1\\nArchitecture: all\\nMaintainer: T\\nDescription: t\\n' >p/DEBIAN/control
       dpkg-deb -b p p.deb
       { cat p/DEBIAN/control; echo Filename: p.deb; echo Size: $(stat -c%s p.deb); echo SHA256: $(sha256sum <p.deb | cut -c-64); } >Packages`,
    );
    const { port } = new URL(
      await serve(({ url = '' }, response) => {
        const [name] = /Packages$|p\.deb$/.exec(url) ?? [];
        response.writeHead(name ? 200 : 404).end(name && readFileSync(join(repository, name)));
      }),
    );
    const server = `${HOST_ALIAS}:${port}`;
    const session = await suite.rig.start(suite.rig.project(), { allow: [server], allowPrivate: true });
    await session.out(
      `echo 'deb [trusted=yes] http://${server} ./' >/etc/apt/sources.list; apt-get update && apt-get install porch-hello`,
    );
    expect(await session.out('porch-hello')).toBe('installed');
  });

  longTest(
    'a reboot keeps the disk and the project, a wedged guest is reset, and the pane comes back',
    async () => {
      const session = await suite.rig.start(suite.rig.project());
      const bootId = () => session.out('cat /proc/sys/kernel/random/boot_id');
      const first = await bootId();
      await session.out('echo disk >/opt/kept; echo project >kept');
      await session.call('reboot');
      const second = await bootId();
      expect([second === first, await session.out('cat /opt/kept kept')]).toEqual([false, 'disk\nproject']);

      // This write never reaches the disk, so it has to come back from the checkpoint.
      await session.out(
        'for knob in expire writeback; do echo 100000 >/proc/sys/vm/dirty_${knob}_centisecs; done; echo late >a.txt',
      );
      await expect(session.exec('pkill -STOP -f "porch-[h]elper"; sleep 600')).rejects.toThrow(/stopped answering/);
      expect([(await bootId()) === second, await session.out('cat /opt/kept a.txt')]).toEqual([false, 'disk\nlate']);
      expect(await said(session)).toMatch(/was rebooted.*was reset/);

      await session.client.request('terminal.keys', {
        session: session.session,
        text: 'echo $((6 * 7))',
        keys: ['Enter'],
      });
      await expect.poll(async () => (await session.client.request('terminal.screen', session)).text).toContain('42');
      expect((await session.stop()).files).toEqual(['a.txt', 'kept']);
    },
    300_000,
  );

  test('if QEMU is killed in mid-command, the files written until then are saved', async () => {
    const session = await suite.rig.start(suite.rig.project());
    const command = session.exec('echo half >way.txt; sleep 600').catch(() => 'lost');
    await expect.poll(() => said(session)).toContain('"path":"way.txt"');
    process.kill(qemuOf(session.session).pid, 'SIGKILL');
    expect(await command).toBe('lost');
    await session.client.request('session.wait', { session: session.session, until: 'ended' });
    expect(await session.stop()).toMatchObject({ files: ['way.txt'], reason: expect.stringContaining('killed') });
    expect(sh('/', `find ${suite.rig.home.home.stateDir}/sessions/${session.session} -name '*.qcow2'`)).toBe('');
  });
}

function desktop(suite: Suite) {
  test('a program is launched, clicked and typed into, and the effect is there in the guest', async () => {
    const { call, out, exec } = suite.session;
    const pixel = async () => [
      ...PNG.sync
        .read(Buffer.from((await call('screenshot')).base64, 'base64'))
        .data.subarray((250 * 1280 + 250) * 4)
        .subarray(0, 3),
    ];
    const window = (name: string, place: string, colour: string) =>
      call('launch_app', {
        command: `xterm -bg '${colour}' -geometry 40x12${place} -e sh -c 'touch /tmp/${name}; exec cat >>/tmp/${name}'`,
      });
    await window('left', '+100+100', '#ff0000');
    await expect.poll(pixel).toEqual([255, 0, 0]);
    // The second takes the focus, so that only a click can give it back.
    await window('right', '+700+100', '#0000ff');
    await expect.poll(async () => (await exec('test -e /tmp/right')).exitCode).toBe(0);
    await call('move', { x: 800, y: 200 });
    await call('click', { x: 250, y: 250 });
    await call('type', { text: 'wrong' });
    await call('key', { key: 'ctrl+u' });
    await call('type', { text: 'Hello, "Porch" ~/|{}\n' });
    await call('scroll', { x: 250, y: 250, direction: 'up' });
    await expect.poll(() => out('cat /tmp/left /tmp/right')).toBe('Hello, "Porch" ~/|{}');
  });

  test('a page opens in the browser', async () => {
    const asked: unknown[] = [];
    const { port } = new URL(await serve((request, response) => response.end(`${asked.push(request.url)}`)));
    const session = await suite.rig.start(suite.rig.project(), { hostPorts: [Number(port)] });
    await session.call('open_page', { url: `http://localhost:${port}/page?a='b'` });
    await expect.poll(() => asked.join()).toMatch(/^\/page\?a=/);
  });

  test.each([
    ['click', { x: 1280, y: 0 }, /off the screen, which is 1280 by 800/],
    ['move', { x: 0, y: -1 }, /off the screen/],
    ['key', { key: 'ctrl+sysrq' }, /no key "sysrq"/],
    ['type', { text: 'x'.repeat(4001) }, /4000/],
    ['type', { text: 'naïve' }, /Nothing was typed/],
    ['open_page', { url: '--remote-debugging-port=1' }, /http, https or file/],
  ])('%s refuses wrong arguments', async (verb, args, message) => {
    await expect(suite.session.call(verb, args)).rejects.toThrow(message);
  });

  test('a screenshot reaches a model and an MCP client as an image, and old ones leave the context', async () => {
    const look = { calls: [['screenshot'] as [string]] };
    const { model, requests } = await scriptedModel([
      look,
      look,
      look,
      look,
      { calls: [['finish', { summary: 'Seen.' }]] },
    ]);
    await (await suite.rig.start(suite.rig.project(), { model }, { task: 'Look.' })).result();
    expect(requests.map((request) => JSON.stringify(request).split('data:image/png').length - 1)).toEqual([
      0, 1, 2, 2, 2,
    ]);
    const { call } = await mcpClient(suite.rig.home.env, [suite.session.session]);
    expect((await call('screenshot', {})).content[1]).toMatchObject({ type: 'image', mimeType: 'image/png' });
  });
}

function images(suite: Suite) {
  const image = async (...args: string[]) =>
    JSON.parse((await suite.rig.home.cli(['image', ...args, '--json'])).stdout);
  const file = (path: string) => join(suite.rig.home.home.stateDir, 'images', path);
  const importAs = (name: string, disk = file('desk/1/disk.qcow2')) =>
    image('import', name, disk, '--kernel', file('desk/1/kernel'), '--initrd', file('desk/1/initrd'));

  longTest(
    'an agent can only ask for a change, and an edit leaves a running session alone',
    async () => {
      const { rig } = suite;
      expect(await importAs('mine')).toMatchObject({ name: 'mine', version: 1, snapshot: 'none' });
      expect((await image('snapshot', 'mine')).snapshot).toBe('usable');
      const before = statSync(file('mine/1/disk.qcow2')).mtimeMs;
      const running = await rig.start(rig.project(), { image: 'mine' });
      await running.out('touch /opt/by-agent; sync');
      await running.call('request_image_change', { reason: 'It lacks a tool.' });
      await expect(running.call('screenshot')).rejects.toThrow(/has no desktop/);
      expect(statSync(file('mine/1/disk.qcow2')).mtimeMs).toBe(before);
      expect((await image('list'))[1].requests).toEqual([{ session: running.name, reason: 'It lacks a tool.' }]);
      expect((await image('remove', 'mine')).error.message).toMatch(/Stop it first/);

      expect((await image('edit', 'mine', '--run', 'touch /opt/failed; false')).error.message).toMatch(/as it was/);
      const edited = await image('edit', 'mine', '--run', 'touch /opt/by-owner');
      expect(edited).toMatchObject({
        version: 2,
        requests: [],
        snapshot: 'stale',
        staleBecause: 'the image has changed',
      });
      expect(await running.out('echo 3 >/proc/sys/vm/drop_caches; ls /opt')).toBe('by-agent');
      expect((await running.stop()).warnings).toMatchObject([{ code: 'image-change-requested' }]);

      const { client } = suite.session;
      const { session } = await client.request('session.start', {
        dir: rig.project(),
        env: rig.home.env,
        options: { sandbox: 'vm', image: 'mine' },
      });
      const call = async (verb: string, args: object) =>
        (await client.request('verb.call', { session, verb, args })).text;
      await call('plan_tasks', { tasks: ['Planned during the boot'] });
      await expect(call('run', { command: 'true' })).rejects.toThrow(/still starting/);
      await client.request('session.wait', { session, until: 'ready' });
      expect(await call('run', { command: 'ls /opt' })).toMatch(/^by-owner\n\[/);
      expect(JSON.stringify(await client.request('session.events', { session }))).toMatch(
        /cold boot, because its snapshot is stale/,
      );
      await client.request('session.stop', { session });
      await image('remove', 'mine');
    },
    300_000,
  );

  longTest('a snapshot that is cut short is incomplete, and one that will not load becomes a cold boot', async () => {
    const state = file('desk/snapshot/state');
    const [whole, { size }] = [`${state}.whole`, statSync(state)];
    // The file is a link to the cached one.
    sh('/', `mv ${state} ${whole}`);
    try {
      writeFileSync(state, 'rubbish');
      expect((await image('list'))[0].snapshot).toBe('incomplete');
      truncateSync(state, size);
      const session = await suite.rig.start(suite.rig.project());
      expect(await said(session)).toMatch(/cold boot, because the warm start failed/);
      expect((await session.call('screenshot')).width).toBe(1280);
    } finally {
      sh('/', `mv ${whole} ${state}`);
    }
  });

  test("a disk that does not boot shows the console's last lines", async () => {
    const disk = join(tempDir(), 'empty.raw');
    writeFileSync(disk, Buffer.alloc(1 << 20));
    await importAs('empty', disk);
    await expect(suite.rig.start(suite.rig.project(), { image: 'empty' })).rejects.toThrow(
      /console ended with:[^]*Kernel panic/,
    );
    await image('remove', 'empty');
  });

  test('Windows, a disk that names other files, a wrong name and a missing image are refused', async () => {
    const dir = tempDir();
    writeFileSync(
      join(dir, 'windows.raw'),
      Buffer.concat([Buffer.from('\xebR\x90NTFS    ', 'latin1'), Buffer.alloc(1 << 20)]),
    );
    sh(dir, 'qemu-img create -q -f qcow2 -F raw -b windows.raw leaky.qcow2');
    expect((await importAs('a', join(dir, 'windows.raw'))).error.message).toMatch(/Only Linux disks.*--iso/);
    expect((await importAs('a', join(dir, 'leaky.qcow2'))).error.message).toMatch(/draws on other files/);
    expect((await image('build', '../up')).error.message).toMatch(/name has letters/);
    expect((await image('build', 'desk')).error.message).toMatch(/exists/);
    await expect(suite.rig.start(suite.rig.project(), { image: 'none' })).rejects.toThrow(/image build none/);
    expect((await image('list')).map(({ name }: any) => name)).toEqual(['desk']);
  });
}
