import type { ClientRequest, IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { errnoOf } from '../../protocol/errors';
import { carry, splice } from '../../protocol/link/relay';
import { type Header, unreachable } from '../dialer';
import { decodersFor } from '../encodings';
import type { Attempt } from '../gate';
import { scrub, scrubbing, type Redaction } from '../scrubber';
import { injectSecrets, secretsFor } from '../secrets';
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

interface UpstreamResponse {
  response: IncomingMessage;
  /** Set if the server switched to WebSocket. */
  upgraded?: Duplex;
}

const METHOD_OVERRIDES = ['x-http-method-override', 'x-http-method', 'x-method-override'];

/** Checks one request, forwards it with its secrets filled in, and removes them from the response. */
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
  const { path, headers, used, redactions } = injectSecrets(
    secrets,
    exchange.path,
    requestHeaders(exchange, secrets.length > 0),
  );
  const renewal = exchange.isWebSocket ? undefined : await readRenewal(incoming, exchange.path, secrets);
  if (renewal?.isFilled) used.push('refresh token of your log-in');
  if (used.length > 0 && !secure && !route.isPrivate) {
    throw parts.gate.refuse(target, `the secret ${used.join(', ')} is sent only over TLS. Use https://`);
  }
  try {
    const request = { method, path, headers: renewal ? withLength(headers, renewal.body) : headers };
    const start = (): ClientRequest => parts.dialer.request(route, secure, request);
    const { response, upgraded } = await send(exchange, start, renewal?.body);
    // The program would think that Sandporch's own proxy asks for credentials.
    if (route.upstream && response.statusCode === 407) throw new Error("the user's own proxy answered 407");
    if (renewal) return sendBufferedResponse(response, await renewal.readAnswer(response), outgoing, redactions);
    if (!upgraded) return await sendResponse(response, outgoing, redactions);
    incoming.socket.write(
      formatHead('HTTP/1.1 101 Switching Protocols', scrubHeaders(headersOf(response), redactions)),
    );
    if (redactions.length === 0) return splice(incoming.socket, upgraded);
    carry(incoming.socket, upgraded);
    await pipeline(upgraded, scrubbingFrames(redactions), incoming.socket);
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
function send(exchange: Exchange, start: () => ClientRequest, body?: Buffer): Promise<UpstreamResponse> {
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

async function sendResponse(
  response: IncomingMessage,
  outgoing: ServerResponse,
  redactions: Redaction[],
): Promise<void> {
  const { statusCode = 502, statusMessage = '' } = response;
  const isEmpty =
    outgoing.req.method === 'HEAD' || [204, 304].includes(statusCode) || response.headers['content-length'] === '0';
  const rewrites = redactions.length > 0 && !isEmpty;
  const steps = rewrites ? [...decodersFor(response), scrubbing(redactions)] : [];
  const headers = without(
    endToEndHeaders(response),
    'transfer-encoding',
    ...(rewrites ? ['content-length', 'content-encoding'] : []),
  );
  outgoing.sendDate = false;
  outgoing.writeHead(statusCode, scrub(statusMessage, redactions), scrubHeaders(headers, redactions).flat());
  // An event stream may send no body for a long while.
  if (response.readableLength === 0) outgoing.flushHeaders();
  await pipeline([response, ...steps, outgoing]);
}

function sendBufferedResponse(
  response: IncomingMessage,
  text: string,
  outgoing: ServerResponse,
  redactions: Redaction[],
): void {
  const body = Buffer.from(scrub(text, redactions));
  const headers = withLength(without(endToEndHeaders(response), 'content-encoding'), body);
  outgoing.writeHead(response.statusCode ?? 502, scrubHeaders(headers, redactions).flat()).end(body);
}

function scrubHeaders(headers: Header[], redactions: Redaction[]): Header[] {
  return redactions.length === 0
    ? headers
    : headers.map(([name, value]) => [scrub(name, redactions), scrub(value, redactions)]);
}
