import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import { decodeRecords, encodeRecords, type FileRecord } from '../../protocol/files/records';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Channel } from '../../protocol/link/channel';
import { withAnySignal } from '../../protocol/signals';

/** Makes the request that names the channel. */
type Ask = (channel: number, signal: AbortSignal) => Promise<unknown>;

/** Gives up on a guest that stays silent, as one does whose helper was paused. `onProgress` starts the wait anew. */
export async function withIdleTimeout<T>(
  work: (signal: AbortSignal, onProgress: () => void) => Promise<T>,
): Promise<T> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), LIMITS.guestSilenceSeconds * 1000);
  try {
    return await work(silence.signal, () => timer.refresh());
  } catch (error) {
    if (!silence.signal.aborted) throw error;
    throw new SandporchError(
      'sandbox',
      'The sandbox has stopped answering. Stop the session and resume it: its files are kept.',
    );
  } finally {
    clearTimeout(timer);
  }
}

export function receiveFiles(
  guest: GuestLink,
  ask: Ask,
  use: (record: FileRecord) => unknown,
  signal?: AbortSignal,
): Promise<void> {
  return exchange(guest, ask, signal, async (channel, onProgress) => {
    for await (const record of decodeRecords(channel.end())) {
      await use(record);
      onProgress();
    }
  });
}

export function sendFiles(
  guest: GuestLink,
  ask: Ask,
  records: Iterable<FileRecord> | AsyncIterable<FileRecord>,
): Promise<void> {
  return exchange(guest, ask, undefined, (channel, onProgress) =>
    pipeline(async function* () {
      for await (const bytes of encodeRecords(records)) {
        onProgress();
        yield bytes;
      }
    }, channel.resume()),
  );
}

function exchange(
  guest: GuestLink,
  ask: Ask,
  cancel: AbortSignal | undefined,
  transfer: (channel: Channel, onProgress: () => void) => Promise<void>,
): Promise<void> {
  return withIdleTimeout(async (silence, onProgress) => {
    const channel = guest.openChannel();
    const failed = new AbortController();
    const stop = (error: unknown): never => {
      failed.abort();
      throw error;
    };
    const [answer, stream] = await withAnySignal([silence, failed.signal, ...(cancel ? [cancel] : [])], (signal) => {
      signal.addEventListener('abort', () => channel.destroy());
      return Promise.allSettled([ask(channel.id, signal).catch(stop), transfer(channel, onProgress).catch(stop)]);
    });
    channel.destroy();
    cancel?.throwIfAborted();
    // One side's failure cuts the other short, which then has nothing to tell.
    if (stream.status === 'rejected' && (answer.status === 'fulfilled' || !isCutShort(stream.reason)))
      throw stream.reason;
    if (answer.status === 'rejected') throw answer.reason;
  });
}

function isCutShort(error: unknown): boolean {
  return ['ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_DESTROYED', 'disconnected'].includes(
    (error as { code?: string }).code ?? '',
  );
}
