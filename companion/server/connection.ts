import type { Peer } from '../protocol/link/peer';
import type { ClientMethods } from '../protocol/methods/client';
import type { Actor } from '../protocol/shapes';
import type { Resizers } from '../rooms/member/forwarding';
import type { RemoteMember } from '../rooms/owner/remote-member';
import type { Attendee } from './attendance';

/** One client, as its handlers know it. */
export interface Connection {
  peer: Peer<ClientMethods>;
  /** The name that the log gives to what it does. */
  by: Actor;
  attendee: Attendee;
  resizers: Resizers;
  /** Present if it is a room's member. */
  remote?: RemoteMember;
  /** The folder that the client is in. */
  cwd?: string;
}
