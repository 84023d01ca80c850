import { LIMITS } from '../protocol/limits';

const BEGIN = '<!-- sandporch:begin -->';
const END = '<!-- sandporch:end -->';
const MAX_TITLE_CHARS = 200;

export function titleOf(text: string): string {
  return cut(text.replace(/\s+/g, ' ').trim(), MAX_TITLE_CHARS, '…') || 'Work from Sandporch';
}

/** The evidence, short enough for a forge, and unable to pass for one of our markers. */
export function evidenceOf(body: string): string {
  const safe = body.replaceAll('<!-- sandporch:', '<!-- sandporch :').trim();
  return cut(safe, LIMITS.forgeBodyChars, '\n\n(Cut short. `sandporch report` has the rest.)');
}

/** Puts the evidence between our markers, and keeps what people wrote around them. */
export function withEvidence(present: string, body: string): string {
  const block = `${BEGIN}\n\n${evidenceOf(body)}\n\n${END}`;
  const end = present.lastIndexOf(END);
  const begin = present.lastIndexOf(BEGIN, end);
  if (end >= 0 && begin >= 0) return present.slice(0, begin) + block + present.slice(end + END.length);
  return present.trim() ? `${present}\n\n${block}` : block;
}

function cut(text: string, limit: number, ending: string): string {
  return text.length <= limit ? text : text.slice(0, limit - ending.length).replace(/[\uD800-\uDBFF]$/, '') + ending;
}
