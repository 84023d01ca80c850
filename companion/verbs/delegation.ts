import { z } from 'zod';
import { LIMITS } from '../protocol/limits';
import type { Report } from '../protocol/report';
import { reportAsMarkdown } from '../protocol/report-text';
import type { SessionState } from '../protocol/state';
import type { SpawnPlan } from './delegation-types';
import { defineVerb, type VerbOutcome } from './verb';

type Spawned = { plan: SpawnPlan } & (
  { started: false } | { started: true; session: string; name: string; branch: string }
);
type ChildState = { ended: false } | { ended: true; report: Report };

const Text = z.string().trim().min(1);
const Child = z.string().min(1).max(200);
const hasChildren = ({ children }: SessionState): boolean => children.length > 0;

const spawn = defineVerb({
  name: 'spawn',
  description:
    'Give part of the work to a child session, from your present files. Without `start` it only shows the plan.',
  schema: z.object({
    objective: Text.max(LIMITS.resultTextBytes),
    stop_conditions: z.array(Text.max(LIMITS.taskChars)).max(20).optional(),
    check: Text.max(100_000).optional(),
    runner: Text.max(200).optional(),
    max_steps: z.int().positive().optional(),
    max_seconds: z.number().positive().max(604_800).optional(),
    start: z.boolean().optional(),
  }),
  right: 'run',
  needs: ['delegation'],
  offered: ({ depth, options }) => depth < (options.delegation?.depth ?? LIMITS.childDepth),
  commandOf: ({ check }) => check,
  async handler(
    { stop_conditions = [], max_steps, max_seconds, start, ...rest },
    { delegation },
  ): Promise<VerbOutcome<Spawned>> {
    const request = { ...rest, stopConditions: stop_conditions, maxSteps: max_steps, maxSeconds: max_seconds };
    if (!start) {
      const plan = delegation.plan(request);
      const text = `Nothing was started. With "start": true, ${plan.runner} gets ${plan.maxSteps} of your steps for:\n${plan.task}`;
      return { result: { started: false, plan }, text };
    }
    const child = await delegation.spawn(request);
    const text = `Started ${child.name}. Get its report with wait_for_child, and its files with merge_child.`;
    return { result: { started: true, ...child }, text };
  },
});

const waitForChild = defineVerb({
  name: 'wait_for_child',
  description: "Wait for a child's report.",
  schema: z.object({ child: Child, timeout_s: z.number().nonnegative().max(LIMITS.waitMaxSeconds).optional() }),
  right: 'talk',
  needs: ['delegation'],
  offered: hasChildren,
  async handler(
    { child, timeout_s = LIMITS.waitMaxSeconds },
    { delegation, signal },
  ): Promise<VerbOutcome<ChildState>> {
    const report = await delegation.report(child, timeout_s, signal);
    if (!report)
      return { result: { ended: false }, text: `${child} is still at work. Wait again, or go on meanwhile.` };
    return { result: { ended: true, report }, text: reportAsMarkdown(report) };
  },
});

const mergeChild = defineVerb({
  name: 'merge_child',
  description: "Merge an ended child's branch into your files. A conflict changes nothing, unless `markers` is set.",
  schema: z.object({ child: Child, markers: z.boolean().optional() }),
  right: 'run',
  needs: ['delegation'],
  offered: hasChildren,
  async handler({ child, markers = false }, { delegation }) {
    const { files, conflicts } = await delegation.merge(child, markers);
    const marked = conflicts.length > 0 ? `\nResolve the conflicts in: ${conflicts.join(', ')}` : '';
    return { result: { files, conflicts }, text: `Merged: ${files.join(', ') || 'no changes'}.${marked}` };
  },
});

export const delegationVerbs = [spawn, waitForChild, mergeChild];
