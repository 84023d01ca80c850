import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROTOCOL_VERSION } from '../../companion/protocol/version';
import { requirePrograms } from '../support/engines';
import { makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');

const blank = (files: string) => `for f in ${files}; do chmod u+w $f; : > $f; done`;
const DAMAGE = {
  objects: blank('workspace/objects/??/*'),
  'torn-objects': 'for f in workspace/objects/??/*; do chmod u+w $f; truncate -s -5 $f; done',
  records: blank('workspace/*.json workspace/index workspace/objects/info/alternates'),
  'all-progress': 'rm workspace/progress.json workspace/spare/progress',
  baseline: blank('workspace/baseline'),
  'no-baseline': 'rm workspace/baseline',
  'copied-files': blank('workspace/copy/*.txt'),
  log: blank('events.jsonl'),
  'log-and-spare': 'rm events.jsonl spare',
  'first-line': `sed -i '1s/.*/{"seq":1,/' events.jsonl`,
  'cut-log': `sed -i '2,$d' events.jsonl`,
};

test.for(['open', 'ended'])('no damage to an %s session costs it any work', { timeout: 180_000 }, async (state) => {
  const home = testHome();
  const dir = makeProject({ 'a.txt': 'one\n', 'gone.txt': 'x\n', 'same.txt': 'same\n' });
  let client = await home.client();
  const ids = new Map<string, string>();
  for (const name of Object.keys(DAMAGE)) {
    const { session } = await client.request('session.start', { dir, name, env: home.env });
    const call = (verb: string, args: object) => client.request('verb.call', { session, verb, args });
    await call('run', { command: `echo ${name} > a.txt` });
    await call('git_commit', { message: 'First' });
    await call('run', { command: `echo new ${name} > b.txt; rm gone.txt` });
    if (state === 'ended') await client.request('session.stop', { session });
    ids.set(name, session);
  }
  process.kill((await client.request('hello', { protocol: PROTOCOL_VERSION })).pid, 'SIGKILL');
  await client.closed;
  const sessionsDir = join(home.home.stateDir, 'sessions');
  for (const [name, script] of Object.entries(DAMAGE)) sh(join(sessionsDir, ids.get(name)!), script);

  client = await home.client();
  for (const session of Object.keys(DAMAGE)) {
    if (state === 'ended') await client.request('session.resume', { session, env: home.env });
    if (state === 'ended') await client.request('session.wait', { session, until: 'ready' });
    const { files, warnings, commits } = await client.request('session.stop', { session });
    const expected = { files: ['a.txt', 'b.txt', 'gone.txt'], warnings: [], commits: 2 };
    expect({ files, warnings, commits: commits.length }, session).toEqual(expected);
    expect(sh(dir, `git show sandporch/${session}:{a,b}.txt`)).toBe(`${session}\nnew ${session}`);
    await client.request('session.remove', { session });
  }
  expect(readdirSync(sessionsDir)).toEqual([]);
  expect(sh(dir, 'git fsck --strict --no-dangling 2>&1')).toBe('');
});

test('a session that has lost all its records is listed, says where its files are, and needs --force', async () => {
  const home = testHome();
  const { session, exec } = await home.start(makeProject());
  await exec('echo work > b.txt');
  await home.cli(['companion', 'stop']);
  const folder = join(home.home.stateDir, 'sessions', session);
  sh(folder, blank('$(find . -name copy -prune -o -type f -print)'));
  expect(await home.json('list')).toMatchObject([{ session, state: 'ended' }]);
  expect((await home.json('remove', session)).error.message).toContain(join(folder, 'workspace/copy'));
  expect(sh(folder, 'cat workspace/copy/b.txt')).toBe('work');
  await home.cli(['remove', session, '--force']);
  expect(existsSync(folder)).toBe(false);
});

test('a removal or an import that was killed is finished or undone at the next start', async () => {
  const home = testHome();
  const dir = makeProject();
  const first = await home.start(dir);
  await first.exec('echo work > b.txt');
  const file = join(dir, '../exported');
  await home.cli(['export', first.name, '--to', file]);
  const { session: second } = await home.json('import', file, '--dir', dir, '--name', 'second');
  await home.cli(['companion', 'stop']);
  const sessionsDir = join(home.home.stateDir, 'sessions');
  sh(sessionsDir, `mv ${first.session}{,.removed}; touch ${second}/importing; rm ${second}/events.jsonl`);
  expect([await home.json('list'), readdirSync(sessionsDir)]).toEqual([[], []]);
  expect(sh(dir, 'git branch --list "sandporch/*" --format "%(refname:short)"')).toBe(first.branch);
});

test('a copy whose every file was emptied gets its files and its own repository back', async () => {
  const home = testHome();
  const { client, session, exec, stop } = await home.start(makeProject());
  await exec('echo work > b.txt');
  await stop();
  sh(join(home.home.stateDir, 'sessions', session, 'workspace/copy'), blank('$(find . -type f)'));
  await client.request('session.resume', { session, env: home.env });
  const { output } = await exec('cat a.txt b.txt; git status --short; git log --format=%s main');
  expect(output).toBe('one\nwork\nfirst\n');
});
