import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');

async function working(command = 'echo work > b.txt') {
  const home = testHome();
  const dir = makeProject();
  const session = await home.start(dir);
  await session.exec(command);
  const target = { session: session.session };
  const remove = () => session.client.request('session.remove', target);
  const warnings = async () => (await session.client.request('session.report', target)).warnings;
  return { ...session, home, dir, remove, warnings };
}

test('a deleted branch is reported, keeps its session from being removed, and comes back as advised', async () => {
  const { home, dir, name, branch, stop, remove, warnings } = await working();
  await stop();
  sh(dir, `git branch -qD ${branch} && git gc -q --prune=now`);
  expect(await warnings()).toMatchObject([{ code: 'branch-deleted', message: expect.stringContaining('still has') }]);
  expect((await home.cli(['report', name])).stdout).not.toContain('is on the branch');
  await expect(remove()).rejects.toThrow('on no branch any more');
  expect((await home.json('publish', name)).error.message).toContain(`sandporch resume ${name}`);
  await home.cli(['resume', name]);
  expect([await warnings(), sh(dir, `git fsck --no-dangling 2>&1; git show ${branch}:b.txt`)]).toEqual([[], 'work']);

  sh(dir, `git branch -m ${branch} mine`);
  expect((await warnings())[0]?.message).toContain('on mine');
  await remove();
});

test('work that cannot be committed, since the branch is checked out, is not removed', async () => {
  const { dir, branch, remove, stop } = await working();
  sh(dir, `git switch -q ${branch}`);
  await expect(remove()).rejects.toMatchObject({ code: 'refused' });
  expect((await stop()).warnings).toMatchObject([{ code: 'not-saved' }]);
  sh(dir, 'git switch -q main');
  expect((await stop()).files).toEqual(['b.txt']);
});

test('an artifact that is on no branch must be downloaded before its session goes', async () => {
  const { home, name, call, remove } = await working('echo out > .gitignore; mkdir out; echo game > out/game.zip');
  await call('finish', { summary: 'Built.', artifacts: ['out/game.zip', '.gitignore'] });
  await expect(remove()).rejects.toThrow(/never saved: out\/game.zip\. /);
  await home.cli(['download', name, '--to', tempDir()]);
  await remove();
});

test('a held-back file that no checkpoint could take is printed after the session has ended', async () => {
  const { home, name, stop } = await working('truncate -s 129M huge.bin');
  expect((await stop()).heldBack).toEqual(['huge.bin']);
  const { stdout } = await home.cli(['get', name, 'huge.bin'], { maxBuffer: 1 << 28 });
  expect(stdout.length).toBe(129 << 20);
});

test('a held-back file is printed by the name that the report gives it, wherever the session started', async () => {
  const home = testHome();
  const { name, exec, stop } = await home.start(`${makeProject({ 'app/a.txt': '' })}/app`);
  await exec('echo mine > .env');
  const [path] = (await stop()).heldBack;
  expect([path, (await home.cli(['get', name, path!])).stdout]).toEqual(['app/.env', 'mine']);
});
