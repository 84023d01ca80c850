import { randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors';
import { removeTree } from '../../system/remove';
import { linkToGuest } from '../guest-link';
import type { SandboxHost } from '../types';
import { Unavailable } from '../unavailable';
import { ConfinedHelper } from './confined-helper';
import { Grants } from './grants';
import { allowSystem } from './system';

const TRIAL_MS = 30_000;

/**
 * Starts an empty sandbox, probes it, and runs one command on a terminal. Apple does not document profiles and changes
 * what they need, so Seatbelt is only chosen on a system where this works.
 */
export async function tryOut(host: SandboxHost, sandboxExec: string): Promise<void> {
  await mkdir(host.cacheDir, { recursive: true, mode: 0o700 });
  const outsideDir = await realpath(await mkdtemp(join(host.cacheDir, 'seatbelt-trial-')));
  try {
    const root = join(outsideDir, 'home');
    await mkdir(root);
    const grants = new Grants(root, host.hiddenPaths);
    allowSystem(grants, host);
    const helper = await ConfinedHelper.start(host, {
      sandboxExec,
      id: randomUUID(),
      grants,
      outsideDir,
      morePorts: [],
    });
    await runOneCommand(helper, root).finally(() => helper.stop());
  } finally {
    await removeTree(outsideDir);
  }
}

async function runOneCommand(helper: ConfinedHelper, root: string): Promise<void> {
  const guest = linkToGuest(helper.process.transport);
  const signal = AbortSignal.timeout(TRIAL_MS);
  try {
    const env = { PATH: '/usr/bin:/bin', HOME: root };
    await guest.request('configure', { root, dir: root, env, isolated: true, ownProcesses: false }, signal);
    await helper.probe(guest);
    const { id: channel } = guest
      .openChannel()
      .on('error', () => undefined)
      .resume();
    const spec = { command: 'test -t 0 && : >made && ls made', interactive: true, lasting: false, cols: 80, rows: 24 };
    const { exitCode } = await guest.request('process.run', { ...spec, channel }, signal);
    if (exitCode !== 0) throw new Error(`a command in it exited with status ${exitCode}`);
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    throw explainFailure((await helper.process.endsWithin(500)) ? await helper.process.ended : messageOf(error));
  } finally {
    guest.close();
  }
}

export function explainFailure(errorText: string): Unavailable {
  return new Unavailable(
    `Seatbelt cannot make a sandbox here (${errorText}).`,
    /sandbox_apply/.test(errorText)
      ? 'It cannot start inside another sandbox. Run `sandporch companion stop`, and start again from an ordinary terminal.'
      : 'Use --sandbox container.',
  );
}
