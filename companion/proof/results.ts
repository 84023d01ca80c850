import type { TestResult } from './runners/types';
import type { Attempts, CheckRun } from './types';

/** `unloaded` is a test whose file or package did not load or compile. */
export type Status = TestResult['status'] | 'flaky' | 'unloaded';

export interface Result extends Omit<TestResult, 'status'> {
  id: string;
  status: Status;
}

/** The results of one check on one tree, over all its attempts. */
export class Results {
  readonly tests: Result[];
  /**
   * The check taken as one test: `failed` if it failed for a cause that no test gives, such as a linter. Undefined if
   * it could not start, or a failed test explains its failure.
   */
  readonly own?: Status;
  private readonly byId = new Map<string, Result>();
  private readonly loadFailures: Result[];

  constructor(readonly attempts: Attempts) {
    for (const { tests } of attempts) {
      const seen = new Map<string, number>();
      for (const test of tests) {
        const name = JSON.stringify([test.runner, test.file, test.wholeFile ? [] : [...test.suite, test.title]]);
        const id = `${name}${seen.set(name, (seen.get(name) ?? 0) + 1).get(name)}`;
        const earlier = this.byId.get(id);
        this.byId.set(id, { ...test, ...earlier, id, status: combine(earlier?.status, test.status) });
      }
    }
    const all = [...this.byId.values()];
    const loadsInSomeRun = (whole: Result): boolean =>
      attempts.length > 1 &&
      attempts.some(({ tests }) => {
        const under = tests.filter((test) => covers(whole, test));
        return under.length > 0 && !under.some((test) => test.wholeFile && test.status === 'failed');
      });
    for (const test of all)
      if (test.wholeFile && test.status === 'failed' && loadsInSomeRun(test)) test.status = 'flaky';
    this.tests = all;
    this.loadFailures = all.filter(({ wholeFile, status }) => wholeFile && status === 'failed');
    this.own = attempts.map(ownStatus).reduce((one, other) => (other ? combine(one, other) : one), undefined);
  }

  get(id: string): Result | undefined {
    return this.byId.get(id);
  }

  /** Undefined if the test was not seen. */
  statusOf(test: Result): Status | undefined {
    return this.byId.get(test.id)?.status ?? (this.loadFailureOf(test) && 'unloaded');
  }

  loadFailureOf(test: Result): Result | undefined {
    return this.loadFailures.find((whole) => covers(whole, test));
  }
}

/** Whether a result for a whole file, package or build includes this test. */
export function covers(whole: Pick<Result, 'runner' | 'file'>, test: Pick<Result, 'runner' | 'file'>): boolean {
  if (whole.runner !== test.runner) return false;
  if (whole.file === undefined || whole.file === test.file || test.file === undefined) return true;
  const folder = whole.file === '.' || whole.file === '' ? '' : `${whole.file}/`;
  if (!test.file.startsWith(folder)) return false;
  // A Go package is one folder, without those below it.
  return !test.file.endsWith('.go') || !test.file.includes('/', folder.length);
}

export function isRed(status: Status | undefined): boolean {
  return status === 'failed' || status === 'unloaded';
}

export function nameOf({ suite, title }: Pick<Result, 'suite' | 'title'>): string {
  return [...suite, title].join(' > ');
}

function ownStatus({ passed, couldNotStart, timedOut, tests }: CheckRun): Status | undefined {
  if (passed) return 'passed';
  if (couldNotStart !== undefined) return undefined;
  return timedOut || !tests.some(({ status }) => status === 'failed') ? 'failed' : undefined;
}

function combine(earlier: Status | undefined, later: Status): Status {
  if (earlier === undefined || earlier === 'skipped') return later;
  return later === earlier || later === 'skipped' ? earlier : 'flaky';
}
