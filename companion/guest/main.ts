// The guest helper: the one program that runs inside every sandbox. It speaks to the companion on one stream, and
// exits when that ends.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { GuestConfig, GuestFacts, GuestMethods, HostMethods } from '../protocol/guest';
import { POD_FLAG } from '../protocol/guest/pod';
import { dispatchTo, type Handlers } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import { withoutOwnNodeEnv } from '../protocol/own-node';
import { layOver } from '../protocol/variables';
import { agentHandlers } from './agent';
import { changeHandlers } from './changes';
import { sharedSystemHandlers } from './confinement';
import type { GuestContext } from './context';
import { gatherFacts } from './facts';
import { fileHandlers } from './files';
import { networkHandlers } from './network';
import { processHandlers } from './processes';
import { recordingHandlers } from './proof';
import { storeHandlers } from './stores';
import { streamToHost } from './stream';

const isInPod = process.argv.includes(POD_FLAG);
// An agent's `pkill node` must miss the helper.
process.title = 'porch-helper';

const host = new Peer<HostMethods>(streamToHost(isInPod), {
  side: 'listener',
  remoteName: 'the companion',
});

const cleanUps: (() => void)[] = [];
const cleanUp = (): void => cleanUps.splice(0).forEach((step) => step());
process.on('exit', cleanUp);

/** Restores, for commands, the image's variables that the launcher hid from the helper's own Node. */
function inheritedEnvironment(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(withoutOwnNodeEnv(process.env)).map(([name, value]) => [name.replace(/^PORCH_ASIDE_/, ''), value]),
  );
}

function runPrelude(script: string, root: string): Promise<void> {
  mkdirSync(root, { recursive: true });
  const done = promisify(execFile)('/bin/sh', ['-ec', script]).then(() => undefined);
  // The first command reports it.
  done.catch(() => undefined);
  return done;
}

function configure(config: GuestConfig): GuestFacts {
  const privateDir = mkdtempSync(join(tmpdir(), '.porch-'));
  cleanUps.unshift(() => rmSync(privateDir, { recursive: true, force: true }));
  const context: GuestContext = {
    ...config,
    ownNetwork: config.isolated && !config.ports,
    ownProcesses: config.ownProcesses ?? config.isolated,
    env: layOver(inheritedEnvironment(), config.env),
    host,
    privateDir,
    preludeDone: config.prelude === undefined ? undefined : runPrelude(config.prelude, config.root),
    onExit: (step) => cleanUps.unshift(step),
  };
  const handlers: Handlers<Omit<GuestMethods, 'configure'>> = {
    ping: () => ({}),
    async endWarmUp(nothing, call) {
      await handlers['process.stopAll'](nothing, call);
      cleanUp();
      awaitConfiguration();
      return {};
    },
    ...processHandlers(context),
    ...fileHandlers(context),
    ...changeHandlers(context),
    ...networkHandlers(context),
    ...agentHandlers(context),
    ...storeHandlers(context),
    ...recordingHandlers(context),
    ...sharedSystemHandlers,
  };
  host.serve(dispatchTo<Omit<GuestMethods, 'configure'>>(handlers));
  return { ...gatherFacts(context.env), rules: config.rules };
}

function awaitConfiguration(): void {
  host.serve(dispatchTo<Pick<GuestMethods, 'configure'>>({ configure }));
}

awaitConfiguration();
void host.closed.then(() => process.exit(0));
