import { reviewHeading } from '../../companion/protocol/review-text';
import { notify } from '../notify';
import { cancellable } from '../progress';
import { pickModel } from '../start/models';
import { ANY, type Commands, onSession } from './command';
import { requireTrust } from '../trust';

/** A second model's review of a session's work. */
export const modelReviewCommands: Commands = {
  requestReview: onSession(ANY, async (services, status) => {
    requireTrust();
    const { session, name } = status;
    const model = await pickModel(services, (await services.feeds.stateOf(session))?.options.reviewModel);
    if (!model) return;
    const env = await services.keys.environment();
    const review = await cancellable(`Reviewing ${name}`, (signal) =>
      services.companion.request('review.run', { session, model, env }, signal),
    );
    if (!review || services.panels.isVisible(session)) return;
    notify('info', `${name}: ${reviewHeading(review)}.`, { Show: () => services.panels.show(status) });
  }),

  addressReview: onSession(ANY, async ({ companion, keys }, { session }) => {
    requireTrust();
    await companion.request('review.address', { session, env: await keys.environment() });
  }),
};
