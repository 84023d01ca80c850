import { spawnSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROTOCOL_VERSION } from '../../companion/protocol/version';
import { requirePrograms } from '../support/engines';
import { makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { descendantsOf, isRunning, processesNaming } from '../support/processes';

requirePrograms('bwrap', 'tmux');
const SOON = { timeout: 30_000 };

/** A session with one acknowledged file, and one that a command still under way has written. */
async function busySession() {
  const home = testHome();
  const dir = makeProject();
  const session = await home.start(dir);
  await session.call('plan_tasks', { tasks: ['one'] });
  await session.call('write_file', { path: 'acknowledged.txt', content: 'kept' });
  const running = session.exec('echo > in-flight.txt; echo wait$((1))ing; sleep 600').catch((error) => error);
  await session.client.request('terminal.watch', { session: session.session, pattern: 'wait1ing' });
  const { pid } = await session.client.request('hello', { protocol: PROTOCOL_VERSION });
  return { home, dir, session, running, pid };
}

const FILES = ['acknowledged.txt', 'in-flight.txt'];

test('after kill -9, the next companion saves the work and clears up, and resume goes on', async () => {
  const other = await testHome().start(makeProject());
  const { home, dir, session, running, pid } = await busySession();
  const acknowledged = await session.events();
  const left = [...descendantsOf(pid), ...processesNaming(home.home.runDir)];
  process.kill(pid, 'SIGKILL');
  expect(await running).toMatchObject({ code: 'disconnected' });
  appendFileSync(join(home.home.stateDir, 'sessions', session.session, 'events.jsonl'), '{"seq": 99, "ki');

  const client = await home.client();
  const target = { session: session.name };
  expect(await client.request('session.report', target)).toMatchObject({ outcome: 'stopped', files: FILES });
  expect((await client.request('session.events', target)).events.slice(0, acknowledged.length)).toEqual(acknowledged);
  expect(sh(dir, `git show ${session.branch}:acknowledged.txt; git status --short`)).toBe('kept');
  await expect.poll(() => left.filter((one) => isRunning(one.pid)), SOON).toEqual([]);
  expect((await other.exec('echo alive')).output).toBe('alive\n');

  await client.request('session.resume', { ...target, env: home.env });
  const { result } = await client.request('verb.call', {
    ...target,
    verb: 'run',
    args: { command: 'cat acknowledged.txt' },
  });
  expect(result.output).toBe('kept');
  expect((await client.request('session.status', target)).tasks).toMatchObject([{ text: 'one' }]);
});

test.each([
  ['sandbox', /bwrap/, /sandbox/i],
  ['tmux server', /tmux/, /tmux/],
])('a %s that dies is reported, and the work is saved', async (_name, program, cause) => {
  const { home, session, running, pid } = await busySession();
  const own = [...descendantsOf(pid), ...processesNaming(home.home.runDir)];
  const victims = own.filter(({ command }) => program.test(command.split(' ')[0]!));
  expect(victims).not.toEqual([]);
  // One may end by itself as soon as another is killed, which `kill` passes over.
  spawnSync('sh', ['-c', 'kill -9 "$@"', 'sh', ...victims.map(({ pid }) => `${pid}`)]);
  expect(await running).toBeInstanceOf(Error);
  await session.client.request('session.wait', { session: session.session, until: 'ended' });
  expect(await session.stop()).toMatchObject({ files: FILES, reason: expect.stringMatching(cause) });
});

test('SIGTERM saves every session before the companion exits', async () => {
  const { dir, session, pid } = await busySession();
  process.kill(pid, 'SIGTERM');
  await session.client.closed;
  expect(sh(dir, `git diff --name-only main ${session.branch}`).split('\n')).toEqual(FILES);
});
