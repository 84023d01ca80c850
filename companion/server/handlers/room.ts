import { parseInvitation } from '../../protocol/invitation';
import type { Handlers } from '../../protocol/link/methods';
import type { roomMethods } from '../../protocol/methods/room';
import type { Companion } from '../companion';
import type { Connection } from '../connection';
import { replyInRoom } from '../../rooms/owner/chat';
import type { Room } from '../../rooms/owner/room';

export function roomHandlers(
  { registry, rooms, joined }: Companion,
  { by, remote }: Connection,
): Handlers<typeof roomMethods> {
  const roomOf = (session: string): Room => rooms.require(registry.find(session));
  return {
    async 'room.share'({ session, expiresSeconds, password, ...where }) {
      const room = await rooms.open(registry.find(session), where);
      return { ...room.invite(expiresSeconds, password), relay: room.listener.relay.url };
    },
    'room.withdraw': ({ session, invite }) => ({
      withdrawn: roomOf(session).withdraw(invite === undefined ? undefined : parseInvitation(invite).secret),
    }),
    'room.close': async ({ session }) => (await rooms.close(roomOf(session).journal.state.session), {}),
    'room.grant': ({ session, member, role, root }) => roomOf(session).grant(member, role, root),
    'room.kick': ({ session, member }) => ({ member: roomOf(session).kick(member) }),
    'room.roster': ({ session }) => roomOf(session).roster(by),
    'room.typing': ({ session }) => (roomOf(session).markTyping(by, true), {}),
    'room.reply': (reply) => (replyInRoom(registry.find(reply.session), remote, reply), {}),
    async 'room.join'(request, { signal }) {
      const { session, name } = await joined.join(request, signal);
      return { session, name };
    },
  };
}
