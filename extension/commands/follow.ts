import { whileShowing } from '../notify';
import { requireTrust } from '../trust';
import { ANY, type Commands, onSession } from './command';

export const followCommands: Commands = {
  follow: onSession(ANY, async ({ companion, keys }, { session }) => {
    requireTrust();
    const request = { session, env: await keys.environment() };
    await whileShowing('Reading the pull request', companion.request('pullRequest.follow', request));
  }),

  unfollow: onSession(
    { fits: ({ following }) => following === true, none: 'No pull request is being followed.' },
    ({ companion }, { session }) => companion.request('pullRequest.unfollow', { session }),
  ),
};
