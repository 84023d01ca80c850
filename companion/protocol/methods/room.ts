import { z } from 'zod';
import { LIMITS } from '../limits';
import { Member, MemberRole } from '../room';
import { Environment, InSession, ModelChoice, Nothing, Seq } from '../shapes';

const Password = z.string().min(1).max(1000);
const Address = z.string().min(1).max(2000);
const OnMember = InSession.extend({ member: z.string().max(200) });

export const Roster = z.object({
  /** The reader's own name. */
  you: z.string(),
  members: z.array(Member.extend({ online: z.boolean(), typing: z.boolean() })),
  /** How many can still be used. Only the owner is told. */
  invitations: z.int().optional(),
  /** The relay's address, and whether new invitations need a password. Only the owner is told. */
  relay: z.string().optional(),
  password: z.boolean().optional(),
});
export type Roster = z.infer<typeof Roster>;

export const roomMethods = {
  /** Opens the session's room if need be, and makes a new invitation to it. */
  'room.share': {
    params: InSession.extend({
      /** With none, and none in `SANDPORCH_RELAY`, the companion serves one itself at `host` and `port`. */
      relay: Address.optional(),
      host: Address.optional(),
      port: z.int().min(1).max(65_535).optional(),
      /** Moves a room that is on another relay. Its members and invitations do not come along. */
      move: z.boolean().default(false),
      /** It holds for later invitations too, and withdraws the earlier ones. `null` removes it. */
      password: Password.nullish(),
      expiresSeconds: z.number().positive().max(LIMITS.invitationMaxSeconds).default(LIMITS.invitationDefaultSeconds),
      env: Environment,
    }),
    result: z.object({ invite: z.string(), expiresAt: z.string(), relay: z.string(), password: z.boolean() }),
  },
  /** With no `invite`, every one. Those who have joined stay. */
  'room.withdraw': {
    params: InSession.extend({ invite: z.string().max(4000).optional() }),
    result: z.object({ withdrawn: z.int() }),
  },
  'room.close': { params: InSession, result: Nothing },
  'room.grant': { params: OnMember.extend({ role: MemberRole, root: z.boolean().default(false) }), result: Member },
  /** Also removes the agents that the member brought, and withdraws the invitations that they came by. */
  'room.kick': { params: OnMember, result: z.object({ member: z.string() }) },
  'room.roster': { params: InSession, result: Roster },
  /** Shows the caller as typing for a few seconds. */
  'room.typing': { params: InSession, result: Nothing },
  /** A member's agent answers the `/ai` message numbered `to`: piece by piece, and then whole. */
  'room.reply': {
    params: InSession.extend({
      to: Seq,
      text: z.string().max(LIMITS.messageChars),
      stage: z.enum(['more', 'done', 'failed']),
    }),
    result: Nothing,
  },
  /** Makes a shared session usable in this home. `session.remove` leaves it. */
  'room.join': {
    params: z.object({
      invite: z.string().max(4000),
      as: z.string().max(200),
      password: Password.optional(),
      /** The member is a program, with an agent's gates. A `model` implies it, and is run by this companion. */
      agent: z.boolean().default(false),
      model: ModelChoice.optional(),
      /** The person who brings this agent. The default is whoever last joined the room from this home. */
      broughtBy: z.string().max(200).optional(),
      env: Environment,
    }),
    result: z.object({ session: z.string(), name: z.string() }),
  },
};
