import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { Task } from '../protocol/shapes';
import { defineVerb, type VerbContext, type VerbOutcome } from './verb';

const TaskText = z.string().trim().min(1).max(LIMITS.taskChars);

export function describeTasks(tasks: Task[]): string {
  return tasks.map(({ id, status, text, note }) => `${id}. [${status}] ${text}${note ? ` (${note})` : ''}`).join('\n');
}

function setTasks(context: VerbContext, tasks: Task[], text: string): VerbOutcome<{ tasks: Task[] }> {
  context.emit({ kind: 'tasks.changed', tasks });
  return { result: { tasks }, text };
}

function indexOfTask(tasks: Task[], id: number): number {
  const index = tasks.findIndex((task) => task.id === id);
  if (index >= 0) return index;
  const way = tasks.length > 0 ? `The tasks are:\n${describeTasks(tasks)}` : 'Call plan_tasks first.';
  throw new SandporchError('not-found', `There is no task ${id}. ${way}`);
}

const planTasks = defineVerb({
  name: 'plan_tasks',
  description:
    'Set the task list, numbered from 1. Call this before running or changing anything. Reading files and git log, show or blame needs no plan.',
  schema: z.object({ tasks: z.array(TaskText).min(1).max(LIMITS.tasks) }),
  right: 'talk',
  needs: ['user'],
  essential: true,
  async handler(args, context) {
    const tasks = args.tasks.map((text, index): Task => ({ id: index + 1, text, status: 'pending' }));
    if (context.isAgent && context.state().options.approvePlan) {
      await context.user.requireApproval({ topic: 'plan', text: 'Approve this plan?', subject: describeTasks(tasks) });
    }
    return setTasks(context, tasks, `The plan:\n${describeTasks(tasks)}`);
  },
});

const addTask = defineVerb({
  name: 'add_task',
  description: 'Add a task, at the end or after another.',
  schema: z.object({ text: TaskText, after_id: z.int().nonnegative().optional() }),
  right: 'talk',
  handler({ text, after_id }, context) {
    const { tasks } = context.state();
    if (context.isAgent && tasks.length === 0) {
      throw new SandporchError('refused', 'There is no plan to add to. Call plan_tasks first.');
    }
    if (tasks.length >= LIMITS.tasks) {
      throw new SandporchError('too-large', `A plan holds at most ${LIMITS.tasks} tasks. Replace it with plan_tasks.`);
    }
    const position = after_id === undefined ? tasks.length : after_id === 0 ? 0 : indexOfTask(tasks, after_id) + 1;
    const id = Math.max(0, ...tasks.map((task) => task.id)) + 1;
    const outcome = setTasks(
      context,
      tasks.toSpliced(position, 0, { id, text, status: 'pending' }),
      `Added task ${id}.`,
    );
    return { ...outcome, result: { id, ...outcome.result } };
  },
});

const Update = z.object({ id: z.int(), status: Task.shape.status, note: z.string().max(LIMITS.taskChars).optional() });

const updateTask = defineVerb({
  name: 'update_task',
  description: "Set a task's status. For several tasks, pass updates instead.",
  schema: Update.partial()
    .extend({ updates: z.array(Update).max(LIMITS.tasks).optional() })
    .refine(
      ({ id, status, updates }) => (id === undefined ? status === undefined && Boolean(updates?.length) : status),
      'Give id and status, or else updates.',
    ),
  right: 'talk',
  essential: true,
  handler({ id, status, note, updates = [] }, context) {
    const all = id === undefined || status === undefined ? updates : [{ id, status, note }, ...updates];
    let { tasks } = context.state();
    for (const update of all) {
      const index = indexOfTask(tasks, update.id);
      tasks = tasks.map((task, at) => (at === index ? { ...task, ...update, note: update.note ?? task.note } : task));
    }
    return setTasks(context, tasks, all.map((update) => `Task ${update.id} is ${update.status}.`).join(' '));
  },
});

export const taskVerbs = [planTasks, addTask, updateTask];
