import type { VNode } from 'preact';
import { OUTCOME_LOOKS } from '../companion/protocol/phase-text';
import type { CheckResult, Verification } from '../companion/protocol/report';
import { CHECK_SOURCE_LABELS, describeCheck, headingOf } from '../companion/protocol/report-text';
import { Icon } from './icon';
import { Fold, Output, Remark, Tool } from './parts';
import { ProofLists } from './proof';
import { run } from './store';
import { exactly } from './text';

/** Whether the files or the checks have changed since the verdict. */
export function isOutdated({ warnings }: Verification): boolean {
  return warnings.some(({ code }) => code === 'changed-after-checks');
}

/** The outcome, the one sentence, and the warnings. */
export function Verdict({ report }: { report: Verification }): VNode {
  const { icon, tone } = OUTCOME_LOOKS[report.outcome];
  const { label, text, detail } = headingOf(report);
  return (
    <>
      <div class="line">
        <h2>
          <Icon icon={icon} tone={tone} />
          {label}
        </h2>
        <Tool icon="save" label="Save report" title="Save the report as Markdown" onClick={run('saveReport')} />
      </div>
      <div>
        <p class={detail && 'lead'}>{text}</p>
        {detail && <p>{detail}</p>}
        {report.reason && <p>{report.reason}</p>}
      </div>
      {report.warnings
        .filter(({ message }) => !report.reason?.includes(message))
        .map(({ message }) => (
          <Remark tone="warning" text={message} />
        ))}
    </>
  );
}

/** What the tests showed, and then each check as a whole. */
export function Evidence({ report }: { report: Verification }): VNode {
  const { proof } = report;
  // A failing test with its own message says more than the end of the check's output.
  const isExplained = [...(proof?.tests.broken ?? []), ...(proof?.tests.stillFailing ?? [])].some(
    ({ message }) => message,
  );
  const checks = report.checks.map((check) => <Check check={check} open={!check.passed && !isExplained} />);
  if (isOutdated(report) && checks.length > 0) {
    return <Fold summary={<span class="caption">What the checks showed before the change</span>}>{checks}</Fold>;
  }
  return (
    <>
      {proof && <ProofLists proof={proof} />}
      {checks}
    </>
  );
}

function Check({ check, open }: { check: CheckResult; open: boolean }): VNode {
  const output = (check.couldNotStart ?? check.output)?.trimEnd();
  const before = check.failureBefore?.trimEnd();
  const summary = (
    <>
      <Icon icon={check.passed ? 'check' : 'close'} tone={check.passed ? 'good' : 'error'} />
      <span class="evidence">
        <code>{exactly(check.command)}</code> <strong>{describeCheck(check)}</strong>{' '}
        <span class="source">{CHECK_SOURCE_LABELS[check.source]}</span>
      </span>
    </>
  );
  return (
    <div class="check">
      <Fold summary={summary} open={open && Boolean(output)}>
        {before && (
          <>
            <span class="caption">Before the work</span>
            <Output text={before} />
            <span class="caption">Now</span>
          </>
        )}
        <Output text={output || 'No output.'} />
      </Fold>
    </div>
  );
}
