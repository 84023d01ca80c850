import { guarded, inProject, isWanted, messageOf, type TestRecord, write, writeTest, writeWholeFile } from '../log';
import { checkExpect } from './assertions';
import { claimProcess } from './process';
import { before } from './wrap';

interface TestFile {
  path: string;
  context: { config: { displayName?: { name: string } } };
}
interface FileResult {
  testExecError?: unknown;
  failureMessage?: string | null;
  testResults: {
    ancestorTitles: string[];
    title: string;
    status: string;
    failureMessages: string[];
  }[];
}
interface TestRunner {
  runTests(files: TestFile[]): Promise<void>;
  on(event: string, listener: (details: [TestFile, FileResult]) => void): void;
}
/** A group or a test, in jest-circus's state. */
interface Block {
  name: string;
  failing?: boolean;
  children?: Block[];
}
interface Runtime {
  _config: TestFile['context']['config'];
  _environment: { global?: { expect?: { getState(): { testPath: string } } } & Record<symbol, unknown> };
  teardown(): void;
}

const RUNNER = 'jest';

/** For the package jest-runner, which is given the files and hears of each one's results. */
export function watchJestRunner(exported: unknown): void {
  const { prototype } = (exported as { default: { prototype: TestRunner } }).default;
  before(prototype, 'runTests', (runner, args) => {
    if (!claimProcess(RUNNER)) return;
    args[0] = (args[0] as TestFile[]).filter(({ path }) => isWanted(path));
    runner.on('test-file-success', ([file, result]) => guarded(() => report(file, result)));
    runner.on('test-file-failure', ([{ path }, error]) => writeWholeFile(RUNNER, inProject(path), messageOf(error)));
  });
}

/** For the package jest-runtime, which holds one test file's globals. A worker that is slow to exit is killed. */
export function watchJestRuntime(exported: unknown, finish: () => void): void {
  const { prototype } = (exported as { default: { prototype: Runtime } }).default;
  before(prototype, 'teardown', (runtime) => {
    finish();
    checkExpect(runtime._environment.global?.expect);
    reportExpectedFailures(runtime);
  });
}

/** Before version 30, a result does not say that it is of a `test.failing`. */
function reportExpectedFailures({ _config: { displayName }, _environment: { global = {} } }: Runtime): void {
  const file = inProject(global.expect?.getState().testPath);
  const visit = ({ children = [] }: Block, suite: string[]): void => {
    for (const child of children) {
      if (child.failing) write({ type: 'expectedFailure', runner: RUNNER, file, suite, title: child.name });
      visit(child, [...suite, child.name]);
    }
  };
  for (const key of Object.getOwnPropertySymbols(global).filter((one) => one.description === 'JEST_STATE_SYMBOL')) {
    visit((global[key] as { rootDescribeBlock: Block }).rootDescribeBlock, displayName ? [displayName.name] : []);
  }
}

function report({ path, context }: TestFile, { testResults, testExecError, failureMessage }: FileResult): void {
  const file = inProject(path);
  const project = context.config.displayName?.name;
  for (const { ancestorTitles, title, status, failureMessages } of testResults) {
    const counts = status === 'failed' || status === 'passed';
    writeTest({
      runner: RUNNER,
      file,
      suite: project ? [project, ...ancestorTitles] : ancestorTitles,
      title,
      status: counts ? (status as TestRecord['status']) : 'skipped',
      message: failureMessages[0],
    });
  }
  if (testExecError) writeWholeFile(RUNNER, file, failureMessage ?? messageOf(testExecError));
}
