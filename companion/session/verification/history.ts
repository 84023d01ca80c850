import type { EventOf, SessionEvent } from '../../protocol/events';
import type { Proof } from '../../protocol/proof';
import { effectiveEvents } from '../../protocol/effective-events';
import type { Verdict } from '../../protocol/proof-state';
import { hasSameChecks } from '../../protocol/status';
import type { Journal } from '../log/journal';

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
  const before = effective.slice(0, Math.max(0, effective.findLastIndex(isTask)));
  // A rewind may have brought back a verdict that it also skipped.
  const earlier = new Set(before.map((event) => (event.kind === 'rewound' ? event.verdict : event.seq)));
  const isSound = ({ proof, outcome }: Verdict): boolean =>
    outcome === 'verified' || proof?.level === 'unproven' || proof?.accepted === true;
  return state.verdicts.findLast((one) => earlier.has(one.seq) && isSound(one) && hasSameChecks(one, state))?.commit;
}

/** Whether a person has accepted exactly these changes to the tests before. */
export function wereAccepted({ state }: Journal, proof: Proof): boolean {
  const alteredIn = ({ tests }: Proof): string =>
    JSON.stringify([tests.changed, tests.gone, tests.skipped], ['name', 'file', 'before', 'after']);
  const isSame = (earlier: Verdict): boolean =>
    earlier.proof?.accepted === true && earlier.tree === state.tree && alteredIn(earlier.proof) === alteredIn(proof);
  return proof.level === 'changed' && state.verdicts.some(isSame);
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

/** How many of those failed. One that went back only for its surviving mutants costs no try. */
export function failedAttempts(journal: Journal): number {
  return refusedAttempts(journal).filter(({ proof }) => !proof?.survivors?.length).length;
}
