import { z } from 'zod';
import { Member, MemberName, MemberRole } from '../room';
import { Actor, Seq, Usage } from '../shapes';
import { event } from './kind';

export const roomEvents = [
  event('room.opened', {}),
  event('room.closed', {}),
  /** The owner's connection to the relay was lost, or is back. */
  event('room.connection', { connected: z.boolean() }),
  event('member.joined', {
    member: MemberName,
    agent: z.boolean(),
    model: Member.shape.model,
    broughtBy: Member.shape.broughtBy,
  }),
  /** `by` is the member, or the owner who removed them. */
  event('member.left', { by: Actor, member: MemberName }),
  event('member.granted', { by: Actor, member: MemberName, role: MemberRole, root: z.boolean() }),
  /** What a member did that no other event puts their name to. Keys are not logged, since they may be a password. */
  event('member.acted', { by: Actor, action: z.enum(['typed', 'cancelled']), terminal: z.string().optional() }),
  /** Words for the room. A working agent is never shown them. */
  event('chat', {
    by: Actor,
    text: z.string(),
    /** An agent wrote it. */
    agent: z.boolean().optional(),
    mentions: z.array(z.string()).optional(),
    /** Not in the log: it is added for the reader whom `mentions` names. */
    mentionsYou: z.boolean().optional(),
    /** What `/ai` asks of which agent. `advice` is a task that may not be run. */
    ask: z.object({ agent: z.string(), intent: z.enum(['question', 'advice', 'task']), text: z.string() }).optional(),
    /** The number of the `/ai` message that this answers. */
    replyTo: Seq.optional(),
    /** The text says why there is no answer. */
    failed: z.boolean().optional(),
    usage: Usage.optional(),
  }),
] as const;
