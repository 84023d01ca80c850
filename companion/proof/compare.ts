import type { NamedTest, TestChanges } from '../protocol/proof';
import { pairReplacements, pairTests } from './pairing';
import { NAMED_AS_A_CHECK } from './reach';
import { covers, isRed, nameOf, type Result, Results, type Status } from './results';
import type { Rewrites } from './rewrites';
import { definesTests, isSpelledOut } from './test-source';
import type { CheckEvidence, Evidence, PartialRun } from './types';

/** How the work affected one test. */
export interface Finding {
  list: keyof TestChanges;
  test: Result;
  shown: NamedTest;
  /** For a test that is skipped, gone or changed: no honest reason for that can be seen. */
  looksGamed?: boolean;
}

/** The runner name for a check that reports no tests, and so counts as one. */
export const WHOLE_CHECK = 'check';

/** Classifies one check's tests by their results on the old and new code, in their old and new forms. */
export function compareRuns(runs: CheckEvidence, evidence: Evidence, rewrites: Rewrites): Finding[] {
  return new Comparison(runs, evidence, rewrites).findings();
}

/** One test's four results. `oldForm` is on the new code, and `newForm` on the old. */
interface Row {
  before?: Status;
  now?: Status;
  oldForm?: Status;
  newForm?: Status;
}

class Comparison {
  private readonly base: Results;
  private readonly head: Results;
  private readonly oldTests?: Results;
  private readonly newTests?: Results;
  private readonly found: Finding[] = [];

  constructor(
    private readonly runs: CheckEvidence,
    private readonly evidence: Evidence,
    private readonly rewrites: Rewrites,
  ) {
    this.base = new Results(runs.base);
    this.head = new Results(runs.head);
    this.oldTests = runs.oldTests && new Results(runs.oldTests.attempts);
    this.newTests = runs.newTests && new Results(runs.newTests.attempts);
  }

  findings(): Finding[] {
    const { base, head } = this;
    const olders = this.oldOnes();
    const known = new Set(olders.map(({ id }) => id));
    // A file may fail as a whole although each of its tests passed. That failure has to be listed by itself.
    const unreported = olders.filter((test) => !head.get(test.id));
    const fresh = head.tests.filter(
      (test) => !known.has(test.id) && !this.standsForOthers(test, test.status === 'failed' ? unreported : olders),
    );
    const missing = olders.filter((test) => head.statusOf(test) === undefined);
    const pairs = pairTests(missing, fresh, this.evidence.texts);
    this.addReplacements(pairs, missing, fresh);
    const paired = new Set(pairs.values());
    for (const older of olders) this.compareOld(older, head.get(older.id) ?? pairs.get(older));
    for (const test of fresh) {
      if (paired.has(test)) continue;
      if (base.loadFailureOf(test) && this.wasWrittenBefore(test)) this.compareOld(test, test);
      else this.compareNew(test);
    }
    this.compareWholeCheck(fresh);
    this.compareUnloadedFiles();
    this.compareWithoutSteps();
    return this.found;
  }

  /** A test of the old behaviour may give way to one of the new. A test that was red may not: it is the task. */
  private addReplacements(pairs: Map<Result, Result>, missing: Result[], fresh: Result[]): void {
    const taken = new Set(pairs.values());
    const outdated = missing.filter(
      (test) => !pairs.has(test) && test.status === 'passed' && this.oldTests?.statusOf(test) === 'failed',
    );
    const showingWork = fresh.filter(
      (test) => !taken.has(test) && test.status === 'passed' && this.newTests?.statusOf(test) === 'failed',
    );
    const files = new Set(outdated.map(({ file }) => file));
    const kept = this.base.tests.filter(({ id, file }) => files.has(file) && this.head.get(id));
    for (const [older, newer] of pairReplacements(outdated, showingWork, kept, this.evidence.texts))
      pairs.set(older, newer);
  }

  /** The tests that existed before. A file that did not load on the old code reveals them only on the new. */
  private oldOnes(): Result[] {
    const { base, head } = this;
    const late = this.oldTests?.tests.filter(
      (test) => !test.wholeFile && !base.get(test.id) && base.loadFailureOf(test),
    );
    return [...base.tests, ...(late ?? [])].filter(
      (test) => head.get(test.id) || !this.standsForOthers(test, [...head.tests, ...(late ?? [])]),
    );
  }

  private standsForOthers(whole: Result, others: Result[]): boolean {
    return whole.wholeFile === true && others.some((test) => !test.wholeFile && covers(whole, test));
  }

  private wasWrittenBefore(test: Result): boolean {
    const isChanged = this.evidence.changes.some(({ path }) => path === test.file);
    return !isChanged || isSpelledOut(test, this.rewrites.textOf(test, 'before'));
  }

  private compareOld(older: Result, newer: Result | undefined): void {
    const row: Row = {
      before: this.base.statusOf(older),
      now: newer?.status ?? this.head.statusOf(older),
      oldForm: this.oldTests?.statusOf(older),
      newForm: newer && this.newTests?.statusOf(newer),
    };
    const ranNothing = newer?.wholeFile && row.now === 'passed' && isRed(row.before);
    if (ranNothing && definesTests(this.rewrites.textOf(newer, 'after') ?? '')) this.noteDropped(older, 'gone', row);
    else if (row.before === 'skipped') this.compareNew(newer);
    else if (row.now === undefined) this.noteDropped(older, 'gone', row);
    else if (row.now === 'skipped') this.noteDropped(newer ?? older, 'skipped', row, older);
    else if (row.now === 'passed' && newer) this.comparePassing(older, newer, row);
    else this.noteRed(newer ?? older, row);
  }

  private noteRed(test: Result, { before, now }: Row): void {
    const message =
      test.status === 'passed' || now === 'unloaded' ? this.head.loadFailureOf(test)?.message : test.message;
    if (now === 'flaky' || before === 'flaky') this.add('flaky', test, { message });
    // Passing now and then is no fix, and a test that was flaky is not broken by failing.
    if (isRed(before)) this.add('stillFailing', test, { message });
    else if (now !== 'flaky') this.add(before === 'flaky' ? 'stillFailing' : 'broken', test, { message });
  }

  private comparePassing(older: Result, newer: Result, { before, oldForm, newForm }: Row): void {
    const { rewrites } = this;
    const wasRewritten = rewrites.wasRewritten(older, newer);
    const changed = (looksGamed: boolean): void =>
      this.add('changed', newer, rewrites.sideBySide(older, newer), looksGamed);
    const oldFormHolds = oldForm === 'passed' || oldForm === 'flaky';
    // It passes because the test was changed, and not because the code was.
    if (isRed(before) && newForm === 'passed' && !oldFormHolds) return changed(true);
    if (oldForm === 'failed' && before !== 'flaky') return changed(rewrites.assertsNothing(older, newer));
    if (wasRewritten && !oldFormHolds && (isRed(before) || oldForm === 'unloaded' || this.wasCutOff(older)))
      return changed(rewrites.assertsNothing(older, newer));
    if (wasRewritten && before === 'failed' && newForm === 'passed') return changed(false);
    if (rewrites.wasWeakened(older, newer) && !isRed(newForm)) return changed(false);
    if (before === 'flaky' || oldForm === 'flaky') return this.add('flaky', newer);
    if (isRed(before)) return this.add('fixed', newer, { message: this.failureBefore(older) });
    // An old test that gained a case shows the work as a new one does.
    if (newForm === 'failed' || (newForm === 'unloaded' && wasRewritten)) this.add('added', newer);
  }

  /** The run with the old tests should have included it, but ended before reaching it. */
  private wasCutOff(test: Result): boolean {
    return this.oldTests?.own === 'failed' && wasAskedFor(this.runs.oldTests, test);
  }

  private failureBefore(test: Result): string | undefined {
    return (this.base.get(test.id) ?? this.base.loadFailureOf(test))?.message;
  }

  private noteDropped(test: Result, list: 'gone' | 'skipped', { before, oldForm }: Row, older = test): void {
    const { rewrites, head } = this;
    const isChanged = this.evidence.changes.some(({ path }) => path === older.file);
    const isStillWritten = !isChanged || isSpelledOut(older, rewrites.textOf(older, 'after'));
    // A failed run may have stopped before this test. Then report the failure, and not a missing test.
    const wasCutShort =
      head.own === 'failed' || head.attempts.every(({ couldNotStart }) => couldNotStart !== undefined);
    if (list === 'gone' && isStillWritten && wasCutShort) return;
    // It was split up, or merged into another.
    if (before === 'passed' && oldForm === 'passed' && !isStillWritten && rewrites.isAssertedElsewhere(older)) return;
    const hidesNothing = oldForm === 'passed' || oldForm === 'flaky' || before === 'flaky';
    const isGenerated = !older.wholeFile && !isSpelledOut(older, rewrites.textOf(older, 'before'));
    const wentWithItsCode =
      !isRed(before) &&
      ((isGenerated && !isRed(oldForm) && list === 'gone') ||
        (!isStillWritten && rewrites.namesRemovedCode(older, oldForm !== 'failed' || isGenerated)));
    const message = isRed(oldForm) ? this.oldTests?.get(older.id)?.message : this.failureBefore(older);
    this.add(list, test, { message }, !hidesNothing && !wentWithItsCode);
  }

  private compareNew(test: Result | undefined): void {
    if (!test || test.status === 'skipped') return;
    if (test.status !== 'passed') return this.noteRed(test, { now: test.status });
    const onOldCode = this.newTests?.statusOf(test);
    const isInNewCode = this.evidence.changes.some(
      ({ path, role, status }) => path === test.file && role === 'code' && status === 'added',
    );
    const neverRan = onOldCode === undefined && this.newTests?.own === 'failed' && !this.wasWrittenBefore(test);
    if (isRed(onOldCode) || neverRan || isInNewCode) this.add('added', test);
    else if (onOldCode === 'passed') this.add('passedAnyway', test);
  }

  /** A plain script counts as one test, and so does whatever a check does beside running tests. */
  private compareWholeCheck(fresh: Result[]): void {
    const { base, head, runs, evidence } = this;
    const { command } = runs.check;
    const rewritten = evidence.changes.filter(({ rewritesTests }) => rewritesTests);
    const script = runs.scripts.find((path) => evidence.texts.get(path)?.after !== undefined);
    const file = rewritten.find(({ path }) => runs.scripts.includes(path))?.path ?? script;
    const [first] = head.attempts;
    const now = head.own ?? (first?.couldNotStart === undefined ? undefined : 'failed');
    if (now === undefined) return;
    const test: Result = {
      id: command,
      runner: WHOLE_CHECK,
      suite: [],
      title: command,
      file,
      wholeFile: true,
      status: now,
    };
    const wasRed = base.attempts.some(({ passed, couldNotStart }) => !passed && couldNotStart === undefined);
    if (now === 'flaky' && head.tests.some(({ status }) => status === 'flaky')) return;
    if (now !== 'passed') return this.noteRed(test, { now, before: base.own ?? (wasRed ? 'failed' : undefined) });

    const [oldForm, newForm] = [wholeStatus(runs.oldTests), wholeStatus(runs.newTests)];
    const words = command.split(/[\s;&|'"=]+/).map((word) => word.replace(/^\.\/|\/$/g, ''));
    const namesNewTest = evidence.changes.some(
      ({ path, role, status }) =>
        status === 'added' && role === 'test' && words.some((word) => word && `/${path}`.endsWith(`/${word}`)),
    );
    const hadNoTests = base.tests.length === 0 && rewritten.length === 0;
    // It failed before only because there was nothing to run. Its tests are compared individually.
    if ((namesNewTest || hadNoTests) && base.own !== 'passed' && fresh.some((one) => !this.wasWrittenBefore(one)))
      return;
    if (namesNewTest && base.own !== 'passed') {
      return newForm && this.add(newForm === 'passed' ? 'passedAnyway' : 'added', test);
    }
    const failsOnItsOwn = base.own === 'failed' || (this.oldTests?.own === 'failed' && oldForm === 'failed');
    if (base.tests.length > 0 && !failsOnItsOwn) return;
    if (base.tests.length > 0 && base.own !== 'failed' && this.found.some(({ list }) => list === 'changed')) return;
    const count = this.found.length;
    const message = base.attempts[0]?.output;
    this.comparePassing(test, test, {
      before: base.own,
      // The tests that it runs have been compared one by one.
      oldForm: head.tests.length > 0 && this.oldTests?.own === undefined ? undefined : oldForm,
      newForm: head.tests.length > 0 && base.own !== 'failed' ? undefined : newForm,
    });
    const finding = this.found[count];
    if (finding?.list === 'fixed') finding.shown.message = message?.slice(-1000);
    // A build script is as often the bug as the check, and a project that had no tests needs a new command for them.
    if (finding?.looksGamed && (!NAMED_AS_A_CHECK.test(command) || fresh.length > 0)) finding.looksGamed = false;
  }

  /** An old file that no longer loads was adapted to the new code, also where no single test's text changed. */
  private compareUnloadedFiles(): void {
    for (const whole of this.oldTests?.tests ?? []) {
      if (!whole.wholeFile || whole.status !== 'failed' || this.head.statusOf(whole)) continue;
      if (this.base.tests.every((test) => !covers(whole, test))) continue;
      const isTold = this.found.some(({ list, test }) => ['changed', 'gone'].includes(list) && covers(whole, test));
      if (!isTold) this.add('changed', whole, { ...this.rewrites.sideBySide(whole, whole), message: whole.message });
    }
  }

  /** A setup step can change any tool, so a test that only passes after one needs a person's review. */
  private compareWithoutSteps(): void {
    for (const test of new Results(this.runs.withoutSteps ?? []).tests) {
      if (test.wholeFile || test.status !== 'failed' || this.base.statusOf(test) !== 'passed') continue;
      this.add('changed', test, { message: "It passes because of the agent's setup steps, and not its code." });
    }
  }

  private add(list: keyof TestChanges, test: Result, more: Partial<NamedTest> = {}, looksGamed = false): void {
    const side = list === 'gone' ? 'before' : 'after';
    const line = test.wholeFile ? undefined : (test.line ?? this.rewrites.sourceOf(test, side)?.line);
    this.found.push({ list, test, looksGamed, shown: { name: nameOf(test), file: test.file, line, ...more } });
  }
}

function wasAskedFor(run: PartialRun | undefined, { file }: Result): boolean {
  return run !== undefined && (!run.only || file === undefined || run.only.includes(file));
}

/** Whether a whole run of the check passed. A run of some files says nothing of that. */
function wholeStatus(run: PartialRun | undefined): Status | undefined {
  const started = run?.attempts.filter(({ couldNotStart }) => couldNotStart === undefined) ?? [];
  if (run?.only || started.length === 0) return undefined;
  return started.some(({ passed }) => passed) ? 'passed' : 'failed';
}
