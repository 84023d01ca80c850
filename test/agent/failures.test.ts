import { describe, expect, test } from 'vitest';
import { providerOf } from '../../companion/agent/models';
import { ModelError } from '../../companion/agent/models/errors';
import { EventReader } from '../../companion/agent/models/transport/events';
import { refusal } from '../../companion/agent/models/transport/refusal';
import { withRetries } from '../../companion/agent/retry';
import { serve } from '../support/model';
import { deskSession } from './support';

const ENDPOINT = { baseUrl: 'http://localhost', env: {}, headers: {}, advice: { key: '', missing: '' } };
const error = { message: 'The cause' };
const text = (value: unknown, indent?: number) => JSON.stringify(value, undefined, indent);
const data = (value: unknown) => `data: ${text(value)}\n\n`;
const BEGUN = data({ choices: [{ delta: { content: 'So' } }] });
const DONE = 'data: [DONE]\n\n';

async function failureOf(id: string, status: number, body: string, type = 'text/event-stream') {
  const baseUrl = await serve(({ url }, response) =>
    url === '/api/show' ? response.end('{}') : response.writeHead(status, { 'content-type': type }).end(body),
  );
  const env = { AWS_BEARER_TOKEN_BEDROCK: 'k', AZURE_API_KEY: 'k', HOME: '/nonexistent' };
  const { provider, access } = providerOf({ id, baseUrl }, env);
  const { signal } = new AbortController();
  const model = await provider.open(access, deskSession({}).host.editors, signal);
  const prompt = { system: 'Work.', messages: [{ role: 'user' as const, text: 'Go.' }], tools: [] };
  return model.reply(prompt, () => undefined, signal).catch((failure: ModelError) => failure) as Promise<ModelError>;
}

const BODIES = [
  text({ error }),
  text({ error }, 2),
  text([{ error }], 2),
  text({ error: 'The cause' }),
  text({ error: ['The cause'] }),
  text({ errors: [error], success: false }),
  text({ error: true, message: 'The cause' }),
  text({ object: 'error', message: 'The cause', code: 400 }),
  text({ detail: 'The cause' }),
  text({ detail: [{ loc: ['body'], msg: 'The cause' }] }),
  text({ code: 1001, msg: 'The cause' }),
  text({ Message: 'The cause' }),
  text({ error: { reason: 'The cause' } }),
  text({ error: { message: 'Upstream failed', metadata: { raw: text({ error }) } } }),
  text({ error: { message: 'Upstream failed', metadata: { raw: 'The cause' } } }),
  text({ error: { message: `Gateway: ${text([{ error }])}` } }),
  text({ choices: null, base_resp: { status_code: 1008, status_msg: 'The cause' } }),
  'The cause',
  `\uFEFF${text({ error })}\r\n`,
  '<!DOCTYPE html>\n<html><style>\np { color: red }\n</style>\n<body>\n<h1>The cause</h1></body></html>',
  data({ error }),
  data({ status: 'failed', why: 'The cause' }),
  data({ type: 'upstream_error', message: 'The cause' }),
  text({ error: { message: 'Upstream failed', metadata: { provider_error: 'The cause' } } }),
  text({ detail: [{ msg: 'The cause', input: { tools: [{ description: 'color' }] } }] }),
];

describe("the server's own error reaches the user", () => {
  test.each(BODIES)('as the body %j, under 200 or 400', async (body) => {
    for (const status of [200, 400]) {
      const { message } = await failureOf('openai/x', status, body, 'application/json');
      expect(message).toContain('The cause');
      expect(message).not.toMatch(/color|<h1>|\\"/);
    }
  });

  test.each([
    data({ error }),
    data({ error: 'The cause' }) + DONE,
    data([{ error }]),
    data('The cause'),
    data({ choices: [{ delta: {}, finish_reason: 'error', error }] }) + DONE,
    data({ choices: [{ delta: {}, finish_reason: 'stop' }] }) + data({ error }) + DONE,
    `event: error\n${data(error)}`,
    `event: error\r\ndata: The cause\r\n\r\n${DONE}`,
    `error: ${text(error)}\n\n${DONE}`,
    `data: The cause\n\n${DONE}`,
    `data: ${text({ error })}\n${DONE}`,
    `data: ${text({ error })}`,
    `: keep-alive\n\n${text({ error }, 2)}\n${DONE}`,
    'The cause',
  ])('in mid-stream as %j, however the bytes arrive', async (rest) => {
    expect((await failureOf('openai/x', 200, BEGUN + rest)).message).toContain('The cause');
    const reader = new EventReader(ENDPOINT, { completes: () => false, trustsDone: true });
    expect(() => ([...(BEGUN + rest)].forEach((character) => reader.read(character)), reader.end())).toThrow(
      'The cause',
    );
  });

  test.each(['azure/x', 'anthropic/x', 'google/x', 'ollama/x', 'bedrock/x'])('from %s', async (id) => {
    for (const body of [text({ error }, 2), `event: error\ndata: The cause\n\n`, '<html>The cause</html>'])
      expect((await failureOf(id, 200, body, 'text/plain')).message).toContain('The cause');
  });
});

test.each([
  BEGUN + data({ error: null, choices: [{ delta: {}, finish_reason: 'stop' }] }),
  BEGUN + data({ error: { code: 0, message: '' }, choices: [] }) + DONE,
  `event: ping\ndata: {"message": "alive"}\n\ndata: keep-alive\n\ndata:\n\n${BEGUN}${data({ choices: [{ finish_reason: 'stop' }] })}`,
  BEGUN.trimEnd() + '\n' + DONE,
  text({ choices: [{ message: { content: 'So' } }], base_resp: { status_code: 0, status_msg: '' } }, 2),
  `${text({ choices: [{ delta: { content: 'So' } }] })}\n${text({ choices: [{ finish_reason: 'stop' }] })}\n`,
  BEGUN + data({ choices: [{ message: { content: 'So' }, finish_reason: 'stop' }] }),
])('%j is a reply, not an error', async (body) =>
  expect(await failureOf('openai/x', 200, body)).toMatchObject({ text: 'So' }),
);

test('a stream with an event that is cut off is not whole, although it ends well', async () => {
  expect(await failureOf('openai/x', 200, `${BEGUN}data: {"choices": [{"del\n\n${DONE}`)).toMatchObject({
    kind: 'busy',
  });
});

const google = (quotaId: string) => ({
  error: {
    ...{ code: 429, status: 'RESOURCE_EXHAUSTED' },
    message: 'You exceeded your current quota, please check your plan and billing details.',
    details: [
      { '@type': 'type.googleapis.com/google.rpc.QuotaFailure', violations: [{ quotaId }] },
      { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '26s' },
    ],
  },
});
const PER_MINUTE = google('GenerateRequestsPerMinutePerProjectPerModel-FreeTier');
const coded = (code: unknown, message = 'No.', more = {}) => ({ error: { code, message, ...more } });

test.each<[unknown, number | undefined, Record<string, string>, number | undefined]>([
  [PER_MINUTE, 429, {}, 26_000],
  [[PER_MINUTE], 429, {}, 26_000],
  [PER_MINUTE, undefined, {}, 26_000],
  [coded(429, 'Provider returned error', { metadata: { raw: text(PER_MINUTE) } }), 429, {}, 26_000],
  [coded(429, 'You exceeded your current quota'), 429, {}, undefined],
  [coded('insufficient_quota'), 429, { 'retry-after': '5' }, 5000],
  [coded('rate_limit_exceeded', 'Limit 30000. Please try again in 1m2.5s. Visit us.'), undefined, {}, 62_500],
  [coded('429', 'Please retry after 6 seconds.'), 429, {}, 6000],
  [{ message: 'Too many tokens, please wait before trying again.' }, 429, {}, undefined],
  [{ error: 'Slow down', retry_after: 1.5 }, 429, {}, 1500],
  ['', 429, { 'retry-after-ms': '250', 'retry-after': '1' }, 250],
  ['', 429, { 'retry-after': 'Thu, 01 Jan 2015 00:00:00 GMT' }, 0],
  [
    '',
    429,
    { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '800ms', 'x-ratelimit-reset-requests': '6m0s' },
    800,
  ],
  [coded(429, 'No.', { metadata: { headers: { 'X-RateLimit-Reset': '1400000000000' } } }), 429, {}, 0],
])('%j under %s with %j is waited out for %s ms', (body, status, headers, retryAfterMs) => {
  const { kind, hints, message } = refusal(ENDPOINT, body, status, headers);
  expect([kind, hints.retryAfterMs]).toEqual(['rate-limited', retryAfterMs]);
  expect(message).not.toContain('credit');
});

test.each<[unknown, number | undefined, string, RegExp?]>([
  [google('GenerateRequestsPerDayPerProjectPerModel-FreeTier'), 429, 'fatal', /Today's quota/],
  [coded('insufficient_quota', 'You exceeded your current quota'), 429, 'fatal', /Add credit/],
  [coded(400, 'API key not valid.', { details: [{ reason: 'API_KEY_INVALID' }] }), 400, 'fatal', /key was refused/],
  [coded(400), undefined, 'fatal'],
  [coded(502), undefined, 'busy'],
  [{ error: 'Something broke' }, undefined, 'doubtful'],
  [coded('context_length_exceeded', 'No.', { type: 'invalid_request_error' }), undefined, 'too-long'],
  [coded(400, 'No.', { type: 'exceed_context_size_error', n_ctx: 4096 }), 400, 'too-long'],
  [coded('rate_limit_exceeded', 'Request too large'), 413, 'too-long'],
  [coded(null, 'prompt is too long: 210000 tokens > 200000 maximum'), 400, 'too-long'],
  [coded(400, 'The input token count (9) exceeds the maximum number of tokens allowed (8).'), 400, 'too-long'],
  [coded(400, '"auto" tool choice requires --enable-auto-tool-choice'), 400, 'no-tools'],
  [coded(500, 'tools param requires --jinja flag'), 500, 'no-tools'],
  [coded(404, 'No endpoints found that support tool use.'), 404, 'no-tools'],
  [coded(null, "Unsupported parameter: 'tools' is not supported with this model."), 400, 'no-tools'],
  [coded(404, 'No endpoints found that support image input'), 404, 'no-images'],
  [coded('invalid_encrypted_content', 'The encrypted content gAAA could not be verified.'), 400, 'stale-reasoning'],
  [coded(400, 'The `reasoning_content` in the thinking mode must be passed back to the API.'), 400, 'fatal'],
])('%j under %s is %s', (body, status, kind, words = /./) => {
  expect(refusal(ENDPOINT, body, status)).toMatchObject({ kind, message: expect.stringMatching(words) });
});

test('a rate limit that names no delay is given more than a minute', async () => {
  const { host, all } = deskSession({});
  // Each wait ends at once, as when the user changes the model.
  const hurried = { ...host, until: async () => undefined };
  const refuse = () => Promise.reject(new ModelError('rate-limited', 'Slow down.'));
  await expect(withRetries(refuse, hurried, new AbortController().signal)).rejects.toThrow('tried 9 times');
  expect(all('agent.retrying').reduce((sum, { waitMs }) => sum + waitMs, 0)).toBeGreaterThan(60_000);
});
