import { json } from 'node:stream/consumers';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Context } from '../../companion/agent/memory/context';
import { scriptedModel, serve, type ModelRequest } from '../support/model';
import { deskSession, FINISH, PLAN, run, textOf } from './support';

const bytesOf = ({ messages, tools }: ModelRequest) => JSON.stringify([messages, tools]).length;
const steps = (count: number) => Array.from({ length: count }, (_, step) => ({ ...run(`step-${step}`), usage: null }));
const chatter = (command: string) => ({ text: `${command} ${'lorem ipsum '.repeat(300)}` });

function expectCallsBesideResults({ messages }: ModelRequest) {
  const expected = messages.flatMap(({ role, tool_calls = [] }) =>
    role === 'tool' ? [] : [role, ...tool_calls.map(({ id }) => id)],
  );
  expect(messages.map(({ role, tool_call_id }) => tool_call_id ?? role)).toEqual(expected);
}

test('a long session stays within the budget, and keeps the task, the plan and all that the user said', async () => {
  const ask = { calls: [['ask_operator', { question: 'Colour?' }]] as any };
  const speak = () => (session.say('Never touch the gutter.'), ask);
  const { model, requests, summaries } = await scriptedModel([PLAN, speak, ask, ...steps(150), FINISH, FINISH]);
  const session = deskSession({ model: { ...model, contextTokens: 12_000 }, maxSteps: 200 }, { output: chatter });
  expect(await session.work()).toEqual({ reason: 'finished' });
  for (const request of requests.slice(3)) {
    expect(bytesOf(request)).toBeLessThan(12_000 * 3);
    for (const kept of ['Mend the porch', 'Do it', 'gutter', 'teal']) expect(textOf(request)).toContain(kept);
    expectCallsBesideResults(request);
  }
  const firstWith = (words: string) => requests.findIndex((request) => textOf(request).includes(words));
  expect(firstWith('left out')).toBeGreaterThan(0);
  expect(firstWith('summarised')).toBeGreaterThan(firstWith('left out'));
  expect(requests.at(-1)!.messages.at(-1)!.content).toBe(chatter('step-149').text);
  const rewrites = requests
    .slice(1)
    .filter((request, index) => !textOf(request).startsWith(textOf(requests[index]!).slice(0, -1)));
  expect(rewrites.length).toBeLessThan(requests.length / 2);

  // Each summary is asked for from the steps that leave and the notes before, and a later run starts from the last.
  const editions = summaries.length;
  expect(editions).toBeGreaterThan(1);
  expect(editions).toBeLessThan(requests.length / 6);
  expect(Math.max(...summaries.map(bytesOf))).toBeLessThan(12_000 * 3);
  expect(textOf(summaries[0]!)).toContain('step-0 lorem');
  expect(textOf(summaries[1]!)).toMatch(/edition 1\./);
  expect(textOf(summaries[1]!)).not.toContain('step-0 lorem');
  expect(textOf(requests.at(-1)!)).toContain(`edition ${editions}.`);
  expect(session.host.state().usage.outputTokens).toBeGreaterThan(10 * editions);
  await session.work();
  for (const kept of ['Mend the porch', 'Do it', 'gutter', 'teal', 'edition'])
    expect(textOf(requests.at(-1)!)).toContain(kept);
  for (const later of summaries.slice(editions)) expect(textOf(later)).not.toContain('step-0 lorem');
});

test('whatever the sizes of its turns, a context fits', () => {
  const turns = fc.array(fc.array(fc.nat(30_000), { maxLength: 4 }), { minLength: 1, maxLength: 40 });
  const property = fc.property(turns, fc.integer({ min: 6000, max: 60_000 }), fc.boolean(), (sizes, budget, tools) => {
    const context = new Context();
    for (const turn of sizes) {
      const calls = turn.map((size, index) => ({ id: `${index}`, verb: 'run', args: { command: 'x'.repeat(size) } }));
      const results = new Map(turn.map((size, index) => [`${index}`, { ok: true, text: '😀'.repeat(size / 4) }]));
      context.add({ reply: { text: '', calls }, results, said: [] });
      const { bytes, messages } = context.fit(budget, { tools, images: false }, []);
      expect(bytes).toBeLessThanOrEqual(budget);
      expect(messages.some(({ text }) => /\p{Cs}/u.test(text))).toBe(false);
    }
  });
  fc.assert(property, { seed: 7, numRuns: 40 });
});

test("a server's refusal of a long prompt teaches the budget", async () => {
  const replies = [PLAN, ...steps(30), FINISH];
  const tooLong = { error: { status: 400, message: "This model's maximum context length is 8192 tokens." } };
  const { model } = await scriptedModel((request) => (bytesOf(request) > 8192 * 4 ? tooLong : replies.shift()!));
  const session = deskSession({ model }, { output: chatter });
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(session.all('agent.retrying')).toHaveLength(1);
});

test('a context of 4,096 tokens is offered fewer verbs, and is enough to work in', async () => {
  const { model, requests } = await scriptedModel([PLAN, ...steps(10), FINISH]);
  const session = deskSession({ model: { ...model, contextTokens: 4096 } }, { output: chatter });
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(requests[0]!.tools!.length).toBeLessThan(session.host.verbs().length);
  expect(Math.max(...requests.map(bytesOf))).toBeLessThan(4096 * 3);
});

test('a page that does not fit says where to read on', () => {
  const page = 'é line\n'.repeat(2000);
  const context = new Context();
  const calls = [{ id: 'a', verb: 'read_file', args: { path: 'long', offset: 100 } }];
  context.add({ reply: { text: '', calls }, results: new Map([['a', { ok: true, text: page }]]), said: [] });
  const { messages } = context.fit(4000, { tools: true, images: false }, []);
  const [, shown, offset] = /^(.*)\n\[The rest .* offset (\d+)\.\]$/s.exec(messages.at(-1)!.text)!;
  expect(shown + Buffer.from(page).toString('utf8', Number(offset) - 100)).toBe(page);
});

test('a task that cannot fit is refused, not cut', async () => {
  const { model, requests } = await scriptedModel([]);
  const stop = await deskSession({ model: { ...model, contextTokens: 8000 } }, { task: 'word '.repeat(20_000) }).work();
  expect(stop).toMatchObject({ reason: 'error', text: expect.stringContaining('do not fit') });
  expect(requests).toEqual([]);
});

describe('images', () => {
  const output = (command: string) => ({
    text: 'A screenshot.',
    image: { mediaType: 'image/png' as const, base64: command },
  });
  const imagesIn = (request: ModelRequest) => textOf(request).match(/(?<=base64,)[\w-]+/g);

  test('only the newest stay', async () => {
    const { model, requests } = await scriptedModel([PLAN, ...steps(4), FINISH]);
    await deskSession({ model }, { output }).work();
    expect(imagesIn(requests.at(-1)!)).toEqual(['step-2', 'step-3']);
  });

  test('a model that cannot see goes on without them', async () => {
    const replies = [PLAN, ...steps(2), FINISH];
    const blind = { error: { status: 400, message: 'image input is not supported' } };
    const { model } = await scriptedModel((request) => (imagesIn(request) ? blind : replies.shift()!));
    expect(await deskSession({ model }, { output }).work()).toEqual({ reason: 'finished' });
  });
});

describe('a question', () => {
  async function askAfterLongWork(question: string, embeddingsAt?: string) {
    const task = await scriptedModel([PLAN, ...steps(90), FINISH, FINISH]);
    const chat = await scriptedModel([{ ...run('touch a'), text: 'It is on the record.' }]);
    const output = (command: string) => (command === 'step-3' ? { text: 'databasePort = 54329' } : chatter(command));
    const embeddingModel = embeddingsAt ? { id: 'openai/embed', baseUrl: embeddingsAt } : undefined;
    const session = deskSession(
      { model: { ...task.model, contextTokens: 8000 }, chatModel: chat.model, embeddingModel },
      { output },
    );
    await session.work();
    await session.ask(question);
    return { session, task, sent: chat.requests[0]! };
  }

  test("gets a streamed answer from the chat model, runs nothing, and its recall stays out of the agent's context", async () => {
    const { session, task, sent } = await askAfterLongWork('What was the port of the database?');
    expect(sent.tools).toBeUndefined();
    expect(textOf(sent)).toContain('54329');
    expect(session.shown.at(-1)).toEqual({ live: 'answer', text: 'It is on the record.' });
    expect(session.all('agent.answer')).toHaveLength(1);
    expect(session.ran).not.toContain('touch a');
    session.say('Use that port.', 'task');
    await session.work();
    expect(textOf(task.requests.at(-1)!)).toContain('It is on the record.');
    expect(textOf(task.requests.at(-1)!)).not.toContain('54329');
  });

  test('recalls by meaning when an embedding model is set', async () => {
    const address = await serve(async (request, response) => {
      const { input } = (await json(request)) as { input: string[] };
      response.end(
        JSON.stringify({
          data: input.map((text) => ({ embedding: /Postgres|database/.test(text) ? [1, 0] : [0, 1] })),
        }),
      );
    });
    expect(textOf((await askAfterLongWork('Where does Postgres listen?')).sent)).not.toContain('54329');
    expect(textOf((await askAfterLongWork('Where does Postgres listen?', address)).sent)).toContain('54329');
  });

  test('falls back on words when the embeddings fail', async () => {
    const address = await serve((_request, response) => response.writeHead(500).end());
    const { session, sent } = await askAfterLongWork('Which database?', address);
    expect(textOf(sent)).toContain('54329');
    expect(session.all('notice')).toMatchObject([{ level: 'warning' }]);
  });
});
