// Maven and Gradle write no report for code that does not compile.
import { inProject } from './junit';
import type { RecordRequest, TestResult } from './types';

const COMPILER_ERRORS = {
  maven: /^\[ERROR\] (\/.{1,1000}?\.(?:java|kt)):(?:\[| \()\d+, ?\d+[\])] (.*)/gm,
  gradle: /^(?:e: (?:file:\/\/)?)?(\/.{1,1000}?\.(?:java(?=:\d+: error)|kt)):\d+:(?:\d+| error:) (.*)/gm,
};

export function javaCompileErrors(output: string, request: RecordRequest): TestResult[] {
  const runner = /^\[ERROR\] /m.test(output) ? 'maven' : /^BUILD FAILED/m.test(output) && 'gradle';
  if (!runner) return [];
  return [...output.matchAll(COMPILER_ERRORS[runner])].flatMap(([, path = '', message]): TestResult[] => {
    const file = inProject(path, request);
    return file ? [{ runner, file, suite: [], title: file, status: 'failed', message, wholeFile: true }] : [];
  });
}
