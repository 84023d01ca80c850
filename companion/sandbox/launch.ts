import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { SandporchError, toFailure } from '../protocol/errors';
import type { GuestFacts, GuestLink } from '../protocol/guest';
import { listSome } from '../protocol/list-some';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { Warning } from '../protocol/shapes';
import { removeTree } from '../system/remove';
import { homeOf } from './environment';
import { linkToGuest } from './guest-link';
import { makeHomeDir } from './layout';
import type { SandboxRecords } from './records';
import { describeLimits } from './limits';
import { crossesLink, isWithin, statOf } from './paths';
import { type ClosableLink, FAILED_RESTART, renewable } from './renewable-link';
import { sendCopy, sendHome } from './transfer';
import type { Backend, StartedSandbox, Restart, RunningHelper, Sandbox, SandboxSpec } from './types';

/** After the stream has ended, how long to wait for the engine to report why. */
const EXIT_REASON_MS = 5000;

type ConfigureStores = (helper: GuestLink) => Promise<void>;

/** The steps that all backends share: the handshake, sending the files, reporting a crash, and cleaning up. */
export async function launch(backend: Backend, spec: SandboxSpec, records: SandboxRecords): Promise<Sandbox> {
  spec.signal.throwIfAborted();
  const forget = async (): Promise<void> => {
    await removeTree(spec.scratchDir);
    await records.remove(spec.kind, spec.id);
  };
  let started: StartedSandbox;
  try {
    // An engine takes longest of all in a start, so it must not wait its turn behind the copying.
    records.add(spec.kind, spec.id);
    if (statOf(spec.scratchDir)) await removeTree(spec.scratchDir);
    mkdirSync(spec.scratchDir, { recursive: true, mode: 0o700 });
    // These can put a mount inside the project, whose mount point must be checked once the copy is complete.
    const mountsInCopy = !!spec.options.readOnly?.length || isWithin(homeOf(spec.clientEnv), spec.root);
    if (mountsInCopy) await spec.filled;
    started = await backend.start(spec);
  } catch (error) {
    await forget();
    throw error;
  }

  let onRestart: Parameters<Sandbox['onRestart']>[0] | undefined;
  const renew = (reason: string): Promise<ClosableLink | undefined> | undefined => {
    const restarted = onRestart && restart(started, spec, reason);
    // By the time that the listener's promise resolves, the link has been swapped.
    if (restarted) onRestart?.(restarted.then(afterSwap));
    return restarted?.then((done) => done?.link);
  };
  const { slowStart } = started;
  const link = linkToGuest(started.transport, slowStart ? { onSlowStart: () => spec.onProgress(slowStart) } : {});
  const guest = started.restart ? renewable(link, renew) : link;
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= Promise.resolve().then(async () => {
      await started.beforeStop?.();
      guest.close('it was stopped');
      await started.stop();
      await forget();
    });
    return stopping;
  };

  try {
    const facts = await handshake(guest, started, started, spec);
    await Promise.all([started.afterHandshake?.(guest), spec.filled]);
    const { ownCopy = false } = started;
    const leftOut = ownCopy ? await sendCopy(guest, spec) : [];
    if (!ownCopy) pointAlternates(spec.copyDir, started.objectDirs);
    const configureStores = await prepareHome(guest, facts, spec, started);
    await configureStores(guest);
    return {
      guest,
      facts,
      dir: started.config.dir,
      ownCopy,
      warnings: warningsOf(started, spec, leftOut),
      machine: started.machine,
      onRestart: (listener) => void (onRestart = listener),
      asRoot: (use) =>
        capabilitiesOf(spec.kind).root === 'always'
          ? use(guest)
          : asRoot(started, (root) => configureStores(root).then(() => use(root))),
      died: new Promise((resolve) => {
        void guest.closed.then(async (reason) => {
          if (!stopping) resolve(`${await causeOfEnd(started, reason)}.`);
        });
      }),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Fills the sandbox's home, and returns a function that tells a helper about the package stores in it. */
async function prepareHome(
  guest: GuestLink,
  facts: GuestFacts,
  spec: SandboxSpec,
  { config, ownCopy }: StartedSandbox,
): Promise<ConfigureStores> {
  const homeDir = config.isolated && makeHomeDir(spec);
  // Sending is slow, so nothing is sent for a program that the image lacks.
  const stores = (homeDir && (await spec.fillHome?.(homeDir, ownCopy ? facts.tools : undefined))) || [];
  if (homeDir && ownCopy) await sendHome(guest, homeDir, spec);
  const fixed = Object.keys(spec.options.env ?? {});
  return async (helper) => void (stores.length > 0 && (await helper.request('stores.use', { stores, fixed })));
}

async function restart(
  started: StartedSandbox,
  spec: SandboxSpec,
  reason: string,
): Promise<(Restart & { link: ClosableLink }) | undefined> {
  const restarted = await started.restart?.(reason);
  if (!restarted) return undefined;
  const link = linkToGuest(restarted.transport);
  await handshake(link, started, started, spec);
  return { ...restarted, link };
}

async function afterSwap(restarted: Restart | undefined): Promise<Restart> {
  if (!restarted) throw new SandporchError('sandbox', 'The sandbox died.');
  return setImmediate(restarted);
}

function warningsOf(
  { unenforced, ownCopy, warnings = [] }: StartedSandbox,
  { options }: SandboxSpec,
  leftOut: string[],
): Warning[] {
  const all = [...warnings];
  if (leftOut.length > 0) {
    const message = `This sandbox's disk cannot hold these names, so commands and checks do not see them: ${listSome(leftOut)}. They stay in the branch.`;
    all.push({ code: 'files-left-out', message });
  }
  if (unenforced.length > 0) {
    const message = `This sandbox cannot limit ${describeLimits(unenforced)} here. \`sandporch doctor\` says why.`;
    all.push({ code: 'limit-not-enforced', message });
  }
  if (ownCopy && options.readOnly?.length) {
    const message = `This sandbox cannot see ${options.readOnly.join(', ')}. Put what it needs of that in its image.`;
    all.push({ code: 'folder-not-shared', message });
  }
  return all;
}

async function handshake(
  guest: ClosableLink,
  helper: RunningHelper,
  started: StartedSandbox,
  { signal, options }: Partial<SandboxSpec> = {},
): Promise<GuestFacts> {
  const cancel = (): void => guest.close();
  signal?.addEventListener('abort', cancel);
  try {
    signal?.throwIfAborted();
    return await guest.request('configure', { ...started.config, processLimit: options?.limits?.processes });
  } catch (error) {
    if (signal?.aborted) throw new SandporchError('cancelled', 'Cancelled.');
    if (toFailure(error).code !== 'disconnected') throw error;
    const errorText = await causeOfEnd(helper, await guest.closed);
    throw (
      started.explainFailure?.(errorText) ??
      new SandporchError(
        'setup',
        `The sandbox did not start: ${errorText}. Run \`sandporch doctor\` to see what works here.`,
      )
    );
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

function causeOfEnd(helper: RunningHelper, linkReason: string): Promise<string> | string {
  const closedByHost = /stopped answering|malformed/.test(linkReason) || linkReason.startsWith(FAILED_RESTART);
  return closedByHost ? linkReason : Promise.race([helper.ended, sleep(EXIT_REASON_MS, linkReason, { ref: false })]);
}

async function asRoot<T>(started: StartedSandbox, use: (guest: GuestLink) => Promise<T>): Promise<T> {
  const helper = started.startRootHelper?.();
  if (!helper) {
    throw new SandporchError(
      'refused',
      'Root is not allowed in this sandbox. Install into the project or the home folder instead, or ask the owner ' +
        'to start a container session with "allowRoot": true in the settings.',
    );
  }
  const guest = linkToGuest(helper.transport);
  try {
    await handshake(guest, helper, started);
    return await use(guest);
  } finally {
    await guest.request('process.stopAll', {}).catch(() => undefined);
    guest.close();
    await helper.stop();
  }
}

/** Rewrites git's alternates file. In a sandbox the repository's path holds the copy, so its objects are elsewhere. */
function pointAlternates(copyDir: string, objectDirs: string[]): void {
  const file = join(copyDir, '.git/objects/info/alternates');
  // On a resume, an earlier sandbox may have replaced these folders with symlinks.
  if (objectDirs.length === 0 || crossesLink(copyDir, dirname(file)) || !statOf(dirname(file))?.isDirectory()) return;
  rmSync(file, { force: true, recursive: true });
  writeFileSync(file, objectDirs.map((dir) => `${dir}\n`).join(''), { flag: 'wx' });
}
