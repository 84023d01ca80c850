import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { LIMITS } from '../../protocol/limits';
import { decodersFor } from '../encodings';
import type { Login } from '../held-secret';
import type { HeldSecret } from '../held-secret';

/** The fields of OAuth's refresh request (RFC 6749, section 6). Any other could make the provider act on something else. */
const REFRESH_FIELDS = ['grant_type', 'refresh_token', 'client_id', 'client_secret', 'scope'];

/** A request to the token endpoint of a log-in's provider. Its answer holds new tokens, which the sandbox must not get. */
export interface Renewal {
  body: Buffer;
  /** Whether a refresh token was put into the body. */
  isFilled: boolean;
  readAnswer(response: IncomingMessage): Promise<string>;
}

/** Undefined for any other request, whose body is then left unread. */
export async function readRenewal(
  incoming: IncomingMessage,
  path: string,
  secrets: HeldSecret[],
): Promise<Renewal | undefined> {
  const logins = secrets.flatMap(({ login }) => login ?? []);
  if (!logins[0] || incoming.method !== 'POST' || !/^[^?]*\/token\/?(\?|$)/i.test(path)) return undefined;
  const body = await readAll(incoming);
  const isJson = /json/i.test(incoming.headers['content-type'] ?? '');
  const fields = isJson ? fieldsOfJson(body.toString()) : Object.fromEntries(new URLSearchParams(body.toString()));
  const shown = fields.grant_type === 'refresh_token' && !path.includes('?') ? fields.refresh_token : undefined;
  const owner = logins.find((login) => shown && login.refreshTokenFor(shown));
  const used = shown && owner?.refreshTokenFor(shown);
  const readAnswer = (response: IncomingMessage): Promise<string> => maskResponse(response, owner ?? logins[0]!, used);
  if (!used) return { body, isFilled: false, readAnswer };
  const kept = Object.entries({ ...fields, refresh_token: used }).filter(([name]) => REFRESH_FIELDS.includes(name));
  const filled = isJson ? JSON.stringify(Object.fromEntries(kept)) : new URLSearchParams(kept).toString();
  return { body: Buffer.from(filled), isFilled: true, readAnswer };
}

async function maskResponse(response: IncomingMessage, login: Login, used: string | undefined): Promise<string> {
  const [decoder] = decodersFor(response);
  const text = (await (decoder ? pipeline(response, decoder, readAll) : readAll(response))).toString();
  const fields = fieldsOfJson(text);
  const { refresh_token: renewed } = fields;
  if (used && renewed && renewed !== used && response.statusCode === 200) await login.rotated(used, renewed);
  // Serializing again removes JSON escapes, which could hide a token from masking.
  return login.mask(Object.keys(fields).length > 0 ? JSON.stringify(JSON.parse(text)) : text);
}

function fieldsOfJson(text: string): Record<string, string> {
  try {
    const entries = Object.entries(JSON.parse(text) as object);
    return Object.fromEntries(entries.filter(([, value]) => typeof value === 'string'));
  } catch {
    return {};
  }
}

async function readAll(source: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of source) {
    if ((bytes += chunk.length) > LIMITS.loginFileBytes) throw new Error('a request for tokens is too large');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
