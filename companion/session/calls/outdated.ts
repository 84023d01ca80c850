import { SandporchError } from '../../protocol/errors';
import type { SessionEvent } from '../../protocol/events';
import { describePersonEdit, outdatesCalls } from '../../protocol/person-edits';
import type { Verb } from '../../verbs/verb';
import type { CallScope } from './services';

/**
 * The last event that an agent knew of when it chose the call that arrives now. The built-in agent's reply says so.
 * Any other agent learns of a takeover only from a dropped call, so it knows nothing past one that has dropped none.
 */
export function lastSeen(events: readonly SessionEvent[], isInReply: boolean): number {
  if (isInReply) {
    const reply = events.findLast((event) => event.kind === 'agent.reply');
    return reply?.seen ?? events.length;
  }
  const last = events.findLast(
    (event) =>
      (event.kind === 'control.returned' && outdatesCalls(event)) ||
      event.kind === 'agent.started' ||
      (event.kind === 'verb.finished' && event.detail?.dropped),
  );
  return last?.kind === 'control.returned' ? last.seq - 1 : events.length;
}

/** A call that was not run, because a person did something after the agent chose it. */
export class DroppedCall extends SandporchError {
  constructor(reason: string) {
    super('conflict', `Nothing was done: ${reason}`);
  }
}

/** Waits out a takeover, and then drops the call if a person or an update has changed files since the event `seen`. */
export async function dropIfEdited(
  { journal, authorship, context, isInReply }: CallScope,
  verb: Verb,
  seen: number,
): Promise<void> {
  do {
    await journal.until((state) => state.heldBy === undefined, context.signal);
    await authorship.catchUp(context.signal, verb.right === 'run' || verb.name === 'finish');
  } while (journal.state.heldBy !== undefined);
  if (journal.events.slice(seen).some((event) => event.kind === 'base.merged' && event.files.length > 0))
    throw new DroppedCall('the base branch was merged into your files after you chose this call. Choose again.');
  const edits = journal.events.slice(seen).filter(outdatesCalls);
  if (edits.length === 0) return;
  // The built-in agent reads of the edits in its conversation.
  const news = isInReply ? [] : edits.slice(-5).map(describePersonEdit);
  throw new DroppedCall(['the user changed files after you chose this call. Choose again.', ...news].join('\n\n'));
}

/** Drops the built-in agent's call if a message has come since the event `seen`, as one may while a call is held. */
export function dropIfMessaged({ journal, isInReply }: CallScope, seen: number): void {
  if (!isInReply || !journal.events.slice(seen).some((event) => event.kind === 'message' && event.intent === 'note')) {
    return;
  }
  throw new DroppedCall('the user sent a message after you chose this call. Read it, and choose again.');
}
