import { z } from 'zod';
import { FailureShape, Seq } from '../../protocol/shapes';
import { isSame, proofOf } from './ciphers';

/**
 * 1. The guest knocks, through the relay: which secret it holds, OPAQUE's first message, and a MAC of that.
 * 2. The host refuses with a proof, or dials and sends OPAQUE's second message.
 * 3. The guest checks the host's key and sends the third. Both start their streams.
 * 4. Encrypted from here on: the guest's `Hello`, and the host's `Welcome`.
 */
export const Hello = z.object({
  protocol: z.int(),
  /** From a guest who holds an invitation. `secret` lets them back in from then on. */
  newcomer: z
    .object({
      name: z.string().max(200),
      secret: z.string().regex(/^[\w-]{22}$/),
      agent: z.boolean(),
      model: z.string().max(200).optional(),
    })
    .optional(),
  /** The link that the guest would go on with, and how many of its records it has had. */
  resume: z.object({ link: z.string().max(50), received: Seq }).optional(),
});
export type Hello = z.infer<typeof Hello>;
export type Newcomer = NonNullable<Hello['newcomer']>;

/** The host names each link, so a guest can never take a new one for its old one. */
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
export const Farewell = z.enum(['removed', 'left', 'closed']);
export type Farewell = z.infer<typeof Farewell>;

export function describeRefusal(refusal: Refusal): string {
  return REFUSALS[refusal];
}

export function idOf(secret: string): string {
  return proofOf(secret, 'id');
}

/** It does not depend on the password, so it gives the relay nothing to guess at. */
export function knockOf(secret: string, request: string): string {
  return [idOf(secret), request, proofOf(secret, 'knock', request)].join('.');
}

/** The relay can neither read this refusal nor make one up. */
export function refusalProof(secret: string, request: string, refusal: Refusal): string {
  return proofOf(secret, 'refusal', refusal, request);
}

export function refusalIn(proof: string, secret: string, request: string): Refusal | undefined {
  return (Object.keys(REFUSALS) as Refusal[]).find((one) => isSame(refusalProof(secret, request, one), proof));
}
