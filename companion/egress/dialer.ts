import { once } from 'node:events';
import { Agent, type ClientRequest, type IncomingMessage, request, type RequestOptions } from 'node:http';
import { connect, isIP, type LookupFunction, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import { errnoOf, messageOf, SandporchError } from '../protocol/errors';
import type { Route } from './gate';
import { defaultPort, formatTarget, type Target } from './target';
import type { Trust } from './trust';
import type { Upstream } from './upstream';

export type Header = [name: string, value: string];

interface PooledOptions extends RequestOptions {
  poolKey: string;
  dial(): Promise<Socket>;
}

const CONNECT_TIMEOUT_MS = 20_000;
/** Under the five seconds after which many servers close an idle connection. */
const IDLE_CONNECTION_MS = 4000;

/** Keeps connections alive, apart for each set of checked addresses. */
class RoutePool extends Agent {
  constructor() {
    super({ keepAlive: true, timeout: IDLE_CONNECTION_MS, maxFreeSockets: 32 });
  }

  override getName(options: PooledOptions): string {
    return options.poolKey;
  }

  override createConnection(options: PooledOptions, done: (error: Error | null, socket: Duplex) => void): undefined {
    options.dial().then((socket) => done(null, socket), done as (error: Error) => void);
  }
}

/** Makes a session's connections along checked routes. It never looks up a target's name. */
export class Dialer {
  private readonly pool = new RoutePool();
  private readonly sockets = new Set<Socket>();
  private closed = false;

  constructor(private readonly trust: Trust) {}

  /** A byte stream to the target. Throws `network`. */
  tunnel(route: Route): Promise<Socket> {
    return withNetworkError(route, this.openTunnel(route));
  }

  /** Starts a request, with the Host header of its route. With `secure`, the server's certificate is verified. */
  request(
    route: Route,
    secure: boolean,
    { method, path, headers }: { method: string; path: string; headers: Header[] },
  ): ClientRequest {
    const host = formatTarget(route, defaultPort(secure));
    // Most proxies tunnel to port 443 alone, and take plain requests whole.
    const handedTo = secure ? undefined : route.upstream;
    const open = async (): Promise<Socket> => {
      if (handedTo) return this.reachUpstream(handedTo);
      const socket = await this.openTunnel(route);
      return secure ? this.secure(socket, route.host) : socket;
    };
    const options: PooledOptions = {
      agent: this.pool,
      poolKey: `${secure} ${host} ${route.addresses.join()}`,
      dial: () => withNetworkError(route, open()),
      method,
      path: handedTo ? `http://${host}${path}` : path,
      headers: [['Host', host], ...headers, ...proxyAuthHeaders(handedTo)].flat(),
      maxHeaderSize: 64 * 1024,
    };
    return request(options);
  }

  close(): void {
    this.closed = true;
    for (const socket of this.sockets) socket.destroy(new Error('the session has ended'));
  }

  private async openTunnel(route: Route): Promise<Socket> {
    if (!route.upstream) return this.openTcp(route, pinnedTo(route.addresses));
    const socket = await this.reachUpstream(route.upstream);
    const path = formatTarget(route);
    const headers = [['Host', path], ...proxyAuthHeaders(route.upstream)].flat();
    const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
    const [response, , head] = (await withConnectTimeout(socket, once(asking, 'connect'))) as [
      IncomingMessage,
      Socket,
      Buffer,
    ];
    if (response.statusCode !== 200) {
      socket.destroy();
      throw new Error(`the user's own proxy answered ${response.statusCode}`);
    }
    if (head.length > 0) socket.unshift(head);
    return socket;
  }

  private async reachUpstream(upstream: Upstream): Promise<Socket> {
    const socket = await this.openTcp(upstream).catch((error: unknown) => {
      throw new Error(`the user's own proxy at ${formatTarget(upstream)} does not answer (${causeOf(error)})`);
    });
    return upstream.secure ? this.secure(socket, upstream.host) : socket;
  }

  private async openTcp({ host, port }: Target, lookup?: LookupFunction): Promise<Socket> {
    if (this.closed) throw new Error('the session has ended');
    const socket = connect({
      host,
      port,
      lookup,
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: 1000,
      noDelay: true,
    });
    this.sockets.add(socket);
    socket.on('error', () => undefined).once('close', () => this.sockets.delete(socket));
    await withConnectTimeout(socket, once(socket, 'connect'));
    return socket.setKeepAlive(true, 60_000);
  }

  private async secure(socket: Socket, host: string): Promise<Socket> {
    const secureContext = await this.trust.secureContext();
    const tls = connectTls({
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext,
      rejectUnauthorized: true,
    });
    tls.on('error', () => undefined);
    await withConnectTimeout(tls, once(tls, 'secureConnect')).catch((error: unknown) => {
      throw new Error(
        `its TLS certificate could not be verified (${causeOf(error)}). The user can name their own authority in NODE_EXTRA_CA_CERTS`,
      );
    });
    return tls;
  }
}

function pinnedTo(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_name, _options, done) => process.nextTick(done, null, all);
}

function proxyAuthHeaders(upstream: Upstream | undefined): Header[] {
  return upstream?.authorization ? [['Proxy-Authorization', upstream.authorization]] : [];
}

function withConnectTimeout<T>(socket: Socket, step: Promise<T>): Promise<T> {
  const timer = setTimeout(
    () => socket.destroy(new Error(`no answer in ${CONNECT_TIMEOUT_MS / 1000} seconds`)),
    CONNECT_TIMEOUT_MS,
  );
  return step.finally(() => clearTimeout(timer));
}

function withNetworkError<T>(target: Target, attempt: Promise<T>): Promise<T> {
  return attempt.catch((error: unknown) => Promise.reject(unreachable(target, error)));
}

export function unreachable(target: Target, error: unknown): SandporchError {
  if (error instanceof SandporchError) return error;
  return new SandporchError(
    'network',
    `Sandporch allows ${formatTarget(target)} but could not reach it: ${causeOf(error)}.`,
  );
}

function causeOf(error: unknown): string {
  return errnoOf(error) ?? messageOf(error);
}
