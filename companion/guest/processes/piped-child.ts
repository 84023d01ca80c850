import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { constants } from 'node:os';
import type { Channel } from '../../protocol/link/channel';
import type { PipeEnding } from './types';

const KEPT_CHARS = 2000;
/** Something that it left running can hold its output open. */
const DRAIN_MS = 200;

/** Makes the channel a child's input and output, and resolves when the child has exited. */
export async function joinToChannel(child: ChildProcessWithoutNullStreams, channel: Channel): Promise<PipeEnding> {
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (errors = (errors + text).slice(-KEPT_CHARS)));
  channel.pipe(child.stdin.on('error', () => undefined));
  child.stdout.pipe(channel, { end: false });
  const exitCode = await new Promise<number>((resolve, reject) => {
    child.on('error', reject).on('exit', (code, signal) => {
      const status = code ?? 128 + constants.signals[signal ?? 'SIGKILL'];
      child.on('close', () => resolve(status));
      setTimeout(resolve, DRAIN_MS, status);
    });
  });
  return { exitCode, errors };
}
