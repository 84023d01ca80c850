import { installedAgentOf } from '../../protocol/agent-choice';
import { SandporchError } from '../../protocol/errors';
import type { SessionEvent } from '../../protocol/events';
import { effectiveEvents } from '../../protocol/effective-events';
import { VERB_TABLE } from '../../verbs';
import { describeTasks } from '../../verbs/tasks';
import type { Journal } from '../log/journal';

/** Throws unless the work may end now. `isInReply` says that a model chose the call together with others. */
export function passFinishGates({ state, events }: Journal, isInReply: boolean): void {
  const open = state.tasks.filter(({ status }) => status === 'pending' || status === 'in_progress');
  if (open.length > 0) {
    throw new SandporchError(
      'refused',
      `These tasks are still open:\n${describeTasks(open)}\nDo them, and mark each done, skipped or blocked with update_task.`,
    );
  }
  if (isInReply) refuseAfterFailedCall(events);
  // Advice may need no look at the project, and an installed agent looks with tools of its own.
  if (state.options.adviceOnly || installedAgentOf(state.options) || effectiveEvents(events).some(isWork)) return;
  throw new SandporchError('refused', 'Nothing has been run, read or written yet. Do the work, then call finish.');
}

/** A model that sends `finish` together with a call has not seen that call fail. */
export function refuseAfterFailedCall(events: readonly SessionEvent[]): void {
  const failed = events.slice(events.findLastIndex(({ kind }) => kind === 'agent.reply')).find(isFailedCall);
  if (failed?.kind !== 'verb.finished') return;
  throw new SandporchError(
    'refused',
    `Not finished: your ${failed.verb} call in this same reply failed. Read its result, then call finish again if the work is done.`,
  );
}

function isFailedCall(event: SessionEvent): boolean {
  if (event.kind !== 'verb.finished' || event.toolCallId === undefined) return false;
  return !event.ok || event.detail?.timedOut === true || Boolean(event.detail?.exitCode);
}

function isWork(event: SessionEvent): boolean {
  if (event.kind === 'checkpoint') return event.changed.length > 0;
  if (event.kind !== 'verb.finished' || !event.ok) return false;
  const verb = VERB_TABLE.get(event.verb)?.verb;
  return verb?.right !== 'talk' && !verb?.bookkeeping;
}
