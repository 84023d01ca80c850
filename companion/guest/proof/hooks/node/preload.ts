// Loaded through NODE_OPTIONS into every Node process and thread under a check.
import { guarded, isNested, settings } from '../log';
import { watchAssert } from './assertions';
import { startCoverage } from './coverage';
import { watchExits } from './exits';
import { watchNodeTest } from './node-test';
import { mainFile, mainPath } from './process';

/** These run none of the project's code, and measuring would slow them. */
const TOOL = /\/(npm|pnpm|yarn|corepack|typescript|eslint|prettier)\/(bin|dist)\/[^/]+$/;
const JAVASCRIPT = /\.[cm]?[jt]sx?$/;
/** When a program that a test started, and may kill, says which files it has loaded. */
const EARLY_REPORTS_MS = [0, 100, 1000];

function install(): void {
  const wantsCoverage = settings.coverageOf.some((file) => JAVASCRIPT.test(file));
  const reportCoverage = wantsCoverage ? guarded(startCoverage) : undefined;
  const checkAssert = isNested ? undefined : watchAssert();
  const finish = (): void => {
    guarded(() => reportCoverage?.(true));
    guarded(() => checkAssert?.());
  };
  process.on('exit', finish);
  if (reportCoverage && mainFile && (isNested || !process.env.NODE_TEST_CONTEXT)) {
    for (const delay of EARLY_REPORTS_MS) setTimeout(() => guarded(() => reportCoverage(false)), delay).unref();
  }
  if (isNested) return;
  watchExits();
  watchNodeTest();
}

// The shim has reached a real Node.
delete process.env.SANDPORCH_SHIM;
if (!TOOL.test(mainPath)) guarded(install);
