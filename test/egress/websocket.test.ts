import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { scrubbingFrames } from '../../companion/egress/proxy/websocket';

const redactions = [{ real: 'real-value', shown: 'a-longer-placeholder' }];
const frame = (first: number, text: string) => Buffer.from([first, text.length, ...Buffer.from(text, 'latin1')]);
const scrubbed = (chunks: Buffer[]) => buffer(Readable.from(chunks).pipe(scrubbingFrames(redactions)));

test('a secret is found across fragments, a ping between them and any cut in the stream', async () => {
  const bytes = Buffer.concat([frame(0x01, 'a real'), frame(0x89, 'real-value'), frame(0x80, '-value b')]);
  const expected = Buffer.concat([frame(0x89, 'a-longer-placeholder'), frame(0x81, 'a a-longer-placeholder b')]);
  for (let cut = 1; cut < bytes.length; cut++)
    expect(await scrubbed([bytes.subarray(0, cut), bytes.subarray(cut)])).toEqual(expected);
});

test('a close frame keeps its code, and loses a reason that no longer fits', async () => {
  expect(await scrubbed([frame(0x88, '\x03\xe8real-value')])).toEqual(frame(0x88, '\x03\xe8a-longer-placeholder'));
  expect(await scrubbed([frame(0x88, `\x03\xe8${'real-value'.repeat(12)}`)])).toEqual(frame(0x88, '\x03\xe8'));
  expect(await scrubbed([frame(0x88, '')])).toEqual(frame(0x88, ''));
});

test('a compressed frame that nobody asked for ends the stream', async () => {
  const stream = scrubbingFrames(redactions);
  stream.write(frame(0xc1, 'real-value'));
  expect(String(await once(stream, 'error'))).toContain('RSV1');
});
