import { Report } from '../report';
import { Review } from '../review';
import { Environment, InSession, ModelChoice } from '../shapes';

/** A second model's opinion of a session's work. Both serve ended sessions too. */
export const reviewMethods = {
  /** `model` defaults to the session's `reviewModel`. */
  'review.run': { params: InSession.extend({ model: ModelChoice.optional(), env: Environment }), result: Review },
  /** Gives the latest review to the agent as a task, and waits until it has stopped. */
  'review.address': { params: InSession.extend({ env: Environment }), result: Report },
};
