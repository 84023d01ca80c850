import { createHash, createHmac, hkdfSync, randomBytes, timingSafeEqual } from 'node:crypto';
import type * as Opaque from '@serenity-kit/opaque';
import type Sodium from 'libsodium-wrappers';

type StateAddress = Parameters<typeof Sodium.crypto_secretstream_xchacha20poly1305_pull>[0];

export interface Libraries {
  opaque: typeof Opaque;
  sodium: typeof Sodium;
}

/**
 * What OPAQUE takes as a password always holds a random 128-bit secret, and its record never leaves the owner's memory.
 * Stretching would only slow every reconnection.
 */
export const NO_STRETCHING = { 'argon2id-custom': { iterations: 1, memory: 8, parallelism: 1 } };

/** Records are padded to a multiple of this, so that one key looks like another, and like a keep-alive. */
const PADDING_BYTES = 64;
const LENGTH_BYTES = 4;
/** Part of the wire format: each direction's key is derived with its sender's label. */
const KEY_LABELS = { owner: 'host', member: 'guest' };

let loading: Promise<Libraries> | undefined;

export function loadLibraries(): Promise<Libraries> {
  return (loading ??= (async () => {
    const [opaque, { default: sodium }] = await Promise.all([
      import('@serenity-kit/opaque'),
      import('libsodium-wrappers'),
    ]);
    await Promise.all([opaque.ready, sodium.ready]);
    return { opaque, sodium };
  })());
}

export function newSecret(): string {
  return randomBytes(16).toString('base64url');
}

export function fingerprintOf(publicKey: string): string {
  return createHash('sha256').update(publicKey).digest().subarray(0, 16).toString('base64url');
}

/** Shows that whoever made it holds the secret. */
export function macOf(secret: string, ...words: string[]): string {
  return createHmac('sha256', secret).update(JSON.stringify(words)).digest().subarray(0, 16).toString('base64url');
}

export function constantTimeEqual(expected: string, given: string): boolean {
  const [a, b] = [Buffer.from(expected), Buffer.from(given)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/** The same password on any keyboard. */
export function loginPassword(secret: string, password = ''): string {
  return `${secret}:${password.normalize('NFKC')}`;
}

/** libsodium's secretstream, with a key for each direction. A record opens only once, whole and in its turn. */
export class Ciphers {
  /** The other side needs it before it can open anything. */
  readonly header: Uint8Array;
  private readonly sending: StateAddress;
  private readonly theirKey: Uint8Array;
  private receiving?: StateAddress;

  constructor(
    private readonly sodium: Libraries['sodium'],
    sessionKey: string,
    side: keyof typeof KEY_LABELS,
  ) {
    const keyOf = (sender: string): Uint8Array =>
      new Uint8Array(hkdfSync('sha256', Buffer.from(sessionKey, 'base64url'), '', `sandporch room 1 ${sender}`, 32));
    const { header, state } = sodium.crypto_secretstream_xchacha20poly1305_init_push(keyOf(KEY_LABELS[side]));
    this.header = header;
    this.sending = state;
    this.theirKey = keyOf(KEY_LABELS[side === 'owner' ? 'member' : 'owner']);
  }

  acceptHeader(header: Uint8Array): void {
    if (header.length !== this.header.length) return;
    this.receiving = this.sodium.crypto_secretstream_xchacha20poly1305_init_pull(header, this.theirKey);
  }

  seal(plain: Buffer): Uint8Array {
    const { length } = plain;
    const prefix = Buffer.allocUnsafe(LENGTH_BYTES);
    prefix.writeUInt32BE(length);
    const padded = Buffer.concat([prefix, plain], Math.ceil((LENGTH_BYTES + length) / PADDING_BYTES) * PADDING_BYTES);
    const { sodium } = this;
    const tag = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE;
    return sodium.crypto_secretstream_xchacha20poly1305_push(this.sending, padded, null, tag);
  }

  /** Undefined for anything but the other side's next record. */
  open(record: Uint8Array): Buffer | undefined {
    if (this.receiving === undefined || record.length < PADDING_BYTES) return undefined;
    const opened = this.sodium.crypto_secretstream_xchacha20poly1305_pull(this.receiving, record, null);
    if (!opened) return undefined;
    const padded = Buffer.from(opened.message.buffer, opened.message.byteOffset, opened.message.length);
    return padded.subarray(LENGTH_BYTES, LENGTH_BYTES + padded.readUInt32BE(0));
  }
}
