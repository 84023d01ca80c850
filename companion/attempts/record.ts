import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { GridRow, Score } from '../protocol/attempts';
import { GroupRequest } from '../protocol/methods/attempts';
import { Usage } from '../protocol/shapes';

const AttemptRecord = z.object({
  name: z.string(),
  model: z.string(),
  session: z.string().optional(),
  /** It came to its own end, or the group gave up on it. Any other is taken up again when the group resumes. */
  isOver: z.boolean().optional(),
  /** Why the group did not let it finish. */
  reason: z.string().optional(),
  score: Score.optional(),
  /** What its session had spent when that was removed. */
  usage: Usage.optional(),
});
export type AttemptRecord = z.infer<typeof AttemptRecord>;

/** What a group keeps on disk. The attempts' own results are in their sessions' logs. */
export const GroupRecord = z.object({
  version: z.literal(1),
  group: z.string(),
  name: z.string(),
  root: z.string(),
  createdAt: z.string(),
  request: GroupRequest,
  attempts: z.array(AttemptRecord),
  /** Absent while the group is under way. */
  ending: z.enum(['done', 'cancelled']).optional(),
  chosen: z.int().optional(),
  why: z.string().optional(),
  grid: z.array(GridRow),
  notices: z.array(z.string()),
});
export type GroupRecord = z.infer<typeof GroupRecord>;

export function recordFile(dir: string): string {
  return join(dir, 'group.json');
}

export async function readRecord(dir: string): Promise<GroupRecord> {
  return GroupRecord.parse(JSON.parse(await readFile(recordFile(dir), 'utf8')));
}
