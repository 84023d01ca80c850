// Wraps `cargo test` to record each test's result.
import { dirname, resolve } from 'path';
import { stripVTControlCharacters } from 'util';
import { guarded, inProject, writeWholeFile } from '../log';
import { ask, programArguments, run } from '../program';
import { BinaryRun, RUNNER, TEST_LINE } from './libtest';
import { crateRootOf } from './sources';

const QUIET = /^(-q|--quiet)$/;
/** Cargo's own lines of progress are aligned at column 12. */
const PROGRESS = /^(?= *[A-Z][\w-]+ )[ \w-]{11}\w /;

async function main(): Promise<number> {
  const at = programArguments.findIndex((word) => !/^[-+]/.test(word));
  const runsNoTests = programArguments.some((word) => /^(--no-run|--list|--help|-h|--(message-)?format.*)$/.test(word));
  if (!/^(test|t)$/.test(programArguments[at] ?? '') || runsNoTests) return run(programArguments);

  // A quiet run does not name its tests, so the flag is dropped and the output is filtered here.
  const isQuiet = programArguments.some((word) => QUIET.test(word));
  const added = programArguments.includes('--no-fail-fast') ? [] : ['--no-fail-fast'];
  const args = programArguments.flatMap((word, index) =>
    index === at ? [word, ...added] : QUIET.test(word) ? [] : word,
  );
  const workspace = workspaceFolder();
  let binary: BinaryRun | undefined;
  let buildOutput = '';
  const endBinary = (hasFailed: boolean): void => (binary = void guarded(() => binary?.report(hasFailed)));

  const exitCode = await run(args, {
    merged(raw) {
      const line = stripVTControlCharacters(raw);
      const started = /^(?: {5}Running (?:.* \((.+)\)|`(?:.* )??(\S+\/deps\/\S+?)(?: .*)?`)| {3}Doc-tests .*)$/.exec(
        line,
      );
      const path = started?.[1] ?? started?.[2];
      if (started || /^error: (doc)?test failed, to rerun/.test(line)) endBinary(!started);
      if (started) binary = new BinaryRun(path && crateRootOf(resolve(path), workspace), workspace);
      const wasRunning = binary?.isRunning;
      if (binary) binary.read(line);
      else buildOutput += `${line}\n`;
      const isFromTests = binary && !started;
      const word = isQuiet && wasRunning ? TEST_LINE.exec(line)?.[2] : undefined;
      if (word) process.stdout.write({ ok: '.', ignored: 'i' }[word] ?? 'F');
      else if (isFromTests) process.stdout.write(`${raw}\n`);
      else if (!isQuiet || !PROGRESS.test(line)) process.stderr.write(`${raw}\n`);
    },
  });
  endBinary(false);
  guarded(() => reportBuildErrors(buildOutput, workspace));
  return exitCode;
}

function workspaceFolder(): string {
  const toolchain = programArguments.filter((word, index) => index === 0 && word.startsWith('+'));
  const manifest = programArguments.filter(
    (word, index) => word.startsWith('--manifest-path') || programArguments[index - 1] === '--manifest-path',
  );
  return dirname(ask([...toolchain, 'locate-project', '--workspace', '--message-format=plain', ...manifest]).trim());
}

function reportBuildErrors(output: string, workspace: string): void {
  for (const [error, path = ''] of output.matchAll(/^error(?:\[\w+\])?: .*\n *--> (.+):\d+:\d+(?:\n.+)*/gm)) {
    writeWholeFile(RUNNER, inProject(resolve(workspace, path)), error);
  }
}

void main().then((exitCode) => (process.exitCode = exitCode));
