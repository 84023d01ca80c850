import type { CheckResult } from '../protocol/report';
import type { FileChange } from '../protocol/shapes';
import type { Recording } from './runners/types';

export type Check = Pick<CheckResult, 'source' | 'command' | 'expected'>;

/** One run of one check. */
export interface CheckRun
  extends Pick<CheckResult, 'exitCode' | 'passed' | 'timedOut' | 'couldNotStart' | 'output'>, Recording {
  seconds?: number;
}

/** A check's runs on one tree. Those after the first repeat what failed, to tell a flaky test. */
export type Attempts = CheckRun[];

/** A file's text on each side. A side is absent if the file is not there, is binary or is too large. */
export interface Sides {
  before?: string;
  after?: string;
}

/** A file is taken from another revision, where it may be absent, or is given a text. */
export type TreeEdit = { from: string } | { text: string };

/** The repository that holds the two trees. A revision is a commit or a tree. */
export interface Repository {
  changes(from: string, to: string): Promise<FileChange[]>;
  readText(revision: string, path: string): Promise<string | undefined>;
  /** The text files that hold one of these phrases. */
  filesWith(revision: string, phrases: string[]): Promise<string[]>;
  /** Gives the id of a tree that is `revision` with these edits. */
  compose(revision: string, edits: Map<string, TreeEdit>): Promise<string>;
}

/** The runs of one check. */
export interface CheckEvidence {
  check: Check;
  /** The old code with the old tests. */
  base: Attempts;
  /** The new code with the new tests. */
  head: Attempts;
  /** The new code with the old tests. Absent if the work left the tests alone. */
  oldTests?: PartialRun;
  /** The old code with the new tests. Absent likewise. */
  newTests?: PartialRun;
  /** The new tests on code that reads like the new and behaves like the old. Only for the agent's own check. */
  decoy?: Attempts;
  /** For each file that seems to special-case a test: the new tests, with that file's suspected constants changed. */
  ablated?: Map<string, Attempts>;
  /** The old code with the old tests, and without the setup steps that the agent added. */
  withoutSteps?: Attempts;
  /** The scripts that the command runs to judge the code, as far as they can be followed. */
  scripts: string[];
  /**
   * `project` runs only what the project had. `inspection` runs nothing of the project's: it only looks at files.
   * `other` is any other command.
   */
  kind: 'project' | 'inspection' | 'other';
}

export interface PartialRun {
  attempts: Attempts;
  /** The test files that were asked for. Absent for all. */
  only?: string[];
}

/** What a changed file is to the checks. A `mixed` one holds both code and tests, which can be told apart. */
export type FileRole = 'code' | 'test' | 'mixed';

export interface ChangedFile extends FileChange {
  role: FileRole;
  /** It changes or replaces a test, or a test's input or settings, that was there before. */
  rewritesTests: boolean;
}

/** The input to `judge`. */
export interface Evidence {
  base: string;
  changes: ChangedFile[];
  /** The changed files, the checks' scripts, and the files of tests whose results differ. */
  texts: Map<string, Sides>;
  checks: CheckEvidence[];
}
