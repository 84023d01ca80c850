import { SandporchError } from '../protocol/errors';
import type { Secret } from '../protocol/options';
import type { Environment } from '../protocol/shapes';
import type { Header } from './dialer';
import { covers, parseRule } from './rules';
import type { Redaction } from './scrubber';
import type { Target } from './target';
import { type HeldSecret, newPlaceholder, isTooWide } from './held-secret';

export interface FilledRequest {
  path: string;
  headers: Header[];
  /** The names of the secrets that were put in. */
  used: string[];
  /** What to remove from the response. */
  redactions: Redaction[];
}

/** A shorter value would be found in ordinary text, and taking it out would corrupt that. */
const SHORTEST_SCRUBBED = 6;

/** Throws `usage` for a secret that cannot be used. */
export function holdSecrets(secrets: Secret[], env: Environment): HeldSecret[] {
  return secrets.map(({ name, hosts }, index) => {
    const wrong = (problem: string): SandporchError => new SandporchError('usage', `The secret ${name} ${problem}`);
    const value = Object.hasOwn(env, name) ? env[name]?.trim() : undefined;
    if (!value)
      throw wrong(
        `has no value. Set ${name} where you start or resume the session, or start one without it in "secrets".`,
      );
    if (/[^\x20-\x7e]/.test(value)) throw wrong('cannot go in an HTTP header. Its value must be one line of ASCII.');
    if (secrets.findIndex((other) => other.name === name) < index)
      throw wrong('is listed twice. Put all its hosts in one entry.');
    const rules = hosts.flatMap(parseRule);
    const tooWide = rules.find(isTooWide);
    if (tooWide) throw wrong(`cannot be sent to "${tooWide.text}". Name the hosts that need it.`);
    return { name, value, placeholder: newPlaceholder(), hosts: rules };
  });
}

export function secretsFor(secrets: HeldSecret[], target: Target): HeldSecret[] {
  return secrets.filter(({ hosts }) => hosts.some((rule) => covers(rule, target)));
}

/**
 * Puts the values into headers, Basic credentials and the query. The path and the body are left alone: a server
 * stores those, and the sandbox could then read the value back in any form.
 */
export function injectSecrets(secrets: HeldSecret[], path: string, headers: Header[]): FilledRequest {
  const used = new Set<string>();
  const redactions = secrets.flatMap(encodingsOf);
  const fill = (text: string, encode = (value: string): string => value): string =>
    secrets.reduce(
      (filled, { name, value, placeholder }) => filled.replaceAll(placeholder, () => (used.add(name), encode(value))),
      text,
    );
  const fillHeader = (text: string): string => {
    const [, scheme, token] = /^(basic\s+)([a-z\d+/]+=*)$/i.exec(text) ?? [];
    if (!scheme || !token) return fill(text);
    const login = Buffer.from(token, 'base64').toString('latin1');
    const filledLogin = fill(login);
    if (filledLogin === login) return text;
    const real = Buffer.from(filledLogin, 'latin1').toString('base64');
    redactions.push({ real: unpadded(real), shown: unpadded(token) });
    return scheme + real;
  };
  return {
    path: path.replace(/\?.*/s, (query) => fill(query, encodeURIComponent)),
    headers: headers.map(([name, value]) => [name, fillHeader(value)]),
    used: [...used],
    redactions,
  };
}

function encodingsOf({ value, placeholder }: HeldSecret): Redaction[] {
  if (value.length < SHORTEST_SCRUBBED) return [];
  const inJson = JSON.stringify(value).slice(1, -1);
  const spellings = [
    value,
    encodeURIComponent(value),
    new URLSearchParams({ value }).toString().slice('value='.length),
    inJson,
    inJson.replaceAll('/', '\\/'),
    unpadded(Buffer.from(value).toString('base64')),
  ];
  return [...new Set(spellings)].map((real) => ({ real, shown: placeholder }));
}

function unpadded(base64: string): string {
  return base64.replace(/=+$/, '');
}
