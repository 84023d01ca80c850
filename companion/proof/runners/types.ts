/** One test's result, as its runner reported it. */
export interface TestResult {
  /** Such as `node:test` or `pytest`. `junit` and `tap` stand for any other runner that writes those formats. */
  runner: string;
  /** The file that holds the test, relative to the repository's root. Absent if it cannot be told. */
  file?: string;
  /** Where the test begins in `file`, from 1. */
  line?: number;
  /** The groups, class or parent tests around it, outermost first. */
  suite: string[];
  /** Its own name. It holds nothing that varies between runs or when lines move, such as a time or a line number. */
  title: string;
  /** A test that is expected to fail, or is marked "todo", is `skipped`, since it cannot fail the run. */
  status: 'passed' | 'failed' | 'skipped';
  /** Why it failed, in a few lines. */
  message?: string;
  /**
   * It stands for all of `file`, which reported no tests of its own: it did not load or compile, or it is a plain
   * script. `file` is then a folder where the runner builds a package at a time.
   */
  wholeFile?: true;
}

/** Which of a file's executable lines ran. Comments, blank lines and lone brackets are in neither list. */
export interface FileCoverage {
  ran: number[];
  missed: number[];
}

/** A place where the project's code ended a process with status 0. */
export interface CleanExit {
  file: string;
  line: number;
  /** The script that the process was started with, if it is in the project. */
  main?: string;
}

/** What the test runners reported during one command. Paths are relative to the repository's root. */
export interface Recording {
  /** Tests only, in the order of their reports. A group or parent test appears only if it failed for a cause of its own. */
  tests: TestResult[];
  /** For each file asked about whose language was measured, also one that was never loaded. */
  coverage: Record<string, FileCoverage>;
  /** Parts of a test library that were found replaced or unable to fail, such as `assert.equal`. */
  patched: string[];
  exits: CleanExit[];
}

export interface RecordRequest {
  /** The repository's root, as the guest sees it. */
  root: string;
  /** The folder where the command starts, as the guest sees it. */
  dir: string;
  /** The files whose coverage is wanted. With none, nothing is measured. */
  coverageOf: string[];
  /** Only the tests in these files are of interest. A runner that cannot choose runs more. */
  only?: string[];
  /** Where the built hooks are, for code that does not run from a bundle. */
  distDir?: string;
}
