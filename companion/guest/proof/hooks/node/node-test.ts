// node:test. A reporter cannot be added without displacing the default one, so this follows the runner's own tests.
import { AsyncResource } from 'async_hooks';
import { withSlashes } from '../../../relative-path';
import { guarded, inProject, isWanted, messageOf, readFileSync, UNFINISHED, writeTest, writeWholeFile } from '../log';
import { claimProcess, isNamedAsTest, mainFile, mainPath } from './process';
import { before } from './wrap';

/** Node's `Test`, from version 20. `node --test` has one for each file, with `addToReport`, and runs it in a child. */
interface Test {
  name: string;
  parent: Test | null;
  root: Test;
  subtests: Test[];
  loc?: { file: string; line: number };
  reportedType?: string;
  passed: boolean;
  skipped: boolean;
  isTodo: boolean;
  filtered?: boolean;
  expectFailure?: unknown;
  error: { failureType?: string; cause?: unknown } | null;
  fn: () => void;
  addToReport?(item: { type: string; data: { message?: string } }): void;
}

const RUNNER = 'node:test';
const KEPT_STDERR_CHARS = 3000;
/** A file of such a name may load the others. */
const ENTRY_POINT = /(^|\/)(index|all|main|run|runner|tests?)(\.test)?\.\w+$/;

export function watchNodeTest(): void {
  const isChild = process.env.NODE_TEST_CONTEXT !== undefined;
  if (isChild) claimProcess(RUNNER);
  else if (isUnwantedDirectRun()) process.exit(0);
  else process.on('uncaughtExceptionMonitor', (error) => guarded(() => reportCrash(error)));
  // The root test is the first of these to be given a reporter.
  const prototype = AsyncResource.prototype as { reporter?: unknown };
  Object.defineProperty(prototype, 'reporter', {
    configurable: true,
    set(this: Test, value: unknown) {
      Object.defineProperty(this, 'reporter', { value, writable: true, enumerable: true, configurable: true });
      if (this.constructor.name !== 'Test') return;
      delete prototype.reporter;
      guarded(() => follow(this));
    },
  });
}

const usesNodeTest = (): boolean => /['"]node:test['"]/.test(readFileSync(mainPath, 'utf8'));

function isUnwantedDirectRun(): boolean {
  if (!mainFile || isWanted(mainPath) || process.execArgv.includes('--test')) return false;
  return isNamedAsTest(mainFile) && !ENTRY_POINT.test(mainFile) && usesNodeTest();
}

function reportCrash(error: unknown): void {
  const isFatal = process.listenerCount('uncaughtException') === 0;
  if (isFatal && mainFile && usesNodeTest()) {
    writeWholeFile(RUNNER, mainFile, messageOf(error));
  }
}

/** A wrapped method would show in the stack of a failed assertion, so this watches a field. */
function follow(root: Test): void {
  const awaited = new Map<Test, () => void>();
  const begin = (test: Test): void => {
    if (test.root !== root || test === root) return;
    if (test.addToReport) awaited.set(test, followFile(test));
    else if (claimProcess(RUNNER)) awaited.set(test, () => report(test));
  };
  const end = (test: Test): void => {
    awaited.get(test)?.();
    awaited.delete(test);
  };
  const finished = new WeakSet<Test>();
  Object.defineProperty(Object.getPrototypeOf(root), 'finished', {
    get(this: Test) {
      return finished.has(this);
    },
    set(this: Test, value: boolean) {
      if (value) finished.add(this);
      guarded(() => (value ? end(this) : begin(this)));
    },
  });
  process.on('exit', () => guarded(() => [...awaited.keys()].forEach(end)));
}

/** Gives the function that reports the file. */
function followFile(test: Test): () => void {
  const path = test.name;
  if (!isWanted(path) && !ENTRY_POINT.test(withSlashes(path))) return (test.fn = () => undefined);
  let stderr = '';
  let hasTests = false;
  before(test, 'addToReport', (_test, args) => {
    const [{ type, data }] = args as Parameters<NonNullable<Test['addToReport']>>;
    if (type === 'test:stderr') stderr = (stderr + data.message).slice(-KEPT_STDERR_CHARS);
    if (type === 'test:diagnostic' && data.message?.startsWith('Error')) stderr += data.message;
    hasTests ||= type === 'test:pass' || type === 'test:fail';
  });
  return () => {
    if (test.passed && hasTests) return;
    writeWholeFile(RUNNER, inProject(path), test.passed ? undefined : stderr || causeOf(test));
  };
}

function report(test: Test): void {
  const lineage: Test[] = [];
  for (let one = test; one.parent; one = one.parent) lineage.unshift(one);
  const isExcused = lineage.some((one) => one.skipped || one.isTodo || one.filtered || one.expectFailure);
  const status = isExcused ? 'skipped' : test.passed ? 'passed' : 'failed';
  if (isGroup(test) && (status !== 'failed' || !test.error || test.error.failureType === 'subtestsFailed')) return;
  const file = fileOf(lineage[0] ?? test);
  writeTest({
    runner: RUNNER,
    file,
    line: file && inProject(test.loc?.file) === file && !isRewritten(file) ? test.loc?.line : undefined,
    suite: lineage.slice(0, -1).map(({ name }) => name),
    title: test.name,
    status,
    message: causeOf(test),
  });
}

/** A test that a helper declares belongs to the file that was run. */
function fileOf(test: Test): string | undefined {
  const declaredIn = inProject(test.loc?.file);
  const isLoadedByAnother = !mainFile || (declaredIn && isNamedAsTest(declaredIn) && !isNamedAsTest(mainFile));
  return isLoadedByAnother ? declaredIn : mainFile;
}

/** Under a loader, Node gives places in the compiled text. Its own type stripping keeps every line. */
function isRewritten(file: string): boolean {
  const options = `${process.execArgv.join(' ')} ${process.env.NODE_OPTIONS}`;
  return /\.[cm]?tsx?$/.test(file) && /tsx|ts-node|swc|loader/.test(options) && !options.includes('source-maps');
}

const isGroup = (test: Test): boolean => test.reportedType === 'suite' || test.subtests.length > 0;
const causeOf = ({ error }: Test): string => (error ? messageOf(error.cause ?? error) : UNFINISHED);
