import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { terminalMethods } from '../../protocol/methods/terminal';
import type { Terminals, Viewer } from '../../terminal';
import type { Seat } from '../../rooms/owner/seat';

/** Made once for each connection, since a viewer is known by that connection's channel. */
export function terminalHandlers(
  lookup: (session: string) => Promise<Terminals>,
  seat?: Seat,
): Handlers<typeof terminalMethods> {
  const viewers = new Map<number, Promise<Viewer>>();
  return {
    async 'terminal.keys'({ session, terminal, ...typing }) {
      seat?.noteTyping(terminal);
      await (await lookup(session)).type(terminal, typing);
      return {};
    },
    async 'terminal.screen'({ session, terminal, scrollback }) {
      return { text: await (await lookup(session)).screen(terminal, scrollback) };
    },
    async 'terminal.watch'({ session, terminal, ...request }, { signal }) {
      const reason = await (await lookup(session)).watch(terminal, request, signal);
      // A program that has exited is quiet for good.
      return { reason: reason === 'exited' ? 'idle' : reason };
    },
    async 'terminal.attach'({ session, terminal, channel, ...request }, call) {
      const stream = call.acceptChannel(channel);
      const member = seat && { mayType: () => seat.isDriver, onKeys: () => seat.noteTyping(terminal) };
      const viewer = lookup(session).then((terminals) => terminals.attach(terminal, { ...request, stream, member }));
      viewers.set(channel, viewer);
      stream.once('close', () => viewers.delete(channel));
      await viewer.catch((error: unknown) => {
        stream.destroy();
        throw error;
      });
      return {};
    },
    async 'terminal.resize'({ channel, cols, rows }) {
      const viewer = await viewers.get(channel);
      if (!viewer) throw new SandporchError('not-found', `Nothing is attached on channel ${channel}. Attach first.`);
      viewer.resize({ cols, rows });
      return {};
    },
  };
}
