import { dispatchTo, type Handlers } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import type { Transport } from '../protocol/link/transport';
import { type Methods, methods } from '../protocol/methods';
import type { ClientMethods } from '../protocol/methods/client';
import type { Actor } from '../protocol/shapes';
import { Attendee } from './attendance';
import type { Companion } from './companion';
import { withGroupNames } from './group-names';
import { attemptHandlers } from './handlers/attempts';
import { companionHandlers } from './handlers/companion';
import { conversationHandlers } from './handlers/conversation';
import { handoffHandlers } from './handlers/handoff';
import { machineHandlers } from './handlers/machine';
import { proofHandlers } from './handlers/proof';
import { roomHandlers } from './handlers/room';
import { sessionHandlers } from './handlers/session';
import { terminalHandlers } from './handlers/terminal';
import { workHandlers } from './handlers/work';
import { followingMovedProjects } from './moved-projects';
import { withJoinedSessions } from '../rooms/member/forwarding';
import { guardedFor } from '../rooms/owner/access-control';
import type { Seat } from '../rooms/owner/seat';
import { savingBeforeAnswers } from './sync-before-reply';
import { withNamesFrom } from './session-names';

/** One client, as its handlers know it. */
export interface Connection {
  peer: Peer<ClientMethods>;
  /** The name that the log gives to what it does. */
  by: Actor;
  attendee: Attendee;
  /** Present if it is a room's member. */
  seat?: Seat;
  /** The folder that the client is in. */
  cwd?: string;
}

/** Serves the home's owner, who may call every method. */
export function serveOwner(companion: Companion, transport: Transport): Connection {
  const peer = new Peer<ClientMethods>(transport, { side: 'listener', remoteName: 'the client' });
  const connection: Connection = { peer, by: 'owner', attendee: companion.attendance.join(peer.closed) };
  const own = savingBeforeAnswers(companion.registry, dispatchTo(handlersFor(companion, connection), methods));
  const dispatch = withJoinedSessions(
    companion.joined,
    withNamesFrom(
      companion.registry,
      () => connection.cwd,
      followingMovedProjects(companion.registry, () => connection.cwd, own),
    ),
  );
  peer.serve(async (method, params, call) => {
    await companion.loaded;
    return withGroupNames(companion.registry, companion.groups, dispatch)(method, params, call);
  });
  return connection;
}

/** Serves a room's member. They count as nobody for the session's approvals. */
export function serveMember(companion: Companion, session: string, seat: Seat, transport: Transport): void {
  const peer = new Peer<ClientMethods>(transport, { side: 'listener', remoteName: seat.name });
  const handlers = handlersFor(companion, { peer, by: seat.name, attendee: new Attendee(), seat });
  peer.serve(guardedFor(seat, session, savingBeforeAnswers(companion.registry, dispatchTo(handlers, methods))));
}

function handlersFor(companion: Companion, connection: Connection): Handlers<Methods> {
  return {
    ...companionHandlers(companion, connection),
    ...sessionHandlers(companion, connection),
    ...conversationHandlers(companion, connection),
    ...workHandlers(companion, connection),
    ...proofHandlers(companion, connection),
    ...attemptHandlers(companion, connection),
    ...handoffHandlers(companion, connection),
    ...machineHandlers(companion),
    ...terminalHandlers((session) => companion.registry.find(session).open.runtime.terminals, connection.seat),
    ...roomHandlers(companion, connection),
  };
}
