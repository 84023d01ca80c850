// Follows `go test -json`: reports each test, and gives back the text that Go prints without that flag.
import { UNFINISHED, writeTest, writeWholeFile } from '../log';
import type { GoPackage } from './packages';

export interface GoEvent {
  Action: string;
  Package?: string;
  ImportPath?: string;
  Test?: string;
  Output?: string;
}

interface GoTest {
  name: string;
  status?: 'passed' | 'failed' | 'skipped';
  heading: string;
  output: string[];
  children: GoTest[];
}

interface PackageRun {
  /** Those that have begun and are not reported yet, by their full names. */
  tests: Map<string, GoTest>;
  output: string;
  hasFailedTest: boolean;
}

const RUNNER = 'go test';
const STATUSES: Record<string, GoTest['status']> = { pass: 'passed', fail: 'failed', skip: 'skipped' };

export class EventReader {
  /** Some package's tests did not run to their end. */
  isIncomplete = false;
  private readonly runs = new Map<string, PackageRun>();
  private readonly buildErrors = new Map<string, string>();

  constructor(private readonly packages: GoPackage[]) {}

  noteBuildOutput(importPath: string, text: string): void {
    const name = importPath.replace(/(_test)? \[.*|\.test$/, '');
    this.buildErrors.set(name, (this.buildErrors.get(name) ?? '') + text);
  }

  /** Gives what a run without -v prints at this point. */
  read({ Action, Package = '', ImportPath, Test, Output = '' }: GoEvent): string {
    if (ImportPath) {
      this.noteBuildOutput(ImportPath, Output);
      return '';
    }
    const run = this.runs.get(Package) ?? { tests: new Map<string, GoTest>(), output: '', hasFailedTest: false };
    this.runs.set(Package, run);
    const status = STATUSES[Action];
    // A test that crashes its process has no end event, and Go attributes the package's last line and result to it.
    if ([`FAIL\t${Package}\t`, `ok  \t${Package}\t`].some((start) => Output.startsWith(start)))
      return this.endTests(Package, run) + Output;
    if (Test === undefined) {
      run.output += Output;
      if (status) this.endPackage(Package, run, status);
      return Output;
    }
    if (Action === 'run') begin(run, Test);
    const test = run.tests.get(Test);
    if (!test) return Output;
    if (/--- (PASS|FAIL|SKIP): /.test(Output) && Output.includes(`: ${Test} (`)) test.heading = Output.trimStart();
    else if (!/^=== [A-Z]+ /.test(Output)) test.output.push(Output);
    if (/^panic: /.test(Output)) this.isIncomplete = true;
    if (status && test.heading) test.status = status;
    return status && !Test.includes('/') ? this.endTest(Package, run, test) : '';
  }

  private endTests(importPath: string, run: PackageRun): string {
    const outermost = [...run.tests].filter(([name]) => !name.includes('/'));
    this.isIncomplete ||= outermost.length > 0;
    return outermost.map(([, test]) => this.endTest(importPath, run, test)).join('');
  }

  private endTest(importPath: string, run: PackageRun, outermost: GoTest): string {
    for (const name of run.tests.keys()) if (name.split('/')[0] === outermost.name) run.tests.delete(name);
    const place = this.packages.find((one) => one.importPath === importPath)?.tests.get(outermost.name);
    const report = ({ name, status = 'failed', output, children }: GoTest, suite: string[]): void => {
      for (const child of children) report(child, [...suite, name]);
      run.hasFailedTest ||= status === 'failed';
      if (children.length > 0 && (status !== 'failed' || children.some(hasFailed))) return;
      const message = output.join('').replace(/^ {4}/gm, '') || UNFINISHED;
      writeTest({ runner: RUNNER, ...place, suite, title: name, status, message });
    };
    // A benchmark has a beginning and no result.
    if (outermost.name.startsWith('Benchmark')) return '';
    report(outermost, []);
    return failureText(outermost, '');
  }

  endPackage(importPath: string, run = this.runs.get(importPath), status = 'failed'): void {
    if (run) this.endTests(importPath, run);
    this.runs.delete(importPath);
    if (status !== 'failed' || run?.hasFailedTest) return;
    this.isIncomplete = true;
    const errors = this.buildErrors.get(importPath) ?? [...this.buildErrors.values()].join('');
    const folder = this.packages.find((one) => one.importPath === importPath)?.folder;
    writeWholeFile(RUNNER, folder, errors + (run?.output ?? ''));
  }
}

/** A subtest's own name may hold slashes. */
function begin({ tests }: PackageRun, fullName: string): void {
  let end = fullName.lastIndexOf('/');
  while (end > 0 && !tests.has(fullName.slice(0, end))) end = fullName.lastIndexOf('/', end - 1);
  const test: GoTest = { name: fullName.slice(end + 1), heading: '', output: [], children: [] };
  if (end > 0) tests.get(fullName.slice(0, end))?.children.push(test);
  tests.set(fullName, test);
}

const hasFailed = ({ status = 'failed' }: GoTest): boolean => status === 'failed';

function failureText(test: GoTest, indent: string): string {
  if (!hasFailed(test)) return '';
  const own = (test.heading + test.output.join('')).replace(/^(?=.)/gm, indent);
  return own + test.children.map((child) => failureText(child, `${indent}    `)).join('');
}
