import { z } from 'zod';

export const ProofLevel = z.enum(['proven', 'unproven', 'changed', 'suspect', 'failed']);
export type ProofLevel = z.infer<typeof ProofLevel>;

/** A test in the report. For a check that is a plain script, `name` is its command. */
export const NamedTest = z.object({
  name: z.string(),
  /** Relative to the repository's root. For a test that is `gone`, it is a place in the old files. */
  file: z.string().optional(),
  line: z.int().optional(),
  /** Why it fails, or for one that is `fixed`, why it failed before. */
  message: z.string().optional(),
  /** For one that is `changed`: the source of its old form and of its new one. */
  before: z.string().optional(),
  after: z.string().optional(),
});
export type NamedTest = z.infer<typeof NamedTest>;

const Tests = z.array(NamedTest);

export const TestChanges = z.object({
  /** An old test that failed and now passes. */
  fixed: Tests,
  /** A new test that fails on the old code and passes on the new. */
  added: Tests,
  /** It fails now, and did not before. */
  broken: Tests,
  skipped: Tests,
  gone: Tests,
  /** Its old form fails on the new code and its new form passes, or its new form asserts less. */
  changed: Tests,
  stillFailing: Tests,
  /** A new test that passes on the old code too. */
  passedAnyway: Tests,
  /** It both passed and failed on the same files. */
  flaky: Tests,
});
export type TestChanges = z.infer<typeof TestChanges>;

/** A mutant, which is a small change to a line of the work, that no test noticed. */
export const Survivor = z.object({ path: z.string(), line: z.int(), change: z.string() });
export type Survivor = z.infer<typeof Survivor>;

/** What the tests show of one commit on one base. */
export const Proof = z.object({
  level: ProofLevel,
  tests: TestChanges,
  /** The true length of each list in `tests` that had to be cut. */
  totals: z.partialRecord(TestChanges.keyof(), z.int()).optional(),
  /** How many tests pass on the new code. */
  passing: z.int(),
  /** Changed lines that no test ran, in the files that could be measured. */
  unexercised: z.array(z.object({ path: z.string(), lines: z.array(z.int()) })),
  /** Empty unless mutants were asked for. Absent from the proofs of earlier releases. */
  survivors: z.array(Survivor).optional(),
  /** What became of the other mutants, if any were asked for. */
  mutants: z
    .object({
      killed: z.int(),
      /** A check took far longer than on the real code, which counts as noticing. */
      timedOut: z.int(),
      /** They failed something other than a test, such as the build or a linter. */
      invalid: z.int(),
      untried: z.int(),
      /** Why fewer were tested than were asked for. */
      note: z.string().optional(),
    })
    .optional(),
  /** The commit that the work was compared with. */
  base: z.string(),
  /** Whether any file differs from `base`. */
  hasChanges: z.boolean(),
  /** A person has accepted the tests that were changed. */
  accepted: z.boolean().optional(),
});
export type Proof = z.infer<typeof Proof>;
