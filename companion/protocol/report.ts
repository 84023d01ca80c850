import { z } from 'zod';
import { AttemptSummary } from './attempts';
import { FollowEnd } from './forge-shapes';
import { Proof } from './proof';
import { Review } from './review';
import { SandboxKind, Usage, Warning } from './shapes';

export const Outcome = z.enum(['verified', 'unchecked', 'unverified', 'stopped', 'cancelled']);
export type Outcome = z.infer<typeof Outcome>;

export const CheckResult = z.object({
  source: z.enum(['user', 'agent']),
  command: z.string(),
  /** Text that the output had to contain. */
  expected: z.string().optional(),
  exitCode: z.int().nullable(),
  passed: z.boolean(),
  /** The same check on the old code. Null if it could not start there. */
  passedBefore: z.boolean().nullable(),
  /** Why it failed on the old code, or could not start there. */
  failureBefore: z.string().optional(),
  /** The same check on the new code with the old tests. Absent if those were not run. */
  passedWithOriginalTests: z.boolean().optional(),
  timedOut: z.boolean().optional(),
  /** Why the check could not start on the result. */
  couldNotStart: z.string().optional(),
  /** The end of its output on the result. */
  output: z.string().optional(),
});
export type CheckResult = z.infer<typeof CheckResult>;

export const Published = z.object({
  branchUrl: z.string().optional(),
  pullRequestUrl: z.string().optional(),
  releaseUrl: z.string().optional(),
  errors: z.array(z.string()),
});
export type Published = z.infer<typeof Published>;

export const Report = z.object({
  session: z.string(),
  name: z.string(),
  task: z.string().optional(),
  sandbox: SandboxKind,
  model: z.string().optional(),
  outcome: Outcome,
  /** Why the work never finished. */
  reason: z.string().optional(),
  branch: z.string(),
  commits: z.array(z.string()),
  files: z.array(z.string()),
  heldBack: z.array(z.string()),
  /** One for each of those. */
  heldBackReasons: z.array(z.string()).optional(),
  checks: z.array(CheckResult),
  /** Absent until the work has been checked, and once the files have changed since. */
  proof: Proof.optional(),
  /** Steps that the agent proposed, replayed before the checks. */
  setupSteps: z.array(z.string()),
  warnings: z.array(Warning),
  /** The agent's own words. Nothing in them has been checked. */
  summary: z.string(),
  /** A second model's opinion of these files. */
  review: Review.optional(),
  artifacts: z.array(z.string()),
  pagesRead: z.array(z.string()),
  published: Published,
  /** Why the pull request is no longer followed. */
  followEnd: FollowEnd.optional(),
  steps: z.int(),
  usage: Usage,
  /** In the report of a group: every attempt, and one sentence on the choice. */
  attempts: z.array(AttemptSummary).optional(),
  why: z.string().optional(),
});
export type Report = z.infer<typeof Report>;

/** The report on work that no session did. `branch` is what was proven, as it was named. */
export const Verification = Report.omit({ session: true, name: true, attempts: true, why: true });
export type Verification = z.infer<typeof Verification>;
