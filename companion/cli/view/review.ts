import type { Review } from '../../protocol/review';
import { placeOf, reviewHeading } from '../../protocol/review-text';
import type { Style } from './style';
import { indent, oneLine } from './text';

export function renderReview(review: Review, style: Style): string {
  const quoted = (text: string): string => indent(style.plain(text).trim(), style.dim('  │ '));
  const words = review.error ?? review.summary;
  const findings = review.findings.map(
    (finding) => `  ${style.accent(oneLine(placeOf(finding)) || 'In general')}\n${quoted(finding.text)}`,
  );
  return [style.strong(oneLine(reviewHeading(review))), ...(words ? [quoted(words)] : []), ...findings].join('\n');
}
