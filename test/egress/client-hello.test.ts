import { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseClientHello } from '../../companion/egress/proxy/client-hello';

const hello = await new Promise<Buffer>((write) => {
  connect({ socket: new Duplex({ read() {}, write }), servername: 'a.test' });
});

test("a real client's name is read however its hello is split into records, and not before it is whole", () => {
  const record = (body: Buffer) => Buffer.concat([Buffer.of(22, 3, 1, body.length >> 8, body.length & 255), body]);
  const position = fc.integer({ min: 6, max: hello.length - 1 });
  fc.assert(
    fc.property(position, position, (split, cut) => {
      const bytes = Buffer.concat([record(hello.subarray(5, split)), record(hello.subarray(split))]);
      expect(parseClientHello(bytes)).toEqual({ names: ['a.test'] });
      expect(parseClientHello(bytes.subarray(0, cut))).toBe('incomplete');
    }),
    { seed: 4 },
  );
});

test('a damaged hello never throws, and other protocols name nobody', () => {
  fc.assert(
    fc.property(fc.nat(hello.length - 1), fc.nat(255), (at, value) => {
      expect(() => parseClientHello(Buffer.from(hello).fill(value, at, at + 1))).not.toThrow();
    }),
    { seed: 4, numRuns: 1000 },
  );
  expect(parseClientHello(Buffer.from('SSH-2.0-client\r\n'))).toEqual({ names: [] });
});
