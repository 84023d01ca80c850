// Reads what one test binary prints. On stable Rust, libtest has no other report.
import { resolve } from 'path';
import { inProject, type TestRecord, UNFINISHED, writeTest, writeWholeFile } from '../log';
import { locate } from './sources';

export const RUNNER = 'cargo test';
export const TEST_LINE = /\btest (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (ok$|FAILED$|ignored\b)?/;
const DOC_TEST = /^(.+?) - (.*?) ?\(line (\d+)\)$/;

export class BinaryRun {
  private readonly statuses = new Map<string, TestRecord['status'] | undefined>();
  private readonly messages = new Map<string, string>();
  /** Above 1, a test is running another test binary that prints here too. */
  private depth = 0;
  private isListingFailures = false;
  private printedBy?: string;
  private lastLines: string[] = [];

  /** Doc tests have no `crateRoot`. */
  constructor(
    private readonly crateRoot: string | undefined,
    private readonly workspace: string,
  ) {}

  get isRunning(): boolean {
    return this.depth > 0;
  }

  read(line: string): void {
    this.lastLines = [...this.lastLines.slice(-15), line];
    if (/^running \d+ tests?$/.test(line)) this.depth++;
    else if (line.startsWith('test result: ') && this.depth > 0) this.endRun();
    else if (this.depth !== 1) return;
    else if (line === 'failures:' || line === 'successes:')
      [this.isListingFailures, this.printedBy] = [true, undefined];
    else if (this.isListingFailures) this.readDetail(line);
    else this.readResult(line);
  }

  /** With one thread or --nocapture, a test's own output stands between its name and its result. */
  private readResult(line: string): void {
    const [, name, word] = TEST_LINE.exec(line) ?? [];
    if (name)
      this.statuses.set(
        name,
        word === 'ok' ? 'passed' : word === 'ignored' ? 'skipped' : (word && 'failed') || undefined,
      );
    if (name && !word) this.printedBy = name;
    const late = /(ok|FAILED)$/.exec(line)?.[1];
    if (late && !word && this.printedBy) this.statuses.set(this.printedBy, late === 'ok' ? 'passed' : 'failed');
  }

  private readDetail(line: string): void {
    const name = /^---- (.+) stdout ----$/.exec(line)?.[1];
    if (name) this.printedBy = name;
    else if (this.printedBy) this.messages.set(this.printedBy, `${this.messages.get(this.printedBy) ?? ''}${line}\n`);
  }

  private endRun(): void {
    if (--this.depth === 0) [this.isListingFailures, this.printedBy] = [false, undefined];
  }

  /** `hasFailed` comes from Cargo. It is the only result available for a binary with a custom harness. */
  report(hasFailed: boolean): void {
    const tests = [...this.statuses].map(([name, status]): TestRecord => {
      const message = this.messages.get(name) ?? (status ? undefined : UNFINISHED);
      return { runner: RUNNER, ...this.identify(name), status: status ?? 'failed', message };
    });
    // Doc tests of one item differ only by their order.
    for (const test of tests.sort((a, b) => (a.line ?? 0) - (b.line ?? 0))) writeTest(test);
    const isExplained = tests.some(({ status }) => status === 'failed');
    if (!isExplained && (hasFailed || this.isRunning)) {
      writeWholeFile(RUNNER, inProject(this.crateRoot), [UNFINISHED, ...this.lastLines].join('\n'));
    }
  }

  private identify(name: string): Pick<TestRecord, 'file' | 'line' | 'suite' | 'title'> {
    const [, path, item, line] = DOC_TEST.exec(name) ?? [];
    if (path) {
      const file = inProject(resolve(this.workspace, path));
      return { file, line: Number(line) || undefined, suite: ['doc'], title: item || 'crate' };
    }
    const suite = name.split('::');
    const title = suite.pop() ?? name;
    return { ...(this.crateRoot && locate(this.crateRoot, suite, title)), suite, title };
  }
}
