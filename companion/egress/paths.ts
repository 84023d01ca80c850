import { unescape } from 'node:querystring';

const DECODING_ROUNDS = 3;

/**
 * The decoded path of a request, without its query. Undefined where servers disagree on what it names: dot segments,
 * doubled slashes, backslashes, control characters or broken text, under any number of encodings.
 */
export function normalizePath(requestTarget: string): string | undefined {
  let [path = ''] = requestTarget.split('?');
  for (let round = 0; round < DECODING_ROUNDS; round++) path = unescape(path);
  const doubtful = /%[\da-f]{2}|%u[\da-f]{4}|\/\/|\/\.{1,2}\s*(?:[/;]|$)|[\\?#\x00-\x1f\x7f\ufffd]/i;
  return path.startsWith('/') && !doubtful.test(path) ? path : undefined;
}

/** `*` stands for any characters, slashes too. */
export function allowsPath(pattern: string, path: string): boolean {
  const [first = '', ...rest] = unescape(pattern).split('*');
  const last = rest.pop();
  if (last === undefined) return path === first;
  if (!path.startsWith(first)) return false;
  let at = first.length;
  for (const piece of rest) {
    const found = path.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return path.slice(at).endsWith(last);
}

/** Wider than `allowsPath`: it also covers what lies beneath, any letter case, and `;parameters`. */
export function deniesPath(pattern: string, path: string): boolean {
  const wide = pattern.toLowerCase().replace(/\/$/, '');
  const readings = [path, path.replace(/;[^/]*/g, '').replace(/\/+/g, '/')].map((one) => one.toLowerCase());
  return readings.some((one) => allowsPath(wide, one) || allowsPath(wide, `${one}/`) || allowsPath(`${wide}/*`, one));
}
