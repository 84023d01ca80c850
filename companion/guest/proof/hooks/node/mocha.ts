import {
  guarded,
  inProject,
  isWanted,
  messageOf,
  settings,
  type TestRecord,
  UNFINISHED,
  writeTest,
  writeWholeFile,
} from '../log';
import { claimProcess, isNamedAsTest } from './process';
import { after, before } from './wrap';

interface Runnable {
  title: string;
  /** A hook's title gains the name of the test that it was run for. */
  originalTitle?: string;
  file?: string;
  parent?: Suite;
  root?: boolean;
}
interface Suite extends Runnable {
  suites: Suite[];
  tests: Runnable[];
  on(event: 'pre-require' | 'post-require', listener: (context: unknown, file: string) => void): void;
}
interface Runner {
  suite: Suite;
  run(): void;
  on(event: string, listener: (runnable: Runnable, error: unknown) => void): void;
}
interface Mocha {
  files: string[];
  suite: Suite;
  options: { failZero?: boolean };
  loadFiles(): void;
  loadFilesAsync(): Promise<void>;
}

const RUNNER = 'mocha';

/** In parallel mode, each worker loads and runs its files in this same way. */
export function watchMocha(exported: unknown): void {
  const { prototype, Runner } = exported as { prototype: Mocha; Runner: { prototype: Runner } };
  /** The project's own run. Any other that starts meanwhile was started by a test, and is not recorded. */
  let current: Suite | undefined;
  let loading: string | undefined;
  const prepare = (mocha: Mocha): void => {
    if (current || !claimProcess(RUNNER)) return;
    current = mocha.suite;
    current.on('pre-require', (_context, file) => (loading = file));
    current.on('post-require', () => (loading = undefined));
    if (!settings.only) return;
    // Any other file may hold hooks for all tests.
    mocha.files = mocha.files.filter((file) => isWanted(file) || !isNamedAsTest(file));
    mocha.options.failZero = false;
  };
  before(prototype, 'loadFiles', prepare);
  before(prototype, 'loadFilesAsync', prepare);
  after(prototype, 'loadFilesAsync', ({ suite }, loaded) => {
    if (suite !== current) return;
    (loaded as Promise<void>).catch((error: unknown) => {
      writeWholeFile(RUNNER, inProject(loading), messageOf(error));
      current = loading = undefined;
    });
  });
  process.on(
    'exit',
    () => loading && writeWholeFile(RUNNER, inProject(loading), 'The process ended while this file loaded.'),
  );
  before(Runner.prototype, 'run', (runner) => {
    if (runner.suite !== current) return;
    if (settings.only) narrow(runner.suite);
    follow(runner);
    runner.on('end', () => (current = undefined));
  });
}

function narrow(suite: Suite): void {
  suite.tests = suite.tests.filter(({ file }) => !file || isWanted(file));
  suite.suites.forEach(narrow);
  suite.suites = suite.suites.filter(({ tests, suites }) => tests.length + suites.length > 0);
}

/** A test that has passed can still fail, as by calling `done` twice, so results wait for the end of the run. */
function follow(runner: Runner): void {
  const results = new Map<Runnable, Pick<TestRecord, 'status' | 'message'>>();
  // A retry is a copy of its test, and takes its place.
  runner.on('test', (test) => results.set(test, { status: 'failed', message: UNFINISHED }));
  runner.on('retry', (test) => results.delete(test));
  runner.on('pass', (test) => results.set(test, { status: 'passed' }));
  runner.on('pending', (test) => results.set(test, { status: 'skipped' }));
  runner.on('fail', (test, error) => results.set(test, { status: 'failed', message: messageOf(error) }));
  const report = (): void => {
    process.off('exit', report);
    for (const [test, result] of results) guarded(() => writeTest({ runner: RUNNER, ...identify(test), ...result }));
  };
  runner.on('end', report);
  process.on('exit', report);
}

function identify(test: Runnable): Pick<TestRecord, 'file' | 'suite' | 'title'> {
  const suite: string[] = [];
  for (let group = test.parent; group && !group.root; group = group.parent) suite.unshift(group.title);
  return { file: inProject(test.file ?? test.parent?.file), suite, title: test.originalTitle ?? test.title };
}
