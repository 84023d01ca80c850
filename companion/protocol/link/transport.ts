import type { Readable, Writable } from 'node:stream';
import { LIMITS } from '../limits';

export interface TransportListener {
  /** Text is JSON-RPC. Bytes belong to a channel. */
  message(data: string | Buffer): void;
  closed(reason: string): void;
}

/** Whole messages, in order. */
export interface Transport {
  listen(listener: TransportListener): void;
  send(data: string | Buffer): void;
  /** Sends the two as one message without copying them, so neither may change afterwards. */
  sendParts?(head: Buffer, body: Buffer): void;
  close(): void;
  /** True while it is being connected again. Silence is then no fault of the other side. */
  readonly isInterrupted?: boolean;
}

const HEADER_BYTES = 5;
const TEXT = 1;
const BYTES = 2;

/** Messages over a byte stream, each as a type byte, a 32-bit length and the body. */
export function streamTransport(input: Readable, output: Writable): Transport {
  /** Frames of one tick leave in one system call. */
  const write = (...parts: Buffer[]): void => {
    if (output.writableCorked === 0) {
      output.cork();
      process.nextTick(() => output.uncork());
    }
    for (const part of parts) output.write(part);
  };
  return {
    listen(listener) {
      const read = frameReader((data) => listener.message(data));
      input.on('data', (chunk: Buffer) => {
        if (read(chunk)) return;
        listener.closed('it sent a malformed frame');
        input.destroy();
      });
      input.on('end', () => listener.closed('its stream ended'));
      input.on('close', () => listener.closed('its stream ended'));
      input.on('error', (error) => listener.closed(error.message));
      output.on('error', (error) => listener.closed(error.message));
    },
    send(data) {
      const body = typeof data === 'string' ? Buffer.from(data) : data;
      write(frameHeader(data, body.length), body);
    },
    sendParts: (head, body) => write(frameHeader(head, head.length + body.length), head, body),
    close() {
      output.end();
      input.destroy();
    },
  };
}

export function frameHeader(data: string | Buffer, bytes: number): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header[0] = typeof data === 'string' ? TEXT : BYTES;
  header.writeUInt32BE(bytes, 1);
  return header;
}

/** Returns a function that takes the stream's chunks, and gives false once they cannot be frames. */
export function frameReader(deliver: (data: string | Buffer) => void): (chunk: Buffer) => boolean {
  let chunks: Buffer[] = [];
  let held = 0;
  let needed = HEADER_BYTES;
  return (chunk) => {
    let rest = chunk;
    while (held + rest.length >= needed) {
      // Only a frame that spans chunks is copied, and nothing that follows it.
      const start = held === 0 ? rest : Buffer.concat([...chunks, rest], needed);
      const type = start[0];
      const length = start.readUInt32BE(1);
      if ((type !== TEXT && type !== BYTES) || length > LIMITS.messageBytes) return false;
      if (needed < HEADER_BYTES + length) {
        needed = HEADER_BYTES + length;
        continue;
      }
      const body = start.subarray(HEADER_BYTES, needed);
      rest = rest.subarray(needed - held);
      [chunks, held, needed] = [[], 0, HEADER_BYTES];
      deliver(type === TEXT ? body.toString() : body);
    }
    if (rest.length > 0) chunks.push(rest);
    held += rest.length;
    return true;
  };
}
