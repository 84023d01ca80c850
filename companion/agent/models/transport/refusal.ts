import { hostOf, ModelError, quote, type ModelErrorKind } from '../errors';
import type { Endpoint } from '../types';
import { retryDelayMs, type ResponseHeaders } from './retry-delay';
import { readServerError, type ServerError } from './server-error';

/** The makers' error codes, by the HTTP status that has their meaning. An error inside a stream has only its code. */
const CODES: [status: number, codes: string[]][] = [
  [413, ['context_length_exceeded', 'exceed_context_size_error', 'request_too_large']],
  [402, ['insufficient_quota', 'billing_error', 'billing_hard_limit_reached', 'exceeded_current_quota_error']],
  [401, ['invalid_api_key', 'authentication_error', 'api_key_invalid', 'unauthenticated']],
  [403, ['permission_error', 'permission_denied']],
  [404, ['model_not_found', 'not_found_error', 'deploymentnotfound']],
  [429, ['rate_limit_exceeded', 'rate_limit_error', 'too_many_requests', 'resource_exhausted', 'throttlingexception']],
  [503, ['overloaded_error', 'server_is_overloaded', 'unavailable', 'serviceunavailableexception']],
  [500, ['server_error', 'api_error', 'internal', 'internalserverexception', 'modelstreamerrorexception']],
  [400, ['invalid_request_error', 'invalid_argument', 'invalid_prompt', 'validationexception']],
];

/**
 * Most servers have no code for these four, only a fixed sentence under a general status. A sentence that is missing
 * here costs the recovery and nothing else: the agent stops with the server's words.
 */
const UNCODED: [ModelErrorKind, string[]][] = [
  [
    'too-long',
    [
      'context length',
      'context size',
      'context window',
      'context limit',
      'prompt is too long',
      'input is too long',
      'maximum number of tokens allowed',
      'maximum model length',
      'maximum prompt length',
      'model token limit',
    ],
  ],
  [
    'no-tools',
    [
      'not support tool',
      'support tool use',
      'not support function calling',
      '--enable-auto-tool-choice',
      '--jinja',
      "'tools' is not supported",
      'tools is not supported',
      'tool calling is not supported',
      'function calling is not',
    ],
  ],
  [
    'no-images',
    [
      'support image',
      'support the image',
      'support vision',
      'support multimodal',
      'not a multimodal model',
      'image input is not supported',
      'image_url is only supported',
      'unknown variant `image_url`',
    ],
  ],
  [
    'stale-reasoning',
    [
      'invalid `signature` in `thinking`',
      'bound to a different conversation',
      'corrupted thought signature',
      'thought signature is not valid',
      'the encrypted content',
    ],
  ],
];

/** The error for a server's refusal. One that came inside a stream has no HTTP status. */
export function refusal(
  endpoint: Endpoint,
  body: unknown,
  httpStatus?: number,
  headers: ResponseHeaders = {},
): ModelError {
  const error = readServerError(body);
  const { advice } = endpoint;
  const words = quoteAll(endpoint, error.messages);
  const said = `${hostOf(endpoint)} answered ${httpStatus ? `HTTP ${httpStatus}` : 'with an error'}${words && `: ${words}`}.`;
  const retryAfterMs = retryDelayMs(headers, error);
  const status = statusOf(error, httpStatus, retryAfterMs !== undefined);
  const fatal = (...sentences: string[]): ModelError => new ModelError('fatal', sentences.join(' '));

  if (status === 401) return fatal('The key was refused.', said, advice.key);
  if (status === 403) return fatal('Access was refused.', said, advice.key);
  if (status === 402) return fatal(said, 'Add credit to the account, or choose another model.');
  if (status === 429) {
    // Google asks for a wait of some seconds even then.
    const isDaily = error.fields.get('quotaid')?.some((id) => String(id).includes('PerDay'));
    if (isDaily) return fatal("Today's quota is used up.", said, 'Go on tomorrow, or choose another model.');
    return new ModelError('rate-limited', `The rate limit was reached. ${said}`, { retryAfterMs });
  }
  const kind = status === 413 ? 'too-long' : uncodedKind(error.messages);
  if (kind) return new ModelError(kind, said, { contextTokens: Number(error.fields.get('nctx')?.[0]) || undefined });
  if (status === undefined) return new ModelError('doubtful', said, { retryAfterMs });
  if (status >= 500 || status === 408 || status === 409) return new ModelError('busy', said, { retryAfterMs });
  if (status === 404) return fatal('The model was not found.', said, advice.missing);
  if (status < 400)
    return fatal(said, 'Redirects are not followed, since they would carry the key. Check the base URL.');
  return fatal(said, advice.refused ?? 'Mend what it names, or choose another model.');
}

/** The kind of an error that has nothing but words, if it is one that sending less can cure. */
export function uncodedKind(messages: string[]): ModelErrorKind | undefined {
  const words = messages.join('\n').toLowerCase();
  return UNCODED.find(([, sentences]) => sentences.some((sentence) => words.includes(sentence)))?.[0];
}

function statusOf({ fields }: ServerError, httpStatus: number | undefined, hasDelay: boolean): number | undefined {
  const values = ['code', 'type', 'status', 'statuscode', 'reason'].flatMap((name) => fields.get(name) ?? []);
  const codes = values.filter((value) => typeof value !== 'object').map((value) => String(value).toLowerCase());
  const named = CODES.find(([, known]) => known.some((code) => codes.includes(code)))?.[0];
  const status = httpStatus ?? codes.map(Number).find((code) => code >= 400 && code < 600);
  // Waiting does not refill an account, so a limit that comes with a delay is not a lack of credit.
  if (named === 402 && hasDelay && status !== 402) return 429;
  const isMoreExact = named === 413 || named === 402 || (named === 401 && status === 400);
  return isMoreExact ? named : (status ?? named);
}

/** Of many messages, the first and the last say most. */
function quoteAll(endpoint: Endpoint, messages: string[]): string {
  const quotes = messages.map((message) => quote(endpoint, message).replace(/\s*[:-]$/, ''));
  return (quotes.length > 4 ? [...quotes.slice(0, 2), ...quotes.slice(-2)] : quotes).filter(Boolean).join(': ');
}
