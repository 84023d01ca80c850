// What counts as the session's work once the user has moved its branch.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openWorkspace } from '../../companion/workspace';
import { afterThisTest, makeProject, sh, TEST_ENV } from '../support/folders';
import { begin, BRANCH, paths } from './support';

const LINES = 'top\n-\n-\n-\nbottom\n';
const LATER = 'echo x > from-main; sed -i s/bottom/main/ f; git add -A; git commit -qm later';
const REBASE = `git rebase -q main ${BRANCH}`;
const ON_BRANCH = `git checkout -q ${BRANCH}`;
const MINE = 'touch mine; git add -A';

test.each([
  { name: 'a rebase', move: `${LATER}; ${REBASE}` },
  { name: 'a merge of main', move: `${LATER}; ${ON_BRANCH}; git merge -q main` },
  { name: 'a rebase on another branch', move: `git checkout -qb other; ${LATER}; git rebase -q other ${BRANCH}` },
  { name: 'a rebase on what main has since lost', move: `${LATER}; ${REBASE}; git branch -f main main^` },
  {
    name: 'a squash with a new message, and a backup',
    move: `${LATER}; ${REBASE}; git reset -q --soft main; git commit -qm All; git branch backup`,
  },
  { name: 'a rebase and a commit', move: `${LATER}; ${REBASE}; ${MINE}; git commit -qm mine`, more: ['mine'] },
  {
    name: 'an amendment',
    move: `${ON_BRANCH}; ${MINE}; git commit -q --amend -m Better; git tag kept`,
    more: ['mine'],
  },
  {
    name: 'a commit that a topic builds on',
    move: `${ON_BRANCH}; ${MINE}; git commit -qm mine; git checkout -qb topic; ${LATER}`,
    more: ['mine'],
  },
])('after $name, only the work is shown and applied', async ({ move, more = [] }) => {
  const dir = makeProject({ f: LINES });
  const { workspace, commit, apply, diff } = await begin(dir);
  await commit('sed -i s/top/agent/ f');
  const start = sh(dir, 'git rev-parse HEAD');
  sh(dir, `${move}; git checkout -q ${start}`);
  const followed = await workspace.followBranch();
  expect(paths(followed!.files)).toEqual(['f', ...more]);
  expect(await diff()).not.toMatch(/^\+main|from-main/m);
  await commit('touch next');
  expect((await apply()).files).toEqual(['f', ...more, 'next']);
  expect(sh(dir, 'echo $(cat f)')).toBe('agent - - - bottom');
});

test.each([REBASE, `${ON_BRANCH}; git merge -q main`])(
  'work that was uncommitted is not the session’s after: %s',
  async (move) => {
    const dir = makeProject({ f: LINES });
    sh(dir, 'touch uncommitted');
    const { workspace, commit, apply } = await begin(dir);
    await commit('touch work');
    sh(dir, `rm uncommitted; ${LATER}; ${move}; git checkout -q main`);
    expect(paths((await workspace.followBranch())!.files)).toEqual(['work']);
    expect((await apply()).files).toEqual(['work']);
  },
);

test.each([
  `${LATER}; ${REBASE}; git checkout -q main; git merge -q ${BRANCH}`,
  `git merge -q ${BRANCH}; ${LATER}; ${REBASE}; git checkout -q main`,
])('work that main has merged is still shown, and is not applied twice: %s', async (move) => {
  const dir = makeProject({ f: LINES });
  const { workspace, commit, apply } = await begin(dir);
  await commit('sed -i s/top/agent/ f; touch junk');
  sh(dir, `${move}; rm junk`);
  const { files, commits, head } = (await workspace.followBranch())!;
  expect([paths(files), commits]).toEqual([['f', 'junk'], [head]]);
  expect((await apply()).files).toEqual([]);
});

test('an apply from before a rebase counts, and can be undone after it', async () => {
  const dir = makeProject({ f: LINES });
  const { workspace, commit, apply, undo } = await begin(dir);
  await commit('sed -i s/top/agent/ f; touch junk');
  await apply();
  sh(dir, `rm junk; git stash -q; ${LATER}; ${REBASE}; git checkout -q main; git stash pop -q`);
  await workspace.followBranch();
  expect((await apply()).files).toEqual([]);
  await undo();
  expect(sh(dir, 'git status --porcelain')).toBe('');
  expect((await apply()).files).toEqual(['f', 'junk']);
});

test('a session that followed a rebase and recorded no base gets one', async () => {
  const dir = makeProject({ f: LINES });
  const { workspace, storageDir, commit } = await begin(dir);
  await commit('touch work');
  sh(dir, `${LATER}; ${REBASE}; git checkout -q main`);
  await workspace.followBranch();
  await commit('touch next');
  await workspace.release();
  const file = join(storageDir, 'progress.json');
  writeFileSync(
    file,
    JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), base: undefined, applied: workspace.startCommit }),
  );
  const reopened = await openWorkspace(storageDir, TEST_ENV);
  afterThisTest(() => reopened.release());
  expect(paths((await reopened.followBranch())!.files)).toEqual(['next', 'work']);
  expect(await reopened.followBranch()).toBeUndefined();
});
