import { afterAll, beforeAll, expect, test } from 'vitest';
import { FINISH, PLAN, run } from '../agent/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({ OPENAI_API_KEY: 'test-key' }, shared.defer)));
afterAll(shared.cleanUp);

const SOON = { timeout: 30_000 };
const WIPE = run('git checkout -- a.txt');

/** A reply that the model holds back until `release` is called. */
function held(reply: Reply) {
  let release!: () => void;
  return { ...reply, hold: new Promise<void>((resolve) => (release = resolve)), release };
}

test("whichever way a person edits, the agent's earlier calls are dropped and it is told", async () => {
  const dir = makeProject();
  const [first, second, last] = [held(WIPE), held(WIPE), held(FINISH)];
  const untouched = held(run('echo agent > b.txt'));
  const { model, requests } = await scriptedModel([PLAN, first, second, untouched, last, FINISH, FINISH]);
  const { client, session, branch, result, events, exec, call } = await home.start(
    dir,
    { model },
    { task: 'Work', keepOpen: true },
  );
  const untilAsked = (count: number) => expect.poll(() => requests.length, SOON).toBe(count);
  const news = (request: number) => requests[request]!.messages.at(-1)!.content;
  const typeInShell = async (text: string) => {
    await client.request('terminal.keys', { session, text, keys: ['Enter'] });
    const isLogged = async () => (await events()).some(({ commands }) => commands?.includes(text));
    await expect.poll(isLogged, SOON).toBe(true);
  };

  await untilAsked(2);
  await client.request('session.takeover', { session });
  first.release();
  await typeInShell('echo typed >> a.txt');
  expect((await events()).filter(({ verb }) => verb === 'run')).toEqual([]);
  await client.request('session.handback', { session });
  await untilAsked(3);
  expect(news(2)).toMatch(/took over[^]*echo typed >> a.txt[^]*modified a.txt/);

  // With no takeover, and while the person's command is still running.
  const slow = exec('until [ -e /tmp/go ]; do sleep 0.05; done; echo exec >> a.txt');
  const runsBy = async (actor: string) =>
    (await events()).filter(({ kind, verb, by }) => kind === 'verb.started' && verb === 'run' && by === actor).length;
  await expect.poll(() => runsBy('owner'), SOON).toBe(1);
  second.release();
  await expect.poll(() => runsBy('agent'), SOON).toBe(2);
  await call('open_terminal', { name: 'go', command: 'echo go | tee /tmp/go' });
  await slow;
  await untilAsked(4);
  expect(news(3)).toMatch(/The user changed files[^]*modified a.txt/);

  // A takeover that changes nothing drops nothing.
  await client.request('session.takeover', { session });
  untouched.release();
  await exec('ls');
  await client.request('session.handback', { session });
  await untilAsked(5);

  await call('write_file', { path: 'c.txt', content: 'mine' });
  last.release();
  await result();
  expect(news(5)).toContain('added c.txt');
  const dropped = (await events()).filter(({ detail }) => detail?.dropped).map(({ verb }) => verb);
  expect(dropped).toEqual(['run', 'run', 'update_task', 'finish']);
  expect(sh(dir, `git show ${branch}:a.txt ${branch}:b.txt ${branch}:c.txt`)).toMatch(/typed\nexec\nagent\nmine/);

  // An agent at rest hears of it with its next task.
  await typeInShell('echo resting > d.txt');
  await client.request('session.say', { session, text: 'Go on', intent: 'task' });
  await untilAsked(7);
  expect(news(6)).toMatch(/added d.txt[^]*Go on/);
});

test("a takeover says that the agent's command has the keyboard, and outlasts the companion", async () => {
  const porch = testHome({ OPENAI_API_KEY: 'test-key' });
  const asks = run('echo started; until read -t 0; do sleep 0.05; done; read line; echo "$line" > agent.txt');
  const { model, requests } = await scriptedModel([PLAN, asks, WIPE, FINISH]);
  const { client, session, events, exec } = await porch.start(makeProject(), { model }, { task: 'Go', keepOpen: true });
  await client.request('terminal.watch', { session, pattern: '(?:^|\\n)started' });
  expect((await porch.cli(['takeover', session])).stdout).toMatch(
    /still running, and gets what you type: echo started/,
  );
  await client.request('terminal.keys', { session, text: 'hello', keys: ['Enter'] });
  await expect.poll(async () => (await events()).some(({ kind }) => kind === 'control.freed'), SOON).toBe(true);
  await exec('echo mine >> a.txt');
  await expect.poll(() => requests.length, SOON).toBe(3);
  // This one is in no checkpoint when the companion dies.
  await client.request('terminal.keys', { session, text: 'echo la$((1))te | tee late.txt; sleep 60', keys: ['Enter'] });
  await client.request('terminal.watch', { session, pattern: 'la1te' });
  process.kill((await porch.json('companion', 'status')).pid, 'SIGKILL');
  await client.closed;

  await porch.json('resume', session);
  expect((await porch.json('status', session)).state).toBe('held');
  await porch.json('handback', session);
  await porch.json('say', session, 'Go on');
  await expect.poll(() => requests.length, SOON).toBeGreaterThan(3);
  const told = requests[3]!.messages[0]!.content;
  expect(told).toMatch(/echo mine[^]*modified a.txt\nadded late.txt\nKeep/);
  expect(told).not.toContain('added agent.txt');
});

test('an edit in a takeover that began during the checks sends the agent back to work', async () => {
  const { model, requests } = await scriptedModel([PLAN, run('echo two > a.txt'), FINISH, FINISH]);
  const options = { model, checks: ['sleep 1; grep two a.txt'] };
  const { client, session, events, call, result } = await home.start(makeProject(), options, { task: 'Work' });
  const has = (kind: string) =>
    expect.poll(async () => (await events()).some((one) => one.kind === kind), SOON).toBe(true);
  await has('verification.started');
  await client.request('session.takeover', { session });
  await has('verification.finished');
  await call('write_file', { path: 'mine.txt', content: 'mine' });
  await client.request('session.handback', { session });
  expect(await result()).toMatchObject({ outcome: 'verified', files: ['a.txt', 'mine.txt'] });
  expect(requests[3]!.messages.at(-1)!.content).toContain('added mine.txt');
});

test('an installed agent gets another turn, with what the person changed', async () => {
  const name = 'cat >> prompts.txt; echo waiting; until [ -e go ]; do sleep 0.05; done';
  const dir = makeProject();
  const { client, session, call, result, branch } = await home.start(dir, { agent: { name } }, { task: 'Work' });
  await client.request('terminal.watch', { session, pattern: '^waiting' });
  await call('write_file', { path: 'go', content: 'mine' });
  await result();
  expect(sh(dir, `git show ${branch}:prompts.txt`)).toMatch(/The user changed files[^]*added go\nKeep/);
});
