import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import type { Client } from '../../companion/client';
import { startRelay } from '../rooms/support';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { medians, record } from './support/measure';

requirePrograms('tmux', 'bwrap');

async function attach(client: Client, session: string) {
  const channel = client.openChannel().resume();
  await client.request('terminal.attach', { session, channel: channel.id, cols: 120, rows: 32 });
  return channel;
}

async function sharedSession() {
  const [host, guest, relay] = [testHome(), testHome(), await startRelay()];
  const owner = await host.start(makeProject());
  const { invite } = await owner.client.request('room.share', { session: owner.session, relay: relay.url, env: {} });
  const client = await guest.client();
  const join = async (as: string) =>
    attach(client, (await client.request('room.join', { invite, as, env: {} })).session);
  return { owner, join };
}

test('keystroke echo', async () => {
  const { owner, join } = await sharedSession();
  const far = await join('driver');
  await owner.client.request('room.grant', { session: owner.session, member: 'driver', role: 'driver' });
  const near = await attach(owner.client, owner.session);
  await sleep(500);
  const echo = (channel: typeof far) => ({
    run: () => (channel.write('a'), once(channel, 'data')),
    after: () => (channel.write('\x7f'), sleep(20)),
  });
  const ms = await medians({ far: echo(far), near: echo(near) }, { runs: 300, warmUps: 100 });
  record({
    what: 'keystroke echo through a loopback relay',
    value: ms.far,
    peer: { name: 'local', value: ms.near },
    goal: 3,
  });
});

test('25 viewers', async () => {
  const [{ owner, join }, other] = [await sharedSession(), await sharedSession()];
  for (let n = 0; n < 25; n++) await join(`viewer-${n}`);
  await other.join('viewer');
  // In runs, so that work for the viewers which is put off falls on the commands that caused it.
  const fifty = ({ exec }: typeof owner) => ({
    async run() {
      for (let n = 0; n < 50; n++) await exec('echo hello');
    },
    after: () => sleep(300),
  });
  const ms = await medians({ many: fifty(owner), one: fifty(other.owner) }, { runs: 10 });
  const peer = { name: 'with one', value: ms.one / 50 };
  record({ what: 'a command with 25 viewers, all on this machine', value: ms.many / 50, peer, goal: 1.5 });
});
