import { readFileSync } from 'node:fs';
import { dial, type Home } from '../client';
import { errnoOf, SandporchError, toFailure } from '../protocol/errors';
import { PROTOCOL_VERSION } from '../protocol/version';

const EXIT_WAIT_MS = 30_000;
const EXIT_POLL_MS = 10;

/** Stops a home's companion and waits until it has exited. Gives nothing if none was running. */
export async function stopCompanion(home: Home): Promise<{ pid: number | null } | undefined> {
  const client = await dial(home);
  if (!client) return undefined;
  // A companion of another version refuses the handshake, but can still be stopped.
  const pid = (await client.request('hello', { protocol: PROTOCOL_VERSION }).catch(() => undefined))?.pid ?? null;
  await client.request('companion.stop', {}).catch((error: unknown) => {
    if (toFailure(error).code !== 'disconnected') throw error;
  });
  await client.closed;
  const deadline = Date.now() + EXIT_WAIT_MS;
  while (pid !== null && isAlive(pid)) {
    if (Date.now() > deadline) throw new SandporchError('failed', `The companion has not exited. End it: kill ${pid}`);
    await new Promise((wake) => setTimeout(wake, EXIT_POLL_MS));
  }
  return { pid };
}

export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    // In a container with no init, a process that has exited stays as a zombie.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    return errnoOf(error) === 'EPERM';
  }
}
