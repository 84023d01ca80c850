// For hooks that wrap a program: `HOOK.cjs REAL_PROGRAM ARGUMENTS...`.
import { spawn, spawnSync } from 'child_process';
import { once } from 'events';
import { constants } from 'os';
import { createInterface } from 'readline';
import { markChildrenAsNested } from './log';

export const [, , program = '', ...programArguments] = process.argv;

// The program gets the variables that the shim and the guest runtime found, not those that they set for this Node.
const { SANDPORCH_NODE_OPTIONS, NODE_OPTIONS: _cleared, ELECTRON_RUN_AS_NODE: _flag, ...env } = process.env;
if (SANDPORCH_NODE_OPTIONS) env.NODE_OPTIONS = SANDPORCH_NODE_OPTIONS;
for (const name of Object.keys(env).filter((one) => one.startsWith('PORCH_ASIDE_'))) {
  env[name.slice('PORCH_ASIDE_'.length)] = env[name];
  delete env[name];
}
markChildrenAsNested(env);

/** What the program prints for these arguments. Empty if it cannot answer. */
export function ask(args: string[]): string {
  return spawnSync(program, args, { env, encoding: 'utf8', maxBuffer: Infinity }).stdout ?? '';
}

export interface Listeners {
  stdout?(line: string): void;
  stderr?(line: string): void;
  /** Both streams, in the order in which they were written. */
  merged?(line: string): void;
}

/** Runs the program and gives its exit code. A stream that has no listener goes straight through. */
export async function run(args: string[], { merged, stdout = merged, stderr }: Listeners = {}): Promise<number> {
  const child = spawn('/bin/sh', ['-c', `exec "$0" "$@" ${merged ? '2>&1' : ''}`, program, ...args], {
    env,
    stdio: ['inherit', stdout ? 'pipe' : 'inherit', stderr ? 'pipe' : 'inherit'],
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => child.kill(signal));
  if (child.stdout && stdout) createInterface({ input: child.stdout }).on('line', stdout);
  if (child.stderr && stderr) createInterface({ input: child.stderr }).on('line', stderr);
  const closed = once(child, 'close');
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  // Something that a test left running may hold the pipe open.
  const timer = setTimeout(() => [child.stdout, child.stderr].forEach((stream) => stream?.destroy()), 2000);
  await closed;
  clearTimeout(timer);
  return code ?? 128 + constants.signals[signal];
}

// As with `| head`, the reader may leave early.
process.stdout.on('error', () => undefined);
