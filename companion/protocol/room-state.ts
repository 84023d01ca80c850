import type { SessionEvent } from './events';
import type { Member } from './room';

export const OWNER = 'owner';
export const THE_OWNER: Member = { name: OWNER, role: 'owner', root: true, agent: false };

/** What a session's log says of its room. */
export interface RoomState {
  /** The owner comes first. Undefined while the session is not shared. */
  members?: Member[];
  isRelayLost?: boolean;
  /** Somebody other than the owner has been able to change the work. */
  hadDrivers?: boolean;
  /** Since the owner's last task, the agent has taken words from a member who may not use root. */
  steeredWithoutRoot?: boolean;
}

export function roomChangeFrom({ members }: RoomState, event: SessionEvent): RoomState | undefined {
  switch (event.kind) {
    case 'room.opened':
      return { members: [THE_OWNER], isRelayLost: undefined };
    case 'room.connection':
      return { isRelayLost: !event.connected };
    case 'room.closed':
    case 'session.imported':
      return { members: undefined };
    case 'member.joined': {
      const { member: name, agent, model, broughtBy } = event;
      return { members: members && [...members, { name, role: 'viewer', root: false, agent, model, broughtBy }] };
    }
    case 'member.left':
      return { members: members?.filter(({ name }) => name !== event.member) };
    case 'member.granted': {
      const { member, role, root } = event;
      const changed = members?.map((one) => (one.name === member ? { ...one, role, root } : one));
      return { members: changed, ...(role === 'driver' && { hadDrivers: true }) };
    }
    case 'message':
    case 'question.answered':
      if (members?.some(({ name, root }) => name === event.by && !root)) return { steeredWithoutRoot: true };
      return event.by === OWNER && 'intent' in event && event.intent === 'task'
        ? { steeredWithoutRoot: undefined }
        : undefined;
    default:
      return undefined;
  }
}

/** What people said to each other, and who was there, is not taken back by a rewind. */
export function outlastsRewind({ kind }: SessionEvent): boolean {
  return kind === 'chat' || kind.startsWith('room.') || kind.startsWith('member.');
}

/** An event as one reader gets it. */
export function markedFor(reader: string, event: SessionEvent): SessionEvent {
  return event.kind === 'chat' && event.mentions?.includes(reader) ? { ...event, mentionsYou: true } : event;
}
