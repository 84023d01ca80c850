import { z } from 'zod';
import { FollowEnd, IssueLink, PullRequestLink } from '../forge-shapes';
import { Seq } from '../shapes';
import { event } from './kind';

/** The ids of comments and of runs of failed checks. */
const Items = z.array(z.string());

export const forgeEvents = [
  /** `seen` is what the task already holds of the pull request. */
  event('forge.linked', {
    issue: IssueLink.optional(),
    pullRequest: PullRequestLink.optional(),
    seen: Items.optional(),
  }),
  event('follow.started', { maxRounds: z.int() }),
  /** These go to the agent as one task. */
  event('follow.round', { items: Items }),
  /** The result of that round has been pushed, if it was fit to be, and replied. */
  event('follow.answered', { round: Seq, items: Items }),
  /** The user's word on a comment from someone without write access. `item` changes with the comment's text. */
  event('follow.decided', { item: z.string(), isAllowed: z.boolean() }),
  event('follow.ended', FollowEnd.shape),
] as const;
