import type { VNode } from 'preact';
import type { Review } from '../companion/protocol/review';
import { placeOf, reviewHeading } from '../companion/protocol/review-text';
import { Markdown } from './markdown';
import { FileLink, Remark } from './parts';
import { run, useRole } from './store';
import { exactly } from './text';
import { Button } from './toolkit';

/** A second model's opinion. Its findings are comments in the diff too. */
export function ReviewSection({ review }: { review: Review }): VNode {
  const isOwner = useRole() === 'owner';
  const { summary, findings, error } = review;
  if (error !== undefined) return <Remark tone="warning" text={`${reviewHeading(review)}. ${error}`} />;
  return (
    <figure class="summary">
      <figcaption>{reviewHeading(review)}</figcaption>
      <Markdown text={summary} />
      <ul class="list">
        {findings.map((finding) => (
          <li>
            <span>
              {finding.path && (
                <FileLink path={finding.path} line={finding.line} command="openChange">
                  {exactly(placeOf(finding))}
                </FileLink>
              )}{' '}
              {finding.text}
            </span>
          </li>
        ))}
      </ul>
      {isOwner && findings.length > 0 && (
        <div class="actions">
          <Button title="Have the agent fix what it agrees with" onClick={run('addressReview')}>
            Send Findings to Agent
          </Button>
        </div>
      )}
    </figure>
  );
}
