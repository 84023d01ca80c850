import { SandporchError } from '../protocol/errors';
import { type GuestLink, type GuestMethods, guestMethods, type HostMethods, hostMethods } from '../protocol/guest';
import { describeIssues, dispatchTo, type Handlers, type Result } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import type { Transport } from '../protocol/link/transport';

/** An idle session always has a request open for its shell, so ping only after this many silent ticks. */
const QUIET_TICKS = 5;
const TICK_MS = 2000;
/** Counted in ticks and not by the clock, so that a laptop's sleep is not mistaken for a hang. */
const SILENT_TICKS = 20;
export const SLOW_START_MS = 30 * 60_000;

export interface LinkOptions {
  tickMs?: number;
  /** Allows SLOW_START_MS for the helper's first message, and is called once that is late. */
  onSlowStart?(): void;
}

/**
 * The host's end of a sandbox's stream. Everything that the guest sends is validated against its schema.
 * If the helper stops responding while a request is open, the link is closed.
 */
export function linkToGuest(
  transport: Transport,
  { tickMs = TICK_MS, onSlowStart }: LinkOptions = {},
): GuestLink & { close(reason?: string): void } {
  let isStarting = onSlowStart !== undefined;
  let awaited = 0;
  let silentTicks = 0;
  let watchdog: NodeJS.Timeout | undefined;
  const heeded: Transport = {
    listen: (listener) =>
      transport.listen({
        closed: listener.closed,
        message(data) {
          silentTicks = 0;
          isStarting = false;
          listener.message(data);
        },
      }),
    send: (data) => transport.send(data),
    sendParts: transport.sendParts?.bind(transport),
    close: () => transport.close(),
  };
  const peer = new Peer<GuestMethods>(heeded, { side: 'dialer', remoteName: 'the sandbox' });
  const handlers: Partial<Handlers<HostMethods>> = {};
  peer.serve(dispatchTo(handlers, hostMethods));

  function tick(): void {
    if (awaited === 0) watchdog = void clearInterval(watchdog);
    else if (transport.isInterrupted) silentTicks = 0;
    else if (++silentTicks > (isStarting ? SLOW_START_MS / TICK_MS : SILENT_TICKS)) peer.close('it stopped answering');
    else if (isStarting && silentTicks === QUIET_TICKS) onSlowStart?.();
    else if (!isStarting && silentTicks >= QUIET_TICKS) peer.request('ping', {}).catch(() => undefined);
  }

  return {
    async request(method, params, signal) {
      watchdog ??= setInterval(tick, tickMs).unref();
      awaited++;
      const answer = await peer.request(method, params, signal).finally(() => awaited--);
      const checked = guestMethods[method].result.safeParse(answer);
      if (checked.success) return checked.data as Result<GuestMethods, typeof method>;
      throw new SandporchError(
        'sandbox',
        `The sandbox's answer to ${method} is malformed: ${describeIssues(checked.error)}`,
      );
    },
    notify: (method, params) => peer.notify(method, params),
    openChannel: () => peer.openChannel(),
    handle: (more) => void Object.assign(handlers, more),
    closed: peer.closed,
    close: (reason) => peer.close(reason),
  };
}
