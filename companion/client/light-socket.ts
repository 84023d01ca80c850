import { once } from 'node:events';
import { createConnection } from 'node:net';
import type { Transport } from '../protocol/link/transport';

const UPGRADE = [
  'GET / HTTP/1.1',
  'Host: localhost',
  'Connection: Upgrade',
  'Upgrade: websocket',
  'Sec-WebSocket-Version: 13',
  // The key and the frames' masks guard against caching proxies, and a unix socket has none.
  'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==',
  '\r\n',
].join('\r\n');
const FINAL = 0x80;
const MASKED = 0x80;
const MASK_BYTES = 4;
const Opcode = { text: FINAL | 1, bytes: FINAL | 2, ping: FINAL | 9, pong: FINAL | 10 };
const Length = { inTwoBytes: 126, inEightBytes: 127 };

/**
 * As much of a WebSocket client as the companion needs, for the command line only. `ws` loads HTTP, TLS and zlib, which
 * takes `sandporch exec` to 2.7 times a bare Node's processor time, past its goal of 2 (test/bench/core.bench.ts).
 */
export async function openLightSocket(path: string, timeoutMs: number): Promise<Transport> {
  const socket = createConnection(path);
  const timer = setTimeout(() => socket.destroy(new Error('it does not answer')), timeoutMs);
  socket.write(UPGRADE);
  // The companion's reply is one short write, and nothing follows it until the client has spoken.
  const [reply] = await Promise.race([once(socket, 'data'), once(socket, 'end')]).finally(() => clearTimeout(timer));
  if (!String(reply).startsWith('HTTP/1.1 101 ')) {
    socket.destroy();
    throw Object.assign(new Error('it refused the connection'), !reply && { code: 'ECONNRESET' });
  }
  socket.pause();
  return {
    listen(listener) {
      let held: Buffer = Buffer.alloc(0);
      socket.on('error', (error) => listener.closed(error.message));
      socket.on('close', () => listener.closed('the connection closed'));
      socket.resume().on('data', (chunk) => {
        held = Buffer.concat([held, chunk]);
        for (let frame; (frame = firstFrame(held)); held = frame.rest) {
          if (frame.opcode === Opcode.text) listener.message(frame.body.toString());
          else if (frame.opcode === Opcode.bytes) listener.message(frame.body);
          else if (frame.opcode === Opcode.ping) socket.write(frameOf(Opcode.pong, frame.body));
          else return listener.closed('the connection closed');
        }
      });
    },
    send: (data) => socket.write(frameOf(typeof data === 'string' ? Opcode.text : Opcode.bytes, Buffer.from(data))),
    close: () => socket.destroy(),
  };
}

function frameOf(opcode: number, body: Buffer): Buffer {
  const lengthBytes = body.length < Length.inTwoBytes ? 0 : body.length <= 0xffff ? 2 : 8;
  const header = Buffer.alloc(2 + lengthBytes + MASK_BYTES);
  header[0] = opcode;
  header[1] = MASKED | { 0: body.length, 2: Length.inTwoBytes, 8: Length.inEightBytes }[lengthBytes];
  if (lengthBytes === 2) header.writeUInt16BE(body.length, 2);
  if (lengthBytes === 8) header.writeUInt32BE(body.length, 6);
  return Buffer.concat([header, body]);
}

/** Nothing until a whole frame is there. */
function firstFrame(bytes: Buffer): { opcode: number; body: Buffer; rest: Buffer } | undefined {
  const [opcode = 0, length = 0] = bytes;
  const start = length === Length.inEightBytes ? 10 : length === Length.inTwoBytes ? 4 : 2;
  if (bytes.length < start) return undefined;
  const end = start + (start === 10 ? bytes.readUInt32BE(6) : start === 4 ? bytes.readUInt16BE(2) : length);
  if (bytes.length < end) return undefined;
  return { opcode, body: bytes.subarray(start, end), rest: bytes.subarray(end) as Buffer };
}
