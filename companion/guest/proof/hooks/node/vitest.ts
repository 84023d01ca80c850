// Vitest. A reporter on the command line would displace the project's own, so one is added when those start.
import Module from 'module';
import { dirname, join } from 'path';
import { pathToFileURL } from 'url';
import { MessagePort } from 'worker_threads';
import {
  existsSync,
  guarded,
  inProject,
  isWanted,
  messageOf,
  settings,
  UNFINISHED,
  writeTest,
  writeWholeFile,
} from '../log';
import { checkExpect } from './assertions';
import { claimProcess } from './process';
import { before } from './wrap';

/** A file, a suite or a test. */
interface Task {
  name: string;
  mode: string;
  fails?: boolean;
  location?: { line: number };
  result?: { state: string; errors?: unknown[] };
  tasks?: Task[];
}
type Found = string[] | { testFiles: string[] };
interface Project {
  globTestFiles(...args: unknown[]): Promise<Found>;
}
interface Vitest {
  reporters: object[];
  projects: Project[];
  config: { passWithNoTests?: boolean; coverage?: { thresholds?: unknown } };
  state: { getFiles(): (Task & { filepath: string; projectName?: string })[] };
}

const RUNNER = 'vitest';
export const VITEST_COMMAND = /\/vitest\/vitest\.mjs$/;

/** Delays the command until Vitest's reporters are loaded and hooked. */
export function watchVitest(command: string): void {
  const { runMain } = Module;
  const folder = join(dirname(command), 'dist');
  // From version 4, the second has the reporters, and the first warns or is gone.
  const isOld = existsSync(join(folder, 'execute.js'));
  const load = import(pathToFileURL(join(folder, isOld ? 'reporters.js' : 'node.js')).href) as Promise<object>;
  const watched = load.then(watchReporters).catch(() => undefined);
  Module.runMain = (...args) => void watched.then(() => runMain(...args));
}

function watchReporters(exported: object): void {
  let isAttached = false;
  for (const [name, reporter] of Object.entries(exported) as [string, { prototype?: { onInit(): void } }][]) {
    if (!name.endsWith('Reporter') || !reporter.prototype) continue;
    before(reporter.prototype, 'onInit', (_reporter, [vitest]) => {
      if (!isAttached && claimProcess(RUNNER)) attach(vitest as Vitest);
      isAttached = true;
    });
  }
}

function attach(vitest: Vitest): void {
  let isReported = false;
  const report = (): void => {
    if (!isReported) guarded(() => vitest.state.getFiles().forEach(reportFile));
    isReported = true;
  };
  vitest.reporters.push({ onFinished: report, onTestRunEnd: report });
  process.on('exit', report);
  if (!settings.only) return;
  vitest.config.passWithNoTests = true;
  delete vitest.config.coverage?.thresholds;
  for (const project of vitest.projects) {
    const glob = project.globTestFiles.bind(project);
    project.globTestFiles = async (...args) => {
      const found = await glob(...args);
      return Array.isArray(found) ? found.filter(isWanted) : { ...found, testFiles: found.testFiles.filter(isWanted) };
    };
  }
}

function reportFile({ filepath, projectName, tasks = [], result }: ReturnType<Vitest['state']['getFiles']>[0]): void {
  const file = inProject(filepath);
  const visit = (task: Task, suite: string[]): void => {
    for (const child of task.tasks ?? []) visit(child, [...suite, task.name]);
    const error = task.result?.errors?.[0];
    if (task.tasks && !error) return;
    const message = error ? messageOf(error) : UNFINISHED;
    writeTest({
      runner: RUNNER,
      file,
      line: task.location?.line,
      suite,
      title: task.name,
      status: statusOf(task),
      message,
    });
  };
  for (const task of tasks) visit(task, projectName ? [projectName] : []);
  if (result?.errors?.[0]) writeWholeFile(RUNNER, file, messageOf(result.errors[0]));
}

function statusOf({ mode, fails, result }: Task): 'passed' | 'failed' | 'skipped' {
  if (result?.state === 'fail') return 'failed';
  if (/^(skip|todo)$/.test(result?.state ?? mode) || fails) return 'skipped';
  return result?.state === 'pass' ? 'passed' : 'failed';
}

/** A worker is killed once it says that it has finished, so `finish` comes before that message. */
export function watchVitestWorker(finish: () => void): void {
  const observe = (_sender: unknown, [message]: unknown[]): void => {
    const { type, taskId } = Object(message) as { type?: string; taskId?: number };
    if (!('__vitest_worker__' in globalThis) || (type !== 'testfileFinished' && taskId === undefined)) return;
    finish();
    checkExpect((globalThis as Record<symbol, unknown>)[Symbol.for('expect-global')]);
  };
  before(process, 'send', observe);
  before(MessagePort.prototype, 'postMessage', observe);
}
