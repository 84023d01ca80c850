const HANDSHAKE_RECORD = 0x16;
const RECORD_HEADER_BYTES = 5;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const LARGEST_HELLO_BYTES = 32 * 1024;

/** `names` is empty for a hello that names no server, and for bytes that are not TLS. */
export type ClientHello = { names: string[] } | 'incomplete' | 'malformed';

export function startsLikeTls(bytes: Buffer): boolean {
  return bytes[0] === HANDSHAKE_RECORD && (bytes[1] ?? 3) === 3;
}

/** Reads the server names in a client's first bytes. The hello may be split over any number of records. */
export function parseClientHello(bytes: Buffer): ClientHello {
  if (!startsLikeTls(bytes)) return { names: [] };
  const pieces: Buffer[] = [];
  for (let at = 0; at + RECORD_HEADER_BYTES <= bytes.length && bytes[at] === HANDSHAKE_RECORD;) {
    const end = at + RECORD_HEADER_BYTES + bytes.readUInt16BE(at + 3);
    pieces.push(bytes.subarray(at + RECORD_HEADER_BYTES, end));
    at = end;
  }
  const hello = Buffer.concat(pieces);
  const length = hello.length < 4 ? Infinity : 4 + hello.readUIntBE(1, 3);
  if (hello.length < length) return bytes.length > LARGEST_HELLO_BYTES ? 'malformed' : 'incomplete';
  try {
    return hello[0] === CLIENT_HELLO ? { names: serverNames(hello.subarray(4, length)) } : 'malformed';
  } catch {
    // A length pointed past the end.
    return 'malformed';
  }
}

function serverNames(hello: Buffer): string[] {
  // Skips the version and the random bytes, then the session id, the ciphers and the compression methods.
  let at = 34;
  for (const lengthBytes of [1, 2, 1]) at += lengthBytes + hello.readUIntBE(at, lengthBytes);
  const names: string[] = [];
  for (at += 2; at < hello.length; at += 4 + hello.readUInt16BE(at + 2)) {
    if (hello.readUInt16BE(at) !== SERVER_NAME_EXTENSION) continue;
    const list = hello.subarray(at + 6, at + 4 + hello.readUInt16BE(at + 2));
    for (let entry = 0; entry < list.length; entry += 3 + list.readUInt16BE(entry + 1)) {
      names.push(list.toString('latin1', entry + 3, entry + 3 + list.readUInt16BE(entry + 1)));
    }
  }
  return names;
}
