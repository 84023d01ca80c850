import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { tempDir, writeFiles } from '../support/folders';
import { scriptedModel, type Reply } from '../support/model';
import { deskSession, FINISH, PLAN, run, textOf } from './support';

test('the prompt states the facts, the checks and AGENTS.md, and each request extends the one before', async () => {
  const { model, requests } = await scriptedModel([{ ...PLAN, text: 'I will plan.' }, run('ls'), FINISH]);
  const session = deskSession({ model, checks: ['npm test'] }, { instructions: 'Use tabs.' });
  await session.work();
  expect(requests[0]!.messages[0]!.content).toMatch(/\/project[^]*Linux[^]*node[^]*none[^]*npm test[^]*Use tabs/);
  expect(requests[2]!.messages.slice(0, 4)).toEqual(requests[1]!.messages);
  expect(textOf(requests[2]!)).toContain('1. [pending] Do it');
  expect(session.shown).toEqual([{ live: 'reply', text: 'I will plan.' }]);
  expect(session.host.state().usage).toMatchObject({ inputTokens: 300, outputTokens: 30, costUsd: undefined });
});

describe('an agent that gets nowhere', () => {
  test('gets two nudges that quote the failing exit code, and its claim counts for nothing', async () => {
    const { model, requests } = await scriptedModel([PLAN, run('exit 42'), ...Array(9).fill({ text: 'All done!' })]);
    const session = deskSession({ model });
    expect(await session.work()).toMatchObject({ reason: 'stalled' });
    expect(requests).toHaveLength(5);
    expect(session.all('agent.told').map(({ text }) => text.includes('exit code 42'))).toEqual([true, true]);
  });

  test('is told of a repeated failure, then stopped', async () => {
    const { model, requests } = await scriptedModel([PLAN, ...Array(20).fill(run('exit 1'))]);
    const session = deskSession({ model });
    expect(await session.work()).toMatchObject({ reason: 'stalled', text: expect.stringContaining('exit 1') });
    expect(textOf(requests[3]!)).toContain('repeated the same call 2 times');
    expect(session.ran).toHaveLength(6);
  });

  test('is not one that tries again after changing a file', async () => {
    const { model } = await scriptedModel([PLAN, ...Array(8).fill(run('exit 1')), FINISH]);
    const output = () => ({
      text: `${session.emit({ kind: 'checkpoint', snapshot: `${Math.random()}`, changed: [] }).seq}`,
    });
    const session: ReturnType<typeof deskSession> = deskSession({ model }, { output });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.all('agent.told')).toEqual([]);
  });
});

describe('limits', () => {
  test.each([
    [{ maxSteps: 3 }, '3 steps'],
    [{ maxTokens: 250 }, '250 tokens'],
  ])('%o stops the agent, and a new task gets as much again', async (limit, words) => {
    const { model, requests } = await scriptedModel(() => PLAN);
    const session = deskSession({ model, ...limit });
    expect(await session.work()).toMatchObject({ reason: 'limit', text: expect.stringContaining(words) });
    expect(requests).toHaveLength(3);
    await session.work();
    expect(requests).toHaveLength(6);
  });

  test('tokens are estimated for a server that reports none', async () => {
    const { model, requests } = await scriptedModel(() => ({ ...PLAN, usage: null }));
    await deskSession({ model, maxTokens: 100 }).work();
    expect(requests).toHaveLength(1);
  });

  test.each<Reply>([{ cut: 'hang' }, { calls: [['wait', { seconds: 900 }]] }])(
    'time runs out during %j',
    async (reply) => {
      const { model } = await scriptedModel([reply]);
      expect(await deskSession({ model, maxSeconds: 0.3 }).work()).toMatchObject({ reason: 'limit' });
    },
  );
});

test.each<Reply>([
  { ...run('touch a'), text: 'Hm', cut: 'hang' },
  { error: { status: 429, headers: { 'retry-after': '600' } } },
])('cancelling ends %j, and runs nothing', async (reply) => {
  const { model } = await scriptedModel([PLAN, reply]);
  const session = deskSession({ model });
  const controller = new AbortController();
  const stopped = session.work(controller.signal);
  await expect.poll(() => session.shown.length + session.all('agent.retrying').length, { timeout: 20_000 }).toBe(1);
  controller.abort();
  expect(await stopped).toEqual({ reason: 'cancelled' });
  expect(session.ran).toEqual([]);
});

describe('the user', () => {
  test('is read at the next step, also when they spoke during the last reply', async () => {
    const speak = () => (session.say('Use blue.'), FINISH);
    const { model, requests } = await scriptedModel([PLAN, speak, FINISH]);
    const session = deskSession({ model });
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(requests[2]!.messages.slice(-2)).toMatchObject([
      { role: 'tool' },
      { content: expect.stringContaining('blue') },
    ]);
  });

  test.each(['a rate limit', 'the editor'])('can change the model while the agent waits for %s', async (cause) => {
    const limited = await scriptedModel([{ error: { status: 429, headers: { 'retry-after': '600' } } }]);
    const { model, requests } = await scriptedModel([PLAN, FINISH]);
    const session = deskSession({ model: cause === 'the editor' ? { id: 'editor/any' } : limited.model });
    const stopped = session.work();
    await expect.poll(() => session.host.events().at(-1)!.kind, { timeout: 20_000 }).toMatch(/retrying|paused/);
    session.emit({ kind: 'model.changed', role: 'task', model });
    expect(await stopped).toEqual({ reason: 'finished' });
    expect(textOf(requests[0]!)).toContain('Mend the porch');
  });

  test('can rewind, and the agent forgets what came after', async () => {
    const both: Reply = { calls: [...run('touch kept').calls!, ...run('touch undone').calls!] };
    const { model, requests } = await scriptedModel([PLAN, both, run('touch forgotten'), FINISH, FINISH]);
    const session = deskSession({ model });
    await session.work();
    const { tasks } = session.all('tasks.changed')[0]!;
    session.emit({
      kind: 'rewound',
      by: 'owner',
      to: session.all('verb.finished')[1]!.seq,
      snapshot: 's',
      tasks,
      setupSteps: [],
    });
    await session.work();
    expect(textOf(requests[4]!)).not.toContain('forgotten');
    expect(requests[4]!.messages.slice(-3).map(({ content }) => content)).toEqual([
      'ran',
      expect.stringContaining('no result'),
      expect.stringContaining('rewound'),
    ]);
  });

  test('hands back, and the agent learns what they did', async () => {
    const files = [{ path: 'b.txt', status: 'added' as const }];
    const handBack = () => (session.emit({ kind: 'control.returned', by: 'owner', commands: ['make b'], files }), PLAN);
    const { model, requests } = await scriptedModel([handBack, FINISH]);
    const session = deskSession({ model });
    await session.work();
    expect(requests[1]!.messages.at(-1)!.content).toMatch(/make b[^]*added b.txt/);
  });
});

test("a reply's reads run side by side, and a message comes before its next call", async () => {
  const read = (path: string): [string, object] => ['read_file', { path }];
  const calls = [read('a'), read('b'), ...run('first').calls!, ...run('second').calls!];
  const { model, requests } = await scriptedModel([PLAN, { calls }, FINISH]);
  const session = deskSession({ model }, { output: () => (session.say('Stop that'), { text: 'ran' }) });
  await session.work();
  const steps = session.host.events().filter((event) => 'verb' in event && event.verb !== 'plan_tasks');
  expect(steps.slice(0, 5).map(({ kind }) => kind.slice(5))).toEqual([
    'started',
    'started',
    'finished',
    'finished',
    'started',
  ]);
  expect(session.ran).toEqual(['first']);
  expect(requests[2]!.messages.at(-1)!.content).toMatch(/Stop that[^]*were not run/);
});

test("an editor's model that only gives empty replies is named as the cause", async () => {
  const window: any = {
    openChannel: () => Object.assign(new PassThrough().end(), { id: 1 }),
    request: async (method: string) =>
      method === 'editorModel.list' ? [{ id: 'editor/a/b', contextTokens: 64_000 }] : {},
  };
  const session = deskSession(
    { model: { id: 'editor/a/b' } },
    { editors: { current: () => window, wait: async () => window } },
  );
  expect(await session.work()).toMatchObject({ reason: 'error', text: expect.stringContaining('gave an empty reply') });
});

test('an adviser is offered nothing that runs, says so, and its words are its result', async () => {
  const { model, requests } = await scriptedModel([run('touch a'), { text: 'Use a lock.' }]);
  const session = deskSession({ model, adviceOnly: true });
  expect(await session.work()).toEqual({ reason: 'finished' });
  expect(session.ran).toEqual([]);
  expect(requests[0]!.tools!.map((tool) => tool.function.name)).not.toContain('run');
  expect(session.all('notice')[0]!.text).toContain('advice only');
  expect(session.all('verb.started').at(-1)).toMatchObject({ verb: 'finish', args: { summary: 'Use a lock.' } });
});

describe('a scripted agent', () => {
  const scriptOf = (text: string) => {
    const dir = tempDir();
    writeFiles(dir, { 'script.json': text });
    return { model: { id: `scripted/${join(dir, 'script.json')}` } };
  };

  test('is labelled, replays its file, and goes on where it stopped', async () => {
    const replies = [PLAN, run('a'), run('b'), FINISH].map(({ calls }) => ({
      calls: calls!.map(([verb, args]) => ({ verb, args })),
    }));
    const text = `\uFEFF// A comment\r\n{"version": 1, "replies": ${JSON.stringify(replies)},}`;
    const session = deskSession({ ...scriptOf(text), maxSteps: 2 });
    await session.work();
    expect(await session.work()).toEqual({ reason: 'finished' });
    expect(session.ran).toEqual(['a', 'b']);
    expect(session.all('notice')[0]!.text).toContain('scripted agent, not a model');
  });

  test('names the line of a mistake', async () => {
    expect((await deskSession(scriptOf('{\n"version": 1,\n"replies": [}')).work()).text).toContain('line 3');
  });
});
