import { SandporchError } from '../../protocol/errors';
import type { Handlers } from '../../protocol/link/methods';
import type { terminalMethods } from '../../protocol/methods/terminal';
import type { Terminals } from '../../terminal';
import type { Connection } from '../connection';

export function terminalHandlers(
  lookup: (session: string) => Promise<Terminals>,
  { remote, resizers }: Connection,
): Handlers<typeof terminalMethods> {
  return {
    async 'terminal.keys'({ session, terminal, ...typing }) {
      remote?.logTyping(terminal);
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
      const member = remote && { mayType: () => remote.isDriver, onKeys: () => remote.logTyping(terminal) };
      const viewer = lookup(session).then((terminals) => terminals.attach(terminal, { ...request, stream, member }));
      resizers.set(channel, async (size) => (await viewer).resize(size));
      stream.once('close', () => resizers.delete(channel));
      await viewer.catch((error: unknown) => {
        stream.destroy();
        throw error;
      });
      return {};
    },
    async 'terminal.resize'({ channel, ...size }, { signal }) {
      const resize = resizers.get(channel);
      if (!resize) throw new SandporchError('not-found', `Nothing is attached on channel ${channel}. Attach first.`);
      await resize(size, signal);
      return {};
    },
  };
}
