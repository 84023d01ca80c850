import type { ServerError } from './server-error';

export type ResponseHeaders = Record<string, string | string[] | undefined>;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
/** In the middle of a stream there are no headers, and a sentence is the only place for a delay. */
const DELAY_IN_WORDS = /(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?[a-z]+){1,3})/i;

/** How long a server asks to be left alone, from its headers or else from its error. */
export function retryDelayMs(headers: ResponseHeaders, { fields, messages }: ServerError): number | undefined {
  const stated = (name: string): string => String(headers[name] ?? fields.get(name.replaceAll('-', ''))?.[0] ?? NaN);
  const after = stated('retry-after');
  const refills = ['requests', 'tokens']
    .filter((unit) => stated(`x-ratelimit-remaining-${unit}`) === '0')
    .map((unit) => durationMs(stated(`x-ratelimit-reset-${unit}`)));
  const wait = [
    ...['retry-after-ms', 'x-ms-retry-after-ms'].map((name) => Number(stated(name))),
    ...[after, stated('retry-after-seconds'), stated('retry-delay')].map(durationMs),
    Date.parse(after) - Date.now(),
    durationMs(DELAY_IN_WORDS.exec(messages.join(' '))?.[1] ?? ''),
    Math.max(...refills),
    untilReset(Number(stated('x-ratelimit-reset'))),
  ].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** Reads `26`, `26.5s`, `1m30s`, `200ms` and `6 seconds`. */
function durationMs(text: string): number {
  if (!/^(\d+(\.\d+)?|(\d+(\.\d+)? ?[a-z]+)+)$/i.test(text.slice(0, 40))) return NaN;
  const parts = [...text.toLowerCase().matchAll(/([\d.]+) ?([a-z]*)/g)];
  const unitOf = (word = ''): string => (/^(ms|milli)/.test(word) ? 'ms' : (word[0] ?? 's'));
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * (UNIT_MS[unitOf(unit)] ?? NaN), 0);
}

/** Servers give this header in milliseconds since 1970, in seconds since then, or in seconds from now. */
function untilReset(reset: number): number {
  if (reset > 1e12) return reset - Date.now();
  return reset * 1000 - (reset > 1e9 ? Date.now() : 0);
}
