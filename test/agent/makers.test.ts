import { describe, expect, test } from 'vitest';
import { traitsOf } from '../../companion/agent/models/catalogue';
import type { ModelChoice } from '../../companion/protocol/shapes';
import { schemaProblem, startService, type Api, type ServiceReply } from './services';
import { deskSession, FINISH, PLAN, run } from './support';

const ENV = {
  ...{ OPENAI_API_KEY: 'k-openai', ANTHROPIC_API_KEY: 'k-anthropic', GEMINI_API_KEY: 'k-google' },
  ...{ OPENROUTER_API_KEY: 'k-openrouter', AZURE_OPENAI_API_KEY: 'k-azure', AWS_BEARER_TOKEN_BEDROCK: 'k-bedrock' },
  ...{ GOOGLE_OAUTH_ACCESS_TOKEN: 'k-vertex', GOOGLE_CLOUD_PROJECT: 'porch', HOME: '/nonexistent' },
};
const PATHS: Record<string, string> = { openai: '/v1', openrouter: '/api/v1', google: '/v1beta' };
const VERTEX = '/v1/projects/porch/locations/global/publishers';

async function sessionAt(api: Api, choice: ModelChoice, replies: ServiceReply[], setting = {}) {
  const { address, requests } = await startService(api, replies);
  const provider = choice.id.split('/')[0]!;
  const model = { ...(provider === 'openai' && { api }), ...choice, baseUrl: address + (PATHS[provider] ?? '') };
  return { requests, session: deskSession({ model: model as ModelChoice }, { env: ENV, ...setting }) };
}

const MODELS: [id: string, api: Api, path: string, header: string][] = [
  ['openai/gpt-5.6-sol', 'responses', '/v1/responses', 'authorization'],
  ['openai/gpt-4.1', 'chat', '/v1/chat/completions', 'authorization'],
  ['azure/my-deployment', 'responses', '/openai/v1/responses', 'api-key'],
  ['anthropic/claude-fable-5-1', 'messages', '/v1/messages', 'x-api-key'],
  [
    'google/gemini-3.5-flash',
    'gemini',
    '/v1beta/models/gemini-3.5-flash:streamGenerateContent?alt=sse',
    'x-goog-api-key',
  ],
  [
    'vertex/gemini-3.5-flash',
    'gemini',
    `${VERTEX}/google/models/gemini-3.5-flash:streamGenerateContent?alt=sse`,
    'authorization',
  ],
  [
    'vertex/claude-opus-4-5@20251101',
    'messages',
    `${VERTEX}/anthropic/models/claude-opus-4-5@20251101:streamRawPredict`,
    'authorization',
  ],
  [
    'bedrock/us.anthropic.claude-sonnet-5-5',
    'converse',
    '/model/us.anthropic.claude-sonnet-5-5/converse-stream',
    'authorization',
  ],
  ['bedrock/us.amazon.nova-pro-v1:0', 'converse', '/model/us.amazon.nova-pro-v1%3A0/converse-stream', 'authorization'],
  ['openrouter/google/gemini-3.5-flash', 'openrouter', '/api/v1/chat/completions', 'authorization'],
];

describe.each(MODELS)('%s', (id, api, path, header) => {
  test('works, with images, and gets its reasoning back, also in a later run', async () => {
    const output = () => ({ text: 'A screenshot.', image: { mediaType: 'image/png', base64: 'aW1hZ2U=' } });
    const { session, requests } = await sessionAt(api, { id }, [PLAN, run('echo "héllo"'), FINISH, FINISH], { output });
    expect(await session.work()).toEqual({ reason: 'finished' });
    session.say('Once more.');
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual(['echo "héllo"']);
    expect(session.shown.map(({ text }) => text).join('')).toBe('On it.'.repeat(4));
    expect(session.host.state().usage).toMatchObject({ inputTokens: 4000, cachedTokens: 3600, outputTokens: 80 });
    expect([...session.all('agent.retrying'), ...session.all('notice')]).toEqual([]);
    const { url, headers, text } = requests[2]!;
    expect([url, text.includes('aW1hZ2U=')]).toEqual([path, true]);
    const credentials = Object.entries(headers).filter(([name]) => /authorization|key/.test(name));
    expect(credentials).toEqual([[header, expect.stringContaining(`k-${id.split('/')[0]}`)]]);
  });

  test('keeps its reasoning while old turns are shortened and summarised', async () => {
    const steps = Array.from({ length: 14 }, (_, step) => run(`step-${step}`));
    const output = () => ({ text: 'lorem ipsum '.repeat(300) });
    const { session, requests } = await sessionAt(api, { id, contextTokens: 8000 }, [PLAN, ...steps, FINISH], {
      output,
    });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(requests.some(({ text }) => text.includes('characters left out'))).toBe(true);
    expect([...session.all('agent.retrying'), ...session.all('notice')]).toEqual([]);
  });

  test('runs nothing of a reply that stops short', async () => {
    const edit = (events: any[]) =>
      api === 'gemini'
        ? events.map(({ candidates: [{ content }] }) => ({ candidates: [{ content }] }))
        : events.slice(0, { responses: -1, messages: -2, converse: -2, chat: -3, openrouter: -3 }[api]);
    const { session } = await sessionAt(api, { id }, [PLAN, { ...run('touch half'), edit }, FINISH]);
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual([]);
    expect(session.all('agent.retrying')).toMatchObject([
      { text: expect.stringContaining('before the reply was whole') },
    ]);
  });
});

test.each<[string, Api, object, RegExp]>([
  [
    'anthropic/claude-opus-5',
    'messages',
    { type: 'error', error: { type: 'overloaded_error', message: 'Cause' } },
    /Cause/,
  ],
  [
    'openai/gpt-5.5',
    'responses',
    { type: 'error', code: 'rate_limit_exceeded', message: 'Cause' },
    /rate limit.*Cause/,
  ],
  [
    'openai/gpt-5.5',
    'responses',
    {
      type: 'response.failed',
      response: { error: { code: 'server_error', message: 'Cause' }, tools: [{ description: 'Ours' }] },
    },
    /error: Cause\.$/,
  ],
  ['google/gemini-3.5-flash', 'gemini', { error: { code: 503, message: 'Cause', status: 'UNAVAILABLE' } }, /Cause/],
  ['google/gemini-3.5-flash', 'gemini', { candidates: [{ finishReason: 'MALFORMED_FUNCTION_CALL' }] }, /MALFORMED/],
  [
    'bedrock/us.anthropic.claude-opus-5',
    'converse',
    { throttlingException: { message: 'Cause' } },
    /rate limit.*Cause/,
  ],
])('%s: %s, failing in mid-stream with %j, is tried again', async (id, api, failure, words) => {
  const edit = (events: unknown[]) => [events[0], failure];
  const { session } = await sessionAt(api, { id }, [{ edit }, PLAN, FINISH]);
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(session.all('agent.retrying')).toMatchObject([{ text: expect.stringMatching(words) }]);
});

test('a prompt that a filter blocks is not taken for a reply that was too long', async () => {
  const edit = () => [{ promptFeedback: { blockReason: 'PROHIBITED_CONTENT' } }];
  const { session } = await sessionAt('gemini', { id: 'google/gemini-3.5-flash' }, [{ edit }]);
  expect(await session.work()).toMatchObject({ reason: 'error', text: expect.stringContaining('PROHIBITED_CONTENT') });
});

test('a model that takes tools only through Responses says so on Chat Completions, and the way out is named', async () => {
  const { session } = await sessionAt('chat', { id: 'openai/gpt-5.6-sol' }, []);
  expect((await session.work()).text).toMatch(/Function tools.*--api responses/);
});

test.each<[Api, object]>([
  ['responses', { model: 'm', input: [], stream: true, reasoning_effort: 'low' }],
  ['chat', { model: 'm', messages: [{ role: 'tool', content: '' }], stream: true }],
  ['messages', { model: 'm', messages: [], stream: true }],
  ['gemini', { contents: [], tools: [{ functionDeclarations: [{ parameters: { additionalProperties: false } }] }] }],
  ['converse', { messages: [{ role: 'user', content: 'Hello' }] }],
  ['openrouter', { messages: [], stream: true, thinking: {} }],
])('the schema of %s refuses a wrong request', (api, request) => expect(schemaProblem(api, request)).toBeDefined());

const binding = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
const level = (thinkingConfig: object) => ({ generationConfig: { thinkingConfig } });

test.each<[string, ModelChoice['effort'], Api, object, notice?: string]>([
  [
    'openai/gpt-5.6-sol',
    'max',
    'responses',
    { reasoning: { effort: 'max' }, include: ['reasoning.encrypted_content'] },
  ],
  ['openai/gpt-6-astra', 'none', 'responses', { reasoning: { effort: 'low' } }, 'works at low'],
  ['openai/gpt-4.1', 'high', 'responses', { reasoning: undefined, include: undefined }, 'works at its default'],
  ['openai/qwen3', 'high', 'chat', { reasoning_effort: 'high' }],
  ['azure/mine', 'low', 'responses', { reasoning: { effort: 'low' }, prompt_cache_key: 's' }],
  [
    'openrouter/anthropic/claude-opus-4.6',
    'low',
    'openrouter',
    { reasoning: { effort: 'low' }, cache_control: { type: 'ephemeral' } },
  ],
  ['anthropic/claude-sonnet-4-5', undefined, 'messages', { thinking: undefined, max_tokens: 64_000 }],
  ['anthropic/claude-sonnet-4-5', 'high', 'messages', { thinking: { budget_tokens: 24_576 }, max_tokens: 64_000 }],
  [
    'anthropic/claude-opus-4-6',
    'xhigh',
    'messages',
    { output_config: { effort: 'max' }, max_tokens: 128_000 },
    'works at max',
  ],
  ['anthropic/claude-opus-4-8', 'none', 'messages', { thinking: { type: 'disabled' } }],
  ['anthropic/claude-fable-5-1', undefined, 'messages', { thinking: binding, output_config: undefined }],
  ['anthropic/claude-newer-5-9', 'minimal', 'messages', { thinking: binding, output_config: { effort: 'low' } }],
  ['google/gemini-3.1-pro-preview', 'max', 'gemini', level({ thinkingLevel: 'high' }), 'works at high'],
  ['google/gemini-2.5-flash', 'low', 'gemini', level({ thinkingBudget: 4096 })],
  ['vertex/gemini-2.5-pro', 'none', 'gemini', level({ thinkingBudget: 128 })],
  [
    'bedrock/eu.anthropic.claude-haiku-4-5-20251001-v1:0',
    'low',
    'converse',
    { additionalModelRequestFields: { thinking: { budget_tokens: 4096 } } },
  ],
  [
    'bedrock/global.anthropic.claude-fable-5-1',
    'high',
    'converse',
    { additionalModelRequestFields: { thinking: binding, output_config: { effort: 'high' } } },
  ],
  ['bedrock/openai.gpt-oss-120b-1:0', 'low', 'converse', { additionalModelRequestFields: { reasoning_effort: 'low' } }],
])('%s at effort %s', async (id, effort, api, fields, notice) => {
  const { session, requests } = await sessionAt(api, { id, effort }, [PLAN, FINISH]);
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(Object.fromEntries(Object.keys(fields).map((name) => [name, requests[1]!.body[name]]))).toMatchObject(fields);
  expect(session.all('notice')).toMatchObject(notice ? [{ text: expect.stringContaining(notice) }] : []);
});

test.each<[string, Api, string]>([
  ['anthropic/claude-opus-5', 'messages', 'cache_control'],
  ['bedrock/us.anthropic.claude-opus-5', 'converse', 'cachePoint'],
])('%s has the fixed start and the ends of the last two requests marked for the cache', async (id, api, mark) => {
  const { session, requests } = await sessionAt(api, { id }, [PLAN, run('a'), FINISH]);
  await session.work();
  const { system, messages } = requests[2]!.body;
  const isMarked = (blocks: object[]) => mark in blocks.at(-1)!;
  expect([system, ...messages.map(({ content }: any) => content)].map(isMarked)).toEqual([
    true,
    false,
    false,
    true,
    false,
    true,
  ]);
});

test.each<[string, Api, boolean]>([
  ['anthropic/claude-opus-4-6', 'messages', true],
  ['google/gemini-3.5-flash', 'gemini', true],
  ['openai/gpt-5.6-sol', 'responses', true],
  ['anthropic/claude-haiku-4-5', 'messages', false],
])('%s takes a task of 400,000 tokens only if its own context does', async (id, api, fits) => {
  const { session, requests } = await sessionAt(api, { id }, [], { task: 'ab '.repeat(400_000) });
  await session.work();
  expect(requests.length > 0).toBe(fits);
});

test.each([
  ['https://example.test', 'anthropic', 'claude-opus-4-5@20251101', 200_000],
  ['https://example.test', 'openai', 'gpt-5.4-mini-2026-03-17', 400_000],
  [
    'https://example.test',
    'anthropic',
    'arn:aws:bedrock:us-east-1:1:inference-profile/apac.anthropic.claude-opus-5',
    1_000_000,
  ],
  ['https://example.test', 'openrouter.ai', 'google/gemini-3.5-flash:nitro', 1_048_576],
  ['https://api.groq.com/openai/v1', 'openai', 'openai/gpt-oss-120b', 131_072],
  ['http://localhost', 'openai', 'openai/gpt-oss-120b', undefined],
  ['http://constructor', 'openai', 'constructor', undefined],
])('the catalogue, for %s and %s, on %s', async (baseUrl, list, name, contextTokens) => {
  const access = { name, choice: { id: name }, env: {} };
  expect((await traitsOf(access, { baseUrl } as any, [list])).contextTokens).toBe(contextTokens);
});
