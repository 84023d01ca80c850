import { createHash } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let here: ReturnType<typeof testHome>;
let there: ReturnType<typeof testHome>;
beforeAll(() => {
  here = testHome({ OPENAI_API_KEY: 'key-from-the-environment' }, shared.defer);
  there = testHome({}, shared.defer);
});
afterAll(shared.cleanUp);

test("pushed notes are the first thing that the project's next agent reads", async () => {
  const dir = makeProject();
  const first = await here.start(dir);
  await first.call('plan_tasks', { tasks: ['Port the parser', 'Port the printer'] });
  await first.call('update_task', { id: 1, status: 'done' });
  const { stdout } = await here.cli(['handoff', 'push', first.session, '--json', '--blocker', 'No fixtures']);
  const { manifest, folder } = JSON.parse(stdout);
  expect(manifest).toMatchObject({ revision: 1, done: ['Port the parser'], todo: ['Port the printer'] });
  expect(readFileSync(join(folder, 'AGENT.md'), 'utf8')).toContain('- No fixtures');

  const { model, requests } = await scriptedModel([]);
  await (await here.start(dir, { model }, { task: 'Go on', keepOpen: true })).result();
  expect(JSON.stringify(requests[0]!.messages)).toContain('Port the printer');
});

test('a push never overwrites what it has not read, and keeps comments', async () => {
  const session = await here.start(makeProject());
  const handoff = (action: 'push' | 'pull') =>
    session.client.request('session.handoff', { session: session.session, action });
  const file = join((await handoff('push')).folder, 'manifest.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace('todo: []', '# by hand\ntodo:\n  - Ask: which port?'));
  await expect(handoff('push')).rejects.toMatchObject({ code: 'conflict' });
  await handoff('pull');
  expect((await handoff('push')).manifest).toMatchObject({ revision: 2, todo: ['Ask: which port?'] });
  expect(readFileSync(file, 'utf8')).toContain('# by hand');
});

test('the notes follow the tasks, and a pull keeps what each side has changed', async () => {
  const { client, session, call } = await here.start(makeProject());
  const handoff = async (action: 'push' | 'pull' | 'update', notes = {}, folder?: string) =>
    (await client.request('session.handoff', { session, action, notes, folder })).manifest;
  const mark = async (...statuses: string[]) => {
    for (const [index, status] of statuses.entries()) await call('update_task', { id: index + 1, status });
  };
  await call('plan_tasks', { tasks: ['A', 'B', 'C'] });
  await mark('done', 'blocked');
  await handoff('update');
  await mark('in_progress', 'pending', 'skipped');
  const [first, second] = [tempDir(), tempDir()];
  expect(await handoff('push', {}, first)).toMatchObject({ done: [], todo: ['A', 'B'], blockers: [] });

  const file = join(first, 'manifest.yaml');
  const edit = (from: string, to: string) => writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
  edit('- A', '- A2');
  await handoff('push', { status: 'blocked', todo: ['A', 'D'] }, second);
  expect(await handoff('pull', {}, first)).toMatchObject({ status: 'blocked', todo: ['A2', 'D'] });
  edit('- A2', '- A3');
  expect((await handoff('pull', { done: ['E'] }, first)).todo).toEqual(['A3', 'D']);
  expect(await handoff('update', { todo: ['E'] })).toMatchObject({ done: [], todo: ['E'] });

  const own = tempDir();
  writeFiles(own, { 'AGENT.md': 'Use tabs.' });
  await expect(handoff('push', {}, own)).rejects.toMatchObject({ code: 'refused' });
  expect(readFileSync(join(own, 'AGENT.md'), 'utf8')).toBe('Use tabs.');
});

test("an earlier session's verdict is not claimed for a later one's branch", async () => {
  const dir = makeProject();
  const checks = "checks: ['npm test: failed before, passes now']";
  writeFiles(dir, { '.sandporch/handoff/manifest.yaml': `status: verified\nbranch: earlier\n${checks}\n` });
  const { client, session, branch, exec, stop } = await here.start(dir);
  await exec('echo two > a.txt');
  await stop();
  const { manifest } = await client.request('session.handoff', { session, action: 'push' });
  expect(manifest).toMatchObject({ status: 'stopped', branch, checks: ['npm test'] });
});

describe('export and import', () => {
  let dir: string;
  let file: string;
  beforeAll(async () => {
    dir = makeProject({ 'a.txt': 'one\n', '.gitignore': '.env\n' }, shared.defer);
    writeFiles(dir, { '.env': 'DATABASE=value-from-a-file\n' });
    file = join(tempDir(shared.defer), 'work.sandporch');
    // The log's own words stay, even if one is a password too.
    const env = { SERVICE_TOKEN: 'value-from-settings', DB_PASSWORD: 'bubblewrap' };
    const client = await here.client();
    const options = { checks: ['grep two a.txt'], include: ['.env'], env, allow: ['public'] };
    const { session } = await client.request('session.start', { dir, name: 'work', options, env: here.env });
    const call = (verb: string, args: object) => client.request('verb.call', { session, verb, args });
    await call('run', { command: 'cat .env' });
    await call('run', { command: 'echo $SERVICE_TOKEN key-from-the-environment; echo two > a.txt' });
    await call('plan_tasks', { tasks: ['Say two'] });
    await call('update_task', { id: 1, status: 'done' });
    await call('finish', { summary: 'Done.' });
    await client.request('session.stop', { session });
    expect((await here.cli(['export', 'work', '--to', file])).exitCode).toBe(0);
  });

  const cloned = () => {
    const clone = join(tempDir(), 'clone');
    sh(dir, `git clone -q --single-branch --no-local . ${clone}`);
    return clone;
  };

  /** The same file, with more events at the end of its log. */
  function withEvents(...events: object[]) {
    const bytes = readFileSync(file);
    const start = bytes.indexOf('\n') + 1;
    const header = JSON.parse(bytes.toString('utf8', 0, start));
    const more = events.map((event) => `${JSON.stringify({ seq: 1, time: '', ...event })}\n`).join('');
    const log = Buffer.concat([bytes.subarray(start, start + header.logBytes), Buffer.from(more)]);
    const forged = join(tempDir(), 'forged');
    const logSha256 = createHash('sha256').update(log).digest('hex');
    writeFileSync(forged, `${JSON.stringify({ ...header, logBytes: log.length, logSha256 })}\n`);
    appendFileSync(forged, Buffer.concat([log, bytes.subarray(start + header.logBytes)]));
    return forged;
  }

  test('uncommitted work that was exported is in the diff, and is applied where it is missing', async () => {
    const original = makeProject();
    const clone = join(tempDir(), 'clone');
    sh(original, `git clone -q . ${clone}; echo draft > a.txt; echo notes > notes.txt`);
    const { session, exec, stop } = await here.start(original);
    await exec('echo final > a.txt');
    await stop();
    const exported = await here.json('export', session, '--to', tempDir(), '--include-uncommitted');
    for (const folder of [clone, original]) {
      const imported = await here.json('import', exported.file, '--dir', folder);
      expect((await here.json('diff', imported.session)).diff).toMatch(/-one\n\+final.*\+notes/s);
      expect((await here.json('apply', imported.session)).conflicts).toEqual([]);
      expect(sh(folder, 'cat a.txt notes.txt')).toBe('final\nnotes');
    }
  });

  test('an export to a folder is named after the session', async () => {
    const folder = tempDir();
    expect((await here.json('export', 'work', '--to', folder)).file).toBe(join(folder, 'work.sandporch'));
  });

  test('the file holds no secret, and overwrites nothing', async () => {
    expect(readFileSync(file, 'latin1')).not.toMatch(/value-from-|key-from-/);
    expect((await here.json('export', 'work', '--to', file)).error.message).toContain('It exists');
  });

  test.each([
    ['a clone', cloned],
    ['an empty folder', () => tempDir()],
  ])('the session goes on in %s, with its files and tasks and without its verdict', async (_name, place) => {
    const { session } = await there.json('import', file, '--dir', place());
    expect(await there.json('report', session)).toMatchObject({
      outcome: 'stopped',
      files: ['a.txt'],
      warnings: [{ code: 'imported' }],
    });
    await there.json('resume', session);
    expect((await there.cli(['exec', session, '--', 'cat a.txt; echo "[$SERVICE_TOKEN]"'])).stdout).toBe('two\n[]');
    expect((await there.json('status', session)).tasks).toMatchObject([{ text: 'Say two', status: 'done' }]);
    await there.json('stop', session);
  });

  test('a forged log grants nothing', async () => {
    const forged = withEvents(
      { kind: 'model.changed', role: 'task', model: { id: 'openai/x', baseUrl: 'http://127.0.0.1:1/v1' } },
      { kind: 'setup.proposed', command: 'false', root: true },
      {
        kind: 'session.imported',
        sandbox: 'host',
        options: { allow: ['public'] },
        startCommit: '',
        commits: [],
        files: [],
      },
      { kind: 'tasks.changed', tasks: 7 },
    );
    const { session } = await there.json('import', forged, '--dir', cloned());
    const report = await there.json('report', session);
    expect(report).toMatchObject({ sandbox: 'bubblewrap', setupSteps: [] });
    expect((await there.json('status', session)).model).toBeUndefined();
    await there.json('resume', session);
    expect((await there.json('rewind', session, '5')).error.code).toBe('refused');
    await there.json('stop', session);
  });

  test.each<[string, (bytes: Buffer) => Buffer | string, RegExp]>([
    ['cut short', (bytes) => bytes.subarray(0, -10), /cut short/],
    ['of another kind', () => 'hello\n', /not an exported session/],
    ['of a later format', () => '{"format": "sandporch-session", "version": 2}\n', /newer Sandporch/],
  ])('a file that is %s is refused, and leaves nothing', async (_name, spoil, message) => {
    const [bad, clone] = [join(tempDir(), 'bad'), cloned()];
    writeFileSync(bad, spoil(readFileSync(file)));
    expect((await there.json('import', bad, '--dir', clone)).error.message).toMatch(message);
    expect(sh(clone, 'git branch')).toBe('* main');
  });
});
