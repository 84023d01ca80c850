import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import type { FetchLike, Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { type Header, unreachable } from '../egress/dialer';
import { defaultPort, parseTarget } from '../egress/target';
import type { Outbound } from '../egress/types';
import { basicAuthorization } from '../egress/upstream';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { HttpServer } from '../protocol/mcp-servers';
import type { Environment } from '../protocol/shapes';
import { splitReferences } from './variables';

const MOST_REDIRECTS = 3;
const NO_BODY = [204, 205, 304];

/** A server's address and headers with the user's variables filled in. */
export interface Endpoint {
  url: URL;
  headers: Header[];
  /** What no result or error may repeat. */
  secrets: string[];
}

/** Throws `setup` for a variable that is not set, or an address that is none. */
export function endpointOf(server: HttpServer, env: Environment): Endpoint {
  const secrets: string[] = [];
  const fill = (text: string): string =>
    splitReferences(text)
      .map((part) => {
        if (typeof part === 'string') return part;
        const value = Object.hasOwn(env, part.name) ? env[part.name]?.trim() : undefined;
        if (value) secrets.push(value);
        if (value || part.fallback !== undefined) return value || part.fallback;
        throw new SandporchError('setup', `${part.name} is not set. Set it where you start or resume the session.`);
      })
      .join('');
  const address = fill(server.url);
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address)) {
    throw new SandporchError('setup', 'Its "url" is not an http:// or https:// address.');
  }
  const url = new URL(address);
  const headers = Object.entries(server.headers ?? {}).map(([name, value]): Header => [name, fill(value)]);
  const login = basicAuthorization(url);
  if (login) headers.push(['Authorization', login]);
  const credentials = headers.filter(([name]) => /auth|key|token|secret|cookie/i.test(name));
  secrets.push(url.password, ...credentials.map(([, value]) => value.replace(/^\w+ +/, '')));
  url.username = url.password = '';
  return { url, headers, secrets };
}

/** The companion connects itself, under the session's network rules, so that the token never enters the sandbox. */
export async function httpTransport({ type }: HttpServer, endpoint: Endpoint, outbound: Outbound): Promise<Transport> {
  const fetch = fetchThrough(outbound, endpoint);
  if (type === 'sse' || (type === undefined && endpoint.url.pathname.endsWith('/sse'))) {
    const { SSEClientTransport } = await import('@modelcontextprotocol/sdk/client/sse.js');
    return new SSEClientTransport(endpoint.url, { fetch });
  }
  const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
  return new StreamableHTTPClientTransport(endpoint.url, { fetch });
}

function fetchThrough({ gate, dialer }: Outbound, endpoint: Endpoint): FetchLike {
  const send = async (url: URL, init: RequestInit, redirects: number): Promise<Response> => {
    const secure = url.protocol === 'https:';
    const target = parseTarget(url.host, defaultPort(secure));
    if (!target || url.origin !== endpoint.url.origin) {
      throw new SandporchError('refused', `It points to ${url.origin}. If that is right, put it in the "url".`);
    }
    const line = { method: init.method ?? 'GET', path: url.pathname + url.search };
    const route = await gate.admit({ target, secure, request: line, pass: 'own-server' });
    const body = typeof init.body === 'string' ? init.body : undefined;
    const headers = new Headers(endpoint.headers);
    new Headers(init.headers).forEach((value, name) => headers.set(name, value));
    if (body !== undefined) headers.set('content-length', String(Buffer.byteLength(body)));
    init.signal?.throwIfAborted();
    const request = dialer.request(route, secure, { ...line, headers: [...headers] });
    const abort = (): void => void request.destroy();
    init.signal?.addEventListener('abort', abort);
    request.on('error', () => undefined).on('close', () => init.signal?.removeEventListener('abort', abort));
    const [response] = (await once(request.end(body), 'response').catch((error: unknown) => {
      throw unreachable(route, error);
    })) as [IncomingMessage];

    const {
      statusCode: status = 502,
      headers: { location },
    } = response;
    if ([307, 308].includes(status) && location && redirects < MOST_REDIRECTS) {
      response.resume();
      return send(new URL(location, url), init, redirects + 1);
    }
    if (status === 401 || status === 403) {
      response.resume();
      throw new SandporchError('refused', `It answered with HTTP ${status}. Check the token in its "headers".`);
    }
    const answered = Object.entries(response.headers).map(([name, value]): Header => [name, String(value)]);
    if (NO_BODY.includes(status)) response.resume();
    return new Response(NO_BODY.includes(status) ? null : bounded(response), { status, headers: answered });
  };
  return (url, init = {}) => send(new URL(url), init, 0);
}

/** A stream of events may go on for ever, so the limit is for each event. */
function bounded(response: IncomingMessage): ReadableStream<Uint8Array> {
  const isStream = response.headers['content-type']?.startsWith('text/event-stream');
  let bytes = 0;
  const count = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes = isStream && /\n\r?\n/.test(Buffer.from(chunk).toString('latin1')) ? 0 : bytes + chunk.length;
      if (bytes <= LIMITS.mcpResultBytes) return controller.enqueue(chunk);
      throw new SandporchError('too-large', `It sent a message of over ${LIMITS.mcpResultBytes >> 20} MB.`);
    },
  });
  return (Readable.toWeb(response) as ReadableStream<Uint8Array>).pipeThrough(count);
}
