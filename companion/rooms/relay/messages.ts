import { createHash } from 'node:crypto';

/**
 * A socket's first message to the relay is one of these, as JSON. The owner keeps one socket to hear of join requests
 * (`ring`), and opens another to answer each, so that every member has a connection, and backpressure, of their own.
 */
export type Greeting =
  /** The owner's key. */
  | { host: string }
  /** A join request. Only the owner can make sense of `knock`. */
  | { room: string; knock: string }
  | { answer: string };

export type ToOwner = { ready: true } | { ring: string; knock: string };
/** The member gets `proof` as the reason of the close. */
export type FromOwner = { refuse: string; proof: string };

/** Of the greetings, the handshake and the records. */
export const ROOM_VERSION = 1;
export const Close = { malformed: 4400, refused: 4403, noRoom: 4404, version: 4426, busy: 4429 } as const;
export const LARGEST_GREETING_BYTES = 1024;

/** Only the holder of the key can register the room, and the relay need remember nothing to check that. */
export function roomIdOf(ownerKey: string): string {
  return createHash('sha256').update(`sandporch room ${ownerKey}`).digest().subarray(0, 16).toString('base64url');
}

/** The fields of a short JSON object. Anything else has none. */
export function fieldsOf(message: Buffer): Record<string, unknown> {
  try {
    return message.length > LARGEST_GREETING_BYTES ? {} : (Object(JSON.parse(message.toString())) as never);
  } catch {
    return {};
  }
}
