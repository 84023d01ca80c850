import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Peer } from '../../companion/protocol/link/peer';
import { streamTransport } from '../../companion/protocol/link/transport';
import { type LinkOptions, linkToGuest } from '../../companion/sandbox/guest-link';

function wire(options?: LinkOptions) {
  const [toHost, toGuest] = [new PassThrough(), new PassThrough()];
  return {
    toHost,
    link: linkToGuest(streamTransport(toHost, toGuest), options),
    far: streamTransport(toGuest, toHost),
  };
}

test('an answer that does not fit its schema is not believed', async () => {
  const { link, far } = wire();
  new Peer(far, { side: 'listener', remoteName: 'the companion' }).serve(() => ({ system: 7 }));
  const config = { root: '/', dir: '/', env: {}, isolated: true };
  await expect(link.request('configure', config)).rejects.toThrow(/answer to configure is malformed/);
  link.close();
});

test('a helper that has stopped answering loses its link', async () => {
  const { link } = wire({ tickMs: 1 });
  await expect(link.request('ping', {})).rejects.toThrow(/stopped answering/);
});

test('an engine may take minutes to start the helper, which then has no more time than any other', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const onSlowStart = vi.fn();
  const { link, far } = wire({ onSlowStart });
  const first = link.request('ping', {});
  await vi.advanceTimersByTimeAsync(10 * 60_000);
  expect(onSlowStart).toHaveBeenCalledOnce();
  const answers = [{}];
  new Peer(far, { side: 'listener', remoteName: 'the companion' }).serve(() => answers.pop() ?? new Promise(() => {}));
  expect(await first).toEqual({});
  const second = expect(link.request('ping', {})).rejects.toThrow(/stopped answering/);
  await vi.advanceTimersByTimeAsync(60_000);
  await second;
});

test('text on the stream ends the link', async () => {
  const { link, toHost } = wire();
  toHost.write('Welcome to this image!\n'.repeat(10));
  expect(await link.closed).toMatch(/malformed/);
});
