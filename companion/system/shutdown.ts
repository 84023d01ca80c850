import { SandporchError } from '../protocol/errors';

// Exiting is the whole process's business, so this state is too.
const running = new Set<Promise<unknown>>();
let isStopping = false;

/** Runs work that writes to the user's folders. A companion that is stopping waits for it, and starts no more. */
export async function withoutInterruption<T>(work: () => Promise<T>): Promise<T> {
  if (isStopping) throw new SandporchError('refused', 'The companion is stopping, so nothing was written. Try again.');
  const done = work();
  running.add(done);
  return done.finally(() => running.delete(done));
}

/** Called last before the process exits. */
export async function finishWrites(): Promise<void> {
  isStopping = true;
  await Promise.allSettled(running);
}
