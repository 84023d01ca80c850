import { createHash, timingSafeEqual } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { SandporchError, toFailure } from '../../protocol/errors';
import type { Header } from '../dialer';
import { defaultPort, parseTarget, type Target } from '../target';
import { type Exchange, relayExchange } from './exchange';
import { formatHead, headersOf, without } from './messages';
import type { ProxyParts } from './parts';
import { mustIntercept, terminateTls, passThrough } from './tunnel';

interface Client {
  /** Fires when the program has nothing more to send, which mostly means that it has gone. */
  waiting: AbortSignal;
  /** Set for a tunnel whose requests are read. They can go nowhere else. */
  tunnel?: { target: Target; secure: boolean };
}

type Destination = Pick<Exchange, 'target' | 'secure' | 'path' | 'pass'>;

const STATUS = { refused: 403, usage: 400 } as Record<string, number | undefined>;
const CHALLENGE = formatHead('HTTP/1.1 407 Proxy Authentication Required', [
  ['Proxy-Authenticate', 'Basic realm="Sandporch"'],
  ['Content-Length', '0'],
  ['Connection', 'close'],
]);

/** One guest's HTTP proxy. It is fed that guest's channels, and listens on no port. */
export class ProxyServer {
  private readonly http = createServer({ keepAliveTimeout: 0, maxHeaderSize: 64 * 1024, requireHostHeader: false });
  private readonly clients = new WeakMap<Duplex, Client>();

  constructor(
    private readonly parts: ProxyParts,
    private readonly credential: string | undefined,
  ) {
    // Without this, Node drops a request whose sender has closed its own half.
    Object.assign(this.http, { httpAllowHalfOpen: true });
    this.http.on('request', (incoming, outgoing) => void this.serveRequest(incoming, outgoing, false));
    this.http.on('connect', (incoming, stream, head) => void this.serveConnect(incoming, putBack(stream, head)));
    this.http.on('upgrade', (incoming, stream, head) => this.serveUpgrade(incoming, putBack(stream, head)));
  }

  accept(stream: Duplex, tunnel?: Client['tunnel']): void {
    if (!stream.readable) return void stream.destroy();
    const gone = new AbortController();
    setMaxListeners(0, gone.signal);
    stream.once('end', () => gone.abort()).once('close', () => gone.abort());
    this.clients.set(stream, { waiting: gone.signal, tunnel });
    this.http.emit('connection', stream);
  }

  private async serveRequest(incoming: IncomingMessage, outgoing: ServerResponse, isWebSocket: boolean): Promise<void> {
    const client = this.authenticate(incoming);
    if (!client) return;
    try {
      const destination = this.destinationOf(incoming, client);
      await relayExchange(this.parts, { ...destination, waiting: client.waiting, incoming, outgoing, isWebSocket });
    } catch (error) {
      if (outgoing.headersSent || incoming.socket.destroyed) return void outgoing.destroy();
      const { status, phrase, headers, body } = this.explain(error);
      outgoing.writeHead(status, phrase, headers.flat()).end(body);
    }
  }

  private serveUpgrade(incoming: IncomingMessage, stream: Duplex): void {
    if (incoming.headers.upgrade?.toLowerCase() !== 'websocket') {
      // Any other protocol, such as HTTP/2, would carry requests that nobody judged. Clients go on without it.
      const firstLine = `${incoming.method} ${incoming.url} HTTP/${incoming.httpVersion}`;
      stream.unshift(formatHead(firstLine, without(headersOf(incoming), 'upgrade', 'http2-settings')));
      return void this.http.emit('connection', stream);
    }
    const outgoing = new ServerResponse(incoming);
    outgoing.shouldKeepAlive = false;
    try {
      outgoing.assignSocket(incoming.socket);
    } catch {
      // An earlier request on this connection is still being answered.
      return void stream.destroy();
    }
    stream.on('drain', () => outgoing.emit('drain'));
    outgoing.once('finish', () => stream.resume().end());
    void this.serveRequest(incoming, outgoing, true);
  }

  private async serveConnect(incoming: IncomingMessage, stream: Duplex): Promise<void> {
    const client = this.authenticate(incoming);
    if (!client) return;
    let established = false;
    try {
      const target = client.tunnel ? undefined : parseTarget(incoming.url ?? '');
      if (!target) throw new SandporchError('usage', "Sandporch's proxy needs CONNECT HOST:PORT, outside any tunnel.");
      const admitted = this.parts.gate.admit({
        target,
        secure: target.port !== defaultPort(false),
        waiting: client.waiting,
      });
      const route = await watchForEnd(stream, admitted);
      const server = mustIntercept(this.parts, target) ? undefined : await this.parts.dialer.tunnel(route);
      stream.write('HTTP/1.1 200 Connection established\r\n\r\n');
      established = true;
      if (server) return await passThrough(this.parts, stream, server, target);
      const opened = await terminateTls(this.parts, stream, target);
      this.accept(opened.stream, { target, secure: opened.secure });
    } catch (error) {
      const { status, phrase, headers, body } = this.explain(error);
      if (established) return void stream.destroy();
      const head = formatHead(`HTTP/1.1 ${status} ${phrase}`, [...headers, ['Connection', 'close']]);
      stream.resume().end(Buffer.concat([head, body]));
    }
  }

  private destinationOf({ url = '', headers }: IncomingMessage, { tunnel }: Client): Destination {
    // The path is passed on as it was written: a URL parser would fold its dot segments.
    const [, scheme, authority, rest = ''] = /^(https?|wss?):\/\/(?:[^/?#]*@)?([^/?#]*)(.*)$/is.exec(url) ?? [];
    const path = scheme ? rest.replace(/^(?!\/)/, '/') : url;
    if (tunnel) {
      const claims = [authority, headers.host].filter((claim) => claim !== undefined);
      if (claims.some((claim) => parseTarget(claim, tunnel.target.port)?.host !== tunnel.target.host)) {
        throw this.parts.gate.refuse(tunnel.target, "a request's Host header names another host than its tunnel");
      }
      if (path.startsWith('/')) return { ...tunnel, path, pass: 'approved' };
    }
    const secure = /^(https|wss)$/i.test(scheme ?? '');
    const target = tunnel || authority === undefined ? undefined : parseTarget(authority, defaultPort(secure));
    if (target) return { target, secure, path };
    throw new SandporchError(
      'usage',
      "This is Sandporch's proxy. A request to it needs a whole http:// or https:// address.",
    );
  }

  /** Checks the proxy credential, and answers 407 if it is wrong. */
  private authenticate({ socket, headers }: IncomingMessage): Client | undefined {
    const client = this.clients.get(socket);
    if (!this.credential || client?.tunnel) return client;
    const given = Buffer.from(headers['proxy-authorization']?.replace(/^basic\s+/i, '') ?? '', 'base64');
    if (timingSafeEqual(digest(given), digest(this.credential))) return client;
    socket.resume().end(CHALLENGE);
    return undefined;
  }

  /** The message goes in the status line too, since that is all that a program sees of a refused CONNECT. */
  private explain(error: unknown): { status: number; phrase: string; headers: Header[]; body: Buffer } {
    const { code, message } = toFailure(error);
    this.parts.failures.add(message);
    const body = Buffer.from(`${message}\n`);
    return {
      status: STATUS[code] ?? 502,
      phrase: message.replace(/[^\x20-\x7e]/g, '?').slice(0, 500),
      headers: [
        ['Content-Type', 'text/plain; charset=utf-8'],
        ['Content-Length', String(body.length)],
      ],
      body,
    };
  }
}

function putBack(stream: Duplex, head: Buffer): Duplex {
  if (head.length > 0) stream.unshift(head);
  return stream;
}

/** A stream that nobody reads does not announce its end. */
async function watchForEnd<T>(stream: Duplex, step: Promise<T>): Promise<T> {
  const look = (): void => void stream.read(0);
  stream.on('readable', look);
  try {
    return await step;
  } finally {
    stream.off('readable', look);
    await new Promise((resolve) => process.nextTick(resolve));
  }
}

function digest(data: Buffer | string): Buffer {
  return createHash('sha256').update(data).digest();
}
