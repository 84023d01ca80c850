// TAP, on a command's output.
import type { Parser, Result } from 'tap-parser';
import type { TestResult } from './types';

const POINT = /^(not )?ok\b(?! {2}\s*\S+\s+(\d+\.\d+s|\(cached\)))/;
const PLAN = /^1\.\.\d+/;
const VERSION = /^TAP version \d+$/;
/** The library's work grows with the square of the nesting. */
const DEEPEST_INDENT = 100;
/** Such as bats's "in 12ms". */
const TIMING = / (in \d+ ?m?s(ec)?|\(\d+(\.\d+)? ?m?s\))$/;

/** The tests of each TAP stream in the output. */
export async function tapRuns(output: string): Promise<TestResult[][]> {
  const streams = splitStreams(output.split('\n').filter((line) => line.search(/\S/) <= DEEPEST_INDENT));
  if (streams.length === 0) return [];
  const { Parser } = await import('tap-parser');
  return streams.map((lines) => {
    const tests: TestResult[] = [];
    const parser = new Parser();
    follow(parser, tests, lines.some((line) => /^# tests \d+$/.test(line)) && VERSION.test(lines[0] ?? ''));
    parser.end(`${lines.join('\n')}\n`);
    return tests;
  });
}

/** A script may print several. Only one with a plan counts, since any program may print "ok". */
function splitStreams(lines: string[]): string[][] {
  const streams: string[][] = [];
  let current: string[] = [];
  let hasPlan = false;
  let hasPoints = false;
  let isClosed = false;
  for (const line of lines) {
    const [isPlan, isPoint] = [PLAN.test(line), POINT.test(line)];
    if (
      VERSION.test(line) ||
      (isPlan && hasPlan) ||
      (isPoint && (isClosed || (hasPoints && /^(not )?ok 1\b/.test(line))))
    ) {
      [current, hasPlan, hasPoints, isClosed] = [[], false, false, false];
    }
    if (isPoint || !/^ok\b/.test(line)) current.push(line);
    if (isPlan) streams.push(current);
    isClosed ||= isPlan && hasPoints;
    hasPlan ||= isPlan;
    hasPoints ||= isPoint;
  }
  return streams;
}

/** tape names each test in a comment, and its points are assertions with such names as "should be equal". */
function follow(parser: Parser, tests: TestResult[], commentsAreGroups: boolean): void {
  let group: string[] = [];
  /** The results of the subtests that the next point closes. */
  let inner: TestResult[] = [];
  let count = 0;
  parser.on('comment', (comment: string) => {
    if (commentsAreGroups && !/^# Subtest\b/.test(comment)) group = [comment.slice(1).trim()];
  });
  parser.on('child', (child: Parser) => follow(child, (inner = []), false));
  parser.on('assert', (point: Result) => {
    const title = point.name.replace(TIMING, '') || `test ${count + 1}`;
    const isSkipped = Boolean(point.skip || point.todo);
    const children = inner.splice(0);
    count++;
    for (const child of children) {
      tests.push({ ...child, suite: [title, ...child.suite], ...(isSkipped && { status: 'skipped' }) });
    }
    if (children.length > 0 && (point.ok || children.some(({ status }) => status === 'failed'))) return;
    const status = isSkipped ? 'skipped' : point.ok ? 'passed' : 'failed';
    tests.push({ runner: 'tap', suite: group, title, status, message: messageOf(point.diag) });
  });
}

function messageOf(details: unknown): string | undefined {
  const told = Object.entries(Object(details) as object).filter(
    ([name, value]) => /^(message|error|expected|actual|wanted|found|got)$/.test(name) && typeof value !== 'object',
  );
  return told.map(([name, value]) => `${name}: ${String(value)}`).join('\n') || undefined;
}
