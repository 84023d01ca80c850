import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { type AddressInfo, isIPv6, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { type WebSocket, WebSocketServer } from 'ws';
import { errnoOf, messageOf, SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Relay, RelayOptions } from '../../protocol/room';
import { Router } from './router';

/** Both ends send something every few seconds, so a socket that is silent for this long is dead. */
const SWEEP_MS = 45_000;
const REQUEST_MS = 10_000;

export async function startRelay({ host = '127.0.0.1', port, tls }: RelayOptions): Promise<Relay> {
  const sockets = new WebSocketServer({ noServer: true, perMessageDeflate: false, maxPayload: LIMITS.relayFrameBytes });
  const router = new Router();
  const silent = new WeakSet<WebSocket>();
  const server = serverFor(tls);
  server.maxConnections = LIMITS.relayConnections;
  server.on('connection', limitEachAddress());
  server.on('upgrade', (request, stream, head) => {
    stream.on('error', () => undefined);
    // Only browsers send one, and no web page has any business with a relay on its visitor's machine.
    if (request.headers.origin !== undefined) return void stream.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    sockets.handleUpgrade(request, stream, head, (socket) => {
      const heard = (): void => void silent.delete(socket);
      socket.on('error', () => socket.terminate());
      router.accept(socket.on('message', heard).on('ping', heard));
    });
  });

  await once(server.listen(port, host.replace(/^\[(.*)\]$/, '$1')), 'listening').catch((error: unknown) => {
    const way = errnoOf(error) === 'EADDRINUSE' ? 'Choose another port.' : 'Give an address and port of this machine.';
    throw new SandporchError('setup', `The relay cannot listen on ${host}:${port} (${messageOf(error)}). ${way}`);
  });
  // A failed accept, such as for want of descriptors, costs that one connection.
  server.on('error', () => undefined);
  const sweep = setInterval(() => {
    for (const socket of sockets.clients) {
      if (silent.has(socket)) socket.terminate();
      silent.add(socket);
    }
  }, SWEEP_MS);

  const bound = server.address() as AddressInfo;
  const name = /^(0\.0\.0\.0|::)$/.test(bound.address) ? outwardAddress() : host;
  return {
    url: `${tls ? 'wss' : 'ws'}://${isIPv6(name) ? `[${name}]` : name}:${bound.port}`,
    port: bound.port,
    async close() {
      clearInterval(sweep);
      for (const socket of sockets.clients) socket.terminate();
      await new Promise((closed) => server.close(closed).closeAllConnections());
    },
  };
}

function serverFor(tls: RelayOptions['tls']): Server {
  const greet: RequestListener = (_request, response) => void response.end('This is a Sandporch relay.\n');
  const timeouts = { headersTimeout: REQUEST_MS, requestTimeout: REQUEST_MS, connectionsCheckingInterval: REQUEST_MS };
  if (!tls) return createServer(timeouts, greet);
  try {
    return createSecureServer({ ...timeouts, ...tls, handshakeTimeout: REQUEST_MS }, greet);
  } catch (error) {
    throw new SandporchError(
      'usage',
      `The certificate and key cannot be used (${messageOf(error)}). Give a matching pair, both as PEM.`,
    );
  }
}

/** Loopback is let be, since behind a proxy everybody comes from there. */
function limitEachAddress(): (socket: Socket) => void {
  const open = new Map<string, number>();
  return (socket) => {
    const address = socket.remoteAddress ?? '';
    if (/^(::1|(::ffff:)?127\..*)$/.test(address)) return;
    const count = open.get(address) ?? 0;
    if (count >= LIMITS.relayConnectionsPerAddress) return void socket.destroy();
    open.set(address, count + 1);
    socket.once('close', () => {
      const left = (open.get(address) ?? 1) - 1;
      if (left > 0) open.set(address, left);
      else open.delete(address);
    });
  };
}

function outwardAddress(): string {
  const addresses = Object.values(networkInterfaces()).flatMap((found) => found ?? []);
  return addresses.find(({ internal, family }) => !internal && family === 'IPv4')?.address ?? '127.0.0.1';
}
