import { dispatchTo, type Handlers } from '../protocol/link/methods';
import { Peer } from '../protocol/link/peer';
import type { Transport } from '../protocol/link/transport';
import { type Methods, methods } from '../protocol/methods';
import type { ClientMethods } from '../protocol/methods/client';
import { Attendee } from './attendance';
import type { Companion } from './companion';
import { withGroupNames } from './group-names';
import { approvalHandlers } from './handlers/approvals';
import { attemptHandlers } from './handlers/attempts';
import { companionHandlers } from './handlers/companion';
import { conversationHandlers } from './handlers/conversation';
import { forgeHandlers } from './handlers/forge';
import { handoffHandlers } from './handlers/handoff';
import { machineHandlers } from './handlers/machine';
import { proofHandlers } from './handlers/proof';
import { reviewHandlers } from './handlers/review';
import { roomHandlers } from './handlers/room';
import { sessionHandlers } from './handlers/session';
import { terminalHandlers } from './handlers/terminal';
import { workHandlers } from './handlers/work';
import { withMovedProjects } from './moved-projects';
import { withAccessControl } from '../rooms/owner/access-control';
import type { RemoteMember } from '../rooms/owner/remote-member';
import { sessionIn, syncBeforeReply } from './sync-before-reply';
import { withNamesFrom } from './session-names';
import type { Connection } from './connection';

/** Serves the home's owner, who may call every method. */
export function serveOwner(companion: Companion, transport: Transport): Connection {
  const peer = new Peer<ClientMethods>(transport, { side: 'listener', remoteName: 'the client' });
  const { registry, groups, joined, attendance } = companion;
  const connection: Connection = { peer, by: 'owner', attendee: attendance.join(peer.closed), resizers: new Map() };
  const cwd = (): string | undefined => connection.cwd;
  const handlers = syncBeforeReply(registry, dispatchTo(handlersFor(companion, connection), methods));
  const local = withGroupNames(
    registry,
    groups,
    withNamesFrom(registry, cwd, withMovedProjects(registry, cwd, handlers)),
  );
  peer.serve(async (method, params, call) => {
    await companion.loaded;
    const name = sessionIn(params);
    const isLocal = !name || registry.get(name) || registry.named(name).some(({ isActive }) => isActive);
    const room = isLocal ? undefined : joined.dispatchFor(name, connection.resizers);
    return (room ?? local)(method, params, call);
  });
  return connection;
}

/** Serves a room's member. They count as nobody for the session's approvals. */
export function serveMember(companion: Companion, session: string, remote: RemoteMember, transport: Transport): void {
  const peer = new Peer<ClientMethods>(transport, { side: 'listener', remoteName: remote.name });
  const handlers = handlersFor(companion, {
    peer,
    by: remote.name,
    attendee: new Attendee(),
    resizers: new Map(),
    remote,
  });
  peer.serve(withAccessControl(remote, session, syncBeforeReply(companion.registry, dispatchTo(handlers, methods))));
}

function handlersFor(companion: Companion, connection: Connection): Handlers<Methods> {
  return {
    ...companionHandlers(companion, connection),
    ...approvalHandlers(companion),
    ...sessionHandlers(companion, connection),
    ...conversationHandlers(companion, connection),
    ...workHandlers(companion, connection),
    ...forgeHandlers(companion),
    ...proofHandlers(companion, connection),
    ...reviewHandlers(companion, connection),
    ...attemptHandlers(companion, connection),
    ...handoffHandlers(companion, connection),
    ...machineHandlers(companion),
    ...terminalHandlers((session) => companion.registry.find(session).open.runtime.terminals, connection),
    ...roomHandlers(companion, connection),
  };
}
