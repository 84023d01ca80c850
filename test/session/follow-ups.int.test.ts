import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel, serve } from '../support/model';

requirePrograms('bwrap', 'tmux');

const PLAN: Reply = { calls: [['plan_tasks', { tasks: ['Do it'] }]] };
const doing = (command: string, more: object = {}): Reply => ({
  calls: [
    ['run', { command }],
    ['update_task', { id: 1, status: 'done' }],
    ['finish', { summary: 'Done.', ...more }],
  ],
});

test('the model decides whether a message is a question or a task, whatever its punctuation', async () => {
  const home = testHome();
  const { model, requests } = await scriptedModel([
    ...[PLAN, doing('echo two > a.txt', { artifacts: ['a.txt'] })],
    { text: 'I ran:\n```sh\necho two > a.txt\n```' },
    { error: { status: 401 } },
    ...[PLAN, doing('echo two > b.txt')],
  ]);
  const opening = { task: 'Say two', keepOpen: true };
  const started = await home.start(makeProject(), { model, checks: ['grep two a.txt'] }, opening);
  const { client, session, result, stop, status } = started;
  const say = (text: string) => client.request('session.say', { session, text, env: home.env });
  expect((await result()).outcome).toBe('verified');
  await stop();

  const { seq, intent } = await say('tell me what you ran');
  expect(intent).toBe('question');
  expect((await started.events()).at(-1)).toMatchObject({ kind: 'agent.answer', replyTo: seq });
  await expect(say('And then?')).rejects.toThrow('The key was refused');
  expect(await status()).toMatchObject({ state: 'ended', outcome: 'verified' });

  expect((await say('How about the same in b.txt?')).intent).toBe('task');
  expect(await result()).toMatchObject({ files: ['a.txt', 'b.txt'], artifacts: ['a.txt'] });
  // The reply that decided was also the first step.
  expect(requests).toHaveLength(6);
  expect(JSON.stringify(requests[5]!.messages)).toMatch(/How about the same in b\.txt.*plan_tasks.*The plan/);
});

test('changing the model frees a request that hangs, and a resumed session keeps its result', async () => {
  const home = testHome();
  const hanging = await scriptedModel([{ cut: 'hang' }]);
  const second = await scriptedModel([PLAN, { cut: 'hang' }, { cut: 'hang' }]);
  const third = await scriptedModel([{ text: 'Nothing yet.' }]);
  const opening = { task: 'Work', keepOpen: true };
  const { client, session, stop, status } = await home.start(makeProject(), { model: hanging.model }, opening);
  const { env } = home;
  await expect.poll(() => hanging.requests.length).toBe(1);
  await client.request('session.setModel', { session, role: 'task', model: second.model, env });
  await expect.poll(() => second.requests.length).toBe(2);

  await stop();
  await client.request('session.resume', { session, env });
  expect((await status()).outcome).toBe('cancelled');

  const said = client.request('session.say', { session, text: 'What is done?' });
  await expect.poll(() => second.requests.length).toBe(3);
  await client.request('session.setModel', { session, role: 'task', model: third.model, env });
  expect((await said).intent).toBe('question');
});

test('doctor says that a key was refused, not that there is none', async () => {
  const refusing = await serve((_request, response) => response.writeHead(401).end('{"error":{"message":"No."}}'));
  const { checks } = await testHome({ ANTHROPIC_API_KEY: 'wrong-key', ANTHROPIC_BASE_URL: refusing }).json('doctor');
  expect(checks.filter(({ name }: any) => name.includes('models'))).toMatchObject([
    { detail: 'Those of anthropic could not be listed.', fix: expect.stringContaining('The key was refused') },
  ]);
});
