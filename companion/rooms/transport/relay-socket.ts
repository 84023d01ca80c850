import type { SecureContext } from 'node:tls';
import { type ClientOptions, WebSocket } from 'ws';
import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import { Close, type Greeting, ROOM_VERSION } from '../relay/messages';

export interface RelayAddress {
  url: string;
  /** The authorities to trust for `wss://`, if not Node's own. */
  trust?: SecureContext;
}

export interface Ending {
  /** One of `Close`, if the relay gave one. */
  code?: number;
  text: string;
}

const CONNECT_MS = 8000;
const STEP_MS = 20_000;
const GOODBYE_MS = 1000;
/** No step of a handshake sends more than this before it is answered. */
const MOST_UNREAD = 4;

/** A WebSocket to a relay. Its first messages are taken one at a time, and the rest by a listener. */
export class RelaySocket {
  /** Resolves once it is closed, for whatever reason. */
  readonly ended: Promise<Ending>;
  private readonly socket: WebSocket;
  private readonly unread: Buffer[] = [];
  private receive?: (message: Buffer) => void;
  private ending?: Ending;

  constructor(
    private readonly relay: RelayAddress,
    greeting: Greeting,
  ) {
    const options = { perMessageDeflate: false, maxPayload: LIMITS.relayFrameBytes, handshakeTimeout: CONNECT_MS };
    const socket = new WebSocket(relay.url, { ...options, secureContext: relay.trust } as ClientOptions);
    this.socket = socket;
    socket.once('open', () => socket.send(JSON.stringify({ v: ROOM_VERSION, ...greeting })));
    socket.on('message', (message: Buffer) => {
      if (this.ending) return;
      if (this.receive) this.receive(message);
      else if (this.unread.push(message) >= MOST_UNREAD) socket.pause();
    });
    this.ended = new Promise((resolve) => {
      socket.on('error', (error) => this.destroy(error.message || 'it takes no connections'));
      socket.once('close', (code, reason) => resolve((this.ending ??= { code, text: reason.toString() })));
    });
  }

  /** Rejects with `network` if the socket ends first, or nothing comes. */
  async next(): Promise<Buffer> {
    const first = this.unread.shift();
    if (first) return first;
    const late = setTimeout(() => this.destroy('it does not answer'), STEP_MS);
    const arrival = new Promise<Buffer>((resolve) => {
      this.listen((message) => {
        this.receive = undefined;
        resolve(message);
      });
    });
    const outcome = await Promise.race([arrival, this.ended]);
    clearTimeout(late);
    if (Buffer.isBuffer(outcome)) return outcome;
    throw new SandporchError('network', explain(this.relay.url, outcome));
  }

  listen(receive: (message: Buffer) => void): void {
    this.receive = receive;
    for (const message of this.unread.splice(0)) receive(message);
    this.resume();
  }

  send(message: Uint8Array | string): void {
    if (this.socket.readyState === WebSocket.CONNECTING) this.socket.once('open', () => this.send(message));
    else if (this.socket.readyState === WebSocket.OPEN) this.socket.send(message);
  }

  /** Calls back when the relay itself answers. */
  ping(onAnswer: () => void): void {
    if (this.socket.readyState !== WebSocket.OPEN) return;
    this.socket.once('pong', onAnswer).ping();
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    if (this.socket.isPaused) this.socket.resume();
  }

  /** What has been sent is given a moment to leave. */
  close(): void {
    this.ending ??= { text: 'it was closed' };
    this.resume();
    this.socket.close();
    setTimeout(() => this.socket.terminate(), GOODBYE_MS).unref();
  }

  destroy(text: string): void {
    this.ending ??= { text };
    this.socket.terminate();
  }
}

/** A relay's own words are never shown. */
function explain(url: string, { code, text }: Ending): string {
  switch (code) {
    case undefined:
      return `Cannot reach the relay at ${url}: ${text.slice(0, 200)}. Check its address, and that it runs.`;
    case Close.noRoom:
      return `The room is not at ${url}. It has been closed, or its owner is offline.`;
    case Close.busy:
      return `The relay at ${url} is too busy. Try again in a moment.`;
    case Close.version:
      return `The relay at ${url} is of another version of Sandporch. Upgrade the older of the two.`;
    default:
      return `The connection through ${url} broke off. Try again.`;
  }
}
