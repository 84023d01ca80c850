import pLimit from 'p-limit';
import { answerQuestion, runAgent } from '../../agent';
import type { AgentContext, EditorWindows } from '../../agent/types';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { EventOf } from '../../protocol/events';
import { VerbDetail } from '../../protocol/events/session';
import { LIMITS } from '../../protocol/limits';
import type { VerbInfo } from '../../protocol/methods/session';
import type { Environment, ModelChoice } from '../../protocol/shapes';
import type { SessionState } from '../../protocol/state';
import { TokenBucket } from '../token-bucket';
import { type Journal, journalInMemory } from '../../session/log/journal';
import { refuseAfterFailedCall } from '../../session/verification/finish-gates';
import { isAnswered } from '../ai-requests';
import { questionOf } from '../owner/chat';
import type { Membership } from './membership';
import type { Created } from './mirror';
import { minimumRoleFor } from '../rights';

/** The owner decides who may ask, but the key that pays is the member's. */
const ASKS_PER_SECOND = 1 / 10;

interface Own {
  model: ModelChoice;
  env(): Environment;
  editors: EditorWindows;
}

type Asked = EventOf<'chat'> & { ask: NonNullable<EventOf<'chat'>['ask']> };

/** Answers what the room asks of a member's agent, on the member's machine. Its model and key never leave there. */
export function runOwnAgent(membership: Membership, own: Own): void {
  const { journal, member, owner, removed } = membership;
  const asks = new TokenBucket(2 * LIMITS.questionBurst, ASKS_PER_SECOND);
  const lock = pLimit(1);
  journal.listen((update) => {
    if (!('seq' in update) || update.kind !== 'chat' || update.ask?.agent !== member) return;
    const reply = (stage: 'more' | 'done' | 'failed', text: string): Promise<unknown> =>
      owner.request('room.reply', { to: update.seq, stage, text: text.slice(0, LIMITS.messageChars) }, removed);
    void lock(async () => {
      const { arrivedAt = 0 } = owner;
      // The log comes in pieces, and an earlier companion's answer may be in a later one.
      await journal.until(({ lastSeq }) => lastSeq >= arrivedAt, removed).catch(() => undefined);
      if (removed.aborted) return;
      const joinedAt = journal.events.findLast((event) => event.kind === 'member.joined' && event.member === member);
      if (isAnswered(journal, update.seq) || update.seq < (joinedAt?.seq ?? 0)) return;
      const asked = update as Asked;
      const more = (text: string): void => void reply('more', text).catch(() => undefined);
      try {
        // Its conversation is gone, so it would run again what it had already run.
        if (asked.ask.intent === 'task' && asked.seq <= arrivedAt)
          throw new SandporchError('failed', 'I was interrupted, and may have done part of this. Ask again to go on.');
        if (!asks.take()) throw new SandporchError('too-large', 'I have been asked too much. Wait a little.');
        await reply(
          'done',
          await (asked.ask.intent === 'task' ? work(membership, own, asked) : answer(membership, own, asked, more)),
        );
      } catch (error) {
        await reply('failed', messageOf(error)).catch(() => undefined);
      }
    });
  });
}

/** The options are the member's alone: one of the owner's could send the member's key to the owner's server. */
function agentContextOf(journal: Journal, { model, env, editors }: Own): AgentContext {
  const withOwnOptions = (state: SessionState): SessionState => ({ ...state, options: { model } });
  return {
    state: () => withOwnOptions(journal.state),
    events: () => journal.events,
    until: (condition, signal) => journal.until((state) => condition(withOwnOptions(state)), signal),
    emit: () => undefined,
    show: () => undefined,
    env,
    editors,
    facts: () => ({ dir: '.', network: '' }),
    verbs: () => [],
    call: async () => ({ ok: false, text: 'You may not run anything now.', finished: false }),
  };
}

async function answer(
  { journal, removed }: Membership,
  own: Own,
  { ask }: Asked,
  more: (text: string) => void,
): Promise<string> {
  let whole = '';
  const context: AgentContext = {
    ...agentContextOf(journal, own),
    emit: (event) => void (event.kind === 'agent.answer' && (whole = event.text)),
    show: (live) => void (live.live === 'answer' && more(live.text)),
  };
  await answerQuestion(context, questionOf(ask), removed);
  return whole;
}

/** Its conversation stays here. The room sees its verbs, under its name, and its summary. */
async function work(membership: Membership, own: Own, { ask, by }: Asked): Promise<string> {
  const { owner, removed } = membership;
  const journal = journalInMemory({ ...(membership.journal.events[0] as Created), options: { model: own.model } });
  const verbs: VerbInfo[] = (await owner.request('verb.list', {}, removed)).filter(
    ({ name }) => minimumRoleFor('verb.call', { verb: name }) !== 'owner',
  );
  let summary = '';
  const call: AgentContext['call'] = async ({ id, verb, args }, signal) => {
    const { seq } = journal.emit({ kind: 'verb.started', by: 'agent', verb, args });
    const { result, text, image } = await Promise.resolve()
      .then(() => verb === 'finish' && refuseAfterFailedCall(journal.events))
      .then(() => owner.request('verb.call', { verb, args }, signal))
      .catch((error: unknown) => ({ result: undefined, text: messageOf(error), image: undefined }));
    await membership.catchUp(signal);
    if (membership.status.room?.role !== 'driver')
      throw new SandporchError('refused', 'I am no longer a driver, so I stopped.');
    const ok = result !== undefined;
    if (!ok && membership.journal.state.ended)
      throw new SandporchError('ended', 'The session has ended, so I stopped.');
    journal.emit({ kind: 'tasks.changed', tasks: membership.journal.state.tasks });
    journal.emit({
      kind: 'verb.finished',
      call: seq,
      by: 'agent',
      verb,
      ok,
      text,
      detail: VerbDetail.safeParse(result).data,
      durationMs: 0,
      toolCallId: id,
    });
    const finished = verb === 'finish' && result?.accepted === true;
    if (finished) summary = String(result.summary);
    return { ok, text, image, finished };
  };
  journal.emit({ kind: 'session.ready', startCommit: '' });
  journal.emit({ kind: 'message', by, text: ask.text, intent: 'task' });
  journal.emit({ kind: 'agent.started', model: own.model.id });
  const { reason, text } = await runAgent(
    { ...agentContextOf(journal, own), emit: journal.emit, verbs: () => verbs, call },
    removed,
  );
  if (reason === 'finished') return summary;
  throw new SandporchError('failed', text ?? 'I stopped before the task was done.');
}
