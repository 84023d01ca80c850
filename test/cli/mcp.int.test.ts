import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { mcpClient } from '../support/mcp';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

test("with a session, the tools are its verbs, behind an agent's gates", async () => {
  const dir = makeProject();
  const session = await home.start(dir, { checks: ['test -f b.txt'] });
  // The first call after the run on the old code is told of its result.
  await expect.poll(async () => (await session.events()).map(({ kind }) => kind)).toContain('baseline.failed');
  const { client, call } = await mcpClient(home.env, [session.name]);
  const names = (await client.listTools()).tools.map(({ name }) => name);
  const verbs = await session.client.request('verb.list', { session: session.session });
  expect(names).toEqual(verbs.map(({ name }) => name));

  expect(await call('run', { command: 'true' })).toMatchObject({
    isError: true,
    text: expect.stringMatching(/plan_tasks/),
  });
  expect((await call('plan_tasks', { tasks: ['Write it'] })).text).toContain('`test -f b.txt` fails');
  expect((await call('run', { command: 'rm -rf .' })).text).toMatch(/approval/);
  expect((await call('run', {})).text).toMatch(/command/);
  expect((await call('nonsense', {})).isError).toBe(true);
  expect((await call('run', { command: 'echo hi | tee b.txt; exit 3' })).text).toBe('hi\n[exit code 3]');
  await call('update_task', { id: 1, status: 'done' });
  await call('finish', { summary: 'Written.' });
  expect(await session.stop()).toMatchObject({ outcome: 'verified', files: ['b.txt'] });
  expect(sh(dir, 'git status --short')).toBe('');
});

test('a long call reports progress, and cancelling it ends the command', async () => {
  const session = await home.start(makeProject());
  const { client, call } = await mcpClient(home.env, [session.session]);
  await call('plan_tasks', { tasks: ['Wait'] });
  const cancel = new AbortController();
  const long = client.callTool({ name: 'run', arguments: { command: 'echo half way; sleep 601' } }, undefined, {
    signal: cancel.signal,
    onprogress: ({ message }) => message === 'half way' && cancel.abort('seen'),
  });
  await expect(long).rejects.toThrow(/seen/);
  expect((await session.exec('pgrep -fc "sleep [6]01"')).output).toBe('0\n');
});

test("without one, it starts, lists and stops its folder's sessions, and cannot widen access", async () => {
  const dir = makeProject();
  const stranger = await home.start(makeProject());
  const { call } = await mcpClient(home.env, ['--dir', dir, '--check', 'test -f b.txt']);
  for (const more of [{ sandbox: 'host' }, { allow: ['public'] }, { dir: '..' }]) {
    expect((await call('start_session', more)).isError).toBe(true);
  }
  expect((await call('start_session', { name: 'by-mcp', dir: null })).isError).toBeFalsy();
  const listed = (await call('list_sessions', {})).text;
  expect([listed.includes('by-mcp'), listed.includes(stranger.session)]).toEqual([true, false]);
  expect((await call('read_file', { session: stranger.session, path: 'a.txt' })).text).toMatch(/is outside/);
  await call('plan_tasks', { session: 'by-mcp', tasks: ['Write it'] });
  await call('write_file', { session: 'by-mcp', path: 'b.txt', content: 'b' });
  await call('update_task', { session: 'by-mcp', id: 1, status: 'done' });
  await call('finish', { session: 'by-mcp', summary: 'Written.' });
  expect((await call('stop_session', { session: 'by-mcp' })).text).toMatch(/verified/i);
});

test('the set-up line that it prints starts this very server', async () => {
  const cwd = makeProject();
  const { command, args } = JSON.parse((await home.cli(['mcp', '--json', '--config', '--dir', '.'], { cwd })).stdout);
  expect(args.at(-1)).toBe(cwd);
  expect(command).toBe(process.execPath);
  const { client } = await mcpClient(home.env, args.slice(2));
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('start_session');
});

test('the page of capabilities names every verb, and installs as a skill', async () => {
  const { text } = await home.json('capabilities');
  for (const { name } of await (await home.client()).request('verb.list', {})) expect(text).toContain(`\`${name} `);
  const HOME = tempDir();
  await home.cli(['capabilities', '--install', 'claude'], { env: { HOME } });
  expect(readFileSync(join(HOME, '.claude/skills/sandporch/SKILL.md'), 'utf8')).toMatch(/^---\nname: sandporch\n/);
});

test('events --since --wait neither misses nor repeats one while commands run', async () => {
  const session = await home.start(makeProject());
  const working = Promise.all([...Array(20).keys()].map((n) => session.exec(`echo ${n} > f`))).then(session.stop);
  const seen: any[] = [];
  while (seen.at(-1)?.kind !== 'session.ended') {
    const { stdout } = await home.cli(['events', session.session, '--json', '--wait', '--since', `${seen.length}`]);
    seen.push(...stdout.split('\n').map((line) => JSON.parse(line)));
  }
  await working;
  expect(seen).toEqual(await session.events());
});
