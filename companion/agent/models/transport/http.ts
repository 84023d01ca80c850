import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { z } from 'zod';
import { createDispatcher } from '../../../egress/dispatcher';
import { defaultPort, parseTarget } from '../../../egress/target';
import { Trust } from '../../../egress/trust';
import { upstreamFor } from '../../../egress/upstream';
import { errnoOf, messageOf } from '../../../protocol/errors';
import { LIMITS } from '../../../protocol/limits';
import type { Environment } from '../../../protocol/shapes';
import { isFields, parseJson } from '../../text';
import { connectionDropped, hostOf, ModelError, notUnderstood } from '../errors';
import type { Endpoint } from '../types';
import { refusal } from './refusal';
import { isError, readServerError } from './server-error';

const BROKEN_CONNECTION = ['UND_ERR_SOCKET', 'UND_ERR_HEADERS_TIMEOUT', 'ECONNRESET', 'EPIPE'];

/** By origin, for as long as a caller's environment lasts, so that its requests share a connection. */
const dispatchers = new WeakMap<Environment, Map<string, Promise<Dispatcher>>>();

export interface Outgoing {
  url: string;
  headers?: Record<string, string>;
  /** With none, the request is a GET. */
  body?: string | Buffer;
  signal?: AbortSignal;
}

/** The base URL that paths are added to. Its query, if it has one, is added to each request afterwards. */
export function rootOf({ baseUrl }: Endpoint): string {
  return baseUrl.replace(/\/*([?#].*)?$/s, '');
}

/** Resolves once the server has accepted the request. Redirects are not followed, since they would carry the key. */
export async function send(
  endpoint: Endpoint,
  { url: address, headers, body, signal }: Outgoing,
): Promise<Dispatcher.ResponseData> {
  const url = new URL(address);
  const query = [url.search, new URL(endpoint.baseUrl).search].flatMap((search) => search.slice(1) || []).join('&');
  const credentials = typeof endpoint.headers === 'function' ? await endpoint.headers() : endpoint.headers;
  const dispatcher = await dispatcherFor(url, endpoint.env);
  const response = await dispatcher
    .request({
      origin: url.origin,
      path: url.pathname + (query && `?${query}`),
      method: body === undefined ? 'GET' : 'POST',
      headers: { 'content-type': 'application/json', ...headers, 'user-agent': 'sandporch', ...credentials },
      body,
      signal,
      headersTimeout: LIMITS.modelSilenceSeconds * 1000,
      bodyTimeout: LIMITS.modelSilenceSeconds * 1000,
    })
    .catch((error: unknown) => {
      signal?.throwIfAborted();
      throw unreachable(endpoint, error);
    });
  if (response.statusCode < 300) return response;
  const text = await textOf(endpoint, response.body).catch(() => '');
  throw refusal(endpoint, parseJson(text) ?? text, response.statusCode, response.headers);
}

/** One JSON value from a server, which may be an error under status 200. */
export async function sendForJson(endpoint: Endpoint, outgoing: Outgoing): Promise<Record<string, unknown>> {
  const text = await textOf(endpoint, (await send(endpoint, outgoing)).body);
  const value = parseJson(text);
  if (!isFields(value)) throw notUnderstood(endpoint, readServerError(text).messages.join(': '));
  if (isError(value)) throw refusal(endpoint, value);
  return value;
}

/** Asks for what the SDK has no call for, such as a list of models. */
export async function query<T>(
  endpoint: Endpoint,
  { path, body, signal }: { path: string; body?: unknown; signal: AbortSignal },
  shape: z.ZodType<T>,
): Promise<T> {
  const outgoing = { url: rootOf(endpoint) + path, body: JSON.stringify(body), signal };
  const parsed = shape.safeParse(await sendForJson(endpoint, outgoing));
  if (parsed.success) return parsed.data;
  throw notUnderstood(endpoint);
}

export function dispatcherFor(url: URL, env: Environment): Promise<Dispatcher> {
  const known = dispatchers.get(env) ?? new Map<string, Promise<Dispatcher>>();
  let dispatcher = known.get(url.origin);
  if (!dispatcher) {
    const secure = url.protocol === 'https:';
    // A model on this machine is reached directly, even if the proxy is on this machine too.
    const isLocal = !secure && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
    const target = isLocal ? undefined : parseTarget(url.host, defaultPort(secure));
    const proxy = target && upstreamFor(target, secure, env);
    dispatcher = createDispatcher(url, proxy, new Trust(env), LIMITS.modelStreamBytes);
    dispatchers.set(env, known.set(url.origin, dispatcher));
  }
  return dispatcher;
}

function textOf(endpoint: Endpoint, body: Readable & { text(): Promise<string> }): Promise<string> {
  return body.text().catch(() => Promise.reject(connectionDropped(endpoint)));
}

function unreachable(endpoint: Endpoint, error: unknown): ModelError {
  const code = errnoOf(error) ?? '';
  if (BROKEN_CONNECTION.includes(code)) return connectionDropped(endpoint);
  const host = hostOf(endpoint);
  if (/CERT|SIGNATURE/.test(code)) {
    const fix = 'If a proxy inspects TLS, or the server has an authority of its own, name that in NODE_EXTRA_CA_CERTS.';
    return new ModelError('fatal', `The certificate of ${host} is not trusted (${messageOf(error)}). ${fix}`);
  }
  // The client's own codes say less than its words, which hold a proxy's status.
  const cause = code && !code.startsWith('UND_ERR') ? code : messageOf(error);
  const fix = endpoint.advice.unreachable ?? 'Check the network, your proxy, and the base URL if you set one.';
  return new ModelError('doubtful', `${host} cannot be reached (${cause}). ${fix}`);
}
