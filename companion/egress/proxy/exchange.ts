import type { ClientRequest, IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errnoOf } from '../../protocol/errors';
import { carry, splice } from '../../protocol/link/relay';
import { type Header, unreachable } from '../dialer';
import { decodersFor } from '../encodings';
import type { Attempt } from '../gate';
import { scrub, scrubbing, type Swap } from '../scrubber';
import { fillIn, secretsFor } from '../secrets';
import { endToEndHeaders, formatHead, headersOf, without } from './messages';
import type { ProxyParts } from './parts';
import { readRenewal } from './renewal';
import { scrubbingFrames } from './websocket';

export interface Exchange extends Omit<Attempt, 'request'> {
  path: string;
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  isWebSocket: boolean;
}

interface Answer {
  response: IncomingMessage;
  /** Set if the server switched to WebSocket. */
  upgraded?: Duplex;
}

const METHOD_OVERRIDES = ['x-http-method-override', 'x-http-method', 'x-method-override'];

/** Judges one request, sends it on with its secrets, and brings the answer back without them. */
export async function relayExchange(parts: ProxyParts, exchange: Exchange): Promise<void> {
  const { target, secure, incoming, outgoing } = exchange;
  const method = incoming.method ?? 'GET';
  for (const override of METHOD_OVERRIDES.flatMap((name) => incoming.headersDistinct[name] ?? [])) {
    const judged = parts.policy.judge(target, { method: override, path: exchange.path });
    if (judged.verdict === 'deny') throw parts.gate.refuse(target, judged.reason);
    if (judged.verdict === 'unlisted' && judged.downloadsOnly)
      throw parts.gate.refuse(target, 'only downloads are allowed');
  }
  const route = await parts.gate.admit({ ...exchange, request: { method, path: exchange.path } });
  if (incoming.socket.destroyed) return;

  const secrets = secretsFor(parts.secrets, target);
  const { path, headers, used, swaps } = fillIn(secrets, exchange.path, requestHeaders(exchange, secrets.length > 0));
  const renewal = exchange.isWebSocket ? undefined : await readRenewal(incoming, exchange.path, secrets);
  if (renewal?.isFilled) used.push('refresh token of your log-in');
  if (used.length > 0 && !secure && !route.isPrivate) {
    throw parts.gate.refuse(target, `the secret ${used.join(', ')} is sent only over TLS. Use https://`);
  }
  try {
    const request = { method, path, headers: renewal ? withLength(headers, renewal.body) : headers };
    const start = (): ClientRequest => parts.dialer.request(route, secure, request);
    const { response, upgraded } = await send(exchange, start, renewal?.body);
    // The program would take this for a demand of our own proxy.
    if (route.upstream && response.statusCode === 407) throw new Error("the user's own proxy answered 407");
    if (renewal) return passBackWhole(response, await renewal.readAnswer(response), outgoing, swaps);
    if (!upgraded) return await passBack(response, outgoing, swaps);
    incoming.socket.write(formatHead('HTTP/1.1 101 Switching Protocols', scrubHeaders(headersOf(response), swaps)));
    if (swaps.length === 0) return splice(incoming.socket, upgraded);
    carry(incoming.socket, upgraded);
    await pipeline(upgraded, scrubbingFrames(swaps), incoming.socket);
  } catch (error) {
    throw unreachable(target, error);
  }
}

function requestHeaders({ incoming, isWebSocket }: Exchange, mustReadAnswer: boolean): Header[] {
  const compression = mustReadAnswer ? ['accept-encoding', 'sec-websocket-extensions'] : [];
  const headers = without(endToEndHeaders(incoming), 'host', 'expect', ...compression);
  if (mustReadAnswer) headers.push(['Accept-Encoding', 'identity']);
  if (isWebSocket) {
    return [
      ...without(headers, 'content-length', 'transfer-encoding'),
      ['Connection', 'Upgrade'],
      ['Upgrade', 'websocket'],
    ];
  }
  // Node would send these as an empty chunked body, which many servers refuse.
  const needsLength = ['POST', 'PUT', 'PATCH'].includes(incoming.method ?? '') && !hasBody(incoming);
  return needsLength ? [...without(headers, 'content-length'), ['Content-Length', '0']] : headers;
}

function hasBody({ headers }: IncomingMessage): boolean {
  return 'transfer-encoding' in headers || Number(headers['content-length']) > 0;
}

function withLength(headers: Header[], body: Buffer): Header[] {
  return [...without(headers, 'content-length', 'transfer-encoding'), ['Content-Length', String(body.length)]];
}

/** `body` takes the place of the request's own, which has been read. */
function send(exchange: Exchange, start: () => ClientRequest, body?: Buffer): Promise<Answer> {
  const { incoming, outgoing, isWebSocket } = exchange;
  const sendsBody = hasBody(incoming) && !isWebSocket;
  return new Promise((resolve, reject) => {
    const request = start();
    let answered = false;
    outgoing.once('close', () => request.destroy());
    request.once('response', (response) => ((answered = true), resolve({ response })));
    if (isWebSocket) {
      request.once('upgrade', (response, upgraded, head) => {
        if (head.length > 0) upgraded.unshift(head);
        resolve({ response, upgraded: upgraded.setTimeout(0) });
      });
    }
    request.on('error', (error) => {
      // The server closed a kept connection just as it was used again.
      const wasStale =
        request.reusedSocket && errnoOf(error) === 'ECONNRESET' && !answered && !incoming.socket.destroyed;
      if (wasStale && !sendsBody && ['GET', 'HEAD'].includes(request.method)) resolve(send(exchange, start));
      else reject(error);
    });
    request.once('close', () => {
      incoming.resume();
      reject(new Error('it closed the connection without an answer'));
    });
    if (sendsBody && !body) incoming.pipe(request);
    else request.end(body);
  });
}

async function passBack(response: IncomingMessage, outgoing: ServerResponse, swaps: Swap[]): Promise<void> {
  const { statusCode = 502, statusMessage = '' } = response;
  const isEmpty =
    outgoing.req.method === 'HEAD' || [204, 304].includes(statusCode) || response.headers['content-length'] === '0';
  const rewrites = swaps.length > 0 && !isEmpty;
  const steps = rewrites ? [...decodersFor(response), scrubbing(swaps)] : [];
  const headers = without(
    endToEndHeaders(response),
    'transfer-encoding',
    ...(rewrites ? ['content-length', 'content-encoding'] : []),
  );
  outgoing.sendDate = false;
  outgoing.writeHead(statusCode, scrub(statusMessage, swaps), scrubHeaders(headers, swaps).flat());
  // A stream of events may have nothing to say for a long while.
  if (response.readableLength === 0) outgoing.flushHeaders();
  await pipeline([response, ...steps, outgoing]);
}

function passBackWhole(response: IncomingMessage, text: string, outgoing: ServerResponse, swaps: Swap[]): void {
  const body = Buffer.from(scrub(text, swaps));
  const headers = withLength(without(endToEndHeaders(response), 'content-encoding'), body);
  outgoing.writeHead(response.statusCode ?? 502, scrubHeaders(headers, swaps).flat()).end(body);
}

function scrubHeaders(headers: Header[], swaps: Swap[]): Header[] {
  return swaps.length === 0 ? headers : headers.map(([name, value]) => [scrub(name, swaps), scrub(value, swaps)]);
}
