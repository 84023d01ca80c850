import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import type { GuestLink } from '../../protocol/guest';
import type { Transport } from '../../protocol/link/transport';
import { removeTree } from '../../system/remove';
import { linkToGuest } from '../guest-link';
import { sendCopy } from '../transfer';
import type { GuestSystem } from './guest-system';

/**
 * Runs a session's first steps before a snapshot is saved, so that a resumed machine has the helper's code
 * compiled, and the shell's files in memory. `scratchDir` is made and removed.
 */
export async function warmUp(
  system: GuestSystem,
  transport: Transport,
  scratchDir: string,
  signal: AbortSignal,
): Promise<void> {
  // Closing the stream would end the helper.
  const guest = linkToGuest({ ...transport, close: () => undefined });
  const { root, cleanUp } = system.warmUp;
  try {
    await mkdir(join(scratchDir, 'folder'), { recursive: true });
    await writeFile(join(scratchDir, 'folder/file'), 'text');
    const config = {
      root,
      dir: root,
      env: system.env(false),
      isolated: true,
      ...system.readying({}),
      processList: undefined,
    };
    await guest.request('configure', config, signal);
    await sendCopy(guest, { copyDir: scratchDir, onProgress: () => undefined, signal });
    await guest.request(
      'network.start',
      { placeholders: {}, certificates: [''], hostPorts: [], isMain: false },
      signal,
    );
    await onChannel(guest, (channel) => guest.request('changes.begin', { channel, skip: [], excludes: '' }, signal));
    for (const [interactive, command] of [
      [true, undefined],
      [false, cleanUp],
    ] as const) {
      const spec = { command, interactive, lasting: false, cols: 80, rows: 24 };
      await onChannel(guest, (channel) => guest.request('process.run', { ...spec, channel }, signal), 'exit\r');
    }
    await guest.request('changes.look', { full: false }, signal);
    await guest.request('endWarmUp', {}, signal);
  } finally {
    guest.close();
    await removeTree(scratchDir);
  }
}

async function onChannel(guest: GuestLink, ask: (channel: number) => Promise<unknown>, input?: string): Promise<void> {
  const channel = guest.openChannel().resume();
  await Promise.all([ask(channel.id), finished(channel.end(input))]);
}
