import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../../protocol/errors';
import { describeIssues, type Result } from '../../protocol/link/methods';
import { Peer } from '../../protocol/link/peer';
import { type Methods, methods } from '../../protocol/methods';
import type { RoomDialer } from '../transport/dialer';

/** A call waits this long for a cut link to come back, before it is refused with nothing done. */
const RECONNECT_MS = 30_000;
const POLL_MS = 25;
/** Codes that would have the member's editor offer to mend the member's own set-up. */
const LOCAL_CODES = ['setup', 'sandbox', 'model', 'version'];

/** Calls methods on the owner's companion. Its answers are checked before anybody sees it. */
export class OwnerClient {
  peer?: Peer<Methods>;
  /** The session's id on the owner's machine. */
  session = '';
  /** Where the owner's log ended when this companion first came in. */
  arrivedAt?: number;
  onPeer: (peer: Peer<Methods>) => void = () => undefined;

  constructor(readonly dialer: RoomDialer) {
    dialer.on('link', (link, { session, lastSeq }) => {
      this.session = session;
      this.arrivedAt ??= lastSeq;
      this.onPeer((this.peer = new Peer(link, { side: 'dialer', remoteName: "the room's owner" })));
    });
  }

  async connected(signal: AbortSignal): Promise<Peer<Methods>> {
    const { dialer } = this;
    dialer.retryNow();
    for (const deadline = performance.now() + RECONNECT_MS; !dialer.isConnected || !this.peer;) {
      if (performance.now() > deadline) {
        throw new SandporchError(
          'network',
          `Nothing was done: the room is out of reach. ${dialer.lastError ?? ''}`.trim(),
        );
      }
      await sleep(POLL_MS, undefined, { signal });
    }
    return this.peer;
  }

  /** It is sent once: a cut link goes on with it, and a lost one fails it. */
  async request<M extends keyof Methods>(method: M, params: object, signal: AbortSignal): Promise<Result<Methods, M>> {
    const peer = this.dialer.isConnected && this.peer ? this.peer : await this.connected(signal);
    const answer = await peer
      .request(method, { ...params, env: undefined, session: this.session } as never, signal)
      .catch((error: unknown) => Promise.reject(rewordForMember(error)));
    const checked = methods[method].result.safeParse(answer);
    if (checked.success) return checked.data as Result<Methods, M>;
    throw new SandporchError(
      'failed',
      `The owner's answer to ${method} is malformed: ${describeIssues(checked.error)}`,
    );
  }
}

/** The owner's companion words its errors for the owner. */
function rewordForMember(error: unknown): Error {
  if (!(error instanceof SandporchError)) return error as Error;
  if (LOCAL_CODES.includes(error.code)) return new SandporchError('failed', `On the owner's machine: ${error.message}`);
  // A member may not resume it, and the owner's name for it may be that of a session of the member's own.
  if (error.code === 'ended' && error.message.includes('sandporch resume'))
    return new SandporchError('ended', 'The session has ended. Ask its owner to resume it.');
  return error;
}
