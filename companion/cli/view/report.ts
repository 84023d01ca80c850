import type { CheckResult, Outcome, Published, Report, Verification } from '../../protocol/report';
import { failsOnlyAsBefore } from '../../protocol/proof-text';
import * as wording from '../../protocol/report-text';
import { isHostMode } from '../../protocol/sandboxes';
import { renderProof } from './proof';
import { renderReview } from './review';
import type { Style, Tone } from './style';
import { indent, lastLines, oneLine, table } from './text';

export const OUTCOME_TONES: Record<Outcome, Tone> = {
  verified: 'good',
  unchecked: 'warning',
  unverified: 'bad',
  stopped: 'warning',
  cancelled: 'warning',
};

export const EXIT_STATUS: Record<Outcome, number> = {
  verified: 0,
  unchecked: 3,
  unverified: 1,
  stopped: 1,
  cancelled: 1,
};

const EARLIER_OUTPUT_LINES = 6;
const LONGEST_LIST = 20;
const FAILED_OUTPUT_LINES = 12;

/** The evidence, then the agent's words, then the facts and what to do next. */
export function renderReport(report: Report | Verification, style: Style, isUnderWay = false): string {
  const { outcome, reason, summary, proof } = report;
  const heading = wording.headingOf(report, isUnderWay);
  const evidence = [
    `${style[OUTCOME_TONES[outcome]](`${heading.label}.`)} ${heading.text}`,
    heading.detail && indent(heading.detail),
    reason && indent(style.plain(reason)),
    ...report.checks.map((check) => indent(renderCheck(check, style))),
    ...report.warnings.map(({ message }) => indent(style.warning(`! ${oneLine(message)}`))),
  ];
  const blocks = [
    evidence.filter(Boolean).join('\n'),
    proof && renderProof(proof, style),
    summary && `${style.dim(`${wording.SUMMARY_LABEL}:`)}\n${indent(style.plain(summary).trim(), style.dim('  │ '))}`,
    report.review && renderReview(report.review, style),
    table([...facts(report, style), ...publishedRows(report.published, style)]),
    nextSteps(report).map(style.dim).join('\n'),
  ];
  return blocks.filter(Boolean).join('\n\n');
}

function nextSteps(report: Report | Verification): string[] {
  const { proof, files, heldBack, artifacts, warnings } = report;
  const mayStayRed = proof && failsOnlyAsBefore(proof);
  if (!('name' in report))
    return mayStayRed ? ['What fails was red before too. To let it stay red, pass --allow-failing.'] : [];
  const { name } = report;
  const steps = [
    mayStayRed && `What fails was red before too. To let it stay red: sandporch prove ${name} --allow-failing`,
    proof?.level === 'changed' && !proof.accepted && `If the changes to the tests are right: sandporch accept ${name}`,
    warnings.some(({ code }) => code === 'changed-after-checks') && `To prove it again: sandporch prove ${name}`,
    report.review?.findings.length && `To give the findings to the agent: sandporch review ${name} --fix`,
    files.length > 0 && `Review it with "sandporch diff ${name}", and take it with "sandporch apply ${name}".`,
    heldBack.length > 0 && `Print a held-back file with "sandporch get ${name} PATH".`,
    artifacts.length > 0 && `Save the artifacts with "sandporch download ${name}".`,
  ];
  return steps.filter((step) => typeof step === 'string');
}

export function renderCheck(check: CheckResult, style: Style): string {
  const tone = check.passed ? style.good : style.bad;
  const source = style.dim(`(${wording.CHECK_SOURCE_LABELS[check.source]})`);
  const output = check.passed ? '' : (check.couldNotStart ?? check.output ?? '');
  const before = renderFailure(check.failureBefore ?? '', style);
  return [
    `${tone(check.passed ? '✓' : '✗')} ${style.strong(oneLine(check.command))} ${source}: ${tone(wording.describeCheck(check))}`,
    ...lastLines(output, FAILED_OUTPUT_LINES).map((line) => style.dim(`  │ ${line}`)),
    ...(before ? [style.dim('  Before the work:'), before] : []),
  ].join('\n');
}

/** Why a check failed on the old code. */
export function renderFailure(failure: string, style: Style): string {
  const lines = failure.split('\n').filter((line) => line.trim() !== '');
  return lines
    .slice(0, EARLIER_OUTPUT_LINES)
    .map((line) => style.dim(`  │ ${oneLine(line, 160)}`))
    .join('\n');
}

export function publishedRows({ branchUrl, pullRequestUrl, releaseUrl, errors }: Published, style: Style): string[][] {
  const links = Object.entries({ Pushed: branchUrl, 'Pull request': pullRequestUrl, Release: releaseUrl });
  return [
    ...links.flatMap(([label, url]) => (url ? [[style.dim(label), style.accent(url)]] : [])),
    ...errors.map((error) => [style.bad('Not published'), style.plain(error)]),
  ];
}

export function renderSandbox(sandbox: Report['sandbox'], style: Style): string {
  return isHostMode(sandbox) ? style.bad(wording.HOST_MODE_LABEL) : sandbox;
}

function facts(report: Report | Verification, style: Style): string[][] {
  const isBranchGone = report.warnings.some(({ code }) => code === 'branch-deleted');
  const rows = {
    Session: 'name' in report && style.plain(report.name),
    Sandbox: renderSandbox(report.sandbox, style),
    Model: report.model && style.plain(`${report.model} (${wording.describeEffort(report.steps, report.usage)})`),
    Base: report.proof && !('name' in report) && report.proof.base.slice(0, 10),
    ['name' in report ? 'Branch' : 'Work']:
      (!('name' in report) || isBranchGone || report.commits.length > 0) &&
      `${style.accent(report.branch)} (${isBranchGone ? 'deleted' : wording.countOf(report.commits.length, 'commit')})`,
    Changed: renderList(report.files) || 'nothing',
    'Held back': renderList(
      report.heldBack.map((path, at) => `${path}: ${report.heldBackReasons?.[at] ?? 'held back'}`),
    ),
    'Setup steps': renderList(report.setupSteps),
    Artifacts: renderList(report.artifacts),
    'Pages read': renderList(report.pagesRead),
  };
  return Object.entries(rows).flatMap(([label, text]) => (text ? [[style.dim(label), text]] : []));
}

function renderList(items: readonly string[]): string {
  const shown = items.slice(0, LONGEST_LIST).map((item) => oneLine(item));
  if (items.length > LONGEST_LIST) shown.push(`and ${items.length - LONGEST_LIST} more (--json has them all)`);
  return shown.join('\n');
}
