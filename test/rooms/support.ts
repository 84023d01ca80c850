import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { WebSocket, WebSocketServer } from 'ws';
import type { Client } from '../../companion/client';
import { parseInvitation } from '../../companion/protocol/invitation';
import { Peer } from '../../companion/protocol/link/peer';
import { newSecret } from '../../companion/rooms/transport/ciphers';
import { RoomDialer } from '../../companion/rooms/transport/dialer';
import type { RoomLink } from '../../companion/rooms/transport/room-link';
import { afterThisTest, DIST_DIR } from '../support/folders';

/** `sandporch relay`, as a process. `before` is a command to run it under. */
export async function startRelay(args = ['--port', '0'], defer = afterThisTest, before: string[] = []) {
  const [program, ...rest] = [...before, process.execPath, join(DIST_DIR, 'cli.cjs'), 'relay', '--json', ...args];
  const relay = execa(program!, rest, { reject: false });
  const kill = async () => void (relay.kill('SIGKILL'), await relay);
  defer(kill);
  const [line] = await once(relay.stdout, 'data');
  return { ...(JSON.parse(line) as { url: string; port: number }), kill };
}

/** Stands in front of a relay, as a hostile one would: it records every message, and can change them. */
export async function wiretap(relay: string, defer = afterThisTest) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const tap = {
    url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    recorded: [] as Buffer[],
    connections: 0,
    /** Given each of a member's messages, and the one before it. Returns what to pass on. */
    meddle: (message: Buffer, _before: Buffer) => [message],
  };
  server.on('connection', (near) => {
    const far = new WebSocket(relay);
    let before: Buffer | undefined;
    let isMember = false;
    tap.connections++;
    near.pause();
    far.on('open', () => near.resume());
    near.on('message', (message: Buffer) => {
      tap.recorded.push(message);
      isMember ||= !before && message.includes('"knock"');
      for (const passed of isMember && before ? tap.meddle(message, before) : [message]) far.send(passed);
      before = message;
    });
    far.on('message', (message: Buffer) => void (tap.recorded.push(message), near.send(message)));
    far
      .on('close', (code, reason) => near.close(code >= 4000 ? code : 1000, reason))
      .on('error', () => near.terminate());
    near.on('close', () => far.terminate()).on('error', () => far.terminate());
  });
  defer(() => (server.clients.forEach((client) => client.terminate()), server.close()));
  return tap;
}

/** A member with no companion in the way, so that the owner alone decides what they may do. */
export async function bareMember(invite: string, name: string, defer = afterThisTest) {
  const { relay, needsPassword, ...invitation } = parseInvitation(invite);
  const line = new RoomDialer({ url: relay }, { ...invitation, secret: newSecret() });
  let peer!: Client;
  let link!: RoomLink;
  line.on('link', (made) => void (peer = new Peer((link = made), { side: 'dialer', remoteName: 'the host' })));
  await line.join(invitation, { name, agent: false });
  defer(() => line.close('the test is over'));
  return { peer, link, line };
}
