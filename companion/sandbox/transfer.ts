import { pipeline } from 'node:stream/promises';
import { constants, createGzip } from 'node:zlib';
import { packTree, type TreeSource } from '../protocol/files/tree';
import type { GuestLink } from '../protocol/guest';
import type { SandboxSpec } from './types';

const PROGRESS_MS = 2000;
/** These refer to a host folder and its commits. The history is packed into the copy's own `.git` instead. */
const HOST_ONLY = ['.git/objects/info/alternates', '.git/packed-refs'];

type Sending = Pick<SandboxSpec, 'onProgress' | 'signal'>;

/**
 * Sends the working copy, with its git history, to a guest that cannot see the host's files. Gives the paths
 * that its disk cannot hold.
 */
export async function sendCopy(
  guest: GuestLink,
  spec: Sending & Pick<SandboxSpec, 'copyDir' | 'packHistory'>,
): Promise<string[]> {
  const historyDir = await spec.packHistory?.();
  const history = historyDir ? [{ dir: historyDir, at: '.git' }] : [];
  return sendTree(guest, 'project', [{ dir: spec.copyDir, at: '', skip: HOST_ONLY }, ...history], spec);
}

export async function sendHome(guest: GuestLink, homeDir: string, spec: Sending): Promise<void> {
  await sendTree(guest, 'home', [{ dir: homeDir, at: '' }], spec);
}

async function sendTree(
  guest: GuestLink,
  into: 'project' | 'home',
  sources: TreeSource[],
  { onProgress, signal }: Sending,
): Promise<string[]> {
  let bytes = 0;
  const what = into === 'project' ? 'the project' : "the project's packages";
  const timer = setInterval(() => onProgress(`Sending ${what}: ${Math.round(bytes / 2 ** 20)} MB`), PROGRESS_MS);
  try {
    function* counted(): Iterable<Buffer> {
      for (const piece of packTree(sources)) {
        bytes += piece.length;
        yield piece;
      }
    }
    const channel = guest.openChannel();
    const method = into === 'project' ? 'changes.receiveCopy' : 'changes.receiveHome';
    const received = guest.request(method, { channel: channel.id }, signal);
    received.catch(() => channel.destroy());
    const gzip = createGzip({ level: constants.Z_BEST_SPEED, chunkSize: 64 * 1024 });
    const [sent, answer] = await Promise.allSettled([pipeline(counted, gzip, channel.resume(), { signal }), received]);
    signal.throwIfAborted();
    // When one side fails the other is cut short, so only the first error is useful.
    if (sent.status === 'rejected' && sent.reason.code !== 'ERR_STREAM_PREMATURE_CLOSE') throw sent.reason;
    if (answer.status === 'rejected') throw answer.reason;
    return answer.value.leftOut ?? [];
  } finally {
    clearInterval(timer);
  }
}
