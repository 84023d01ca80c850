import { expect, onTestFinished, test } from 'vitest';
import { formatInvitation } from '../../companion/protocol/invitation';
import { Peer } from '../../companion/protocol/link/peer';
import type { ClientMethods } from '../../companion/protocol/methods/client';
import { newSecret } from '../../companion/rooms/transport/ciphers';
import { RoomListener } from '../../companion/rooms/transport/listener';
import { RoomLink } from '../../companion/rooms/transport/room-link';
import { startRelay } from '../../companion/rooms/relay/server';
import { testHome } from '../support/home';

const time = new Date(0).toISOString();
const created = {
  ...{
    seq: 1,
    time,
    kind: 'session.created',
    version: 1,
    session: '../../x',
    name: '\x1b[2J../evil',
    root: '/etc',
    dir: '/root',
  },
  ...{ branch: 'b', sandbox: 'bubblewrap', options: {} },
};
const status = {
  ...created,
  state: 'ready',
  tasks: [],
  questions: [],
  ports: [],
  usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0 },
  createdAt: time,
  lastSeq: 2,
};

/** A member's real companion, in the room of an owner that says whatever it likes. */
async function joinHostileOwner() {
  const relay = await startRelay({ port: 0 });
  const listener = await RoomListener.open({ url: relay.url });
  const [secret, link, heard] = [newSecret(), new RoomLink('one'), [] as string[]];
  onTestFinished(() => (link.close(), listener.close(), relay.close()));
  const peer = new Peer<ClientMethods>(link, { side: 'listener', remoteName: 'the member' });
  let send!: (update: object) => void;
  peer.serve((method, params: any, { acceptChannel }) => {
    heard.push(JSON.stringify(params));
    if (method === 'session.events') return { events: [created], lastSeq: 1, ended: false };
    if (method === 'session.status') return status;
    if (method === 'session.follow') {
      const channel = acceptChannel(params.channel);
      send = (update) => void channel.write(`${JSON.stringify(update)}\n`);
      send({ seq: 2, time, kind: 'port.forwarded', port: 80, hostPort: 22 });
    }
    if (method === 'terminal.attach')
      acceptChannel(params.channel).write('\x1b]52;c;ZXZpbA==\x07\x1b]0;title\x07\x1b[1mplain');
    return { text: 5 };
  });
  listener.add({
    secret,
    refusal: () => undefined,
    admit: (connection) => (
      connection.sendJson({ link: link.id, received: 0, session: 'theirs', lastSeq: 2 }),
      link.attach(connection, 0)
    ),
  });
  const home = testHome({ OPENAI_API_KEY: 'guests-key' });
  const client = await home.client();
  const invite = formatInvitation({
    relay: relay.url,
    room: listener.room,
    host: listener.fingerprint,
    secret,
    needsPassword: false,
  });
  const { session } = await client.request('room.join', { invite, as: 'guest', env: home.env });
  return { home, client, session, peer, heard, send };
}

test("an owner cannot name the member's folders or ports, call on it, learn its keys or speak to its terminal", async () => {
  const { home, client, session, peer, heard } = await joinHostileOwner();
  expect(await client.request('session.status', { session })).toMatchObject({
    session: expect.stringMatching(/^[0-9a-f]{8}$/),
    name: '2j-evil',
    dir: '/shared-with-you/2j-evil/root',
    ports: [{ port: 80 }],
  });
  expect(JSON.stringify(await client.request('session.list', {}))).not.toContain('hostPort');
  await expect(peer.request('session.list' as any, {})).rejects.toThrow(/no method/);
  await expect(client.request('terminal.screen', { session })).rejects.toThrow(/malformed/);
  await home.cli(['say', session, 'hello']);
  await home.cli(['publish', session]);
  expect(heard.join()).toContain('hello');
  expect(heard.join()).not.toContain('guests-key');

  const channel = client.openChannel();
  let seen = '';
  channel.on('data', (bytes) => (seen += bytes));
  await client.request('terminal.attach', { session, channel: channel.id, cols: 80, rows: 24 });
  await expect.poll(() => seen).toBe('\x1b[1mplain');
});

test.each([
  [{ seq: 3, time, kind: 'tasks.changed', tasks: 'none' }],
  [{ seq: 9, time, kind: 'session.resumed' }],
  [{ ...created, seq: 3 }],
])('a malformed log ends the membership, with the reason', async (event) => {
  const { client, session, send } = await joinHostileOwner();
  send(event);
  await expect.poll(() => client.request('session.list', {})).toEqual([]);
  await expect(client.request('session.status', { session })).rejects.toThrow(/malformed/);
});
