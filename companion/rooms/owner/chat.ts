import pLimit, { type LimitFunction } from 'p-limit';
import { answerQuestion } from '../../agent';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { EventBody, EventOf } from '../../protocol/events';
import { LIMITS } from '../../protocol/limits';
import type { Params, Result } from '../../protocol/link/methods';
import type { Methods } from '../../protocol/methods';
import { type AiRequest, type Member, mentionsIn, parseAi, SESSION_AGENT } from '../../protocol/room';
import { THE_OWNER } from '../../protocol/room-state';
import { workerOf } from '../../protocol/status';
import { agentContextOf } from '../../session/conversation/agent-runner';
import { say } from '../../session/conversation/messages';
import type { Journal } from '../../session/log/journal';
import { requireModel } from '../../session/lifecycle/opening';
import type { Session } from '../../session/session';
import { isAnswered, unansweredBy } from '../ai-requests';
import type { Room } from './room';
import type { RemoteMember } from './remote-member';

type Message = Omit<Params<Methods, 'session.say'>, 'session'>;
type Said = Result<Methods, 'session.say'>;
type Chat = Omit<EventOf<'chat'>, 'seq' | 'time' | 'kind'>;
type Ask = NonNullable<Chat['ask']>;

/** Answers take turns, since each streams to the same place. */
const answering = new WeakMap<Journal, LimitFunction>();

/** What an agent is asked, when it may only talk. */
export function questionOf({ intent, text }: Ask): string {
  return intent === 'question' ? text : `You may not do this task, so advise on how to do it: ${text}`;
}

/** Delivers a message in a room, or an `/ai` command outside one. With no `remote`, it is the owner's. */
export async function sayInRoom(
  session: Session,
  room: Room | undefined,
  remote: RemoteMember | undefined,
  message: Message,
): Promise<Said> {
  const { journal } = session;
  const speaker = remote?.member ?? THE_OWNER;
  const { name: by } = speaker;
  const { text, env, attachments } = message;
  const agents = agentsOf(session, room);
  const ai =
    parseAi(text, agents) ??
    (remote && message.intent && message.intent !== 'note'
      ? { intent: message.intent === 'auto' ? 'task' : message.intent, text }
      : undefined);
  if (!ai && !remote && message.intent) return say(session, by, message);

  if (text.length > LIMITS.chatChars)
    throw new SandporchError('too-large', `A message in a room holds at most ${LIMITS.chatChars} characters.`);
  if (remote && !remote.chats.take())
    throw new SandporchError('too-large', 'That is too many messages. Wait a second.');
  room?.markTyping(by, false);
  const mentions = mentionsIn(text, room?.members ?? []);
  const chat = (more: Partial<Chat> = {}): number => {
    if (attachments?.length)
      throw new SandporchError('refused', "A room's chat takes no files. Attach them to a task: /ai !TASK");
    const event = {
      by,
      text,
      agent: speaker.agent || undefined,
      mentions: mentions.length > 0 ? mentions : undefined,
      ...more,
    };
    const { seq } = journal.emit({ kind: 'chat', ...event });
    journal.flush();
    return seq;
  };

  // Nothing that an agent says sets another going, so no two can keep each other talking.
  if (speaker.agent) return { seq: chat({ replyTo: unansweredBy(journal, by) }), intent: 'chat' };
  const mayDrive = speaker.role !== 'viewer';
  if (!ai) {
    // While the agent waits on a question, words could pass for the answer, which only `session.answer` gives.
    const isForPeople = mentions.length > 0 || /^\s*@/.test(text) || journal.state.questions.length > 0;
    const steers = mayDrive && !isForPeople && session.ifOpen?.isAgentWorking;
    return steers ? say(session, by, { text, env, attachments, intent: 'note' }) : { seq: chat(), intent: 'chat' };
  }
  if ('show' in ai) {
    const seq = chat();
    journal.emit({ kind: 'chat', by: 'sandporch', text: describeAgents(agents, ai), replyTo: seq });
    return { seq, intent: 'question' };
  }

  const agent = agents.find(({ name }) => name === (ai.agent ?? agents[0]?.name));
  if (!agent)
    throw new SandporchError('not-found', 'There is no agent here. The owner can set a model, or a member bring one.');
  const intent = ai.intent === 'task' && !(mayDrive && agent.role !== 'viewer') ? 'advice' : ai.intent;
  if (intent === 'task' && agent.name === SESSION_AGENT)
    return say(session, by, { text: ai.text, env, attachments, intent });
  if (intent === 'task' && journal.state.ended)
    throw new SandporchError('ended', 'The session has ended, so no task can be done. Its owner can resume it.');
  if (remote && !remote.questions.take())
    throw new SandporchError('too-large', 'That is too many questions. Wait a little.');
  const ask: Ask = { agent: agent.name, intent, text: ai.text };
  if (agent.name === SESSION_AGENT) {
    const { chatModel, model } = journal.state.options;
    requireModel({ model: chatModel ?? model }, session.env);
    const seq = chat({ ask });
    const lock = answering.get(journal) ?? pLimit(1);
    answering.set(journal, lock);
    void lock(() => answer(session, seq, ask));
    return { seq, intent: 'question' };
  }
  if (!room?.roster(by).members.some(({ name, online }) => name === agent.name && online)) {
    throw new SandporchError('refused', `${agent.name} is offline. Ask again when it is back.`);
  }
  // An installed agent answers when it pleases, so nobody should wait for it.
  return { seq: chat({ ask }), intent: intent === 'task' ? 'task' : agent.model ? 'question' : 'chat' };
}

/** A member's agent answers what it was asked, and only that, once. */
export function replyInRoom(
  { journal }: Session,
  remote: RemoteMember | undefined,
  { to, text, stage }: Params<Methods, 'room.reply'>,
): void {
  const asked = journal.events[to - 1];
  const isOpen = asked?.kind === 'chat' && remote && asked.ask?.agent === remote.name && !isAnswered(journal, to);
  if (!isOpen) throw new SandporchError('refused', `Message ${to} waits for no answer from you.`);
  if (stage !== 'more')
    journal.emit({
      kind: 'chat',
      by: remote.name,
      agent: true,
      text,
      replyTo: to,
      failed: stage === 'failed' || undefined,
    });
  else if (journal.live.answer.length < LIMITS.messageChars) journal.show({ live: 'answer', text });
}

/** The session's own comes first. */
function agentsOf({ journal: { state } }: Session, room: Room | undefined): Member[] {
  const model = workerOf(state) ?? state.options.chatModel?.id;
  const own: Member[] = model ? [{ name: SESSION_AGENT, role: 'driver', root: false, agent: true, model }] : [];
  return [...own, ...(room?.members.filter(({ agent }) => agent) ?? [])];
}

function describeAgents(agents: Member[], { show }: Extract<AiRequest, { show: string }>): string {
  const lines = agents.map(
    ({ name, role, model = 'its own' }) =>
      `- ${name}: ${show === 'models' ? model : role === 'viewer' ? 'answers and advises' : 'can do tasks'}`,
  );
  return lines.join('\n') || 'There is no agent here.';
}

async function answer(session: Session, replyTo: number, ask: Ask): Promise<void> {
  const { journal } = session;
  const reply = (more: Pick<Chat, 'text' | 'usage' | 'failed'>): void => {
    if (!session.removed.aborted) journal.emit({ kind: 'chat', by: SESSION_AGENT, agent: true, replyTo, ...more });
  };
  const context = agentContextOf({ shared: session.shared, journal, env: () => session.env }, session.ifOpen);
  // As an `agent.answer`, it would reach the working agent's conversation.
  const emit = (event: EventBody): void =>
    event.kind === 'agent.answer' ? reply({ text: event.text, usage: event.usage }) : context.emit(event);
  await answerQuestion({ ...context, emit }, questionOf(ask), session.removed).catch((error: unknown) =>
    reply({ text: messageOf(error), failed: true }),
  );
}
