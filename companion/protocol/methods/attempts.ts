import { z } from 'zod';
import { AttemptSummary, GridRow } from '../attempts';
import { LIMITS } from '../limits';
import { Options } from '../options';
import { Report } from '../report';
import { Environment, FileChange, InSession, Message, Nothing, Question } from '../shapes';
import { Phase, sessionMethods } from './session';

/** A group's id or name, or one of its sessions. */
const InGroup = z.object({ group: z.string().min(1).max(300) });

/** A group is `interrupted` if its companion went away. It goes on with `attempts.resume`, since no key is stored. */
export const GroupStatus = z.object({
  group: z.string(),
  name: z.string(),
  task: z.string(),
  root: z.string(),
  createdAt: z.string(),
  state: z.enum(['working', 'comparing', 'done', 'cancelled', 'interrupted']),
  attempts: z.array(
    AttemptSummary.extend({
      state: z.enum([...Phase.options, 'queued']),
      /** It waits for its model, as after a rate limit. */
      stalled: z.boolean(),
      questions: z.array(Question),
    }),
  ),
  /** The rows on which the attempts disagree come first. */
  grid: z.array(GridRow),
  /** One sentence on the choice, or on why there is none. */
  why: z.string().optional(),
  notices: z.array(z.string()),
  /** It changes whenever the rest does. */
  revision: z.string(),
});
export type GroupStatus = z.infer<typeof GroupStatus>;

export const GroupRequest = sessionMethods['session.start'].params
  .omit({ project: true, keepOpen: true, costGroup: true, env: true })
  .extend({
    dir: z.string(),
    task: Message,
    count: z.int().min(1).max(LIMITS.attempts),
    /** The attempts take these in turn, each laid over `options`. */
    workers: z
      .array(Options.pick({ agent: true, model: true }))
      .max(LIMITS.attempts)
      .default([]),
    /** Stops at the first attempt that is proven. */
    first: z.boolean().default(false),
    /** How many work at once, if not as many as the machine has room for. */
    parallel: z.int().min(1).optional(),
  });
export type GroupRequest = z.infer<typeof GroupRequest>;

/** Several attempts at one task. */
export const attemptMethods = {
  'attempts.start': { params: GroupRequest.extend({ env: Environment }), result: GroupStatus },
  'attempts.list': { params: Nothing, result: z.array(GroupStatus) },
  /** With `after`, it waits until the status has another revision than that. */
  'attempts.status': { params: InGroup.extend({ after: z.string().optional() }), result: GroupStatus },
  /** The chosen attempt's report, or with none chosen the first one's, with `attempts` and `why`. */
  'attempts.report': { params: InGroup, result: Report },
  /** Stops every attempt, and saves its work. */
  'attempts.stop': { params: InGroup, result: GroupStatus },
  /** Goes on with the attempts that were cut short, and chooses anew. */
  'attempts.resume': { params: InGroup.extend({ env: Environment }), result: GroupStatus },
  /** The files in which two attempts differ. */
  'attempts.changes': { params: InSession.extend({ other: z.string() }), result: z.array(FileChange) },
  /** Makes this attempt the chosen one. `withTests` adds the others' tests that pass on it, and proves it again. */
  'attempts.keep': {
    params: InSession.extend({
      withTests: z.boolean().default(false),
      removeOthers: z.boolean().default(false),
      env: Environment,
    }),
    result: z.object({
      report: Report,
      brought: z.array(z.string()),
      leftOut: z.array(z.string()),
      removed: z.array(z.string()),
    }),
  },
};
