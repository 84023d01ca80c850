import type { EventOf, SessionEvent } from './events';

export type Verdict = EventOf<'verification.finished'>;

export interface ProofState {
  verifying: boolean;
  /** What a commit would hold now. It is known only once a verification has started. */
  tree?: string;
  /** The latest verification since the last task was given, or the one that a rewind brought back. */
  verification?: Verdict;
  /** Every verification so far. */
  verdicts: Verdict[];
  /** The latest review, which may be of earlier files. */
  review?: EventOf<'review.finished'>;
  parentCheck?: string;
  /** The user's checks that name no program, each with what to say of it. */
  unusableChecks: { command: string; text: string }[];
}

export function proofChangeFrom(state: ProofState, event: SessionEvent): Partial<ProofState> | undefined {
  switch (event.kind) {
    case 'verification.started':
      return { verifying: true, tree: event.tree };
    case 'verification.finished':
      return { verifying: false, verification: event, verdicts: [...state.verdicts, event] };
    case 'verification.cancelled':
      return { verifying: false };
    case 'tests.accepted': {
      const accept = (one: Verdict): Verdict => (one.seq === event.verdict ? withTestsAccepted(one) : one);
      return { verification: state.verification && accept(state.verification), verdicts: state.verdicts.map(accept) };
    }
    case 'check.unusable': {
      const others = state.unusableChecks.filter(({ command }) => command !== event.command);
      return { unusableChecks: [...others, { command: event.command, text: event.text }] };
    }
    case 'review.finished':
      return { review: event };
    case 'checks.changed':
      return { unusableChecks: state.unusableChecks.filter(({ command }) => event.checks.includes(command)) };
    case 'message':
      return event.intent === 'task' ? { verification: undefined } : undefined;
    case 'checkpoint':
      return { tree: event.tree };
    case 'rewound':
      return { tree: event.tree, verification: state.verdicts.find(({ seq }) => seq === event.verdict) };
    case 'session.resumed':
      return { unusableChecks: [] };
    case 'session.ended':
      return { verifying: false };
    case 'session.imported':
      return { tree: undefined, verification: undefined, verdicts: [], review: undefined };
    default:
      return undefined;
  }
}

function withTestsAccepted(verdict: Verdict): Verdict {
  const { proof, outcomeIfAccepted: outcome } = verdict;
  return proof && outcome ? { ...verdict, outcome, proof: { ...proof, accepted: true } } : verdict;
}
