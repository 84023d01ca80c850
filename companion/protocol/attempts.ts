import { z } from 'zod';
import { ProofLevel } from './proof';
import { Usage } from './shapes';

/** `cannotRun` means that the test needs a name which this attempt lacks. `excluded` is an attempt that cannot win. */
export const Cell = z.enum(['passed', 'failed', 'cannotRun', 'excluded']);
export type Cell = z.infer<typeof Cell>;

/** One test that shows an attempt's work, and how every attempt fares on it. */
export const GridRow = z.object({
  name: z.string(),
  file: z.string().optional(),
  line: z.int().optional(),
  /** The index of the attempt that wrote it. Absent for a test that the project had. */
  author: z.int().optional(),
  /** In the order of the attempts. */
  cells: z.array(Cell),
  /** Why it did not pass, by the attempt's index. */
  messages: z.record(z.string(), z.string()).optional(),
  /** `repeat` has the author and the results of an earlier row. `private` runs on its author alone. */
  counts: z.enum(['yes', 'repeat', 'private']),
});
export type GridRow = z.infer<typeof GridRow>;

/** What an attempt that may win is ranked by. */
export const Score = z.object({
  /** The tests that count and that it passes. */
  passes: z.int(),
  /** Those of them that another attempt passes too. */
  confirmed: z.int(),
  /** Changed lines that no test ran. */
  unexercised: z.int(),
  /** Lines added and removed, in code and in tests. */
  codeLines: z.int(),
  testLines: z.int(),
});
export type Score = z.infer<typeof Score>;

/** One attempt, as a report lists it. */
export const AttemptSummary = z.object({
  /** Absent until its turn comes. */
  session: z.string().optional(),
  name: z.string(),
  /** The model, or the installed agent. */
  model: z.string(),
  outcome: z.enum(['verified', 'unchecked', 'unverified', 'stopped', 'cancelled']).optional(),
  level: ProofLevel.optional(),
  chosen: z.boolean(),
  /** Why it never finished. */
  reason: z.string().optional(),
  score: Score.optional(),
  usage: Usage.optional(),
});
export type AttemptSummary = z.infer<typeof AttemptSummary>;
