import type { NamedTest, Proof } from './proof';
import { countOf, countTests, describeLines, describeProof, TEST_LISTS } from './proof-text';
import type { CheckResult, Outcome, Report, Verification } from './report';
import type { Review } from './review';
import { placeOf, reviewHeading } from './review-text';
import { isHostMode } from './sandboxes';
import type { Usage } from './shapes';

export { countOf };

export const OUTCOME_LABELS: Record<Outcome, string> = {
  verified: 'Verified',
  unchecked: 'Unchecked',
  unverified: 'Not verified',
  stopped: 'Stopped',
  cancelled: 'Cancelled',
};

export const CHECK_SOURCE_LABELS: Record<CheckResult['source'], string> = {
  user: 'your check',
  agent: "the agent's check",
};

export const SUMMARY_LABEL = "In the agent's own words (not checked)";
export const HOST_MODE_LABEL = 'host mode: no sandbox';

export interface Heading {
  label: string;
  /** The one sentence to lead with. */
  text: string;
  /** What follows from it, where the sentence is the proof's. */
  detail?: string;
}

/** An open session with no result yet has the outcome `stopped`, which people would read as over. */
export function headingOf(report: Verification, isUnderWay = false): Heading {
  const { outcome, proof, checks } = report;
  if (isUnderWay && outcome === 'stopped') {
    const text = 'The session is still open, and no work has been checked. Only what is committed is listed.';
    return { label: 'No result yet', text };
  }
  const [label, basis] = [OUTCOME_LABELS[outcome], describeOutcome(report)];
  const leads = proof && checks.length > 0 && outcome !== 'cancelled';
  return leads ? { label, text: describeProof(proof), detail: basis } : { label, text: basis };
}

/** What the outcome rests on. It never holds words of the agent's or the sandbox's: show `reason` beside it. */
export function describeOutcome({ outcome, checks, proof, task, commits, warnings }: Verification): string {
  const share = warnings.some(({ code }) => code === 'not-saved') ? 'Part of what' : 'What';
  const place = warnings.some(({ code }) => code === 'branch-deleted') ? 'was committed' : 'is on the branch';
  const saved = commits.length > 0 ? `${share} was done ${place}.` : 'Nothing was committed.';
  const hasUsersCheck = checks.some(({ source }) => source === 'user');
  switch (outcome) {
    case 'verified':
      if (proof?.accepted) return 'Sandporch ran the tests in clean sandboxes, and a person accepted the changed ones.';
      return hasUsersCheck
        ? 'Sandporch ran the checks itself, in clean sandboxes.'
        : "Sandporch ran the check itself, in clean sandboxes. The only check was the agent's own choice.";
    case 'unchecked':
      if (checks.length === 0) return 'The work is finished, and there was no check to run.';
      if (warnings.some(({ code }) => code === 'changed-after-checks'))
        return 'The checks ran, but not on the work as it is now.';
      if (proof?.level === 'changed' && !proof.accepted) return 'A person has to accept the changes to the tests.';
      if (proof?.hasChanges === false) return 'There is no work to verify.';
      return hasUsersCheck
        ? 'No test of your checks passes, so they show nothing.'
        : "The only check was the agent's own choice, and it does not show the work.";
    case 'unverified':
      if (warnings.some(({ code }) => code === 'conflict-markers')) return 'Merge conflicts are not resolved.';
      return proof?.level === 'suspect' ? 'The checks pass, but the pass looks gamed.' : 'A check failed.';
    case 'stopped':
      return `${task === undefined ? 'No work has been checked.' : 'The agent did not finish.'} ${saved}`;
    case 'cancelled':
      return `The agent did not finish. ${saved}`;
  }
}

/** Such as "failed before, passes now". Show `couldNotStart` beside it. */
export function describeCheck(check: CheckResult): string {
  const before =
    check.passedBefore === null ? 'could not start before' : check.passedBefore ? 'passed before' : 'failed before';
  const evidence = `${before}, ${describeCheckNow(check)}`;
  if (check.passedWithOriginalTests === undefined) return evidence;
  return `${evidence}; ${check.passedWithOriginalTests ? 'passes' : 'fails'} with the original tests`;
}

function describeCheckNow({ passed, couldNotStart, timedOut, exitCode }: CheckResult): string {
  if (passed) return 'passes now';
  if (couldNotStart !== undefined) return 'could not start now';
  if (timedOut) return 'times out now';
  if (exitCode === 0) return 'fails now (its output lacks the expected text)';
  return exitCode === null ? 'fails now' : `fails now (exit ${exitCode})`;
}

export function describeCost(usd: number): string {
  return `$${
    usd === 0 || usd >= 0.01
      ? usd.toFixed(2)
      : Number(usd.toPrecision(2))
          .toFixed(6)
          .replace(/0{1,3}$/, '')
  }`;
}

/** Such as "5 steps, 1,200 tokens, $0.02". */
export function describeEffort(steps: number, { inputTokens, outputTokens, costUsd }: Usage): string {
  const tokens = inputTokens + outputTokens;
  const cost = costUsd && describeCost(costUsd);
  return [countOf(steps, 'step'), tokens && countOf(tokens, 'token'), cost].filter(Boolean).join(', ');
}

/** Escape sequences, control characters but tab and newline, and the marks that reorder text on a screen. */
const CONTROLS =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Untrusted text with nothing left in it that a terminal would act on. */
export function printable(text: string): string {
  return text.replace(CONTROLS, '');
}

/** Forges refuse a body past about 65,000 characters, so lists are cut. */
const LONGEST_LIST = 100;
const LONGEST_REPORT = 60_000;
const MOST_TESTS = 25;
const MOST_TEST_SOURCES = 5;

/** The report for a pull request or a file, evidence first. Nothing in the report can act as markup. */
export function reportAsMarkdown(report: Report | Verification, isUnderWay = false): string {
  const heading = headingOf(report, isUnderWay);
  const { checks, warnings, published, summary } = report;
  const links = [published.pullRequestUrl, published.releaseUrl, published.branchUrl].filter(
    (url) => url !== undefined,
  );
  const blocks = [
    `## ${heading.label}`,
    [heading.text, heading.detail].filter(Boolean).join(' '),
    report.reason && inline(report.reason),
    checks.map(checkItem).join('\n'),
    list('Warnings', warnings, ({ code: name, message }) => `${inline(message)} (${code(name)})`),
    ...(report.proof ? proofBlocks(report.proof) : []),
    list('Setup steps that the agent added', report.setupSteps, code),
    report.task && `### Task\n\n${quote(report.task)}`,
    summary && `### ${SUMMARY_LABEL}\n\n${quote(summary)}`,
    report.review && reviewBlock(report.review),
    list('Changed files', report.files, code),
    list('Held back from the branch', report.heldBack, code),
    list('Artifacts', report.artifacts, code),
    list('Pages read', report.pagesRead, code),
    list('Published', links, inline),
    list('Publishing failed', published.errors, inline),
    `---\n\n${footer(report)}`,
  ];
  // The evidence comes first, so what does not fit is the least of it.
  let room = LONGEST_REPORT;
  const fitting = blocks.filter((block) => block && block.length < room && (room -= block.length + 2));
  return `${fitting.join('\n\n')}\n`;
}

function reviewBlock(review: Review): string {
  const words = review.error ?? review.summary;
  const items = review.findings.map((one) => `- ${one.path ? `${code(placeOf(one))}: ` : ''}${inline(one.text)}`);
  return [`### ${inline(reviewHeading(review))}`, words && quote(words), items.join('\n')].filter(Boolean).join('\n\n');
}

function checkItem(check: CheckResult): string {
  const line = `- ${check.passed ? '✓' : '✗'} ${code(check.command)} (${CHECK_SOURCE_LABELS[check.source]}): **${describeCheck(check)}**`;
  const output = check.passed ? undefined : (check.couldNotStart ?? check.output);
  return line + blockInItem('', output) + blockInItem('Before the work:', check.failureBefore);
}

function proofBlocks(proof: Proof): string[] {
  const item = ({ name, file, line, before, after }: NamedTest, at: number): string => {
    const place = file && file !== name ? ` in ${code(line ? `${file}:${line}` : file)}` : '';
    return (
      code(name) + place + (at < MOST_TEST_SOURCES ? blockInItem('Old:', before) + blockInItem('New:', after) : '')
    );
  };
  return [
    ...TEST_LISTS.map(({ key, label }) =>
      list(label, proof.tests[key].slice(0, MOST_TESTS), item, countTests(proof, key)),
    ),
    list(
      'Changed lines that no test ran',
      proof.unexercised,
      ({ path, lines }) => `${code(path)}: ${describeLines(lines)}`,
    ),
    list(
      'Mutants that no test noticed',
      proof.survivors ?? [],
      ({ path, line, change }) => `${code(`${path}:${line}`)}: ${code(change)}`,
    ),
    proof.mutants?.note ? `Mutants: ${proof.mutants.note}` : '',
  ];
}

/** A fenced block under a list's item, or nothing if there is no text. */
function blockInItem(caption: string, untrusted: string | undefined): string {
  const text = printable(untrusted ?? '').trimEnd();
  if (!text) return '';
  const fence = backticksBeyond(text, 3);
  const rows = [...(caption ? [caption] : []), fence, ...text.split('\n'), fence];
  return `\n\n${rows.map((row) => `  ${row}`).join('\n')}\n`;
}

function footer(report: Report | Verification): string {
  const { branch, commits, sandbox, model, steps, usage } = report;
  const facts = [
    'name' in report ? `Sandporch session ${code(report.name)}` : 'Sandporch',
    `${countOf(commits.length, 'commit')} on ${code(branch)}`,
    isHostMode(sandbox) ? `**${HOST_MODE_LABEL}**` : `${sandbox} sandbox`,
    model && `${code(model)}, ${describeEffort(steps, usage)}`,
  ];
  return facts.filter(Boolean).join(' · ');
}

function list<T>(
  title: string,
  items: readonly T[],
  show: (item: T, at: number) => string,
  total = items.length,
): string {
  if (items.length === 0) return '';
  const shown = items.slice(0, LONGEST_LIST).map(show);
  if (total > shown.length) shown.push(`and ${total - shown.length} more`);
  return `### ${title}\n\n${shown.map((item) => `- ${item}`).join('\n')}`;
}

export function quote(text: string): string {
  const lines = printable(text).trim().split('\n');
  // Two spaces at the end keep the line break.
  return lines.map((line, index) => `> ${inline(line)}${line && lines[index + 1] ? '  ' : ''}`).join('\n');
}

function inline(text: string): string {
  return (
    printable(text)
      .replaceAll('\n', ' ')
      .trim()
      .replace(/[\\`*_[\]<>&|~$]/g, '\\$&')
      .replace(/^[#+=-]/, '\\$&')
      .replace(/^(\d+)([.)])/, '$1\\$2')
      // A zero-width space, so that a forge neither notifies @someone nor acts on "closes #1".
      .replace(/@(?=\w)|#(?=\d)/g, '$&&#8203;')
  );
}

function code(text: string): string {
  const line = printable(text).replaceAll('\n', ' ⏎ ') || ' ';
  const fence = backticksBeyond(line, 1);
  return fence.length > 1 ? `${fence} ${line} ${fence}` : fence + line + fence;
}

export function backticksBeyond(text: string, least: number): string {
  const runs: string[] = text.match(/`+/g) ?? [];
  return '`'.repeat(runs.reduce((longest, run) => Math.max(longest, run.length + 1), least));
}
