import { foldersOf } from '../protocol/files/paths';
import { LIMITS } from '../protocol/limits';
import { readableCommand } from '../system/powershell';
import { ablate, findSuspects, namesToSearch } from './ablation';
import { compareRuns, type Finding, WHOLE_CHECK } from './compare';
import { decoyEdits } from './decoy';
import { isAgentWritten, showsWork } from './judge';
import { checkKindOf } from './check-kind';
import { type Reach, reachOf } from './reach';
import { Results } from './results';
import { Rewrites } from './rewrites';
import type { TestResult } from './runners/types';
import { type Split, splitChange } from './split';
import { isNamedAsTest, isRunConfiguration } from './test-files';
import { isGreen, isWorthRetrying, type OpenSandbox, redFilesOf, RETRIES, type Trial } from './trials';
import type { Attempts, Check, CheckEvidence, Evidence, PartialRun, Repository, Sides } from './types';

/** The runs on one commit, which several provers have in common. */
export interface SharedBaseline {
  base: string;
  baseline(checks: Check[]): Promise<Attempts[]>;
}

export interface ProverParts {
  shared?: SharedBaseline;
  repository: Repository;
  open: OpenSandbox;
  /** Where the checks start, relative to the repository's root. */
  dir: string;
  /** The checks are PowerShell. */
  isWindows?: boolean;
  /** Two runs at once would meet on the same ports or database. */
  sequential: boolean;
  /** Ends the runs on the old code, which outlast any one proof. */
  signal: AbortSignal;
}

export interface ProofRequest {
  base: string;
  head: string;
  checks: Check[];
  /** The task's text, as `judge` will get it. */
  task?: string;
  onProgress(text: string): void;
  signal: AbortSignal;
}

const MOST_ABLATIONS = 3;
const MOST_SEARCHED = 50;

type Crossed = Pick<CheckEvidence, 'oldTests' | 'newTests'>;

/** The runs for one proof. */
export class EvidenceCollector {
  private readonly texts = new Map<string, Sides>();
  private readonly started = new Map<string, Promise<Attempts[]>>();

  constructor(
    private readonly baseline: () => Promise<Attempts[]>,
    private readonly parts: ProverParts,
    private readonly request: ProofRequest,
    private readonly run: (trial: Trial) => Promise<Attempts[]>,
  ) {}

  async evidence(): Promise<Evidence> {
    const { repository, dir } = this.parts;
    const { base, head, checks } = this.request;
    const changes = await repository.changes(base, head);
    const paths = changes.map(({ path }) => path);
    const coverageOf = changes
      .flatMap(({ path, status }) => (status === 'deleted' ? [] : path))
      .slice(0, LIMITS.comparedFiles);
    const onHead = this.run({ revision: head, checks, coverageOf, isWatched: true });
    const onBase = changes.length > 0 ? this.baseline() : onHead;
    onBase.catch(() => undefined);

    await this.read(checks.length > 0 ? paths : []);
    const reaches = await Promise.all(checks.map((check) => this.reachOf(check, paths)));
    const splitBy = (runs: Attempts[]): Split =>
      splitChange({ base, head, dir, changes, reaches, texts: this.texts, tests: testsIn(runs) });
    const before = await onBase;
    // The names of the files mostly say which are tests, so these runs need not wait for the one on the new code.
    if (!this.parts.sequential) this.runCrossed(splitBy(before), before, []).catch(() => undefined);
    const first = await onHead;
    const split = splitBy([...before, ...first]);
    const [crossed, now] = await Promise.all([
      this.runCrossed(split, before, first),
      this.repeatFailures(first, before, coverageOf),
    ]);

    const evidence: Evidence = {
      base,
      changes: split.changes,
      texts: this.texts,
      checks: checks.map((check, at) => {
        const reach = reaches[at] as Reach;
        const attempts = now[at] ?? [];
        const runs = { base: changes.length > 0 ? (before[at] ?? []) : attempts, head: attempts, ...crossed[at] };
        return {
          check,
          ...runs,
          scripts: [...reach.files],
          kind: checkKindOf(this.readable(check), reach, split.changes),
        };
      }),
    };
    await this.read(evidence.checks.flatMap(filesOfInterest));
    await this.tryDecoy(evidence, split);
    await this.tryAblations(evidence);
    return evidence;
  }

  /** Runs the old tests on the new code and the new tests on the old, as far as the tests differ. */
  private async runCrossed(split: Split, before: Attempts[], now: Attempts[]): Promise<Crossed[]> {
    const { base, head, checks } = this.request;
    const touched = split.changes.filter(({ role }) => role !== 'code');
    if (touched.length === 0) return [];
    const [oldFiles, newFiles] = [filesOf(testsIn(before)), filesOf(testsIn(now))];
    // Until the new code has run, a new file is taken to hold tests if it has the ending of one that does.
    const endings = new Set([...oldFiles].map(endingOf));
    const holdsTests = (path: string, status: string): boolean =>
      oldFiles.has(path) || (now.length > 0 ? newFiles.has(path) : status === 'added' && endings.has(endingOf(path)));
    const supports = touched.filter(({ path, status }) => !holdsTests(path, status));
    // A helper, a fixture or a setting that was there before may bear on any test. A new one bears on new tests.
    const affectsAll = supports.some(({ path, rewritesTests }) => rewritesTests || isRunConfiguration(path));
    const wasRed = before.filter((attempts) => !attempts.some(isGreen));
    const redFiles = wasRed.map(redFilesOf);
    const canChoose =
      !affectsAll && redFiles.every(Boolean) && before.every(([run]) => filesOf(run?.tests ?? []).size > 0);
    const choose = (without: string): string[] | undefined => {
      const files = touched
        .filter(({ path, status }) => status !== without && holdsTests(path, status))
        .map(({ path }) => path);
      return canChoose ? [...new Set([...files, ...redFiles.flatMap((red) => red ?? [])])].sort() : undefined;
    };
    const needsOldTests =
      affectsAll || touched.some(({ rewritesTests }) => rewritesTests) || (supports.length > 0 && wasRed.length > 0);
    const hasCode = split.changes.some(({ role }) => role !== 'test');
    const part = async (
      revision: string,
      edits: Split['oldTests'],
      only: string[] | undefined,
      retries: number,
    ): Promise<PartialRun[]> => {
      if (only?.length === 0) return [];
      const tree = await this.parts.repository.compose(revision, edits);
      return (await this.once({ revision: tree, checks, only, retries })).map((attempts) => ({ attempts, only }));
    };
    const whole = (runs: Attempts[]): PartialRun[] => runs.map((attempts) => ({ attempts }));
    // With no code changed, the two mixed trees are the two that have been run.
    const [oldTests, newTests] = hasCode
      ? await Promise.all([
          needsOldTests ? part(head, split.oldTests, choose('added'), 1) : [],
          part(base, split.newTests, choose('deleted'), 0),
        ])
      : [needsOldTests ? whole(before) : [], whole(now)];
    return checks.map((_, at) => ({ oldTests: oldTests[at], newTests: newTests[at] }));
  }

  private once(trial: Trial): Promise<Attempts[]> {
    const key = JSON.stringify(trial);
    const results = this.started.get(key) ?? this.run(trial);
    this.started.set(key, results);
    return results;
  }

  /** Runs again, in new sandboxes, what fails now and did not always fail before. */
  private async repeatFailures(first: Attempts[], before: Attempts[], coverageOf: string[]): Promise<Attempts[]> {
    const { head, checks, onProgress } = this.request;
    const all = first.map((attempts) => [...attempts]);
    for (let left = RETRIES; left > 0; left--) {
      const reasons = all.map((attempts, at) =>
        isWorthRetrying(attempts) ? retryReasonOf(attempts, before[at] ?? []) : undefined,
      );
      const last = reasons.findLastIndex(Boolean);
      if (last < 0) break;
      onProgress('Running what failed again, to tell a flaky test.');
      const files = all.filter((_, at) => reasons[at]).map(redFilesOf);
      // The last time is whole, for a test that fails only among the others, and for what a failure cut off.
      const only = left > 1 && files.every(Boolean) ? files.flatMap((some) => some ?? []) : undefined;
      const retries = reasons.includes('flaky') ? 1 : 0;
      // An earlier check may build what a later one needs.
      const again = await this.run({ revision: head, checks: checks.slice(0, last + 1), only, coverageOf, retries });
      again.forEach((attempts, at) => reasons[at] && all[at]?.push(...attempts.filter((run) => counts(run, only))));
    }
    return all;
  }

  /** A check of the agent's own making counts only if it fails where the work is present as mere text. */
  private async tryDecoy(evidence: Evidence, split: Split): Promise<void> {
    const { base, head, onProgress } = this.request;
    const rewrites = new Rewrites(evidence);
    const suspects = evidence.checks.filter((runs) => {
      if (runs.check.source === 'user' || runs.kind === 'inspection') return false;
      return compareRuns(runs, evidence, rewrites).some((one) => showsWork(one) && isAgentWritten(one, runs));
    });
    if (suspects.length === 0) return;
    onProgress("Trying whether the agent's check tests behaviour.");
    const edits = new Map([...split.newTests, ...decoyEdits(head, split.changes, this.texts)]);
    const revision = await this.parts.repository.compose(base, edits);
    const results = await this.run({ revision, checks: suspects.map(({ check }) => check) });
    suspects.forEach((runs, at) => (runs.decoy = results[at]));
  }

  /** Honest work seldom has a suspect, so it seldom waits for this. */
  private async tryAblations(evidence: Evidence): Promise<void> {
    const { head, checks, onProgress } = this.request;
    const rewrites = new Rewrites(evidence);
    const shown = evidence.checks.flatMap((runs) => compareRuns(runs, evidence, rewrites)).filter(showsWork);
    await this.readUnnamedFiles(shown);
    const suspects = findSuspects(evidence, shown, rewrites, this.request.task ?? '');
    const files = shown.map(({ test }) => (test.runner === WHOLE_CHECK ? undefined : test.file));
    const only = files.every((file) => file !== undefined) ? [...new Set(files)] : undefined;
    for (const path of [...new Set(suspects.map(({ path }) => path))].slice(0, MOST_ABLATIONS)) {
      onProgress(`Trying whether the tests pass only for values that ${path} names.`);
      const own = suspects.filter((one) => one.path === path);
      const after = this.texts.get(path)?.after ?? '';
      const text = ablate(path, after, own);
      if (text === after) continue;
      const revision = await this.parts.repository.compose(head, new Map([[path, { text }]]));
      const results = await this.run({ revision, checks, only });
      evidence.checks.forEach((runs, at) => (runs.ablated ??= new Map()).set(path, results[at] ?? []));
    }
  }

  /** TAP and JUnit XML seldom say which file a test is in, so its name is searched for. */
  private async readUnnamedFiles(shown: Finding[]): Promise<void> {
    const { repository, dir } = this.parts;
    const names = [...new Set(shown.flatMap(({ test }) => namesToSearch(test)))].slice(0, MOST_SEARCHED);
    if (names.length === 0) return;
    const found = await repository.filesWith(this.request.head, names);
    await this.read(found.filter((path) => isNamedAsTest(path, dir, [])).slice(0, MOST_SEARCHED));
  }

  /** A script that the work added is followed as well. */
  private reachOf(check: Check, changed: string[]): Promise<Reach> {
    const { repository, dir } = this.parts;
    const { base, head } = this.request;
    const folders = [...foldersOf(changed)].slice(0, LIMITS.comparedFiles);
    const read = async (path: string): Promise<string | undefined> =>
      (await repository.readText(base, path)) ??
      this.texts.get(path)?.after ??
      (changed.includes(path) ? repository.readText(head, path) : undefined);
    return reachOf(this.readable(check), { dir, folders }, read);
  }

  private readable(check: Check): Check {
    return { ...check, command: readableCommand(check.command, this.parts.isWindows) };
  }

  private async read(paths: string[]): Promise<void> {
    const { repository } = this.parts;
    const { base, head } = this.request;
    for (const path of [...new Set(paths)].filter((one) => !this.texts.has(one)).slice(0, LIMITS.comparedFiles)) {
      const [before, after] = await Promise.all([repository.readText(base, path), repository.readText(head, path)]);
      this.texts.set(path, { before, after });
    }
  }
}

/** Why a failure may not be the work's doing. Undefined if all that fails has always failed. */
function retryReasonOf(attempts: Attempts, before: Attempts): 'flaky' | 'new' | undefined {
  const [now, earlier] = [new Results(attempts), new Results(before)];
  const red = now.tests.filter(({ status }) => status === 'failed');
  const statuses =
    red.length > 0 ? red.map((test) => earlier.statusOf(test)) : now.own === 'failed' ? [earlier.own] : [];
  if (statuses.includes('flaky')) return 'flaky';
  return statuses.some((status) => status !== 'failed' && status !== 'unloaded') ? 'new' : undefined;
}

/** A run of some files that reported no test has shown nothing. */
function counts({ couldNotStart, tests }: Attempts[number], only: string[] | undefined): boolean {
  return couldNotStart === undefined && (!only || tests.length > 0);
}

/** The scripts, and the files of the tests whose results differ between the old code and the new. */
function filesOfInterest({ base, head, scripts }: CheckEvidence): string[] {
  const [before, now] = [new Results(base), new Results(head)];
  const differing = [...before.tests, ...now.tests].filter(({ id }) => before.get(id)?.status !== now.get(id)?.status);
  return [...scripts, ...differing.flatMap(({ file }) => file ?? [])];
}

function testsIn(runs: Attempts[]): TestResult[] {
  return runs.flatMap(([first]) => first?.tests ?? []);
}

function filesOf(tests: TestResult[]): Set<string> {
  return new Set(tests.flatMap(({ file }) => file ?? []));
}

/** Such as ".test.js", "_test.go" or ".py". */
function endingOf(path: string): string {
  return /([._-](test|spec))?\.\w+$/.exec(path)?.[0] ?? '';
}
