import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { GuestConfig, GuestFacts, GuestMethods, HostMethods } from '../protocol/guest';
import { dispatchTo, type Handlers } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import type { Transport } from '../protocol/link/transport';
import { agentHandlers } from './agent';
import { changeHandlers } from './changes';
import { sharedSystemHandlers } from './confinement';
import type { GuestContext, Platform } from './context';
import { fileHandlers } from './files';
import { networkHandlers } from './network';
import { processHandlers } from './processes';
import { recordingHandlers } from './proof';
import { storeHandlers } from './stores';

/** Answers the companion on its one stream, and exits when that ends. */
export function serveHost(transport: Transport, platform: Platform): void {
  const host = new Peer<HostMethods>(transport, { side: 'listener', remoteName: 'the companion' });
  const cleanUps: (() => void)[] = [];
  const cleanUp = (): void => cleanUps.splice(0).forEach((step) => step());
  process.on('exit', cleanUp);

  function configure(config: GuestConfig): GuestFacts {
    const privateDir = mkdtempSync(join(tmpdir(), '.porch-'));
    cleanUps.unshift(() => rmSync(privateDir, { recursive: true, force: true, maxRetries: 3 }));
    const context: GuestContext = {
      ...platform.adapt(config),
      ownNetwork: config.isolated && !config.ports,
      ownProcesses: config.ownProcesses ?? config.isolated,
      host,
      platform,
      privateDir,
      onExit: (step) => cleanUps.unshift(step),
    };
    if (config.prelude !== undefined) context.preludeDone = platform.runPrelude(context, config.prelude);
    // The first command reports it.
    context.preludeDone?.catch(() => undefined);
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
    return { ...platform.facts(context), rules: config.rules };
  }

  function awaitConfiguration(): void {
    host.serve(dispatchTo<Pick<GuestMethods, 'configure'>>({ configure }));
  }

  awaitConfiguration();
  void host.closed.then(() => process.exit(0));
}
