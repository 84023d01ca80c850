import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { SandporchError } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import { shellWord } from '../protocol/shell';

/**
 * The loop lets a program open /dev/stdin again after the input has ended: opening a named pipe waits for a writer.
 */
const FEED = `dir=$(mktemp -d) && mkfifo "$dir/in" && echo "$dir" || exit
cat > "$dir/in"
while sleep 0.1 && [ -p "$dir/in" ]; do : > "$dir/in"; done`;

/** Streams a client's bytes into a named pipe in the sandbox, for as long as `use` runs. */
export async function withNamedPipe<T>(guest: GuestLink, from: Duplex, use: (path: string) => Promise<T>): Promise<T> {
  const feed = guest.openChannel();
  const ended = guest.request('process.pipe', { command: FEED, channel: feed.id }).then(({ errors }) => {
    throw new SandporchError('failed', `The input cannot be passed on: ${errors.trim()}. Send it with "put" instead.`);
  });
  let dir: string | undefined;
  try {
    const [printed] = (await Promise.race([once(feed, 'data'), ended])) as [Buffer];
    dir = printed.toString().trim();
    from.pipe(feed);
    return await use(`${dir}/in`);
  } finally {
    feed.destroy();
    from.destroy();
    if (dir) {
      const channel = guest.openChannel().end().resume();
      await guest
        .request('process.pipe', { command: `rm -r ${shellWord(dir)}`, channel: channel.id })
        .catch(() => undefined);
      channel.destroy();
    }
  }
}
