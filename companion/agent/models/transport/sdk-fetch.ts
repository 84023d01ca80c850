import { Readable } from 'node:stream';
import { errnoOf } from '../../../protocol/errors';
import { replyTooLong } from '../errors';
import type { Endpoint } from '../types';
import { EventReader, type StreamFormat } from './events';
import { send, sendForJson, type Outgoing } from './http';

const LINGER_MS = 1000;

/**
 * The key that the SDK is given, so that it never looks for one in the companion's own environment.
 * The endpoint has the caller's.
 */
export const NO_KEY = '';

type Sink = Pick<ReadableStreamDefaultController<Uint8Array>, 'enqueue' | 'close' | 'error'>;

export interface Adapter<Format = StreamFormat> {
  /** Changes the request, where the SDK has no option for what is needed. */
  rewrite?(outgoing: Outgoing & { body: string }): Outgoing;
  /** Called for each reply. Without it, the body is passed on as it comes. */
  format?(): Format;
}

/** The SDK's `fetch` for a stream, so that every provider has the same proxy, trust, time limits and errors. */
export function streamingFetch(endpoint: Endpoint, { rewrite, format }: Adapter): typeof fetch {
  return async (url, init) => {
    const outgoing = outgoingOf(url, init);
    const { body, headers } = await send(endpoint, rewrite?.(outgoing) ?? outgoing);
    // A binary format, too, is refused in text.
    const reader = format && new EventReader(endpoint, format());
    const isText = /^text\/|json/.test(String(headers['content-type']));
    if (reader || isText) return new Response(cleaned(body, reader ?? new EventReader(endpoint, NEVER_WHOLE)));
    return new Response(Readable.toWeb(body) as ReadableStream);
  };
}

/** The SDK's `fetch` for a stream that `format` puts together itself. The SDK gets the whole reply, as if not streamed. */
export function assemblingFetch(
  endpoint: Endpoint,
  { rewrite, format }: Required<Adapter<StreamFormat & { whole(): unknown }>>,
): typeof fetch {
  return async (url, init) => {
    const { body } = await send(endpoint, rewrite(outgoingOf(url, init)));
    const stream = format();
    await new Promise<void>((close, error) => {
      pump(body, new EventReader(endpoint, stream), { enqueue: () => undefined, close, error });
    });
    return Response.json(stream.whole());
  };
}

/** The SDK's `fetch` for a reply that is one JSON value. `defaults` are fields that it demands and a server may omit. */
export function jsonFetch(endpoint: Endpoint, defaults?: object): typeof fetch {
  return async (url, init) => Response.json({ ...defaults, ...(await sendForJson(endpoint, outgoingOf(url, init))) });
}

const NEVER_WHOLE: StreamFormat = { completes: () => false, repair: () => undefined };

function outgoingOf(url: Parameters<typeof fetch>[0], init: RequestInit = {}): Outgoing & { body: string } {
  const given = Object.entries((init.headers ?? {}) as Record<string, string>);
  const headers = Object.fromEntries(given.filter(([, value]) => !['', 'Bearer'].includes(value.trim())));
  return { url: String(url), headers, body: String(init.body), signal: init.signal ?? undefined };
}

function cleaned(body: Readable, reader: EventReader): ReadableStream<Uint8Array> {
  let release: () => void;
  return new ReadableStream({
    start: (controller) => void (release = pump(body, reader, controller)),
    cancel: () => release(),
  });
}

/** Feeds a body through the reader until the reply is whole or has failed. Gives a way to stop early. */
function pump(body: Readable, reader: EventReader, sink: Sink): () => void {
  const decoder = new TextDecoder();
  let isOpen = true;
  const release = (): void => {
    isOpen = false;
    // Reading on to the end keeps the connection for the next step.
    const timer = setTimeout(() => body.destroy(), LINGER_MS).unref();
    body.once('close', () => clearTimeout(timer));
  };
  const advance = (text: string, isLast: boolean, failure?: unknown): void => {
    if (!isOpen) return;
    try {
      if (errnoOf(failure) === 'UND_ERR_RES_EXCEEDED_MAX_SIZE') throw replyTooLong();
      let output = reader.read(text);
      if (isLast || reader.isOver) output += reader.end();
      if (output) sink.enqueue(Buffer.from(output));
      if (!isLast && !reader.isOver) return;
      sink.close();
    } catch (error) {
      sink.error(error);
    }
    release();
  };
  body
    .on('data', (chunk: Buffer) => advance(decoder.decode(chunk, { stream: true }), false))
    .on('end', () => advance('', true))
    .on('error', (error) => advance('', true, error));
  return release;
}
