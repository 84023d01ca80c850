// Makes one list of tests from all reports, in which each test appears once.
import { stripVTControlCharacters } from 'node:util';
import { LIMITS } from '../../protocol/limits';
import type { CommandResult } from '../../protocol/shapes';
import { javaCompileErrors } from './java-errors';
import { junitTests } from './junit';
import { KnownNames } from './known-names';
import { pytestFallbackTests } from './pytest-fallback';
import type { Log, Reports } from './reports';
import { tapRuns } from './tap';
import type { RecordRequest, TestResult } from './types';

const NAME_CHARS = 2000;
const MESSAGE_LINES = 20;
const MESSAGE_CHARS = 1500;
/** Of a test that was run twice, the later status here counts. */
const PRECEDENCE = ['skipped', 'passed', 'failed'];

export async function testsOf(reports: Reports, result: CommandResult, request: RecordRequest): Promise<TestResult[]> {
  const { logs, xml, classFiles, pytestXml } = reports;
  const expectedFailures = logs.flatMap(({ records }) => records.filter((one) => one.type === 'expectedFailure'));
  const excused = new Set(expectedFailures.map(keyOf));
  const runs = logs.map((log) => testsIn(log, excused));
  if (pytestXml) runs.push(await pytestFallbackTests(pytestXml, request));
  const names = new KnownNames(runs.flat());
  const hooked = logs.filter((_, index) => runs[index]?.length);
  for (const { path, text, writtenAt } of xml) {
    // A report that appears while another runner is active was made by one of that runner's tests.
    if (hooked.some((log) => log.startedAt < writtenAt && writtenAt < log.writtenAt)) continue;
    const tests = await junitTests(text, { ...request, path, classFiles });
    if (!names.cover(tests)) runs.push(tests);
  }
  // Truncated output would lack different tests in each run.
  if (!result.truncated) {
    const reported = new KnownNames(runs.flat());
    runs.push(...(await tapRuns(result.output)).filter((tests) => !reported.cover(tests)));
  }
  if (result.exitCode !== 0) runs.push(javaCompileErrors(result.output, request));
  const tests = withoutRedundantFiles(merge(runs.flatMap(numberDuplicateNames)));
  return tests.length > LIMITS.reportedTests ? [] : tests.map(tidy);
}

function testsIn({ records }: Log, excused: Set<string>): TestResult[] {
  return records
    .filter((record) => record.type === 'test')
    .map(({ type, ...test }) =>
      test.status === 'passed' && excused.has(keyOf(test)) ? { ...test, status: 'skipped' } : test,
    );
}

function keyOf({ runner, file, suite, title }: Omit<TestResult, 'status'>): string {
  return JSON.stringify([runner, file, suite, title]);
}

/** In one run, tests of the same name are different tests. */
function numberDuplicateNames(tests: TestResult[]): TestResult[] {
  const counts = new Map<string, number>();
  return tests.map((test) => {
    const count = (counts.get(keyOf(test)) ?? 0) + 1;
    counts.set(keyOf(test), count);
    return count === 1 || test.wholeFile ? test : { ...test, title: `${test.title} (${count})` };
  });
}

function merge(tests: TestResult[]): TestResult[] {
  const merged = new Map<string, TestResult>();
  for (const test of tests) {
    const earlier = merged.get(keyOf(test));
    if (!earlier || PRECEDENCE.indexOf(test.status) > PRECEDENCE.indexOf(earlier.status)) merged.set(keyOf(test), test);
  }
  return [...merged.values()];
}

/** A file that has tests of its own is listed only for a failure that none of them shows. */
function withoutRedundantFiles(tests: TestResult[]): TestResult[] {
  const own = tests.filter((test) => !test.wholeFile);
  const withTests = new Set(own.map(({ file }) => file));
  const withFailures = new Set(own.filter(({ status }) => status === 'failed').map(({ file }) => file));
  return tests.filter(
    ({ wholeFile, status, file }) => !wholeFile || !(status === 'failed' ? withFailures : withTests).has(file),
  );
}

function tidy({ message, suite, title, ...rest }: TestResult): TestResult {
  const short = (name: string): string => name.slice(0, NAME_CHARS);
  const test = { ...rest, suite: suite.map(short), title: short(title) };
  if (!message || test.status !== 'failed') return test;
  const lines = stripVTControlCharacters(message.slice(0, 10 * MESSAGE_CHARS)).split(/\r?\n/);
  const telling = lines.filter((line) => line.trim() !== '' && !/^\s+at \S/.test(line));
  return { ...test, message: telling.slice(0, MESSAGE_LINES).join('\n').slice(0, MESSAGE_CHARS) };
}
