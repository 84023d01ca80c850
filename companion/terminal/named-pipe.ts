import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { messageOf, SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';

/** Streams a client's bytes into a named pipe in the sandbox, for as long as `use` runs. */
export async function withNamedPipe<T>(guest: GuestLink, from: Duplex, use: (path: string) => Promise<T>): Promise<T> {
  const feed = guest.openChannel();
  const ended = guest.request('process.feed', { channel: feed.id }).then(() => 'the pipe was closed', messageOf);
  try {
    const printed = await Promise.race([once(feed, 'data'), ended]);
    if (typeof printed === 'string') {
      throw new SandporchError('failed', `The input cannot be passed on: ${printed}. Send it with "put" instead.`);
    }
    from.pipe(feed);
    return await use(String(printed[0]).trim());
  } finally {
    feed.destroy();
    from.destroy();
    await ended;
  }
}
