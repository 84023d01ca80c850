import { SandporchError } from '../protocol/errors';
import type { Update } from '../protocol/update';
import type { Client } from './connect';

/**
 * A session's log after `since`, then its new updates, in batches. It goes on past `session.ended`, since a session can be
 * resumed, and ends on `signal`, when the caller leaves the loop, or when the session is removed.
 */
export async function* follow(
  client: Client,
  session: string,
  since = 0,
  signal?: AbortSignal,
): AsyncGenerator<Update[]> {
  const channel = client.openChannel();
  const stop = (): void => void channel.destroy();
  signal?.addEventListener('abort', stop);
  try {
    await client.request('session.follow', { session, since, channel: channel.id }, signal);
    let partial = '';
    for await (const text of channel.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = (partial + text).split('\n');
      partial = lines.pop() ?? '';
      if (lines.length > 0) yield lines.map((line) => JSON.parse(line) as Update);
    }
  } catch (error) {
    if (signal?.aborted) return;
    throw client.isOpen ? error : new SandporchError('disconnected', `Lost the companion: ${await client.closed}.`);
  } finally {
    signal?.removeEventListener('abort', stop);
    stop();
  }
}
