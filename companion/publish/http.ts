import type { Readable } from 'node:stream';
import { type Dispatcher, request } from 'undici';
import { createDispatcher } from '../egress/dispatcher';
import { defaultPort, parseTarget } from '../egress/target';
import { Trust } from '../egress/trust';
import { upstreamFor } from '../egress/upstream';
import { errnoOf, messageOf, SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { Environment } from '../protocol/shapes';

const MAX_DOWNLOAD_BYTES = 16 * LIMITS.messageBytes;

export interface Outgoing {
  method?: Dispatcher.HttpMethod;
  headers?: Record<string, string>;
  body?: string | Readable;
  seconds?: number;
  /** Of a body that is too long, keeps the end and does not fail. */
  keepsTail?: boolean;
}

export interface Reply {
  status: number;
  headers: Record<string, string | undefined>;
  /** Undefined if the body is not JSON. */
  json: unknown;
  bytes: Buffer;
}

/** Requests from the host, through the user's own proxy and with the authorities that the user trusts. */
export class Http {
  private readonly dispatchers = new Map<string, Dispatcher>();
  private readonly trust: Trust;

  constructor(
    private readonly env: Environment,
    readonly signal: AbortSignal,
  ) {
    this.trust = new Trust(env);
  }

  /** It follows no redirect. */
  async send(url: URL, outgoing: Outgoing = {}): Promise<Reply> {
    const { seconds = LIMITS.forgeRequestSeconds, headers, keepsTail, ...rest } = outgoing;
    try {
      const response = await request(url, {
        ...rest,
        headers: { 'user-agent': 'sandporch', accept: 'application/json', ...headers },
        dispatcher: await this.dispatcherFor(url),
        signal: this.signal,
        headersTimeout: seconds * 1000,
        bodyTimeout: seconds * 1000,
      });
      const bytes = await readBody(response.body, keepsTail);
      const flat = Object.entries(response.headers).map(([name, value]) => [name, value?.toString()] as const);
      return {
        status: response.statusCode,
        headers: Object.fromEntries(flat),
        json: parseJson(bytes.toString()),
        bytes,
      };
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof SandporchError) throw error;
      const fix = /CERT|SIGNATURE/.test(errnoOf(error) ?? '')
        ? "Name the server's authority in NODE_EXTRA_CA_CERTS."
        : 'Check the address and the connection.';
      throw new SandporchError(
        'network',
        `No answer from ${url.origin} (${messageOf(error) || errnoOf(error)}). ${fix}`,
      );
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.dispatchers.values()].map((dispatcher) => dispatcher.destroy()));
  }

  private async dispatcherFor(url: URL): Promise<Dispatcher> {
    const known = this.dispatchers.get(url.origin);
    if (known) return known;
    const secure = url.protocol === 'https:';
    const target = parseTarget(url.host, defaultPort(secure));
    const proxy = target && upstreamFor(target, secure, this.env);
    const dispatcher = await createDispatcher(url, proxy, this.trust, MAX_DOWNLOAD_BYTES);
    this.dispatchers.set(url.origin, dispatcher);
    return dispatcher;
  }
}

async function readBody(body: Readable, keepsTail = false): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    while (size > LIMITS.messageBytes) {
      if (!keepsTail) throw new SandporchError('too-large', `The forge's answer is over ${LIMITS.messageBytes} bytes.`);
      size -= chunks.shift()!.length;
    }
  }
  return Buffer.concat(chunks);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
