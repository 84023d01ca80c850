import type { EventOf, SessionEvent } from '../../protocol/events';
import { effectiveEvents, type Verdict } from '../../protocol/state';
import { hasSameChecks } from '../../protocol/status';
import type { Journal } from '../journal';

function isTask(event: SessionEvent): event is EventOf<'message'> {
  return event.kind === 'message' && event.intent === 'task';
}

export function tasksGiven({ events }: Journal): string[] {
  return effectiveEvents(events)
    .filter(isTask)
    .map(({ text }) => text);
}

/**
 * The commit that the latest task's work is compared with: what an earlier task left, if no doubt hangs over that.
 * Undefined for the starting commit. Work that was refused is so judged again, and cannot pass as part of the base.
 */
export function settledCommit({ events, state }: Journal): string | undefined {
  const effective = effectiveEvents(events);
  const earlier = new Set(effective.slice(0, Math.max(0, effective.findLastIndex(isTask))).map(({ seq }) => seq));
  const isSound = ({ proof, outcome }: Verdict): boolean =>
    outcome === 'verified' || proof?.level === 'unproven' || proof?.accepted === true;
  return state.verdicts.findLast((one) => earlier.has(one.seq) && isSound(one) && hasSameChecks(one, state))?.commit;
}

/** The results that went back to the agent since it was last given a task, or last finished. */
export function refusedAttempts({ events }: Journal): Verdict[] {
  const effective = effectiveEvents(events);
  const start = effective.findLastIndex(
    (event) =>
      isTask(event) || event.kind === 'session.imported' || (event.kind === 'verification.finished' && event.accepted),
  );
  return effective.slice(start + 1).filter((event) => event.kind === 'verification.finished');
}
