import { z } from 'zod';
import { IssueLink } from '../forge-shapes';
import { FORGE_KINDS } from '../forges';
import { RunLimits } from '../options';
import { Environment, InSession } from '../shapes';

const Nothing = z.object({});

export const forgeMethods = {
  /** A project's open issues or pull requests, the most recently changed first. */
  'forge.list': {
    params: z.object({ dir: z.string(), what: z.enum(['issues', 'pullRequests']), env: Environment }),
    result: z.array(IssueLink.extend({ title: z.string(), author: z.string() })),
  },
  /** Where a session would be published. With no `remote` there is none, and with no `forge` only a push can work. */
  'forge.inspect': {
    params: InSession.extend({ env: Environment }),
    result: z.object({
      remote: z.string().optional(),
      forge: z.enum(FORGE_KINDS).optional(),
      /** The remote's address could be on a forge that did not answer. */ mayBeForge: z.boolean().optional(),
      pullRequest: z.int().optional(),
    }),
  },
  /** Starts to follow the session's pull request, or gives new limits and keys to the following under way. */
  'pullRequest.follow': {
    params: InSession.extend({
      maxRounds: z.int().min(1).max(1000).optional(),
      limits: RunLimits.optional(),
      env: Environment,
    }),
    result: Nothing,
  },
  /** Also stops the agent, if it is working on a round. */
  'pullRequest.unfollow': { params: InSession, result: Nothing },
  /** Returns once the pull request is no longer followed. */
  'pullRequest.wait': { params: InSession, result: Nothing },
};
