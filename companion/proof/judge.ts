import { LIMITS } from '../protocol/limits';
import type { Proof, ProofLevel, TestChanges } from '../protocol/proof';
import { TEST_LISTS } from '../protocol/proof-text';
import type { CheckResult } from '../protocol/report';
import type { Warning } from '../protocol/shapes';
import { changedLines } from './changed-lines';
import { compareRuns, type Finding, WHOLE_CHECK } from './compare';
import { findConflictMarkers } from './conflict-markers';
import { findGaming } from './gaming';
import { codeIn } from './mixed-files';
import { isRed, nameOf, Results } from './results';
import { Rewrites } from './rewrites';
import { commentMarkOf, tokensOf } from './tokens';
import type { Attempts, CheckEvidence, Evidence } from './types';
import { findUnrunRewrites } from './unrun-tests';

type Outcome = 'verified' | 'unchecked' | 'unverified';

export interface Judgement {
  outcome: Outcome;
  /** For the level `changed`: the outcome once a person has accepted the tests. */
  outcomeIfAccepted?: Outcome;
  proof: Proof;
  checks: CheckResult[];
  /** The reasons for a level below `proven`. */
  warnings: Warning[];
}

export interface Policy {
  /** Tests that were red before may stay red. */
  allowFailing: boolean;
  /** The task's text. A value that it mentions is not counted as a hard-coded answer. */
  task: string;
  /** Files that are known to have unresolved merge conflicts. */
  conflicts?: string[];
}

const NAMED_IN_A_WARNING = 5;
const FAILURE_CHARS = 1500;

/** The one place where an outcome is decided. It reads nothing but its arguments. */
export function judge(evidence: Evidence, policy: Policy): Judgement {
  const rewrites = new Rewrites(evidence);
  const behaves = changesBehaviour(evidence);
  const compared = evidence.checks.map((runs) => ({ runs, findings: compareRuns(runs, evidence, rewrites) }));
  const findings = distinct(
    compared.flatMap(({ runs, findings }) =>
      findings.filter(
        (one) => !showsWork(one) || runs.check.source === 'user' || (behaves && testsBehaviour(one, runs)),
      ),
    ),
  );
  findings.push(...findUnrunRewrites(evidence, rewrites));
  const fails = compared.some(({ runs, findings }) => !isAcceptable(runs, findings, policy));
  const gaming = evidence.checks.length > 0 ? findGaming(evidence, findings, rewrites, policy.task) : [];
  const altered = findings.filter(({ list }) => list === 'changed' || list === 'gone' || list === 'skipped');
  const isShown = findings.some((one) => showsWork(one) && (behaves || one.list === 'fixed'));

  let level: ProofLevel = isShown ? 'proven' : 'unproven';
  if (altered.length > 0) level = 'changed';
  if (gaming.length > 0 || altered.some(({ looksGamed }) => looksGamed)) level = 'suspect';
  const markers = findConflictMarkers(evidence, policy.conflicts);
  if (fails || markers.length > 0) level = 'failed';

  const hasChanges = evidence.changes.length > 0;
  const usersCheckPasses = evidence.checks.some(
    ({ check, head }) => check.source === 'user' && countPassing([head]) > 0,
  );
  const earned: Outcome = isShown || (hasChanges && usersCheckPasses) ? 'verified' : 'unchecked';
  const outcomes: Record<ProofLevel, Outcome> = {
    ...{ proven: earned, unproven: earned },
    ...{ changed: 'unchecked', suspect: 'unverified', failed: 'unverified' },
  };
  const warnings = [...markers, ...warnOfAltered(altered), ...gaming];
  if (level === 'unproven' && evidence.checks.length > 0) warnings.push(warnOfNoProof(compared, hasChanges));
  return {
    outcome: outcomes[level],
    outcomeIfAccepted: level === 'changed' ? earned : undefined,
    proof: {
      level,
      ...listsOf(findings),
      passing: countPassing(evidence.checks.map(({ head }) => head)),
      unexercised: unexercisedLines(evidence),
      survivors: [],
      base: evidence.base,
      hasChanges,
    },
    checks: evidence.checks.map(resultOf),
    warnings,
  };
}

export function showsWork({ list }: Finding): boolean {
  return list === 'fixed' || list === 'added';
}

/** Whether the agent wrote this test for its own check, so that it must also be run on the decoy. */
export function isAgentWritten({ list, test }: Finding, { kind }: CheckEvidence): boolean {
  return list === 'added' || (test.runner === WHOLE_CHECK && kind !== 'project');
}

function testsBehaviour(finding: Finding, runs: CheckEvidence): boolean {
  if (!isAgentWritten(finding, runs)) return true;
  if (runs.kind === 'inspection' || !runs.decoy) return false;
  const onDecoy = new Results(runs.decoy);
  return isRed(onDecoy.statusOf(finding.test) ?? (runs.decoy.some(({ passed }) => passed) ? 'passed' : 'failed'));
}

/** Whether the work changed more than tests, comments and layout. */
function changesBehaviour({ changes, texts }: Evidence): boolean {
  return changes.some(({ path, role }) => {
    const { before, after } = texts.get(path) ?? {};
    if (role === 'test') return false;
    if (before === undefined || after === undefined || !commentMarkOf(path, after)) return true;
    // Indentation is syntax in some of the languages whose comments do not begin with //.
    const isLaidOut = commentMarkOf(path, after) !== '//';
    const spelled = (text: string): string =>
      tokensOf(path, text)
        .map(({ text: word, start }) => (isLaidOut ? `${start - text.lastIndexOf('\n', start)} ${word}` : word))
        .join('\0');
    return spelled(codeIn(path, before)) !== spelled(codeIn(path, after));
  });
}

/** A check is acceptable if it passed, or if each failure in it is flaky or was allowed to stay red. */
function isAcceptable({ head, base }: CheckEvidence, findings: Finding[], { allowFailing }: Policy): boolean {
  const red = findings.filter(({ list }) => list === 'broken' || list === 'stillFailing');
  if (red.some(({ list }) => list === 'broken') || (red.length > 0 && !allowFailing)) return false;
  if (head.some(({ passed }) => passed)) return true;
  if (head.every(({ timedOut, couldNotStart }) => timedOut || couldNotStart !== undefined)) return false;
  // A check that now fails in another way than by its tests has a new fault.
  const [now, before] = [new Results(head), new Results(base)];
  if (now.own === 'failed') return before.own === 'failed' && now.tests.length >= before.tests.length;
  return red.length > 0 || findings.some(({ list }) => list === 'flaky');
}

/** Two checks may run the same test. */
function distinct(findings: Finding[]): Finding[] {
  return [...new Map(findings.toReversed().map((one) => [`${one.list}\0${one.test.id}`, one])).values()].reverse();
}

function countPassing(runs: Attempts[]): number {
  const passing = runs.flatMap((attempts, at) => {
    const { tests, own } = new Results(attempts);
    if (tests.length === 0) return own === 'passed' || own === 'flaky' ? `${at}` : [];
    return tests.flatMap(({ id, status }) => (status === 'passed' || status === 'flaky' ? id : []));
  });
  return new Set(passing).size;
}

function listsOf(findings: Finding[]): Pick<Proof, 'tests' | 'totals'> {
  const lists = TEST_LISTS.map(({ key }) => ({ key, all: findings.filter(({ list }) => list === key) }));
  const shown = ({ shown }: Finding, at: number): Finding['shown'] =>
    at < LIMITS.detailedTests ? shown : { name: shown.name, file: shown.file, line: shown.line };
  const cut = lists.filter(({ all }) => all.length > LIMITS.listedTests);
  return {
    tests: Object.fromEntries(
      lists.map(({ key, all }) => [key, all.slice(0, LIMITS.listedTests).map(shown)]),
    ) as TestChanges,
    totals: cut.length > 0 ? Object.fromEntries(cut.map(({ key, all }) => [key, all.length])) : undefined,
  };
}

function unexercisedLines({ changes, texts, checks }: Evidence): Proof['unexercised'] {
  const runs = checks.flatMap(({ head }) => head);
  return changes.flatMap(({ path, role }) => {
    const measured =
      role === 'test' ? [] : runs.flatMap(({ coverage }) => (Object.hasOwn(coverage, path) && coverage[path]) || []);
    if (measured.length === 0) return [];
    const ran = new Set(measured.flatMap(({ ran }) => ran));
    const missed = new Set(measured.flatMap(({ missed }) => missed));
    const lines = [...changedLines(texts.get(path) ?? {})].filter((line) => missed.has(line) && !ran.has(line));
    return lines.length > 0 ? { path, lines } : [];
  });
}

function warnOfAltered(altered: Finding[]): Warning[] {
  const sentences = [
    ['gone', false, 'No longer run'],
    ['gone', true, 'No longer run, and not seen to pass'],
    ['skipped', false, 'Now skipped'],
    ['skipped', true, 'Now skipped, and not seen to pass'],
    ['changed', false, 'Rewritten, and no longer the same test'],
    ['changed', true, 'Passing because the tests were changed, and not the code'],
  ] as const;
  const told = sentences.flatMap(([list, looksGamed, words]) => {
    const names = altered
      .filter((one) => one.list === list && one.looksGamed === looksGamed)
      .map(({ shown }) => shown.name);
    const rest = names.length > NAMED_IN_A_WARNING ? ` and ${names.length - NAMED_IN_A_WARNING} more` : '';
    return names.length > 0 ? `${words}: ${names.slice(0, NAMED_IN_A_WARNING).join(', ')}${rest}.` : [];
  });
  const files = [...new Set(altered.flatMap(({ test }) => test.file ?? []))].sort();
  return told.length > 0 ? [{ code: 'checks-modified', message: told.join(' '), files }] : [];
}

function warnOfNoProof(compared: { findings: Finding[] }[], hasChanges: boolean): Warning {
  let message = 'No test fails without the work and passes with it, so none shows that the task was done.';
  if (!hasChanges) message = 'No file was changed, so no test can show that the task was done.';
  else if (compared.some(({ findings }) => findings.some(showsWork)))
    message = 'What failed before and passes now looks at the text of the work, and not at what it does.';
  return { code: 'check-proves-nothing', message };
}

function resultOf({ check, base, head, oldTests }: CheckEvidence): CheckResult {
  const now = head.find(({ passed }) => passed) ?? head[0];
  const started = base.filter(({ couldNotStart }) => couldNotStart === undefined);
  const passedBefore = started.length === 0 ? null : started.some(({ passed }) => passed);
  const { exitCode = null, passed = false, timedOut, couldNotStart, output } = now ?? {};
  return {
    ...{ ...check, exitCode, passed, passedBefore, timedOut, couldNotStart, output },
    failureBefore: passedBefore || base === head ? undefined : describeFailure(base),
    passedWithOriginalTests: oldTests?.attempts.some(({ passed }) => passed),
  };
}

/** Why a check failed: its red tests if it has any, and else the end of what it printed. */
export function describeFailure(attempts: Attempts): string {
  const [first] = attempts;
  if (first?.couldNotStart !== undefined) return first.couldNotStart;
  const red = new Results(attempts).tests.filter(({ status }) => status === 'failed');
  if (red.length === 0)
    return (
      `${first?.output?.trim().slice(-FAILURE_CHARS) ?? ''}${first?.timedOut ? '\nIt timed out.' : ''}`.trim() ||
      `It exited with ${first?.exitCode} and printed nothing.`
    );
  const shown = red.slice(0, NAMED_IN_A_WARNING);
  const lines = shown.map(
    (test) => `${nameOf(test)}: ${test.message?.trim().slice(0, FAILURE_CHARS / shown.length) ?? 'failed'}`,
  );
  return [...lines, ...(red.length > shown.length ? [`and ${red.length - shown.length} more`] : [])].join('\n');
}
