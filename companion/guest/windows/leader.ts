// The first process on each console: `leader.cjs SPEC_FILE`. It runs the shell, and then tells its exit code by the
// console's title. That reaches the helper after all earlier output, which a process's exit alone does not.
import { spawn } from 'node:child_process';
import { openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { connect } from 'node:net';
import { messageOf } from '../../protocol/errors';

export interface LeaderSpec {
  argv: [string, ...string[]];
  env: Record<string, string>;
  cwd: string;
  /** A file, device or named pipe to read in place of the console. */
  input?: string;
  /** The title is this and the code. */
  exitTitle: string;
}

const CANNOT_RUN = 126;

const [, , specFile = ''] = process.argv;
const { argv, env, cwd, input = '\\\\.\\CONIN$', exitTitle } = JSON.parse(readFileSync(specFile, 'utf8')) as LeaderSpec;
rmSync(specFile);
const screen = openSync('\\\\.\\CONOUT$', 'r+');
// They are for the shell.
for (const signal of ['SIGINT', 'SIGBREAK']) process.on(signal, () => undefined);

function finish(code: number): never {
  process.title = `${exitTitle}${code}`;
  process.exit(code);
}

function fail(error: unknown): never {
  writeSync(screen, `The command could not start: ${messageOf(error)}\r\n`);
  finish(CANNOT_RUN);
}

try {
  const isPipe = input.startsWith('\\\\.\\pipe\\');
  const stdin = isPipe ? 'pipe' : openSync(input, input.endsWith('CONIN$') ? 'r+' : 'r');
  const shell = spawn(argv[0], argv.slice(1), { env, cwd, stdio: [stdin, screen, screen] });
  if (shell.stdin)
    connect(input)
      .on('error', fail)
      .pipe(shell.stdin.on('error', () => undefined));
  shell.on('error', fail).on('exit', (code) => finish(code ?? 1));
} catch (error) {
  fail(error);
}
