import { z } from 'zod';
import { FailureShape, Seq } from '../../protocol/shapes';
import { constantTimeEqual, macOf } from './ciphers';

/**
 * 1. The member asks to join, through the relay: which secret it holds, OPAQUE's first message, and a MAC of that.
 * 2. The owner refuses with a proof, or dials and sends OPAQUE's second message.
 * 3. The member checks the owner's key and sends the third. Both start their streams.
 * 4. Encrypted from here on: the member's `Hello`, and the owner's `Welcome`.
 */
export const Hello = z.object({
  protocol: z.int(),
  /** From a member who holds an invitation. `secret` lets them back in from then on. */
  newcomer: z
    .object({
      name: z.string().max(200),
      secret: z.string().regex(/^[\w-]{22}$/),
      agent: z.boolean(),
      model: z.string().max(200).optional(),
      /** The member who brings this agent, and `sponsorProof` by their secret. */
      sponsor: z.object({ name: z.string().max(200), proof: z.string().max(100) }).optional(),
    })
    .optional(),
  /** The link that the member would go on with, and how many of its records it has had. */
  resume: z.object({ link: z.string().max(50), received: Seq }).optional(),
});
export type Hello = z.infer<typeof Hello>;
export type Newcomer = NonNullable<Hello['newcomer']>;

/** The owner names each link, so a member can never take a new one for its old one. */
export const Admission = z.object({
  link: z.string().max(50),
  received: Seq,
  session: z.string().max(200),
  lastSeq: Seq,
});
export const Welcome = z.union([Admission, z.object({ error: FailureShape })]);

const REFUSALS = {
  expired: 'This invitation has expired. Ask for a new one.',
  withdrawn: 'This invitation was withdrawn. Ask for a new one.',
  guesses: 'Too many wrong passwords have been tried at this room. Wait a minute, and try again.',
  busy: 'Too many people are joining at once. Try again in a moment.',
  removed: 'The owner removed you from the room.',
  left: 'You left the room.',
  closed: 'The room was closed.',
};
export type Refusal = keyof typeof REFUSALS;
export const EndReason = z.enum(['removed', 'left', 'closed']);
export type EndReason = z.infer<typeof EndReason>;

export function describeRefusal(refusal: Refusal): string {
  return REFUSALS[refusal];
}

export function idOf(secret: string): string {
  return macOf(secret, 'id');
}

/** It does not depend on the password, so it gives the relay nothing to guess at. */
export function joinRequestOf(secret: string, request: string): string {
  return [idOf(secret), request, macOf(secret, 'knock', request)].join('.');
}

/** The relay can neither read this refusal nor make one up. */
export function refusalProof(secret: string, request: string, refusal: Refusal): string {
  return macOf(secret, 'refusal', refusal, request);
}

export function sponsorProof(sponsorSecret: string, agentSecret: string): string {
  return macOf(sponsorSecret, 'sponsor', agentSecret);
}

export function refusalIn(proof: string, secret: string, request: string): Refusal | undefined {
  return (Object.keys(REFUSALS) as Refusal[]).find((one) =>
    constantTimeEqual(refusalProof(secret, request, one), proof),
  );
}
