import { z } from 'zod';
import { Options } from '../options';
import { Report, Verification } from '../report';
import { ChannelId, Environment, InSession, Nothing, Seq, Warning } from '../shapes';

const Revision = z.string().trim().min(1).max(1000);

/** Proving work: a session's, or anybody's. */
export const proofMethods = {
  /** Proves `revision`, or with none the working tree, with no session. Lines of progress arrive on the channel. */
  'proof.verify': {
    params: z.object({
      dir: z.string(),
      revision: Revision.optional(),
      base: Revision.optional(),
      options: Options.default({}),
      env: Environment,
      channel: ChannelId.optional(),
    }),
    result: Verification,
  },
  /**
   * Proves a session's files as they are now, and reopens it for that if it has ended. If the user's branch has moved,
   * what is proven is the work merged into that.
   */
  'proof.repeat': { params: InSession.extend({ env: Environment }), result: Report },
  /** A person's word that the changed tests are right. `verdict` is the event that they saw, and fails if it is outdated. */
  'proof.accept': { params: InSession.extend({ verdict: Seq.optional() }), result: Report },
  /** What to know before applying or publishing: `not-verified` and `base-moved`. */
  'proof.caveats': { params: InSession, result: z.array(Warning) },
  /** Replaces the user's checks, or lets tests that were red before stay red. What is left out stays. */
  'session.setChecks': {
    params: InSession.extend(Options.pick({ checks: true, allowFailing: true }).shape),
    result: Nothing,
  },
};
