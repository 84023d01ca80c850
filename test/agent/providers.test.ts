import { json } from 'node:stream/consumers';
import { LLMock } from '@copilotkit/aimock';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkModelChoice, findModels } from '../../companion/agent';
import { providerOf } from '../../companion/agent/models';
import { ollamaUrl } from '../../companion/agent/models/providers/ollama';
import { findListing } from '../../companion/agent/models/prices';
import { scriptedModel, serve, type Reply } from '../support/model';
import { deskSession, FINISH, PLAN, run } from './support';

const NOW = { 'retry-after': '0' };

test.each(['openai', 'anthropic', 'ollama'])(
  "%s works with another project's server of its format",
  async (provider) => {
    const mock = new LLMock({ port: 0, chunkSize: 7 });
    [PLAN, run('echo "héllo"'), FINISH].forEach(({ calls }, sequenceIndex) => {
      const toolCalls = calls!.map(([name, args]) => ({ name, arguments: JSON.stringify(args) }));
      mock.on({ userMessage: 'porch', sequenceIndex }, { content: 'Working on it.', toolCalls });
    });
    const url = await mock.start();
    onTestFinished(() => mock.stop());
    const session = deskSession({ model: { id: `${provider}/some-model`, baseUrl: `${url}/v1` } });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual(['echo "héllo"']);
    expect(session.shown.map(({ text }) => text).join('')).toBe('Working on it.'.repeat(3));
  },
);

describe('Chat Completions', () => {
  test.each<Reply>([
    { error: { status: 429, headers: NOW } },
    { error: { status: 529, message: 'Overloaded', headers: NOW } },
    { error: { status: 500, message: 'The image service failed. Contact support.', headers: NOW } },
    { ...run('touch half'), cut: 'drop' },
    { ...run('touch half'), cut: 'end' },
  ])('%j is tried again, visibly, and nothing of it runs', async (failure) => {
    const { model } = await scriptedModel([PLAN, failure, run('touch whole'), FINISH]);
    const session = deskSession({ model });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual(['touch whole']);
    expect(session.all('agent.retrying')).toHaveLength(1);
  });

  test('Retry-After sets the wait', async () => {
    const { model } = await scriptedModel([{ error: { status: 429, headers: { 'retry-after': '1' } } }, PLAN, FINISH]);
    const session = deskSession({ model });
    await session.work();
    const [retry] = session.all('agent.retrying');
    expect(retry!.waitMs).toBe(1000);
    expect(Date.parse(session.all('agent.reply')[0]!.time) - Date.parse(retry!.time)).toBeGreaterThan(990);
  });

  test.each<[NonNullable<Reply['error']>, RegExp]>([
    [{ status: 401, message: 'Incorrect key: sk-secret' }, /key was refused.*\[key\].*OPENAI_API_KEY/],
    [{ status: 404, message: 'No such model' }, /not found.*openai\/scripted/],
    [{ status: 402, message: 'Insufficient Balance' }, /Add credit/],
    [
      { status: 429, headers: { 'retry-after': new Date(Date.now() + 7_200_000).toUTCString() } },
      /wait of 1\d\d minutes/,
    ],
    [{ status: 307, headers: { location: '/elsewhere' } }, /base URL/],
  ])('%j is not tried again', async (error, message) => {
    const { model, requests } = await scriptedModel(() => ({ error }));
    const stop = await deskSession({ model }, { env: { OPENAI_API_KEY: 'sk-secret\n' } }).work();
    expect(stop).toMatchObject({ reason: 'error', text: expect.stringMatching(message) });
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer sk-secret']);
  });

  test('calls with no id or a reused one, and a reply that is not streamed, all work', async () => {
    const call = (command: string, id: string | null) => ({ name: 'run', arguments: JSON.stringify({ command }), id });
    const twice = { rawCalls: [call('a', null), call('b', 'same')] };
    const { model, requests } = await scriptedModel([PLAN, twice, { ...twice, whole: true }, FINISH]);
    const session = deskSession({ model });
    await session.work();
    expect(session.ran).toEqual(['a', 'b', 'a', 'b']);
    expect(new Set(requests[3]!.messages.flatMap(({ tool_call_id }) => tool_call_id ?? [])).size).toBe(5);
  });

  test("a Mistral model never gets the user's words straight after a result, and no request is refused first", async () => {
    const { baseUrl, requests } = await scriptedModel([PLAN, run('exit 1'), run('exit 1'), FINISH]);
    const session = deskSession({ model: { id: 'openai/Devstral-Small', baseUrl } });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(requests[3]!.messages.slice(-3).map(({ role }) => role)).toEqual(['tool', 'assistant', 'user']);
  });

  test("a base URL's query goes with each request", async () => {
    const urls: unknown[] = [];
    const address = await serve(({ url }, response) => (urls.push(url), response.writeHead(400).end()));
    await deskSession({ model: { id: 'openai/x', baseUrl: `${address}/deployments/x/?api-version=1` } }).work();
    expect(urls).toEqual(['/deployments/x/chat/completions?api-version=1']);
  });

  test('a web page at the base URL is named as such', async () => {
    const baseUrl = await serve((_request, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end('<p>'),
    );
    expect((await deskSession({ model: { id: 'openai/x', baseUrl } }).work()).text).toContain('Check the base URL');
  });
});

test("Ollama's error line under status 200 is tried again, and the call before it does not run", async () => {
  const lineOf = ({ calls }: Reply, done: boolean) =>
    JSON.stringify({
      message: { tool_calls: calls!.map(([name, args]) => ({ function: { name, arguments: args } })) },
      done,
    });
  const bodies = [
    lineOf(PLAN, true),
    `${lineOf(run('touch half'), false)}\n{"error":"runner stopped"}\n`,
    lineOf(FINISH, true),
  ];
  const baseUrl = await serve((request, response) => response.end(request.url === '/api/chat' ? bodies.shift() : '{}'));
  const session = deskSession({ model: { id: 'ollama/tiny', baseUrl } });
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(session.ran).toEqual([]);
  expect(session.all('agent.retrying')[0]!.text).toContain('runner stopped');
});

test.each([
  [undefined, 'http://127.0.0.1:11434'],
  ['0.0.0.0', 'http://127.0.0.1:11434'],
  [':8000', 'http://127.0.0.1:8000'],
  ['box', 'http://box:11434'],
  ['[::1]', 'http://[::1]:11434'],
  ['https://box/ollama', 'https://box/ollama'],
])('OLLAMA_HOST=%s', (host, url) => expect(ollamaUrl(host)).toBe(url));

test.each([
  [{ id: 'gpt-5' }, /PROVIDER\/NAME/],
  [{ id: 'constructor/x' }, /PROVIDER\/NAME/],
  [{ id: 'openai/gpt-5' }, /OPENAI_API_KEY is not set/],
  [{ id: 'anthropic/claude' }, /ANTHROPIC_API_KEY is not set/],
  [{ id: 'google/gemini' }, /GEMINI_API_KEY is not set/],
  [{ id: 'openrouter/a/b' }, /OPENROUTER_API_KEY is not set/],
  [{ id: 'azure/mine' }, /AZURE_OPENAI_API_KEY is not set/],
  [{ id: 'bedrock/a.b' }, /AWS_BEARER_TOKEN_BEDROCK/],
  [{ id: 'vertex/gemini' }, /gcloud auth application-default login/],
  [{ id: 'ollama/x', api: 'chat' as const }, /choice of API/],
  [{ id: 'openai/x', baseUrl: 'localhost:8080' }, /starts with http/],
  [{ id: 'openai/x', baseUrl: 'http://me:secret@localhost' }, /cannot hold a password/],
  [{ id: 'scripted/nowhere.json' }, /no such file/],
])('%j is refused before any work', (choice, message) =>
  expect(() => checkModelChoice(choice, { HOME: '/nonexistent' })).toThrow(message),
);

test('a price is known only for a listed model at its own provider', async () => {
  const listing = await findListing('gpt-4o', 'https://api.openai.com/v1');
  const cost = (cachedTokens: number) => listing!.costOf({ inputTokens: 100_000, outputTokens: 10_000, cachedTokens });
  expect([cost(0), cost(100_000)]).toEqual([expect.closeTo(0.35), expect.closeTo(0.225)]);
  expect(await findListing('gpt-4o', 'https://models.example/v1')).toBeUndefined();
  expect(await findListing('no-such-model', 'https://api.openai.com/v1')).toBeUndefined();
});

test('models are found at each provider that answers, without those that an agent cannot use', async () => {
  const gemini = (name: string, method = 'generateContent') => ({
    name: `models/${name}`,
    supportedGenerationMethods: [method],
  });
  const lists: Record<string, unknown> = {
    '/api/tags': { models: [{ name: 'qwen3:8b' }, { name: 'nomic-embed-text' }] },
    '/models': { data: ['gpt-5', 'whisper-1', 'gpt-3.5-turbo-instruct', 'o3-deep-research'].map((id) => ({ id })) },
    '/v1beta/models?pageSize=1000': {
      models: [
        gemini('gemini-2.5-pro'),
        gemini('gemini-3.5-flash'),
        gemini('gemini-2.5-flash-tts'),
        gemini('gemini-embedding-2', 'embedContent'),
      ],
    },
    '/models/user': {
      data: [
        { id: 'a/caller', supported_parameters: ['tools'] },
        { id: 'a/talker', supported_parameters: [] },
      ],
    },
  };
  const address = await serve(({ url }, response) =>
    lists[url!] ? response.end(JSON.stringify(lists[url!])) : response.writeHead(401).end(),
  );
  const keys = ['OPENAI', 'ANTHROPIC', 'GEMINI', 'OPENROUTER'].map((name) => [`${name}_API_KEY`, 'k']);
  const urls = ['OPENAI', 'ANTHROPIC', 'GOOGLE_GEMINI', 'OPENROUTER'].map((name) => [`${name}_BASE_URL`, address]);
  const env = { ...Object.fromEntries([...keys, ...urls]), OLLAMA_HOST: address };
  const models = await findModels(env, deskSession({}).host.editors);
  expect(models.map(({ id }) => id)).toEqual([
    'openai/gpt-5',
    'ollama/qwen3:8b',
    'google/gemini-3.5-flash',
    'google/gemini-2.5-pro',
    'openrouter/a/caller',
  ]);
});

test.each([
  ['ollama', '/api/embed', { embeddings: [[1, 2]] }],
  ['google', '/v1beta/models/e:embedContent', { embedding: { values: [1, 2] } }],
  ['azure', '/openai/v1/embeddings', { data: [{ embedding: [1, 2] }] }],
])('%s makes embeddings', async (name, path, body) => {
  const baseUrl = await serve(({ url }, response) =>
    response.writeHead(url === path ? 200 : 404).end(JSON.stringify(body)),
  );
  const { provider, access } = providerOf({ id: `${name}/e`, baseUrl }, { AZURE_API_KEY: 'k' });
  expect(await provider.embed!(access, ['text'], new AbortController().signal)).toEqual([[1, 2]]);
});

test.each([
  ['qwen3', undefined, undefined],
  ['qwen3', 'none', false],
  ['qwen3', 'high', true],
  ['gpt-oss', 'max', 'high'],
] as const)("Ollama's %s at effort %s is sent think: %s, and gets its thinking back", async (name, effort, think) => {
  const requests: any[] = [];
  const baseUrl = await serve(async (request, response) => {
    if (request.url === '/api/show') return void response.end('{"capabilities": ["tools", "thinking"]}');
    const { calls } = [PLAN, FINISH][requests.push(await json(request)) - 1]!;
    const tool_calls = calls!.map(([name, args]) => ({ function: { name, arguments: args } }));
    response.end(
      [{ message: { thinking: 'Hm.' } }, { message: { tool_calls } }, { done: true }]
        .map((line) => JSON.stringify(line))
        .join('\n'),
    );
  });
  expect(await deskSession({ model: { id: `ollama/${name}`, baseUrl, effort } }).work()).toEqual({
    reason: 'finished',
  });
  expect(requests[1].think).toBe(think);
  expect(requests[1].messages.slice(2)).toMatchObject([{ thinking: 'Hm.' }, { tool_name: 'plan_tasks' }]);
});
