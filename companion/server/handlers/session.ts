import type { Handlers } from '../../protocol/link/methods';
import type { sessionMethods, SessionStatus } from '../../protocol/methods/session';
import type { Report } from '../../protocol/report';
import { reportOf } from '../../protocol/status';
import { relocate } from '../../session/lifecycle/relocation';
import { refuseToLoseWork } from '../../session/lifecycle/removal';
import type { Session } from '../../session/session';
import { unlessAborted } from '../../protocol/signals';
import { startSession } from '../../session/lifecycle/start';
import type { Companion } from '../companion';
import type { Connection } from '../connection';
import { nextEvents, streamUpdates } from '../../session/following';
import { watchList } from '../watch-list';
import { applyPresentSettings } from '../../session/conversation/present-settings';

export function sessionHandlers(
  { registry, rooms, joined, attendance, followers }: Companion,
  { peer, attendee, by, remote }: Connection,
): Handlers<typeof sessionMethods> {
  const reader = { name: by, isMember: remote !== undefined, onlyWatches: () => remote?.isDriver === false };
  const list = (): SessionStatus[] => [...registry.list(), ...joined.list()];
  let watchesList = false;
  /** Whoever reads a session's status or events can see its questions, and may yet answer. */
  const lookAt = (wanted: string): Session => {
    const session = registry.find(wanted);
    if (!remote) session.ifOpen?.questions.markSeen();
    return session;
  };
  return {
    async 'session.start'(request) {
      const attend = (id: string): void => attendance.claim(attendee, id);
      return opened((await startSession(registry, request, attend)).status);
    },
    async 'session.resume'({ session: wanted, env, limits }) {
      const session = registry.find(wanted);
      if (attendee.attendsAll || attendee.followsOwnStarts || !session.isActive) attendance.claim(attendee, session.id);
      await applyPresentSettings(session, env, limits);
      await session.resume(env);
      return opened(session.status);
    },
    async 'session.relocate'({ session: wanted, dir, env }) {
      const session = registry.find(wanted);
      session.env = env;
      await relocate(session, dir);
      return session.status;
    },
    async 'session.wait'({ session: wanted, until }, { signal }) {
      const session = registry.find(wanted);
      if (until === 'ready') await session.ready(signal);
      else if (until === 'settled') await unlessAborted(session.settled(), signal);
      else await session.journal.until(({ ended }) => ended !== undefined, signal);
      return session.status;
    },
    'session.list': list,
    'session.watchList'() {
      if (!watchesList) watchList(registry, peer);
      watchesList = true;
      return list();
    },
    'session.status': ({ session }) => lookAt(session).status,
    'session.report': ({ session }) => report(registry.find(session)),
    async 'session.cancel'({ session }) {
      const { journal, ifOpen } = registry.find(session);
      if (remote && ifOpen?.isAgentWorking) journal.emit({ kind: 'member.acted', by, action: 'cancelled' });
      await ifOpen?.cancelAgent();
      return {};
    },
    async 'session.stop'({ session: wanted }) {
      const session = registry.find(wanted);
      await followers.unfollow(session);
      await (session.isActive ? session.close('stopped') : session.finishSaving());
      return report(session);
    },
    async 'session.remove'({ session: wanted, force }) {
      const session = registry.find(wanted);
      if (!force) await refuseToLoseWork(session, registry);
      await followers.unfollow(session);
      await rooms.close(session.id);
      await registry.remove(session);
      return { session: session.id };
    },
    'session.diskUse': async ({ session }) => ({ bytes: await registry.find(session).storage.diskUse() }),
    'session.events': (request, { signal }) => nextEvents(lookAt(request.session).journal, request, reader, signal),
    'session.follow'({ session: wanted, since, channel }, call) {
      const session = registry.find(wanted);
      const { lastSeq } = session.journal.state;
      streamUpdates(session, since, reader, call.acceptChannel(channel).resume());
      return { session: session.id, lastSeq };
    },
    'session.attend'({ session, all }) {
      if (all) attendee.attendsAll = true;
      else if (session === undefined) attendee.followsOwnStarts = true;
      else attendee.sessions.add(registry.find(session).id);
      return {};
    },
  };
}

function opened({ session, name, branch }: SessionStatus): Pick<SessionStatus, 'session' | 'name' | 'branch'> {
  return { session, name, branch };
}

async function report(session: Session): Promise<Report> {
  await session.catchUpWithBranch();
  return reportOf(session.journal.state);
}
