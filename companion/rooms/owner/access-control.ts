import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { Channel } from '../../protocol/link/channel';
import type { Dispatch } from '../../protocol/link/methods';
import { withAnySignal } from '../../protocol/signals';
import { minimumRoleFor, needsRole } from '../rights';
import type { RemoteMember } from './remote-member';

/** Stands between a member and the handlers. It holds them to their one session and to their role of the moment. */
export function withAccessControl(remote: RemoteMember, session: string, dispatch: Dispatch): Dispatch {
  let inUse = 0;
  return async (method, given, call) => {
    const { env, ...params } = Object(given) as Record<string, unknown>;
    const { member } = remote;
    const role = minimumRoleFor(method, params);
    if (!member || role === 'owner' || (role === 'driver' && !remote.isDriver)) throw needsRole(role);
    if ((params.session ?? session) !== session)
      throw new SandporchError('not-found', 'This room has one session, and that is not it.');
    if (inUse >= LIMITS.memberCalls)
      throw new SandporchError('too-large', `A member may have ${LIMITS.memberCalls} calls and streams open.`);

    const demoted = new AbortController();
    const channels: Channel[] = [];
    const stop = (): void => {
      demoted.abort(new SandporchError('refused', 'The owner has changed your role, which ended this.'));
      for (const channel of channels) channel.destroy();
    };
    let holds = 0;
    const hold = (): (() => void) => {
      [inUse, holds] = [inUse + 1, holds + 1];
      if (role === 'driver') remote.driverCalls.add(stop);
      return () => {
        [inUse, holds] = [inUse - 1, holds - 1];
        if (holds === 0) remote.driverCalls.delete(stop);
      };
    };
    const acceptChannel = (id: number): Channel => {
      demoted.signal.throwIfAborted();
      const channel = call.acceptChannel(id).once('close', hold());
      channels.push(channel);
      return channel;
    };
    const forced = { ...params, session, ...(method === 'verb.call' && member.agent && { asAgent: true }) };
    const release = hold();
    try {
      return await withAnySignal([call.signal, demoted.signal], async (signal) =>
        dispatch(method, forced, { signal, acceptChannel }),
      );
    } catch (error) {
      throw demoted.signal.aborted ? demoted.signal.reason : error;
    } finally {
      release();
    }
  };
}
