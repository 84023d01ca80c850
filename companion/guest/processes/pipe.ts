import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Channel } from '../../protocol/link/channel';
import type { GuestContext } from '../context';
import type { ProcessTrees } from './process-trees';
import { NO_WAITING } from './scripts';

const KEPT_CHARS = 2000;
/** Something that it left running can hold its output open. */
const DRAIN_MS = 200;

/** A process with no terminal, for a program that speaks a protocol on its standard input and output. */
export function runPiped(
  { env, dir }: GuestContext,
  trees: ProcessTrees,
  shell: string,
  command: string,
  channel: Channel,
): Promise<{ exitCode: number; errors: string }> {
  const tree = trees.create();
  const child = spawn(shell, ['-c', command], {
    cwd: dir,
    env: { ...env, ...NO_WAITING, ...tree.env },
    detached: true,
  });
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (errors = (errors + text).slice(-KEPT_CHARS)));
  channel.pipe(child.stdin.on('error', () => undefined));
  child.stdout.pipe(channel, { end: false });
  channel.once('close', () => void trees.end(tree));
  const exited = new Promise<number>((resolve, reject) => {
    child.on('error', reject).on('exit', (code, signal) => {
      const status = code ?? 128 + constants.signals[signal ?? 'SIGKILL'];
      child.on('close', () => resolve(status));
      setTimeout(resolve, DRAIN_MS, status);
    });
  });
  if (child.pid) trees.follow(tree, { pid: child.pid, exited });
  return exited.then((exitCode) => ({ exitCode, errors }));
}
