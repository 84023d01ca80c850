import { answerQuestion } from '../../agent';
import { messageOf } from '../../protocol/errors';
import type { EventOf } from '../../protocol/events';
import { intentOf } from '../../protocol/intent';
import { installedAgentOf } from '../../protocol/agent-choice';
import type { Actor, Environment } from '../../protocol/shapes';
import { agentContextOf } from './agent-runner';
import type { Session } from '../session';
import { requireModel } from '../lifecycle/opening';
import { applyPresentSettings } from './present-settings';

type Intent = EventOf<'message'>['intent'];

/** Delivers a person's message: as an answer, a note to a working agent, a question, or a task. */
export async function say(
  session: Session,
  by: Actor,
  { text, intent: asked, env }: { text: string; intent?: Intent; env?: Environment },
): Promise<{ seq: number; intent: Intent | 'answer' }> {
  const { journal } = session;
  if (asked === undefined && session.ifOpen?.questions.tryAnswer(by, text)) {
    return { seq: journal.state.lastSeq, intent: 'answer' };
  }
  const { options } = journal.state;
  // An installed agent answers questions as it does anything else: in a turn of its own.
  const whenIdle = installedAgentOf(options) ? 'task' : options.model ? intentOf(text) : 'note';
  let intent = asked ?? (session.ifOpen?.isAgentWorking ? 'note' : whenIdle);
  if (intent === 'task' && !session.ifOpen?.isAgentWorking) await session.settled();
  if (intent === 'task' && session.ifOpen?.isAgentWorking) intent = 'note';

  // An open session keeps the keys that it was started with, where this caller has none.
  if (env) session.env = session.ifOpen ? { ...env, ...session.env, ...keysIn(env) } : env;
  if (intent === 'question') requireModel({ model: options.chatModel ?? options.model }, session.env);
  if (intent === 'task') {
    requireModel(options, session.env);
    if (env) await applyPresentSettings(session, session.env);
    if (env) await session.resume(session.env);
  }
  const open = intent === 'question' ? session.ifOpen : session.open;
  const { seq } = journal.emit({ kind: 'message', by, text, intent });
  journal.flush();

  if (intent === 'task') open?.startAgent();
  if (intent === 'question') {
    const context = agentContextOf({ shared: session.shared, journal, env: () => session.env }, open);
    answerQuestion(context, text, session.removed).catch((error: unknown) => {
      if (!session.removed.aborted) journal.notice('error', `The question got no answer: ${messageOf(error)}`);
    });
  }
  return { seq, intent };
}

function keysIn(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => name.endsWith('_API_KEY') && value));
}
