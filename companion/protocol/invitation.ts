import { SandporchError } from './errors';

/** All that it takes to find a room and to know its owner. With the password, if there is one, it lets anyone in. */
export interface Invitation {
  relay: string;
  /** Each of these is 16 bytes, as base64url. */
  room: string;
  /** A digest of the owner's public key. */
  host: string;
  secret: string;
  needsPassword: boolean;
}

const FORMAT = '1';
const WHOLE = /sandporch\+(wss?:\/\/[^\s#]+)#(\d+)\.([\w.-]*)/;
const FIELDS = /^([\w-]{22})\.([\w-]{22})\.([\w-]{22})\.([op])(?![\w-])/;

export function formatInvitation({ relay, room, host, secret, needsPassword }: Invitation): string {
  return `sandporch+${relay}#${[FORMAT, room, host, secret, needsPassword ? 'p' : 'o'].join('.')}`;
}

/** It may have been pasted with quotes or words around it, or folded over lines. */
export function parseInvitation(text: string): Invitation {
  const [, relay, format, rest = ''] = WHOLE.exec(text.replace(/\s*\n\s*/g, '')) ?? [];
  if (format !== undefined && format !== FORMAT) {
    throw new SandporchError('version', 'This invitation is from a newer Sandporch. Upgrade to use it.');
  }
  const [, room, host, secret, lock] = FIELDS.exec(rest) ?? [];
  if (relay && room && host && secret) {
    return { relay: relayAddress(relay), room, host, secret, needsPassword: lock === 'p' };
  }
  throw new SandporchError('usage', 'That is not a whole invitation. Copy all of it, from "sandporch+ws" on.');
}

/** A relay's address in the one spelling that invitations carry. */
export function relayAddress(text: string): string {
  const url = URL.canParse(text.trim()) ? new URL(text.trim()) : undefined;
  if (!url || !['ws:', 'wss:'].includes(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw new SandporchError(
      'usage',
      "A relay's address is ws://HOST:PORT or wss://HOST, with a path if need be, and with no password or query.",
    );
  }
  return url.origin + (url.pathname === '/' ? '' : url.pathname);
}

/** Whether only this machine can reach it. */
export function isLocalRelay(address: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(address).hostname);
}
