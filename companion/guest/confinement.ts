import { readFileSync, writeFileSync } from 'node:fs';
import type { sharedSystemMethods } from '../protocol/guest/shared-system';
import type { Handlers } from '../protocol/link/methods';
import { connectToLoopback } from '../protocol/link/relay';
import { relocate } from './relocate';

export const sharedSystemHandlers: Handlers<typeof sharedSystemMethods> = {
  'confinement.probe': async ({ readable, writable, port, pid }) => ({
    read: await succeeds(() => readFileSync(readable)),
    write: await succeeds(() => writeFileSync(writable, '')),
    connect: await succeeds(async () => (await connectToLoopback(port)).destroy()),
    // Processes ignore this signal unless they ask for it.
    signal: await succeeds(() => process.kill(pid, 'SIGURG')),
  }),
  'dependencies.relocate'({ folders, moves }) {
    relocate(folders, moves);
    return {};
  },
};

async function succeeds(attempt: () => unknown): Promise<boolean> {
  try {
    await attempt();
    return true;
  } catch {
    return false;
  }
}
