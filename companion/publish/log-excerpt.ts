import { printable } from '../protocol/report-text';

const MAX_CHARS = 6000;
const MAX_LINE_CHARS = 400;
const LINES_BEFORE = 3;
const LINES_AFTER = 12;
const LAST_LINES = 15;

/** What runners put before each line: a time, GitLab's stream number, or a section's marker. */
const PREFIX = /^\uFEFF?(\d{4}-\d\d-\d\dT[\d:.]+Z ?(\d\d[OE][ +])?)?(section_(start|end):\d+:\S+)?/;
/** The runner's own last word on a step. Only its clean-up follows. */
const STEP_FAILED = /^##\[error\]Process completed|^\s*❌\s+Failure - Main|^ERROR: Job failed/;
/** Most telling first: a test or a compiler that names what failed, then any mention of failure. */
const SIGNS = [
  /^\s*(not ok\b|--- FAIL|FAIL(ED)?\b|[✗✖×●]|E {2,}|Traceback|panic:|thread .* panicked|\w*(Error|Exception)\b|##\[error\])|\berror(\[\w+\]| \w+\d)?:|^\s*\d+:\d+\s+error\b/,
  /(?<!\b0 |[\w/.-])(errors?|fail(ed|ures?|ing)?|fatal|timed out|killed)(?![\w/.-]*[\w/]|:? 0\b)/i,
];

/** The part of a CI job's log that shows why it failed: the lines around the first errors, and the failed step's end. */
export function logExcerpt(log: string): string {
  let lines = log.split(/\r?\n/).map((line) => {
    const lastDrawn = line.replace(/\r$/, '').split('\r').at(-1)!;
    return printable(lastDrawn.slice(0, 4 * MAX_LINE_CHARS))
      .replace(PREFIX, '')
      .slice(0, MAX_LINE_CHARS)
      .trimEnd();
  });
  const end = lines.findLastIndex((line) => STEP_FAILED.test(line));
  lines = lines.slice(0, end < 0 ? undefined : end + 1).filter((line) => line && !/^(##\[|::)endgroup/.test(line));

  const kept = new Set<number>();
  let room = MAX_CHARS;
  const keep = (from: number, to: number): void => {
    for (let at = Math.max(0, from); at < Math.min(lines.length, to) && room > 0; at++) {
      if (!kept.has(at)) room -= lines[at]!.length + 1;
      kept.add(at);
    }
  };
  for (let at = 1; at <= LAST_LINES && room > MAX_CHARS * (2 / 3); at++) keep(lines.length - at, lines.length);
  for (const sign of SIGNS) {
    for (let at = 0; at < lines.length && room > 0; at++)
      if (sign.test(lines[at]!)) keep(at - LINES_BEFORE, at + LINES_AFTER + 1);
  }
  for (let at = lines.length - 1; at >= 0 && room > MAX_CHARS / 2; at--) keep(at, at + 1);
  return [...kept]
    .sort((a, b) => a - b)
    .map((at) => (at > 0 && !kept.has(at - 1) ? `[…]\n${lines[at]}` : lines[at]))
    .join('\n');
}
