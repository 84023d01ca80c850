import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { type Header, unreachable } from '../egress/dialer';
import { decodersFor } from '../egress/encodings';
import type { Route } from '../egress/gate';
import { defaultPort, parseTarget } from '../egress/target';
import type { Outbound } from '../egress/types';

export interface Download {
  /** After any redirects. */
  url: URL;
  status: number;
  contentType: string;
  body: Buffer;
  /** The body was longer than the limit. */
  cut: boolean;
}

export interface DownloadOptions {
  accept: string;
  signal: AbortSignal;
  /** The user set this address, so it needs no rule. A redirect to another origin gets neither that nor `headers`. */
  ownServer?: { headers: Header[] };
}

/** For all of a download's redirects together. Waiting for the user's approval does not count. */
const DOWNLOAD_MS = 20_000;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Throws `invalid-arguments` for anything but a plain http or https address. */
export function parseWebUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password) {
    const subject = base ? `${base.href} redirects to something that` : 'That';
    throw new SandporchError(
      'invalid-arguments',
      `${subject} is not a web address. Only http:// and https:// are read, with no user name.`,
    );
  }
  url.hash = '';
  return url;
}

/** A GET from the host, in which every redirect is judged anew. */
export async function download({ gate, dialer }: Outbound, first: URL, options: DownloadOptions): Promise<Download> {
  let msLeft = DOWNLOAD_MS;
  let url = first;
  for (let redirects = 0; redirects <= LIMITS.pageRedirects; redirects++) {
    const secure = url.protocol === 'https:';
    const target = parseTarget(url.host, defaultPort(secure));
    if (!target) throw new SandporchError('invalid-arguments', `${url.host} is not a host's name. Check the address.`);
    const own = url.origin === first.origin ? options.ownServer : undefined;
    const request = { method: 'GET', path: url.pathname + url.search };
    const route = await gate.admit({ target, secure, request, waiting: options.signal, pass: own && 'own-server' });
    options.signal.throwIfAborted();

    const headers: Header[] = [
      ['User-Agent', 'Sandporch'],
      ['Accept', options.accept],
      ['Accept-Encoding', 'gzip, br'],
      ...(own?.headers ?? []),
    ];
    const started = Date.now();
    const outcome = await receive(
      route,
      dialer.request(route, secure, { ...request, headers }),
      msLeft,
      options.signal,
    );
    if (typeof outcome !== 'string') return { ...outcome, url };
    msLeft -= Date.now() - started;
    url = parseWebUrl(outcome, url);
  }
  throw new SandporchError(
    'network',
    `${first.href} redirects more than ${LIMITS.pageRedirects} times. Try another address.`,
  );
}

/** Gives the answer, or the place that it redirects to. */
async function receive(
  route: Route,
  request: ReturnType<Outbound['dialer']['request']>,
  ms: number,
  signal: AbortSignal,
): Promise<Omit<Download, 'url'> | string> {
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = setTimeout(abort, ms);
  signal.addEventListener('abort', abort);
  try {
    request.on('error', () => undefined).end();
    const [response] = (await once(request, 'response', { signal: stop.signal })) as [IncomingMessage];
    const { statusCode: status = 0, headers } = response;
    if (REDIRECTS.includes(status) && headers.location) return Buffer.from(headers.location, 'latin1').toString();
    return { status, contentType: headers['content-type'] ?? '', ...(await readBody(response, stop.signal)) };
  } catch (error) {
    signal.throwIfAborted();
    throw unreachable(route, stop.signal.aborted ? `it took more than ${DOWNLOAD_MS / 1000} seconds` : error);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
    request.destroy();
  }
}

async function readBody(response: IncomingMessage, signal: AbortSignal): Promise<Pick<Download, 'body' | 'cut'>> {
  const chunks: Buffer[] = [];
  let size = 0;
  const isFull = (): boolean => size > LIMITS.pageBytes;
  const collect = new Writable({
    write(chunk: Buffer, _encoding, done): void {
      chunks.push(chunk);
      size += chunk.length;
      done(isFull() ? new RangeError('full') : null);
    },
  });
  await pipeline([response, ...decodersFor(response), collect], { signal }).catch((error: unknown) => {
    if (!isFull()) throw error;
  });
  return { body: Buffer.concat(chunks, Math.min(size, LIMITS.pageBytes)), cut: isFull() };
}

/** Throws `network` unless the body is JSON of this shape. */
export function jsonOf<T>({ url, body, cut }: Download, shape: { parse(value: unknown): T }): T {
  try {
    return shape.parse(JSON.parse(new TextDecoder().decode(body)));
  } catch {
    throw new SandporchError(
      'network',
      `The answer of ${url.host} is ${cut ? 'too large' : 'not the JSON that was expected'}. Try read_page.`,
    );
  }
}
