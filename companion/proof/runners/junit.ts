// JUnit XML, which Maven and Gradle write by default and most other runners can.
import { posix } from 'node:path';
import { LIMITS } from '../../protocol/limits';
import { isProjectPath } from './reports';
import type { RecordRequest, TestResult } from './types';

/** Attributes have `@` before their names. */
interface Element {
  [attribute: `@${string}`]: string | undefined;
  '#text'?: string;
  testsuites?: Element[];
  testsuite?: Element[];
  testcase?: Element[];
  failure?: Element[];
  error?: Element[];
  skipped?: Element[];
}

export interface JunitContext extends Pick<RecordRequest, 'root' | 'dir'> {
  /** The report's own place in the project. */
  path: string;
  classFiles: string[];
}

/** Java's default text for an object holds its address. */
const IDENTITY_HASH = /(?<=[\w;$])@[0-9a-f]{5,8}\b|\$\$Lambda\S*/g;

/** No tests, if it is not such a report. */
export async function junitTests(text: string, context: JunitContext): Promise<TestResult[]> {
  const tests: TestResult[] = [];
  const visit = (element: Element, suites: Element[]): void => {
    for (const test of element.testcase ?? []) tests.push(resultOf(test, suites, context));
    for (const suite of element.testsuite ?? []) visit(suite, [...suites, suite]);
  };
  const document = await parse(text);
  for (const top of document?.testsuites ?? (document ? [document] : [])) visit(top, []);
  return tests;
}

async function parse(text: string): Promise<Element | undefined> {
  const { XMLParser } = await import('fast-xml-parser');
  // No runner declares entities, and expanding them could take any time.
  if (/<!ENTITY/.test(text.slice(0, text.indexOf('<testsuite')))) return undefined;
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: '@',
    alwaysCreateTextNode: true,
    parseTagValue: false,
    htmlEntities: true,
    stopNodes: ['*.system-out', '*.system-err', '*.properties'],
    isArray: (_name, _path, _isLeaf, isAttribute) => !isAttribute,
  });
  try {
    return parser.parse(text) as Element;
  } catch {
    return undefined;
  }
}

function resultOf(test: Element, suites: Element[], context: JunitContext): TestResult {
  const className = test['@classname'] || suites.at(-1)?.['@name'] || '';
  const problem = test.failure?.[0] ?? test.error?.[0];
  const isSkipped = test.skipped !== undefined || /^(skipped|disabled|notrun)$/.test(test['@status'] ?? '');
  const named = test['@file'] ?? suites.at(-1)?.['@file'];
  const classNames = [className, suites.at(-1)?.['@name'] ?? ''];
  const file = named === undefined ? fileOfClass(classNames, context) : inProject(named, context);
  const line = Number(test['@line']);
  return {
    runner: runnerOf(context.path),
    ...(file && { file }),
    ...(file && Number.isSafeInteger(line) && line > 0 && { line }),
    suite: className ? [className] : [],
    title: (test['@name'] || className).replace(IDENTITY_HASH, ''),
    status: isSkipped ? 'skipped' : problem ? 'failed' : 'passed',
    message: problem?.['@message'] || problem?.['#text'],
  };
}

function runnerOf(reportPath: string): string {
  if (/(^|\/)(surefire|failsafe)-reports\//.test(reportPath)) return 'maven';
  return /(^|\/)build\/test-results\/.*\/TEST-/.test(reportPath) ? 'gradle' : 'junit';
}

export function inProject(path: string, { root, dir }: Pick<RecordRequest, 'root' | 'dir'>): string | undefined {
  const relative = posix.relative(root, posix.resolve(dir, path));
  return isProjectPath(relative) ? relative : undefined;
}

const filesByName = new WeakMap<string[], Map<string, string[]>>();

/** Of the files with the class's name, one in its package's folder, and then the one nearest to the report. */
function fileOfClass(classNames: string[], { classFiles, path }: JunitContext): string | undefined {
  let index = filesByName.get(classFiles);
  if (!index) {
    filesByName.set(classFiles, (index = new Map<string, string[]>()));
    for (const file of classFiles)
      index.set(posix.parse(file).name, [...(index.get(posix.parse(file).name) ?? []), file]);
  }
  for (const className of classNames) {
    const parts = className.replace(/\$.*/s, '').split('.');
    const score = (file: string): number =>
      (`/${file}`.includes(`/${parts.join('/')}.`) ? LIMITS.pathBytes : 0) + sharedLength(file, path);
    const [best] = (index.get(parts.at(-1) ?? '') ?? []).toSorted((a, b) => score(b) - score(a));
    if (best) return best;
  }
  return undefined;
}

function sharedLength(one: string, other: string): number {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}
