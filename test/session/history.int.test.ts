import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');
const { defer, cleanUp } = cleanUps();
const home = testHome({}, defer);
afterAll(cleanUp);

test('tries at finish become one commit, and a commit that somebody else has is never replaced', async () => {
  const [dir, remote] = [makeProject(), tempDir()];
  sh(remote, 'git init -q --bare');
  const { session, branch, exec, call } = await home.start(dir, { checks: ['grep -q right a.txt'] });
  const subjects = () => sh(dir, `git log --format=%s main..${branch}`).split('\n');
  const attempt = async (text: string, summary: string) => {
    await exec(`echo ${text} > a.txt`);
    await call('finish', { summary });
  };

  await attempt('wrong', 'First try');
  await attempt('right', 'Give the right answer\n\nIt was wrong.');
  expect(sh(dir, `git log --format=%B main..${branch}`)).toMatch(
    /^Give the right answer\n\nIt was wrong\.\n\nCo-authored-by: [^\n]+$/,
  );

  await attempt('bad', 'Pushed try');
  await home.json('publish', session, '--remote', remote);
  await attempt('worse', 'Tagged try');
  sh(dir, `git tag mine ${branch}`);
  await attempt('right again', 'Last try');
  expect(subjects()).toEqual(['Last try', 'Tagged try', 'Pushed try', 'Give the right answer']);
  expect((await home.json('publish', session, '--remote', remote)).errors).toEqual([]);
  expect((await exec('git status --short; git log -1 --format=%s')).output).toBe('Last try\n');
});

test('an empty session leaves no branch, and can still be exported and resumed', async () => {
  const dir = makeProject();
  sh(dir, 'echo mine > uncommitted.txt');
  const { session, branch, stop } = await home.start(dir);
  expect(await stop()).toMatchObject({ commits: [], warnings: [] });
  const exported = await home.cli(['export', session, '--to', join(tempDir(), 'out'), '--include-uncommitted']);
  expect(exported).toMatchObject({ exitCode: 0 });
  expect(sh(dir, 'git gc -q --prune=now; git branch --list "sandporch/*"')).toBe('');

  await home.json('resume', session);
  await home.json('exec', session, '--', 'echo two > b.txt');
  expect(await stop()).toMatchObject({ files: ['b.txt'], warnings: [] });
  expect(sh(dir, `git ls-tree --name-only ${branch}`)).toBe('a.txt\nb.txt\nuncommitted.txt');
});
