import type { VNode } from 'preact';
import type { PanelResult } from '../companion/protocol/panel';
import { OUTCOME_LOOKS } from '../companion/protocol/phase-text';
import type { Report } from '../companion/protocol/report';
import { countOf, SUMMARY_LABEL } from '../companion/protocol/report-text';
import { Actions } from './actions';
import { Evidence, Verdict } from './evidence';
import { Follow } from './follow';
import { Markdown } from './markdown';
import { ReviewSection } from './review';
import { Icon } from './icon';
import { FileLink, List, Remark } from './parts';
import { exactly } from './text';

/** The verdict first, then what the user can do, the evidence, and only then the agent's own account. */
export function ResultCard({ result }: { result: PanelResult }): VNode {
  const { report, files, heldBack } = result;
  return (
    <section class={`card result edge-${OUTCOME_LOOKS[report.outcome].tone}`} aria-label="Result">
      <Verdict report={report} />
      <Actions result={result} />
      <PublishedLinks published={report.published} isOutdated={result.hasUnpublishedWork} />
      <Follow report={report} />
      <Evidence report={report} />
      <List title={countOf(files.length, 'changed file')} items={files}>
        {({ path, status }) => (
          <>
            <Icon icon={`diff-${status === 'deleted' ? 'removed' : status}`} label={status} />
            <FileLink path={path} command="openChange" />
          </>
        )}
      </List>
      <List title="To download" items={report.artifacts}>
        {(path) => <code>{exactly(path)}</code>}
      </List>
      <List title="Held back from the branch" items={heldBack}>
        {({ path, reason }) => (
          <span>
            <FileLink path={path} /> {reason}
          </span>
        )}
      </List>
      <List title="Setup steps that the agent added" items={report.setupSteps}>
        {(command) => <code>{exactly(command)}</code>}
      </List>
      <List title="Pages read" items={report.pagesRead}>
        {(address) => <span>{exactly(address)}</span>}
      </List>
      {report.review && <ReviewSection review={report.review} />}
      {report.summary && (
        <figure class="summary">
          <figcaption>{SUMMARY_LABEL}</figcaption>
          <Markdown text={report.summary} />
        </figure>
      )}
    </section>
  );
}

function PublishedLinks({ published, isOutdated }: Pick<Report, 'published'> & { isOutdated?: boolean }): VNode {
  const earlier = isOutdated ? ' (earlier work)' : '';
  const links = [
    ['git-pull-request', `Pull request${earlier}`, published.pullRequestUrl],
    ['tag', `Release${earlier}`, published.releaseUrl],
    ['git-branch', isOutdated ? 'Branch (earlier work)' : 'Published branch', published.branchUrl],
  ] as const;
  return (
    <>
      {links.map(
        ([icon, label, address]) =>
          address && (
            <p class="words">
              <Icon icon={icon} />
              {/^https?:\/\//.test(address) ? (
                <a href={address} title={address}>
                  {label}
                </a>
              ) : (
                <span>{`${label}: ${address}`}</span>
              )}
            </p>
          ),
      )}
      {isOutdated && <Remark tone="warning" text="The latest changes have not been pushed." />}
      {published.errors.map((text) => (
        <Remark tone="error" text={text} />
      ))}
    </>
  );
}
