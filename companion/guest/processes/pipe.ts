import { spawn } from 'node:child_process';
import type { Channel } from '../../protocol/link/channel';
import type { GuestContext } from '../context';
import { joinToChannel } from './piped-child';
import type { ProcessTrees } from './process-trees';
import { NO_WAITING } from './scripts';
import type { PipeEnding } from './types';

/** A process with no terminal, for a program that speaks a protocol on its standard input and output. */
export function runPiped(
  { env, dir }: GuestContext,
  trees: ProcessTrees,
  shell: string,
  command: string,
  channel: Channel,
): Promise<PipeEnding> {
  const tree = trees.create();
  const child = spawn(shell, ['-c', command], {
    cwd: dir,
    env: { ...env, ...NO_WAITING, ...tree.env },
    detached: true,
  });
  const exited = joinToChannel(child, channel);
  channel.once('close', () => void trees.end(tree));
  if (child.pid) trees.follow(tree, { pid: child.pid, exited });
  return exited;
}
