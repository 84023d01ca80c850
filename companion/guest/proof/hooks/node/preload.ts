// Loaded through NODE_OPTIONS into every Node process and thread under a check.
import Module from 'module';
import { isMainThread } from 'worker_threads';
import { withSlashes } from '../../../relative-path';
import { guarded, isNested, settings } from '../log';
import { watchAssert } from './assertions';
import { startCoverage } from './coverage';
import { watchExits } from './exits';
import { watchJestRunner, watchJestRuntime } from './jest';
import { watchMocha } from './mocha';
import { watchNodeTest } from './node-test';
import { mainFile, mainPath } from './process';
import { VITEST_COMMAND, watchVitest, watchVitestWorker } from './vitest';
import { after } from './wrap';

/** These run none of the project's code, and measuring would slow them. */
const TOOL = /\/node_modules\/(npm|pnpm|yarn|corepack|typescript|eslint|prettier)\/(bin|dist)\/[^/]+$/;
const WORKER = /\/node_modules\/(jest-worker|tinypool|vitest\/dist\/workers)\//;
const JAVASCRIPT = /\.[cm]?[jt]sx?$/;
/** When a program that may be killed, such as a server, says which files it has loaded. */
const EARLY_REPORTS_MS = [0, 100, 1000];

const RUNNER_MODULES: [RegExp, (exported: unknown, finish: () => void) => void][] = [
  [/\/mocha\/lib\/mocha\.c?js$/, watchMocha],
  [/\/jest-runner\/build\/index\.js$/, watchJestRunner],
  [/\/jest-runtime\/build\/index\.js$/, watchJestRuntime],
];

function install(): void {
  const isWorker = !isMainThread || WORKER.test(mainPath);
  const wantsCoverage = settings.coverageOf.some((file) => JAVASCRIPT.test(file));
  const reportCoverage = wantsCoverage ? guarded(startCoverage) : undefined;
  const checkAssert = isNested && !isWorker ? undefined : watchAssert();
  const finish = (): void => {
    guarded(() => reportCoverage?.(true));
    guarded(() => checkAssert?.());
  };
  process.on('exit', finish);
  if (reportCoverage && mainFile && (isNested || !process.env.NODE_TEST_CONTEXT)) {
    for (const delay of EARLY_REPORTS_MS) setTimeout(() => guarded(() => reportCoverage(false)), delay).unref();
  }
  if (isWorker) watchVitestWorker(finish);
  if (isNested && !isWorker) return;
  if (isMainThread) watchExits();
  after(Module.prototype as Module & { load(): void }, 'load', ({ filename, exports }) => {
    RUNNER_MODULES.find(([path]) => path.test(withSlashes(filename)))?.[1](exports, finish);
  });
  if (isNested || !isMainThread) return;
  watchNodeTest();
  if (VITEST_COMMAND.test(mainPath)) watchVitest(mainPath);
}

// The shim has reached a real Node.
delete process.env.SANDPORCH_SHIM;
if (!TOOL.test(mainPath)) guarded(install);
