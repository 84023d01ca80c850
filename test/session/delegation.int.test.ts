import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Options } from '../../companion/protocol/options';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { type ModelRequest, type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({ OPENAI_API_KEY: 'test-key' }, shared.defer)));
afterAll(shared.cleanUp);

/** An agent that runs the command in its objective's brackets, and finishes. With none, it thinks for ever. */
function obey({ messages }: ModelRequest): Reply {
  const command = /\[\[(.*?)\]\]/.exec(JSON.stringify(messages))?.[1];
  if (!command) return { cut: 'hang' };
  return {
    calls: [
      ['plan_tasks', { tasks: ['Do it'] }],
      ['run', { command }],
      ['update_task', { id: 1, status: 'done' }],
      ['finish', { summary: 'Done.' }],
    ],
  };
}

async function parentWith(options: Options = {}, dir = makeProject()) {
  const parent = await home.start(dir, { model: (await scriptedModel(obey)).model, ...options });
  const children = async () =>
    (await parent.client.request('session.list', {})).filter((one) => one.parent === parent.session);
  return {
    ...parent,
    children,
    spawn: (objective: string, more = {}) => parent.call('spawn', { objective, start: true, ...more }),
  };
}

test('by default it gives the plan and starts nothing', async () => {
  const parent = await parentWith();
  const result = await parent.call('spawn', { objective: 'Port it', stop_conditions: ['the tests pass'] });
  expect(result).toMatchObject({ started: false, plan: { depth: 1, task: expect.stringContaining('the tests pass') } });
  expect(await parent.children()).toEqual([]);
});

test("a child starts from the parent's present files, and its branch merges back", async () => {
  const dir = makeProject();
  const parent = await parentWith({ checks: ['test -f b.txt'] }, dir);
  await parent.exec('echo uncommitted > b.txt');
  const { name } = await parent.spawn('[[cp b.txt c.txt]]', { check: 'test -f c.txt' });
  await parent.exec('echo meanwhile > a.txt');
  const { report } = await parent.call('wait_for_child', { child: name });
  expect(report).toMatchObject({
    ...{ outcome: 'verified', files: ['c.txt'], proof: { level: 'unproven' } },
    checks: [
      { source: 'user', command: 'test -f b.txt' },
      { source: 'agent', command: 'test -f c.txt' },
    ],
  });
  expect(await parent.call('merge_child', { child: name })).toEqual({ files: ['c.txt'], conflicts: [] });
  expect(await parent.stop()).toMatchObject({ files: ['a.txt', 'b.txt', 'c.txt'], warnings: [] });
  expect(sh(dir, `git show ${parent.branch}:c.txt; git status --short`)).toBe('uncommitted');
});

test('a merge that conflicts changes nothing, and the report names the child', async () => {
  const parent = await parentWith();
  const { name } = await parent.spawn('[[echo theirs > a.txt; echo > b.txt]]');
  await parent.exec('echo ours > a.txt');
  await parent.call('wait_for_child', { child: name });
  await expect(parent.call('merge_child', { child: name })).rejects.toThrow(/a\.txt/);
  expect((await parent.exec('cat *.txt')).output).toBe('ours\n');
  expect((await parent.stop()).warnings).toEqual([
    { code: 'children-unmerged', message: expect.stringContaining(name) },
  ]);
});

test('fan-out holds under calls side by side, and children stop with their parent', async () => {
  const parent = await parentWith({ delegation: { atOnce: 2 } });
  const tries = await Promise.allSettled(Array.from({ length: 6 }, () => parent.spawn('Think', { max_steps: 2 })));
  expect(tries.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
  await parent.stop();
  expect((await parent.children()).map(({ state }) => state)).toEqual(['ended', 'ended']);
  expect((await parent.events()).filter(({ text }) => /was still at work/.test(text))).toHaveLength(2);
});

test("steps come out of the parent's, and unused ones come back", async () => {
  const parent = await parentWith({ maxSteps: 10 });
  const { name } = await parent.spawn('[[true]]', { max_steps: 9 });
  await parent.call('wait_for_child', { child: name });
  const tries = await Promise.allSettled([1, 2].map(() => parent.spawn('Think', { max_steps: 5 })));
  expect(tries.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  await parent.stop();
});

test('depth and the total hold for the whole family, and a child gains no right', async () => {
  const options: Options = {
    delegation: { depth: 2, total: 2 },
    allow: ['example.com'],
    publish: { remote: 'nowhere' },
  };
  const parent = await parentWith(options);
  const spawnFrom = (session: string) =>
    parent.client.request('verb.call', {
      session,
      verb: 'spawn',
      args: { objective: 'Think', start: true },
    });
  await expect(parent.call('spawn', { objective: 'Think', allow: ['public'] })).rejects.toThrow('no argument "allow"');
  const child = await parent.spawn('Think');
  const grandchild = (await spawnFrom(child.session)).result.session as string;
  await expect(spawnFrom(grandchild)).rejects.toThrow(/2 deep/);
  await expect(parent.spawn('Think')).rejects.toThrow(/its 2 children/);
  const [created]: any[] = (await parent.client.request('session.events', { session: grandchild })).events;
  expect([created.options.allow, created.options.publish]).toEqual([['example.com'], undefined]);
  await expect(parent.call('wait_for_child', { child: grandchild })).rejects.toThrow(/no child/);
  await parent.stop();
  expect((await parent.client.request('session.status', { session: grandchild })).state).toBe('ended');
});
