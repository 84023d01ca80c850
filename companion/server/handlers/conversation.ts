import { checkModelChoice } from '../../agent';
import type { Handlers } from '../../protocol/link/methods';
import type { conversationMethods } from '../../protocol/methods/session';
import { hostGrantsOf } from '../../session/host-grants';
import { createVerbTable, VERB_TABLE } from '../../verbs';
import { AI_COMMAND } from '../../protocol/room';
import { say } from '../../session/conversation/messages';
import type { Companion } from '../companion';
import type { Connection } from '../connection';
import { sayInRoom } from '../../rooms/owner/chat';

export function conversationHandlers(
  { registry, rooms, attendance }: Companion,
  { by, remote, attendee }: Connection,
): Handlers<typeof conversationMethods> {
  return {
    'session.say'({ session: wanted, ...message }) {
      const session = registry.find(wanted);
      if (attendee.attendsAll || (!remote && !session.isActive)) attendance.claim(attendee, session.id);
      const room = rooms.get(session);
      return room || remote || AI_COMMAND.test(message.text)
        ? sayInRoom(session, room, remote, message)
        : say(session, by, message);
    },
    'session.answer': ({ session, id, answer }) => (registry.find(session).open.questions.answer(by, answer, id), {}),
    'session.setModel'({ session: wanted, role, model, env }) {
      const session = registry.find(wanted);
      const keys = { ...session.env, ...env };
      checkModelChoice(model, keys);
      session.env = keys;
      session.journal.emit({ kind: 'model.changed', role, model });
      return {};
    },
    'session.takeover': async ({ session }) => ({ command: await registry.find(session).open.takeover.take(by) }),
    'session.handback': async ({ session }) => (await registry.find(session).open.takeover.handBack(by), {}),
    async 'verb.list'({ session: wanted }, { signal }) {
      const session = wanted === undefined ? undefined : registry.find(wanted);
      await session?.ifOpen?.verbs.mcpServers.untilStarted(signal);
      const table =
        session?.ifOpen?.verbs.table ?? createVerbTable(() => (session ? hostGrantsOf(session).list() : []));
      return session ? table.offered(session.journal.state) : [...VERB_TABLE.values()].map(({ info }) => info);
    },
    async 'verb.call'({ session, verb, args, asAgent, channel }, { signal, acceptChannel }) {
      const input = channel === undefined ? undefined : acceptChannel(channel);
      const caller = { by: asAgent && by === 'owner' ? 'agent' : by, isAgent: asAgent, signal, input };
      const { result, text, image } = await registry.find(session).open.verbs.call({ verb, args }, caller);
      return { result: { ...result }, text, image };
    },
  };
}
