import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { HostGrant } from '../../companion/protocol/options';
import { createEgress } from '../../companion/egress';
import { createAuthority } from '../../companion/egress/authority';
import type { EgressConfig } from '../../companion/egress/config';
import type { GuestLink } from '../../companion/protocol/guest';
import { connectToLoopback, listenOnLoopback, splice } from '../../companion/protocol/link/relay';
import type { Options } from '../../companion/protocol/options';
import { createSandboxes } from '../../companion/sandbox';
import { afterThisTest, DIST_DIR, tempDir, TEST_ENV, writeFiles } from '../support/folders';

export async function listen(server: Server, defer = afterThisTest) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  defer(() => (server.close(), sockets.forEach((socket) => socket.destroy())));
  return listenOnLoopback(server, 0);
}

/** One handler behind plain HTTP and behind TLS, for any name. `env` makes the user trust its certificates. */
export async function startSite(handler: RequestListener, defer = afterThisTest) {
  const authority = await createAuthority();
  const requests: IncomingMessage[] = [];
  const record: RequestListener = (request, response) => (requests.push(request), handler(request, response));
  const servers = [
    createServer(record),
    createSecureServer({ SNICallback: async (name, done) => done(null, await authority.contextFor(name)) }, record),
  ] as const;
  const [port, tlsPort] = [await listen(servers[0], defer), await listen(servers[1], defer)];
  const dir = tempDir(defer);
  writeFiles(dir, { 'ca.pem': authority.certificate });
  return {
    ...{ port, tlsPort, requests, servers, certificate: authority.certificate },
    env: { NODE_EXTRA_CA_CERTS: join(dir, 'ca.pem') },
    http: (host: string) => `http://${host}:${port}`,
    https: (host: string) => `https://${host}:${tlsPort}`,
  };
}
export type Site = Awaited<ReturnType<typeof startSite>>;

/** A company's proxy. Every tunnel leads to `site`, and it answers plain requests itself. */
export async function startUpstream(site: Site, login?: string, defer = afterThisTest) {
  const seen: string[] = [];
  const admits = ({ method, url, headers }: IncomingMessage) =>
    seen.push(`${method} ${url}`) && headers['proxy-authorization'] === (login && `Basic ${btoa(login)}`);
  const server = createServer((request, response) => response.writeHead(admits(request) ? 200 : 407).end('upstream'));
  server.on('connect', async (request, socket) => {
    if (!admits(request)) return socket.end('HTTP/1.1 407 Log in\r\n\r\n');
    const onward = await connectToLoopback(site.tlsPort);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, onward);
  });
  return { seen, address: `127.0.0.1:${await listen(server, defer)}` };
}

export interface NetworkSetup extends Options {
  clientEnv?: Record<string, string>;
  ask?: EgressConfig['ask'];
}

/** A session's network in which every name under `.test` is loopback, and no other name has an address. */
export function startEgress({ clientEnv = {}, ask, ...options }: NetworkSetup, defer = afterThisTest) {
  const events: any[] = [];
  const emit = (event: unknown) => void events.push(event);
  const egress = createEgress(
    { options, clientEnv, emit, ask: ask ?? (async () => undefined), grants: grantsInMemory() },
    async (name) => (name.endsWith('.test') ? ['127.0.0.1'] : []),
  );
  defer(() => egress.close());
  return { egress, events };
}

/** The same, with a real sandbox attached. */
export async function startNetwork(setup: NetworkSetup, defer = afterThisTest) {
  const dir = tempDir(defer);
  const [root, scratchDir] = [join(dir, 'project'), join(dir, 'scratch')];
  for (const folder of [join(root, '.git'), scratchDir]) mkdirSync(folder, { recursive: true });
  const host = { distDir: DIST_DIR, cacheDir: join(dir, 'cache'), homeId: `egress${process.pid}`, hiddenPaths: [] };
  const sandbox = await createSandboxes(host).launch({
    ...{ id: 'one', kind: setup.sandbox ?? 'bubblewrap', root, dir: root, copyDir: root, scratchDir },
    ...{ objectDirs: [], options: {}, onProgress() {}, signal: new AbortController().signal },
    clientEnv: TEST_ENV,
  });
  defer(() => sandbox.stop());
  const { egress, events } = startEgress(setup, defer);
  const { guest } = sandbox;
  await egress.attach(guest, 'main');
  return { egress, events, root, guest, run: (command: string) => runIn(guest, command) };
}
export type Network = Awaited<ReturnType<typeof startNetwork>>;

/** The output, followed by `[exit N]` if the command failed. */
async function runIn(guest: GuestLink, command: string) {
  const channel = guest.openChannel();
  const spec = { command, interactive: false, lasting: false, cols: 200, rows: 50 };
  const [output, { exitCode }] = await Promise.all([
    text(channel),
    guest.request('process.run', { ...spec, channel: channel.id }),
  ]);
  return `${output.replaceAll('\r\n', '\n').trim()}${exitCode === 0 ? '' : ` [exit ${exitCode}]`}`;
}

export const closed = (stream: NodeJS.EventEmitter) => once(stream, 'close').catch(() => []);

export function grantsInMemory() {
  const granted: HostGrant[] = [];
  return { granted, list: () => granted, add: async (grant: HostGrant, _scope: string) => void granted.push(grant) };
}
