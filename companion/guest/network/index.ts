import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { errnoOf, messageOf, SandporchError } from '../../protocol/errors';
import type { networkMethods } from '../../protocol/guest/network';
import type { Channel } from '../../protocol/link/channel';
import type { Handlers } from '../../protocol/link/methods';
import { connectToLoopback, listenOnLoopback, splice } from '../../protocol/link/relay';
import type { GuestContext } from '../context';
import { proxyVariables, trustVariables } from './environment';
import { javaVariables } from './java';

/** Long enough for a lost first packet to be sent again. */
const PROBE_MS = 1500;

export function networkHandlers(context: GuestContext): Handlers<typeof networkMethods> {
  return {
    async 'network.start'({ placeholders, certificates, allowsHosts, hostPorts, isMain }) {
      // On the host's loopback its ports need no relay, and other users of the machine can reach the proxy.
      const relayed = context.ownNetwork ? hostPorts : [];
      const credential = context.ownNetwork ? undefined : `sandporch:${crypto.randomUUID()}`;
      await Promise.all(relayed.map((port) => openHostPort(context, port, isMain)));
      // A second helper's proxy uses another address, so that it is not mistaken for one of the session's servers.
      const address = isMain || !context.ownNetwork ? '127.0.0.1' : '127.0.0.254';
      const proxy = relayServer(context);
      context.onExit(() => proxy.close());
      const proxyPort = await listenOnLoopback(proxy, context.ports?.proxy ?? 0, address);
      const proxyUrl = `http://${credential ? `${credential}@` : ''}${address}:${proxyPort}`;
      const trust = trustVariables(context, certificates);
      const java = javaVariables(context, { address, port: proxyPort, credential }, trust.SSL_CERT_FILE, allowsHosts);
      Object.assign(context.env, proxyVariables(context, proxyUrl), trust, java, placeholders);
      if (isMain) context.platform.watchPorts(context, { ignored: [proxyPort, ...relayed], ownerMark: credential });
      return { credential };
    },

    async 'network.probe'(target) {
      const socket = connect(target);
      const connected = once(socket, 'connect', { signal: AbortSignal.timeout(PROBE_MS) });
      const reached = await connected.then(
        () => true,
        () => false,
      );
      socket.destroy();
      return { reached };
    },

    async 'network.dial'({ channel: id, port }, call) {
      const socket = await connectToLoopback(port).catch(() => {
        throw new SandporchError(
          'not-found',
          `Nothing listens on port ${port} in the sandbox. Start the server first.`,
        );
      });
      splice(socket, call.acceptChannel(id));
      return {};
    },
  };
}

async function openHostPort(context: GuestContext, port: number, isMain: boolean): Promise<void> {
  await listenOnLoopback(relayServer(context, port), port).catch((error: unknown) => {
    if (!isMain && errnoOf(error) === 'EADDRINUSE') return;
    throw new SandporchError(
      'setup',
      `The host port ${port} cannot be opened in the sandbox (${messageOf(error)}). Use a free port above 1023 in hostPorts.`,
    );
  });
  // Some programs resolve `localhost` only to ::1. Failure is fine, since a sandbox may have no IPv6.
  await listenOnLoopback(relayServer(context, port), port, '::1').catch(() => undefined);
}

function relayServer({ host }: GuestContext, hostPort?: number): Server {
  const relay = async (socket: Socket): Promise<void> => {
    let channel: Channel | undefined;
    try {
      channel = host.openChannel();
      await host.request('network.accept', { channel: channel.id, hostPort });
      splice(socket, channel);
    } catch (error) {
      channel?.destroy();
      if (hostPort) socket.destroy();
      else socket.resume().end(`HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n${messageOf(error)}\n`);
    }
  };
  return createServer(
    { allowHalfOpen: true, noDelay: true },
    (socket) => void relay(socket.on('error', () => undefined)),
  );
}
