import { z } from 'zod';
import { FORGE_KINDS, FORGE_REFERENCE } from './forges';

/** An issue or a pull request, as the user names it. */
export const ForgeReference = z
  .string()
  .trim()
  .max(2000)
  .regex(FORGE_REFERENCE, 'Give a number, or the address of its page with no password in it.');

export const IssueLink = z.object({ number: z.int(), url: z.string() });
export type IssueLink = z.infer<typeof IssueLink>;

/** The pull request that a session's work goes to. */
export const PullRequestLink = IssueLink.extend({
  forge: z.enum(FORGE_KINDS),
  forgeUrl: z.string(),
  /** The name or address of the git remote whose repository it is in. */
  remote: z.string(),
  branch: z.string(),
  /** The repository that holds the branch, if that is another. */
  fork: z.object({ owner: z.string(), name: z.string() }).optional(),
});
export type PullRequestLink = z.infer<typeof PullRequestLink>;

export const FollowEnd = z.object({
  reason: z.enum(['merged', 'closed', 'limit', 'stopped', 'error']),
  text: z.string(),
});
export type FollowEnd = z.infer<typeof FollowEnd>;
