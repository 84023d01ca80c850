import { posix } from 'node:path';
import { junitTests } from './junit';
import type { RecordRequest, TestResult } from './types';

/** Reads the XML of a pytest that no hook reached. Its class names begin with the module's, and lines count from 0. */
export async function pytestFallbackTests(text: string, request: RecordRequest): Promise<TestResult[]> {
  const tests = await junitTests(text, { ...request, path: '', classFiles: [] });
  return tests.map(({ suite: [className], line, ...test }): TestResult => {
    if (!className || className === 'pytest') {
      return { ...test, runner: 'pytest', suite: [], title: test.file ?? test.title, wholeFile: true };
    }
    const parts = className.split('.');
    const suite = parts.slice(parts.lastIndexOf(posix.parse(test.file ?? '').name) + 1);
    return { ...test, runner: 'pytest', suite, line: (line ?? 0) + 1 };
  });
}
