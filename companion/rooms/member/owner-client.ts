import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../../protocol/errors';
import { describeIssues, type Result } from '../../protocol/link/methods';
import { Peer } from '../../protocol/link/peer';
import { type Methods, methods } from '../../protocol/methods';
import type { Line } from '../transport/dialer';

/** A call waits this long for a cut link to come back, before it is refused with nothing done. */
const RECONNECT_MS = 30_000;
const POLL_MS = 25;
/** Codes that would have the guest's editor offer to mend the guest's own set-up. */
const LOCAL_CODES = ['setup', 'sandbox', 'model', 'version'];

/** The calling end of a member's line. What the host answers is checked before anybody sees it. */
export class HostCaller {
  peer?: Peer<Methods>;
  /** The session's id at the host. */
  session = '';
  /** Where the host's log ended when this companion first came in. */
  arrivedAt?: number;
  onPeer: (peer: Peer<Methods>) => void = () => undefined;

  constructor(readonly line: Line) {
    line.on('link', (link, { session, lastSeq }) => {
      this.session = session;
      this.arrivedAt ??= lastSeq;
      this.onPeer((this.peer = new Peer(link, { side: 'dialer', remoteName: "the room's host" })));
    });
  }

  async connected(signal: AbortSignal): Promise<Peer<Methods>> {
    const { line } = this;
    line.hurry();
    for (const deadline = performance.now() + RECONNECT_MS; !line.isConnected || !this.peer;) {
      if (performance.now() > deadline) {
        throw new SandporchError('network', `Nothing was done: the room is out of reach. ${line.trouble ?? ''}`.trim());
      }
      await sleep(POLL_MS, undefined, { signal });
    }
    return this.peer;
  }

  /** It is sent once: a cut link goes on with it, and a lost one fails it. */
  async request<M extends keyof Methods>(method: M, params: object, signal: AbortSignal): Promise<Result<Methods, M>> {
    const peer = this.line.isConnected && this.peer ? this.peer : await this.connected(signal);
    const answer = await peer
      .request(method, { ...params, env: undefined, session: this.session } as never, signal)
      .catch((error: unknown) => Promise.reject(forTheGuest(error)));
    const checked = methods[method].result.safeParse(answer);
    if (checked.success) return checked.data as Result<Methods, M>;
    throw new SandporchError('failed', `The host's answer to ${method} is malformed: ${describeIssues(checked.error)}`);
  }
}

/** The host words its errors for its owner. */
function forTheGuest(error: unknown): Error {
  if (!(error instanceof SandporchError)) return error as Error;
  if (LOCAL_CODES.includes(error.code)) return new SandporchError('failed', `At the host: ${error.message}`);
  // A guest may not resume it, and the host's name for it may be that of a session of the guest's own.
  if (error.code === 'ended' && error.message.includes('sandporch resume'))
    return new SandporchError('ended', 'The session has ended. Ask its owner to resume it.');
  return error;
}
