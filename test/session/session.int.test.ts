import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { follow } from '../../companion/client';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({ OPENAI_API_KEY: 'test-key' }, shared.defer)));
afterAll(shared.cleanUp);

const PLAN: Reply = { calls: [['plan_tasks', { tasks: ['Do it'] }]] };
const run = (command: string): Reply => ({ calls: [['run', { command }]] });
const FINISH: Reply = {
  calls: [
    ['update_task', { id: 1, status: 'done' }],
    ['finish', { summary: 'Done.' }],
  ],
};
const SOON = { timeout: 30_000 };

describe('the main job', () => {
  test("leaves a verified branch, and the user's files as they were", async () => {
    const dir = makeProject();
    const { model, requests } = await scriptedModel([run('echo early > b.txt'), PLAN, run('echo two > a.txt'), FINISH]);
    const session = await home.start(dir, { model, checks: ['grep two a.txt'] }, { task: 'Say two' });
    const report = await session.result();
    expect(report).toMatchObject({ outcome: 'verified', branch: 'sandporch/say-two', files: ['a.txt'] });
    expect(JSON.stringify(requests[1]!.messages)).toContain('no plan yet');
    expect(sh(dir, 'git show sandporch/say-two:a.txt; cat a.txt; git status --short; git branch --show-current')).toBe(
      'two\none\nmain',
    );
    expect((await session.status()).state).toBe('ended');
  });

  test.each<[string, Reply, string]>([
    ['the steps run out', run('true'), 'stopped'],
    ['the provider refuses', { error: { status: 401 } }, 'stopped'],
  ])('commits what is there when %s', async (_name, last, outcome) => {
    const { model } = await scriptedModel([PLAN, run('echo > b.txt'), last]);
    const session = await home.start(makeProject(), { model, maxSteps: 3 }, { task: 'Work' });
    expect(await session.result()).toMatchObject({ outcome, files: ['b.txt'], reason: expect.any(String) });
  });

  test('a cancel in mid-command ends it and commits what it wrote', async () => {
    const { model } = await scriptedModel([PLAN, run('echo > b.txt; echo wait$((1))ing; sleep 600')]);
    const { client, session, result } = await home.start(makeProject(), { model }, { task: 'Work' });
    await client.request('terminal.watch', { session, pattern: 'wait1ing' });
    await client.request('session.cancel', { session });
    expect(await result()).toMatchObject({ outcome: 'cancelled', files: ['b.txt'] });
  });

  test('a follow-up goes on from an ended session, on the same branch', async () => {
    const { model } = await scriptedModel([PLAN, run('echo > b.txt'), FINISH, PLAN, run('cp b.txt c.txt'), FINISH]);
    const { client, session, result } = await home.start(makeProject(), { model }, { task: 'Work' });
    const first = await result();
    await client.request('session.say', { session, text: 'Copy it too', env: home.env });
    const second = await result();
    expect(second).toMatchObject({ branch: first.branch, files: ['b.txt', 'c.txt'] });
    expect(second.commits).toEqual([...first.commits, expect.any(String)]);
  });
});

describe('approval', () => {
  test('is refused at once with nobody there, and the owner needs none', async () => {
    const session = await home.start(makeProject({ 'src/a': '' }));
    await session.call('plan_tasks', { tasks: ['one'] }, true);
    await expect(session.call('run', { command: 'rm -rf src' }, true)).rejects.toThrow(/nobody is there/);
    expect((await session.exec('ls src && rm -rf src')).exitCode).toBe(0);
  });

  test('shows the exact command, and covers that one alone', async () => {
    const { client, session, call, status } = await home.start(makeProject({ 'src/a': '' }));
    await client.request('session.attend', { session });
    await call('plan_tasks', { tasks: ['one'] }, true);
    const answering = async (answer: string) => {
      const result = call('run', { command: 'rm -rf src' }, true).catch((error) => error);
      await expect.poll(async () => (await status()).questions, SOON).toMatchObject([{ subject: 'rm -rf src' }]);
      await client.request('session.answer', { session, answer });
      return result;
    };
    expect(await answering('yes')).toMatchObject({ exitCode: 0 });
    expect(await answering('no')).toMatchObject({ code: 'refused' });
  });
});

test('a rewind restores files and tasks, and can be undone', async () => {
  const { client, session, call, exec, status } = await home.start(makeProject());
  await call('plan_tasks', { tasks: ['one'] });
  await exec('echo two > a.txt');
  const { checkpoint } = await client.request('work.checkpoint', { session });
  await call('update_task', { id: 1, status: 'done' });
  await exec('rm a.txt; echo new > b.txt');
  const look = async () => [(await exec('cat *.txt')).output, (await status()).tasks[0]!.status];
  const undo = await client.request('work.rewind', { session, to: checkpoint });
  expect(await look()).toEqual(['two\n', 'pending']);
  await client.request('work.rewind', { session, to: undo.checkpoint });
  expect(await look()).toEqual(['new\n', 'done']);
});

test('a follower that joins during work sees each event once, in order', async () => {
  const session = await home.start(makeProject());
  const working = (async () => {
    for (let step = 0; step < 20; step++) await session.exec('seq 5000');
    await session.stop();
  })();
  const seen: number[] = [];
  for await (const updates of follow(await home.client(), session.session, 2)) {
    seen.push(...updates.flatMap((update) => ('seq' in update ? [update.seq] : [])));
    if (updates.some((update) => 'kind' in update && update.kind === 'session.ended')) break;
  }
  await working;
  expect(seen).toEqual((await session.events()).slice(2).map(({ seq }) => seq));
});

test("removing a plain folder's session asks first, since it holds the only copy", async () => {
  const dir = tempDir();
  writeFiles(dir, { 'a.txt': 'one\n' });
  const { client, session, exec } = await home.start(dir);
  await exec('echo two > a.txt');
  await expect(client.request('session.remove', { session })).rejects.toThrow(/only copy/);
  await client.request('work.apply', { session, env: home.env });
  await client.request('session.remove', { session });
  expect(readFileSync(join(dir, 'a.txt'), 'utf8')).toBe('two\n');
  expect(existsSync(join(home.home.stateDir, 'sessions', session))).toBe(false);
});

test('with no folder, a named project takes the work, and a later session continues it', async () => {
  const client = await home.client();
  const inProject = async (command: string) => {
    const { session } = await client.request('session.start', { project: 'My game', env: home.env });
    const { result } = await client.request('verb.call', { session, verb: 'run', args: { command } });
    await client.request('session.stop', { session });
    return result.output;
  };
  await inProject('echo level 1 > game.txt');
  expect(await inProject('cat game.txt')).toBe('level 1\n');
});
