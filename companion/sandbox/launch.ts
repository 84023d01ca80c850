import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { SandporchError, toFailure } from '../protocol/errors';
import type { GuestFacts, GuestLink } from '../protocol/guest';
import { capabilitiesOf } from '../protocol/sandboxes';
import type { Warning } from '../protocol/shapes';
import { removeTree } from '../system/remove';
import { homeOf } from './environment';
import { linkToGuest } from './guest-link';
import { makeHomeDir } from './layout';
import type { Ledger } from './ledger';
import { limitWords } from './limits';
import { crossesLink, isWithin, statOf } from './paths';
import { type ClosableLink, FAILED_RESTART, renewable } from './renewable-link';
import { sendCopy, sendHome } from './transfer';
import type { Backend, Isolation, Restart, RunningHelper, Sandbox, SandboxSpec } from './types';

/** After the stream has ended, how long the engine has to say why. */
const LAST_WORDS_MS = 5000;

type Briefing = (helper: GuestLink) => Promise<void>;

/** What is the same on every engine: the greeting, the cause of a death, and leaving nothing behind. */
export async function launch(backend: Backend, spec: SandboxSpec, ledger: Ledger): Promise<Sandbox> {
  spec.signal.throwIfAborted();
  const forget = async (): Promise<void> => {
    await removeTree(spec.scratchDir);
    await ledger.remove(spec.kind, spec.id);
  };
  let isolation: Isolation;
  try {
    await Promise.all([ledger.add(spec.kind, spec.id), removeTree(spec.scratchDir)]);
    await mkdir(spec.scratchDir, { recursive: true, mode: 0o700 });
    // These can put a mount inside the project, at a place that has to be looked at first.
    const mountsInCopy = !!spec.options.readOnly?.length || isWithin(homeOf(spec.clientEnv), spec.root);
    if (mountsInCopy) await spec.filled;
    isolation = await backend.start(spec);
  } catch (error) {
    await forget();
    throw error;
  }

  let onRestart: Parameters<Sandbox['onRestart']>[0] | undefined;
  const renew = (reason: string): Promise<ClosableLink | undefined> | undefined => {
    const restarted = onRestart && restart(isolation, spec, reason);
    // By the time that the listener's promise resolves, the link has been swapped.
    if (restarted) onRestart?.(restarted.then(afterSwap));
    return restarted?.then((done) => done?.link);
  };
  const { slowStart } = isolation;
  const link = linkToGuest(isolation.transport, slowStart ? { onSlowStart: () => spec.onProgress(slowStart) } : {});
  const guest = isolation.restart ? renewable(link, renew) : link;
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= Promise.resolve().then(async () => {
      await isolation.beforeStop?.();
      guest.close('it was stopped');
      await isolation.stop();
      await forget();
    });
    return stopping;
  };

  try {
    const facts = await greet(guest, isolation, isolation, spec);
    await Promise.all([isolation.settle?.(guest), spec.filled]);
    const { ownCopy = false } = isolation;
    await (ownCopy ? sendCopy(guest, spec) : pointAlternates(spec.copyDir, isolation.objectDirs));
    const brief = await furnishHome(guest, facts, spec, isolation);
    await brief(guest);
    return {
      guest,
      facts,
      dir: isolation.config.dir,
      ownCopy,
      warnings: warningsOf(isolation, spec),
      machine: isolation.machine,
      onRestart: (listener) => void (onRestart = listener),
      asRoot: (use) =>
        capabilitiesOf(spec.kind).root === 'always'
          ? use(guest)
          : asRoot(isolation, (root) => brief(root).then(() => use(root))),
      died: new Promise((resolve) => {
        void guest.closed.then(async (reason) => {
          if (!stopping) resolve(`${await causeOfEnd(isolation, reason)}.`);
        });
      }),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Gives what tells a helper of the package stores in that home. */
async function furnishHome(
  guest: GuestLink,
  facts: GuestFacts,
  spec: SandboxSpec,
  { config, ownCopy }: Isolation,
): Promise<Briefing> {
  const homeDir = config.isolated && makeHomeDir(spec);
  // Sending is slow, so nothing is sent for a program that the image lacks.
  const stores = (homeDir && (await spec.fillHome?.(homeDir, ownCopy ? facts.tools : undefined))) || [];
  if (homeDir && ownCopy) await sendHome(guest, homeDir, spec);
  const fixed = Object.keys(spec.options.env ?? {});
  return async (helper) => void (stores.length > 0 && (await helper.request('stores.use', { stores, fixed })));
}

async function restart(
  isolation: Isolation,
  spec: SandboxSpec,
  reason: string,
): Promise<(Restart & { link: ClosableLink }) | undefined> {
  const restarted = await isolation.restart?.(reason);
  if (!restarted) return undefined;
  const link = linkToGuest(restarted.transport);
  await greet(link, isolation, isolation, spec);
  return { ...restarted, link };
}

async function afterSwap(restarted: Restart | undefined): Promise<Restart> {
  if (!restarted) throw new SandporchError('sandbox', 'The sandbox died.');
  return setImmediate(restarted);
}

function warningsOf({ unenforced, ownCopy, warnings = [] }: Isolation, { options }: SandboxSpec): Warning[] {
  const all = [...warnings];
  if (unenforced.length > 0) {
    const message = `This sandbox cannot limit ${limitWords(unenforced)} here. \`sandporch doctor\` says why.`;
    all.push({ code: 'limit-not-enforced', message });
  }
  if (ownCopy && options.readOnly?.length) {
    const message = `This sandbox cannot see ${options.readOnly.join(', ')}. Put what it needs of that in its image.`;
    all.push({ code: 'folder-not-shared', message });
  }
  return all;
}

async function greet(
  guest: ClosableLink,
  helper: RunningHelper,
  isolation: Isolation,
  { signal, options }: Partial<SandboxSpec> = {},
): Promise<GuestFacts> {
  const cancel = (): void => guest.close();
  signal?.addEventListener('abort', cancel);
  try {
    signal?.throwIfAborted();
    return await guest.request('configure', { ...isolation.config, processLimit: options?.limits?.processes });
  } catch (error) {
    if (signal?.aborted) throw new SandporchError('cancelled', 'Cancelled.');
    if (toFailure(error).code !== 'disconnected') throw error;
    const said = await causeOfEnd(helper, await guest.closed);
    throw (
      isolation.explainFailure?.(said) ??
      new SandporchError(
        'setup',
        `The sandbox did not start: ${said}. Run \`sandporch doctor\` to see what works here.`,
      )
    );
  } finally {
    signal?.removeEventListener('abort', cancel);
  }
}

function causeOfEnd(helper: RunningHelper, linkReason: string): Promise<string> | string {
  const weHungUp = /stopped answering|malformed/.test(linkReason) || linkReason.startsWith(FAILED_RESTART);
  return weHungUp ? linkReason : Promise.race([helper.ended, sleep(LAST_WORDS_MS, linkReason, { ref: false })]);
}

async function asRoot<T>(isolation: Isolation, use: (guest: GuestLink) => Promise<T>): Promise<T> {
  const helper = isolation.startRootHelper?.();
  if (!helper) {
    throw new SandporchError(
      'refused',
      'Root is not allowed in this sandbox. Install into the project or the home folder instead, or ask the owner ' +
        'to start a container session with "allowRoot": true in the settings.',
    );
  }
  const guest = linkToGuest(helper.transport);
  try {
    await greet(guest, helper, isolation);
    return await use(guest);
  } finally {
    await guest.request('process.stopAll', {}).catch(() => undefined);
    guest.close();
    await helper.stop();
  }
}

/** The repository's own path leads to the copy in a sandbox, so its objects have to be borrowed from elsewhere. */
async function pointAlternates(copyDir: string, objectDirs: string[]): Promise<void> {
  const file = join(copyDir, '.git/objects/info/alternates');
  // On a resume, an earlier sandbox has had the copy.
  if (objectDirs.length === 0 || crossesLink(copyDir, dirname(file)) || !statOf(dirname(file))?.isDirectory()) return;
  await rm(file, { force: true, recursive: true });
  await writeFile(file, objectDirs.map((dir) => `${dir}\n`).join(''), { flag: 'wx' });
}
