import { once } from 'node:events';
import { mkdirSync, renameSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Boot } from '../../companion/sandbox/vm/boot';
import { layOut, planMachine } from '../../companion/sandbox/vm/plan';
import { ImageStore } from '../../companion/sandbox/vm/store';
import { requireEngine } from '../support/engines';
import { afterThisTest, DIST_DIR, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { installTestImage, lacksMachines, TEST_IMAGE } from '../support/machines';
import { recordChangeToPanel } from './support/changes';
import { medians, record } from './support/measure';

requireEngine(lacksMachines());

async function homeWithImage() {
  const porch = testHome();
  await installTestImage(porch.home.stateDir);
  return { ...porch, imageDir: join(porch.home.stateDir, 'images', TEST_IMAGE) };
}

test('a start', async () => {
  const [warm, cold] = [await homeWithImage(), await homeWithImage()];
  renameSync(join(cold.imageDir, 'snapshot'), join(tempDir(), 'snapshot'));
  const dir = makeProject();
  const toFirstCommand = (porch: typeof warm) => ({
    async run() {
      const session = await porch.start(dir, { sandbox: 'vm' });
      expect((await session.exec('true')).exitCode).toBe(0);
      return session;
    },
    after: (session: any) => session.stop(),
  });

  // The same snapshot, until the guest answers one message. It runs no command and has no project.
  const host = {
    ...warm.home,
    homeId: 'bench',
    distDir: DIST_DIR,
    imagesDir: join(warm.imageDir, '..'),
    hiddenPaths: [],
  };
  const plan = await planMachine(host, new ImageStore(host.imagesDir).get(TEST_IMAGE), warm.env);
  const job = { env: warm.env, signal: new AbortController().signal, onProgress() {} };
  const bare = {
    async run() {
      const dir = tempDir();
      await layOut(host, plan, dir, true, job);
      const boot = new Boot({ ...plan, dir, name: 'bench', isWarm: true, screenSocket: join(dir, 'vnc') });
      await boot.waitForHelper(job.signal);
      return boot;
    },
    after: (boot: Boot) => boot.kill(),
  };
  const ms = await medians({ warm: toFirstCommand(warm), cold: toFirstCommand(cold), bare }, { runs: 5, warmUps: 1 });
  const what = `warm VM to first command (${plan.shape.accelerator})`;
  record({ what, value: ms.warm, peer: { name: 'a cold one', value: ms.cold }, goal: 0.25 });
  record({ what, value: ms.warm, peer: { name: 'bare QEMU resume', value: ms.bare }, goal: 2 });
});

test('a change', async () => {
  await recordChangeToPanel('VM', await (await homeWithImage()).start(makeProject(), { sandbox: 'vm' }));
});

test('a command', async () => {
  const porch = await homeWithImage();
  const tools = tempDir();
  // The peer gets a port of its own in the session's own machine.
  const socket = join(tools, 'agent.sock');
  const port = `-chardev socket,id=qga,path=${socket},server=on,wait=off -device virtio-serial-pci -device virtserialport,chardev=qga,name=qga`;
  mkdirSync(join(tools, 'bin'));
  sh(
    tools,
    `printf '#!/bin/sh\\nexec %s "$@" ${port}\\n' "$(command -v qemu-system-x86_64)" >bin/qemu-system-x86_64; chmod +x bin/*`,
  );
  renameSync(join(porch.imageDir, 'snapshot'), join(tools, 'snapshot'));
  const dir = makeProject();
  sh(dir, 'apt-get download -qq qemu-guest-agent liburing2 libnuma1 2>&1');
  porch.env.PATH = `${tools}/bin:${porch.env.PATH}`;
  const session = await porch.start(dir, { sandbox: 'vm' });
  const started = await session.exec(
    `for deb in *.deb; do dpkg -x $deb /opt/qga; done; rm *.deb; port=$(grep -l qga /sys/class/virtio-ports/*/name | cut -d/ -f5)
     LD_LIBRARY_PATH=$(echo /opt/qga/usr/lib/x86*) /opt/qga/usr/sbin/qemu-ga --daemonize --path /dev/$port --statedir /tmp`,
  );
  expect(started).toMatchObject({ exitCode: 0 });

  const agent = connect(socket);
  afterThisTest(() => agent.destroy());
  const lines = createInterface(agent);
  const ask = async (execute: string, args: object) => {
    agent.write(`${JSON.stringify({ execute, arguments: args })}\n`);
    return JSON.parse((await once(lines, 'line'))[0]).return;
  };
  const peer = async () => {
    const { pid } = await ask('guest-exec', { path: '/bin/bash', arg: ['-c', 'true'], 'capture-output': true });
    while (!(await ask('guest-exec-status', { pid })).exited) await sleep(1);
  };
  const apart = (run: () => unknown) => ({ run, after: () => sleep(300) });
  const ms = await medians({ ours: apart(() => session.exec('true')), peer: apart(peer) }, { runs: 40, warmUps: 20 });
  record({
    what: 'a command in a VM',
    value: ms.ours,
    peer: { name: "qemu-guest-agent's exec of bash", value: ms.peer },
    goal: 1,
  });
});
