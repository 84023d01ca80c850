import type { Client } from '../../client';
import { type Failure, toFailure } from '../../protocol/errors';
import type { Options } from '../../protocol/options';
import type { Outcome, Report } from '../../protocol/report';
import type { Environment } from '../../protocol/shapes';
import type { BatchTask } from './file';
import type { BatchRecord } from './record';

/** A task with no report never got a session. With no `error` either, the batch ended before it was started. */
export type BatchResult = Report | { task: string; error?: Failure };

export interface Batch {
  client: Client;
  record: BatchRecord;
  dir: string;
  options: Options;
  env: Environment;
  /** Earlier runs were forgotten, and may still hold a task's name. */
  restart: boolean;
  interrupted: AbortSignal;
  onResult(result: BatchResult): void;
}

const MOST_RESTARTS = 100;
const FINISHED: (Outcome | undefined)[] = ['verified', 'unchecked', 'unverified'];

export async function runBatch(batch: Batch, tasks: BatchTask[], parallel: number): Promise<BatchResult[]> {
  const results: BatchResult[] = tasks.map(({ task }) => ({ task }));
  const waiting = tasks.entries();
  const work = async (): Promise<void> => {
    for (const [index, task] of waiting) {
      if (batch.interrupted.aborted || !batch.client.isOpen) return;
      const result = await runOne(batch, task).catch((error: unknown) => ({
        task: task.task,
        error: toFailure(error),
      }));
      batch.onResult((results[index] = result));
    }
  };
  await Promise.all(Array.from({ length: Math.min(parallel, tasks.length) }, work));
  return results;
}

async function runOne(batch: Batch, task: BatchTask): Promise<Report> {
  const { client, interrupted } = batch;
  const session = (await resumeEarlierSession(batch, task)) ?? (await start(batch, task));
  await client.request('session.wait', { session, until: 'settled' }, interrupted).catch((error: unknown) => {
    if (!interrupted.aborted) throw error;
  });
  return client.request('session.stop', { session });
}

/** The session of an earlier run: finished, still at work, or set going again. Undefined if there is none to go on with. */
async function resumeEarlierSession(
  { client, record, env, options }: Batch,
  task: BatchTask,
): Promise<string | undefined> {
  const session = record.sessionOf(task);
  const status = session && (await client.request('session.status', { session }).catch(() => undefined));
  if (!status) return undefined;
  if (status.state !== 'ended' || FINISHED.includes(status.outcome)) return session;
  try {
    const { maxSteps, maxTokens, maxSeconds, maxCostUsd } = options;
    await client.request('session.resume', { session, env, limits: { maxSteps, maxTokens, maxSeconds, maxCostUsd } });
    await client.request('session.say', { session, text: 'Go on with the task.', intent: 'task', env });
    return session;
  } catch (error) {
    // It never became ready, so it has no work to keep.
    if (toFailure(error).code !== 'ended') throw error;
    return void (await client.request('session.remove', { session }));
  }
}

async function start(batch: Batch, one: BatchTask, attempt = 1): Promise<string> {
  const { client, record, dir, options, env, restart } = batch;
  const name = one.name && attempt > 1 ? `${one.name}-${attempt}` : one.name;
  const checks = [...(options.checks ?? []), ...one.checks];
  try {
    const request = { dir: one.dir ?? dir, task: one.task, name, env, options: { ...options, checks } };
    const { session } = await client.request('session.start', request);
    record.add(one, session);
    return session;
  } catch (error) {
    if (!restart || !name || attempt === MOST_RESTARTS || toFailure(error).code !== 'conflict') throw error;
    return start(batch, one, attempt + 1);
  }
}
