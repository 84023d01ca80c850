import { answerOrPlanWork, answerQuestion, type OpeningReply } from '../../agent';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Attachment, Upload } from '../../protocol/attachments';
import type { EventOf } from '../../protocol/events';
import { installedAgentOf } from '../../protocol/agent-choice';
import type { Options } from '../../protocol/options';
import type { Actor, Environment } from '../../protocol/shapes';
import { agentContextOf } from './agent-runner';
import { AttachmentStore } from './attachments';
import type { Session } from '../session';
import { requireModel } from '../lifecycle/opening';
import { applyPresentSettings } from './present-settings';

type Intent = EventOf<'message'>['intent'];

/** Delivers a person's message: as an answer, a note to a working agent, a question, or a task. */
export async function say(
  session: Session,
  by: Actor,
  {
    text,
    intent: asked,
    env,
    ...more
  }: { text: string; attachments?: Upload[]; intent?: Intent | 'auto'; env?: Environment },
): Promise<{ seq: number; intent: Intent | 'answer' }> {
  const { journal } = session;
  const attachments = new AttachmentStore(session.storage.dir).saveAll(more.attachments);
  if (asked === undefined && !attachments && session.ifOpen?.questions.tryAnswer(by, text)) {
    return { seq: journal.state.lastSeq, intent: 'answer' };
  }
  // An open session keeps the keys that it was started with, where this caller has none.
  if (env) session.env = session.ifOpen ? { ...env, ...session.env, ...keysIn(env) } : env;
  if (env && !session.ifOpen?.isAgentWorking)
    await session.settled().then(() => applyPresentSettings(session, session.env));
  const message = { by, text, attachments, mayResume: env !== undefined };
  const { options } = journal.state;
  const intent = asked && asked !== 'auto' ? asked : session.ifOpen?.isAgentWorking ? 'note' : intentAtRest(options);
  if (intent === 'task' || intent === 'note') return giveToAgent(session, message, intent);

  requireModel({ model: options.chatModel ?? options.model }, session.env);
  const { seq } = journal.emit({ kind: 'message', by, text, attachments, intent: 'question' });
  journal.flush();
  const context = agentContextOf(
    {
      shared: session.shared,
      journal,
      env: () => session.env,
      withSavedWorkspace: (use) => session.withWorkspace('checkpoint', use),
    },
    session.ifOpen,
  );
  const logFailure = (error: unknown): void => {
    if (!session.removed.aborted) journal.notice('error', `The message got no reply: ${messageOf(error)}`);
  };
  if (intent === 'question') {
    answerQuestion(context, text, session.removed).catch(logFailure);
    return { seq, intent };
  }
  try {
    const reply = await answerOrPlanWork(context, text, session.removed);
    if (!reply) return { seq, intent: 'question' };
    if ((journal.state.ended?.seq ?? 0) > seq) throw new SandporchError('ended', 'The session was closed meanwhile.');
    return await giveToAgent(session, message, 'task', { restates: seq, reply });
  } catch (error) {
    logFailure(error);
    throw error;
  }
}

/** `auto` leaves it to the model. Installed agents and advisers answer in a turn of their own, and a script cannot. */
function intentAtRest(options: Options): Intent | 'auto' {
  if (installedAgentOf(options)) return 'task';
  if (!options.model) return 'note';
  return options.adviceOnly || options.model.id.startsWith('scripted/') ? 'task' : 'auto';
}

/** A task for an agent that is already working becomes a note. */
async function giveToAgent(
  session: Session,
  { by, text, attachments, mayResume }: { by: Actor; text: string; attachments?: Attachment[]; mayResume: boolean },
  asked: 'task' | 'note',
  decided?: { restates: number; reply: OpeningReply },
): Promise<{ seq: number; intent: Intent }> {
  const { journal } = session;
  if (asked === 'task' && !session.ifOpen?.isAgentWorking) await session.settled();
  if (asked === 'task' && !session.ifOpen?.isAgentWorking) {
    requireModel(journal.state.options, session.env);
    if (mayResume) await session.resume(session.env);
  }
  const { open } = session;
  const intent = open.isAgentWorking ? 'note' : asked;
  const { seq } = journal.emit({ kind: 'message', by, text, attachments, intent, restates: decided?.restates });
  if (intent === 'task' && decided) journal.emit({ ...decided.reply, seen: seq });
  journal.flush();
  if (intent === 'task') open.startAgent();
  return { seq, intent };
}

function keysIn(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => name.endsWith('_API_KEY') && value));
}
