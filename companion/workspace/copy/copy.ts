import { once } from 'node:events';
import * as fs from 'node:fs';
import { availableParallelism } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { errnoOf } from '../../protocol/errors';
import { encodePath, foldersOf, onDisk, parentOf } from '../../protocol/files/paths';
import { clonePaths } from './clone';
import { type Batch, copyBatch } from './copy-batch';
import { allDone } from '../parallel';

// A blocking call copies a small file at a third of the cost of a promised one. A small project is therefore copied here,
// in slices short enough to hold nobody up, before a thread could have started. A large one goes to threads.
// An overlay would show the user's later edits, and hard links would write through to their files.
const HERE = { milliseconds: 1, largest: 1 << 20, slices: 80, paths: 5000 };
const IN_THREAD = { milliseconds: 50, largest: Infinity, paths: 1000 };
const THREADS = Math.min(4, availableParallelism());
const FOLDERS_PER_SLICE = 128;
const THREAD_PROGRAM = `
  const { parentPort, workerData } = require('node:worker_threads');
  if (workerData.isNice) require('node:os').setPriority(19);
  parentPort.on('message', (batch) => parentPort.postMessage((${copyBatch.toString()})(require('node:fs'), batch)));`;

export interface CopyJob {
  from: string;
  to: string;
  /** Files and links. Those that are missing or of another kind are passed over. */
  files?: string[];
  /** Copied with all that they hold. */
  folders?: string[];
  /** Made, with nothing of what they hold. */
  emptyFolders?: string[];
  /** Nobody waits for it, so it leaves the processor to other work. */
  isBackground?: boolean;
  signal?: AbortSignal;
}

/** Copies with times and permissions, by reflink where possible. It follows no link and replaces nothing. */
export async function copyPaths(job: CopyJob): Promise<void> {
  const { from, to, files = [], folders = [], emptyFolders = [], signal } = job;
  const parents = await makeParents(from, to, [...emptyFolders.map((folder) => `${folder}/`), ...files, ...folders]);
  const wanted = [...files, ...folders.map((folder) => `${folder}/`)].filter((path) =>
    parents.has(parentOf(path.replace(/\/$/, ''))),
  );
  let paths = (process.platform === 'darwin' ? await clonePaths(job, wanted) : wanted).map(asBytes);
  const ends = { from: asBytes(from), to: asBytes(to) };
  const slices = job.isBackground ? 0 : HERE.slices;
  for (let slice = 0; slice < slices && paths.length > 0 && paths.length < HERE.paths; slice++) {
    signal?.throwIfAborted();
    paths = copyBatch(fs, { ...HERE, ...ends, paths });
    await nextTurn();
  }
  if (paths.length > 0) await copyInThreads(ends, paths, job);
}

function asBytes(path: string): string {
  return /^[ -~]*$/.test(path) ? path : encodePath(path).toString('latin1');
}

/** Returns those that are real folders on both sides. */
async function makeParents(from: string, to: string, paths: string[]): Promise<Set<string>> {
  const isFolder = (root: string, path: string): boolean =>
    fs.lstatSync(onDisk(root, path), { throwIfNoEntry: false })?.isDirectory() === true;
  const made = new Set(['']);
  for (const folder of foldersOf(paths)) {
    if (made.size % FOLDERS_PER_SLICE === 0) await nextTurn();
    try {
      if (!made.has(parentOf(folder)) || !isFolder(from, folder)) continue;
      fs.mkdirSync(onDisk(to, folder));
      made.add(folder);
    } catch (error) {
      if (errnoOf(error) !== 'EEXIST' && errnoOf(error) !== 'EACCES') throw error;
      if (errnoOf(error) === 'EEXIST' && isFolder(to, folder)) made.add(folder);
    }
  }
  return made;
}

async function copyInThreads(
  ends: Pick<Batch, 'from' | 'to'>,
  queue: string[],
  { signal, isBackground }: CopyJob,
): Promise<void> {
  // Only on Linux has a thread a priority of its own.
  const workerData = { isNice: isBackground && process.platform === 'linux' };
  const threads = isBackground ? 1 : THREADS;
  const running = new Set<Promise<unknown>>();
  let hasFailed = false;
  const feed = async (): Promise<void> => {
    const worker = new Worker(THREAD_PROGRAM, { eval: true, execArgv: [], workerData });
    try {
      while (!hasFailed && queue.length + running.size > 0) {
        signal?.throwIfAborted();
        if (queue.length === 0) {
          // Another thread's folders may yet give more.
          await Promise.race(running);
          continue;
        }
        const paths = queue.splice(-Math.min(IN_THREAD.paths, Math.ceil(queue.length / threads)));
        worker.postMessage({ ...IN_THREAD, ...ends, paths } satisfies Batch);
        const batch: Promise<unknown> = once(worker, 'message')
          .then(([rest]) => (rest as string[]).forEach((path) => queue.push(path)))
          .finally(() => running.delete(batch));
        running.add(batch);
        await batch;
      }
    } catch (error) {
      hasFailed = true;
      throw error;
    } finally {
      await worker.terminate();
    }
  };
  await allDone(Array.from({ length: threads }, feed));
}
