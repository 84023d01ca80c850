import { openHome } from '../client/home';
import type { Transport } from '../protocol/link/transport';
import { finishWrites } from '../system/shutdown';
import { claimHome } from './claim';
import { type Companion, createCompanion } from './companion';
import { serveMember, serveOwner } from './serve';
import { createListener } from './listener';

const IDLE_EXIT_MS = 60_000;
const IDLE_CHECK_MS = 5000;
/** Time for the last answers to leave. */
const LINGER_MS = 20;

async function main(): Promise<void> {
  const home = openHome(process.env);
  let accept = (transport: Transport): void => transport.close();
  const server = createListener((transport) => accept(transport));
  const claim = await claimHome(home, server);
  if (!claim) process.exit(0);

  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> =>
    (stopping ??= (async () => {
      claim.withdraw();
      await companion.loaded;
      companion.followers.closeAll();
      await Promise.all([companion.groups.closeAll(), companion.registry.closeAll(), companion.verifier.closeAll()]);
      companion.joined.closeAll();
      await companion.rooms.closeAll();
      const { spares } = companion.registry.shared;
      await spares.stop();
      await Promise.all([spares.trash.stop(), finishWrites()]);
      claim.release();
      setTimeout(() => process.exit(0), LINGER_MS);
    })());
  const companion: Companion = createCompanion(home, __dirname, {
    stop,
    serveMember: (...member) => serveMember(companion, ...member),
  });

  let clients = 0;
  let usedAt = performance.now();
  accept = (transport) => {
    if (stopping) return transport.close();
    clients++;
    void serveOwner(companion, transport).peer.closed.then(() => {
      clients--;
      usedAt = performance.now();
    });
  };
  setInterval(() => {
    const { registry, rooms, joined } = companion;
    if (
      clients > 0 ||
      companion.groups.isBusy ||
      companion.followers.isBusy ||
      registry.active.length > 0 ||
      rooms.isInUse ||
      joined.isAnyConnected
    )
      usedAt = performance.now();
    if (!claim.isIntact() || performance.now() - usedAt > IDLE_EXIT_MS) void stop();
  }, IDLE_CHECK_MS);
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => void stop());
  process.on('SIGHUP', () => undefined);
  await companion.loaded;
}

// One session's fault must not end the others. Nor may a full disk under the log.
process.on('uncaughtException', (error) => console.error(new Date().toISOString(), error));
process.stderr.on('error', () => undefined);

main().catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
