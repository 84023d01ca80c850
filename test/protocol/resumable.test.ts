import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ResumableTransport } from '../../companion/protocol/link/resumable';
import type { TransportListener } from '../../companion/protocol/link/transport';

const tick = () => new Promise((resolve) => process.nextTick(resolve));

/** A wire whose messages wait until the test lets them through, and are lost when it is replaced. */
function wireBetween(ends: ResumableTransport[]) {
  const queues: (string | Buffer)[][] = [[], []];
  const listeners: TransportListener[] = [];
  ends.forEach((end, side) =>
    end.attach({
      listen: (listener) => (listeners[side] = listener),
      send: (data) => queues[side]!.push(data),
      close() {},
    }),
  );
  return (side: number) => queues[side]!.length > 0 && (listeners[1 - side]!.message(queues[side]!.shift()!), true);
}

test('every message arrives once and in order, wherever the wire is cut', async () => {
  const step = fc.tuple(fc.constantFrom('send', 'send', 'pass', 'pass', 'pass', 'cut'), fc.constantFrom(0, 1));
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 400, size: 'max' }), async (steps) => {
      const ends = [new ResumableTransport(), new ResumableTransport()];
      const [sent, got]: unknown[][][] = [
        [[], []],
        [[], []],
      ];
      ends.forEach((end, side) =>
        end.listen({ message: (data) => got![1 - side]!.push(data), closed: (why) => expect.fail(why) }),
      );
      let pass = wireBetween(ends);
      for (const [index, [action, side]] of steps.entries()) {
        const message = index % 2 ? `{${index}}` : Buffer.alloc(index % 100 ? 3 : 150_000, index);
        if (action === 'send') ends[side]!.send((sent![side]!.push(message), message));
        else if (action === 'pass') pass(side);
        else pass = wireBetween(ends);
        if (index % 3 === 0) await tick();
      }
      await tick();
      while (pass(0) || pass(1));
      for (const end of ends) end.close();
      expect(isDeepStrictEqual(got, sent)).toBe(true);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test.each([
  [Buffer.from([1, 0, 0, 0, 0, 0, 5]), 'it lost count of the frames'],
  [Buffer.from([1]), 'it sent a malformed frame'],
  ['text', 'it sent a malformed frame'],
])('the record %j ends it', (record, reason) => {
  const end = new ResumableTransport();
  const reasons: string[] = [];
  end.listen({ message() {}, closed: (why) => reasons.push(why) });
  end.attach({ listen: (listener) => listener.message(record), send() {}, close() {} });
  expect(reasons).toEqual([reason]);
});
