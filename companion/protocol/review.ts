import { z } from 'zod';

export const Finding = z.object({
  /** Relative to the repository's root. Absent for a remark on the work as a whole. */
  path: z.string().optional(),
  /** In the new file, from 1. */
  line: z.int().positive().optional(),
  text: z.string(),
});
export type Finding = z.infer<typeof Finding>;

/** A second model's opinion of the work. It has no bearing on the outcome. */
export const Review = z.object({
  model: z.string(),
  summary: z.string(),
  findings: z.array(Finding),
  /** The diff was too long to show the model whole. */
  isPartial: z.boolean().optional(),
  /** Why there is no opinion. */
  error: z.string().optional(),
});
export type Review = z.infer<typeof Review>;
