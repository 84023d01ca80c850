// Prints what `go test` would have printed without the flags that the hook adds.
import type { GoArguments } from './arguments';
import type { GoEvent } from './events';

const COVERAGE_NOTE = /^coverage: .*\n|\tcoverage: .*?(?=( \[no tests to run\])?$)/gm;

export class Printer {
  /** Output buffered by package, since -json interleaves packages and plain Go does not. The first prints at once. */
  private readonly waiting: { importPath: string; text: string; isDone: boolean }[];

  constructor(
    private readonly given: GoArguments,
    importPaths: string[],
  ) {
    this.waiting = importPaths.map((importPath) => ({ importPath, text: '', isDone: false }));
  }

  /** `brief` is the event's text in a run without -v. */
  event(line: string, { Action, Package, Test, Output = '' }: GoEvent, brief: string): void {
    const { flags, packages, hasOwnCoverage } = this.given;
    if (flags.has('json')) return void process.stdout.write(`${line}\n`);
    if (Action === 'build-output') return void process.stderr.write(Output);
    const isVerbose = flags.has('v') || flags.has('bench');
    const text = isVerbose ? Output : brief === 'PASS\n' && packages.length > 0 ? '' : brief;
    const isDone = !Test && /^(pass|fail|skip)$/.test(Action);
    this.print(Package, hasOwnCoverage || Test ? text : text.replace(COVERAGE_NOTE, ''), isDone);
  }

  print(importPath: string | undefined, text: string, isDone: boolean): void {
    const own = this.waiting.find((one) => one.importPath === importPath);
    if (!own) return void process.stdout.write(text);
    own.text += text;
    own.isDone ||= isDone;
    for (let first = this.waiting[0]; first; first = this.waiting[0]) {
      if (first.text) process.stdout.write(first.text);
      first.text = '';
      if (!first.isDone) return;
      this.waiting.shift();
    }
  }

  error(line: string): void {
    const isOurs = !this.given.hasOwnCoverage && line.startsWith('warning: no packages being tested');
    if (!isOurs) process.stderr.write(`${line}\n`);
  }

  end(exitCode: number): void {
    for (const { text } of this.waiting) process.stdout.write(text);
    const { flags, packages } = this.given;
    if (exitCode === 1 && packages.length > 0 && !flags.has('json')) process.stdout.write('FAIL\n');
  }
}
