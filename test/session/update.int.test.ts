import { afterAll, beforeAll, expect, test } from 'vitest';
import { finishing, PLAN } from '../cli/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

const write = (content: string): Reply => ({ calls: [['write_file', { path: 'a.txt', content }]] });
const moveMain = (dir: string, script = 'echo theirs > a.txt; touch other') =>
  sh(dir, `${script}; git add -A; git commit -qm more`);

test('with no agent, conflicts are left to the user, and nothing is verified, applied or rewound meanwhile', async () => {
  const dir = makeProject();
  const { session, branch, exec, call, stop } = await home.start(dir, { checks: ['true'] });
  await exec('echo mine > a.txt');
  await stop();
  moveMain(dir, 'touch first');
  expect(await home.json('update', session)).toEqual({ merged: 'main', conflicts: [] });
  moveMain(dir);
  const conflicted = await home.cli(['update', session]);
  expect([conflicted.exitCode, conflicted.stdout]).toEqual([1, expect.stringMatching(/conflict:\n {2}a.txt/)]);
  expect(await home.json('update', session)).toEqual({ conflicts: ['a.txt'] });
  expect(await call('finish', { summary: 'Done.' })).toMatchObject({ accepted: false, outcome: 'unverified' });
  expect((await home.json('apply', session)).error.message).toContain('merge conflicts in a.txt');
  expect((await home.json('rewind', session, '3')).error.message).toContain('before the update');
  await exec('cat first other > a.txt; echo both >> a.txt');
  expect(await home.json('update', session)).toEqual({ conflicts: [] });
  expect(await call('finish', { summary: 'Done.' })).toMatchObject({ outcome: 'verified' });
  expect(await stop()).toMatchObject({ files: ['a.txt'], proof: { base: sh(dir, 'git rev-parse main') } });
  expect(sh(dir, `git log -p -m ${branch}`)).not.toContain('<<<<<<<');
  sh(dir, `git merge-base --is-ancestor main ${branch}`);
});

test("an ended session's agent resolves the conflicts, and the proof is against the new base", async () => {
  const dir = makeProject();
  const { baseUrl, requests } = await scriptedModel([
    PLAN,
    write('mine\n'),
    finishing(),
    write('theirs\nmine\n'),
    finishing(),
  ]);
  const flags = ['--dir', dir, '--model', 'openai/scripted', '--base-url', baseUrl, '--check', 'grep mine a.txt'];
  const { session, branch, commits } = await home.json('run', 'Write mine', ...flags);
  moveMain(dir);
  expect(await home.json('update', session)).toEqual({ merged: 'main', conflicts: [], outcome: 'verified' });
  expect(JSON.stringify(requests[3]?.messages)).toContain('Resolve the merge conflicts in: a.txt');
  expect(await home.json('report', session)).toMatchObject({ outcome: 'verified', files: ['a.txt'], warnings: [] });
  expect(sh(dir, `git log -1 --format=%P ${branch}`)).toBe(`${commits[0]} ${sh(dir, 'git rev-parse main')}`);
  expect((await home.json('status', session)).state).toBe('ended');
});

test('a working agent is told, and cannot overwrite what was merged with a file that it wrote before', async () => {
  const dir = makeProject();
  let release = (): void => undefined;
  const hold = new Promise<void>((resolve) => (release = resolve));
  const { model, requests } = await scriptedModel([
    PLAN,
    { ...write('stale\n'), hold },
    { calls: [['list_dir']] },
    finishing(),
  ]);
  const { session, result } = await home.start(dir, { model }, { task: 'Write' });
  await expect.poll(() => requests.length, { timeout: 20_000 }).toBe(2);
  moveMain(dir);
  expect(await home.json('update', session)).toEqual({ merged: 'main', conflicts: [] });
  release();
  expect((await result()).files).toEqual([]);
  expect(JSON.stringify(requests[2]?.messages)).toMatch(/base branch was merged.*New commits of main/);
});

test('a clean merge is proven again, and a resumed sandbox has the commits that were made without it', async () => {
  const dir = makeProject();
  const { session, branch, exec, call, stop } = await home.start(dir, { checks: ['grep mine a.txt && ! ls broken'] });
  await exec('echo early > b.txt');
  await stop();
  await home.json('resume', session);
  expect((await exec('git rev-parse HEAD; git status --short')).output.trim()).toBe(sh(dir, `git rev-parse ${branch}`));

  await exec('echo mine > a.txt');
  await call('finish', { summary: 'Done.' });
  await stop();
  moveMain(dir, 'touch broken');
  expect(await home.json('update', session, '--no-prove')).toEqual({ merged: 'main', conflicts: [] });
  const { exitCode, stdout } = await home.cli(['update', session]);
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining('Not verified')]);
  moveMain(dir, 'rm broken');
  expect(await home.json('update', session)).toEqual({ merged: 'main', conflicts: [], outcome: 'verified' });
  expect(await home.json('update', session)).toEqual({ conflicts: [] });
  expect((await home.json('status', session)).state).toBe('ended');
});
