import { SandporchError } from '../../protocol/errors';
import type { Endpoint } from './types';

/** What can be done about a failure. */
export type ModelErrorKind =
  /** These pass, and are waited out. */
  | 'rate-limited'
  | 'busy'
  /** It may be a wrong address or a wrong request, so it is tried again only briefly. */
  | 'doubtful'
  /** These are sent again with less context, or without the thing that they name. */
  | 'too-long'
  | 'no-tools'
  | 'no-images'
  | 'stale-reasoning'
  | 'fatal';

export class ModelError extends SandporchError {
  constructor(
    readonly kind: ModelErrorKind,
    message: string,
    readonly hints: { retryAfterMs?: number; contextTokens?: number } = {},
  ) {
    super('model', message);
  }
}

const LONGEST_QUOTE = 1000;
/** A shorter one is a stand-in for a server that needs none, and may be an ordinary word. */
const SHORTEST_KEY = 8;

/** A server's words on one line, without the key. */
export function quote({ key = '' }: Endpoint, words: string): string {
  return (key.length < SHORTEST_KEY ? words : words.replaceAll(key, '[key]'))
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .slice(0, LONGEST_QUOTE)
    .replace(/(\.|[\uD800-\uDBFF])$/, '');
}

export function connectionDropped(endpoint: Endpoint): ModelError {
  return new ModelError('busy', `The connection to ${hostOf(endpoint)} ended before the reply was whole.`);
}

export function notUnderstood(endpoint: Endpoint, words = ''): ModelError {
  const sent = quote(endpoint, words);
  return new ModelError(
    'fatal',
    `What ${hostOf(endpoint)} sent is not a model's reply${sent && `: ${sent}`}. Check the base URL.`,
  );
}

export function replyTooLong(): ModelError {
  return new ModelError('fatal', "The model's reply went on without end. Try again, or choose another model.");
}

export function hostOf({ baseUrl }: Endpoint): string {
  return new URL(baseUrl).host;
}
