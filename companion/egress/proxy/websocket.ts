import { Transform, type Writable } from 'node:stream';
import * as ws from 'ws';
import { LIMITS } from '../../protocol/limits';
import { scrub, type Redaction } from '../scrubber';

const OPCODES = { text: 1, binary: 2, close: 8, ping: 9, pong: 10 };
const CONTROL_FRAME_BYTES = 125;
/** Stands for a close frame that has no code. */
const NO_STATUS = 1005;

/** The library exports its frame reader and writer, but declares no types for them. */
const { Receiver, Sender } = ws as unknown as {
  Receiver: new (options: { maxPayload: number; skipUTF8Validation: boolean }) => Writable;
  Sender: { frame(data: Buffer, options: { fin: true; opcode: number }): Buffer[] };
};

/**
 * Takes secrets out of what a WebSocket server sends. A message is put together first, since a secret may span its
 * fragments. A frame that cannot be read, such as a compressed one, ends the stream.
 */
export function scrubbingFrames(redactions: Redaction[]): Transform {
  const receiver = new Receiver({ maxPayload: LIMITS.scrubbedMessageBytes, skipUTF8Validation: true });
  let isClosed = false;
  const output = new Transform({
    transform: (chunk: Buffer, _encoding, done) => void (isClosed ? done() : receiver.write(chunk, done)),
  });
  const clean = (data: Buffer): Buffer => Buffer.from(scrub(data.toString('latin1'), redactions), 'latin1');
  const send = (opcode: number, data: Buffer): void =>
    void output.push(Buffer.concat(Sender.frame(data, { fin: true, opcode })));
  /** A placeholder may be longer than its secret. */
  const fitting = (data: Buffer, room: number): Buffer => (data.length <= room ? data : Buffer.alloc(0));

  receiver.on('error', (error) => output.destroy(error));
  receiver.on('message', (data: Buffer, isBinary: boolean) => send(OPCODES[isBinary ? 'binary' : 'text'], clean(data)));
  for (const kind of ['ping', 'pong'] as const)
    receiver.on(kind, (data: Buffer) => send(OPCODES[kind], fitting(clean(data), CONTROL_FRAME_BYTES)));
  receiver.on('conclude', (code: number, reason: Buffer) => {
    isClosed = true;
    const status = Buffer.from(code === NO_STATUS ? [] : [code >> 8, code & 0xff]);
    send(OPCODES.close, Buffer.concat([status, fitting(clean(reason), CONTROL_FRAME_BYTES - status.length)]));
  });
  return output;
}
