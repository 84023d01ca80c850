// Merging the base branch into a session.
import { expect, test } from 'vitest';
import type { Workspace } from '../../companion/workspace/types';
import { sh, TEST_ENV } from '../support/folders';
import { begin, BRANCH, fingerprint, paths, projectFrom, signal } from './support';

const COMMIT = 'git add -Af && git commit -qm more';
const project = (script = ':') =>
  projectFrom(`git init -q -b main . && seq 20 > a && seq 101 120 > b && ${script} && ${COMMIT}`);
const tipOf = (workspace: Workspace, from?: string) => workspace.findBaseTip({ from, env: TEST_ENV, signal });
const update = async (workspace: Workspace) => workspace.mergeBase(await tipOf(workspace));

test("a clean merge follows renames, and none of the base's changes count as work", async () => {
  const dir = project();
  const { workspace, commit, run, git, diff, apply } = await begin(dir);
  const { head } = await commit('sed -i 1s/.*/mine/ a; mv b b2');
  sh(dir, `mv a a2; sed -i '$s/.*/theirs/' a2 b; echo X=1 > .env; ${COMMIT}`);
  const before = fingerprint(dir);
  const merged = await update(workspace);
  expect([merged.conflicts, paths(merged.files), merged.heldBack]).toEqual([[], ['a2', 'b', 'b2'], []]);
  expect(git(`rev-parse ${BRANCH}^1 ${BRANCH}^2`)).toBe(`${head}\n${git('rev-parse main')}`);
  expect(workspace.base).toBe(git('rev-parse main'));
  expect(run('head -1 a2; tail -qn1 a2 b2; git status -s; git diff --name-only main...')).toBe(
    'mine\ntheirs\ntheirs\na2\nb2',
  );
  expect(await diff()).not.toMatch(/^\+.*(theirs|X=1)/m);
  expect((await update(workspace)).isMerged).toBe(false);
  expect(paths((await commit('echo Y=2 >> .env; touch c')).files)).toEqual(['.env', 'a2', 'b', 'b2', 'c']);
  expect(fingerprint(dir)).toBe(before);
  expect((await apply()).conflicts).toEqual([]);
});

test('every kind of conflict lasts until its markers are gone, and the next commit is the merge', async () => {
  const dir = project(`printf '\\0a' > bin; seq 201 220 > gone; printf 'Title\\n=======\\n' >> a`);
  const { workspace, commit, step, run, git } = await begin(dir);
  const { head } = await commit(`sed -i 1s/.*/mine/ a b; printf '\\0b' > bin; rm gone; mkdir x; touch x/y`);
  sh(dir, `sed -i 1s/.*/theirs/ a gone; rm b; printf '\\0c' > bin; echo x > x; echo new > new; ${COMMIT}`);
  expect((await update(workspace)).conflicts).toEqual(['a', 'b', 'bin', 'gone', 'x']);
  expect(git(`rev-parse ${BRANCH}`)).toBe(head);
  expect(run('git show MERGE_HEAD:x; git diff --name-only; cat new')).toBe('x\na\nnew');
  await step(`sed -i -e '/^[<>]/d' a; rm b.conflict bin.conflict gone.conflict`);
  expect(await workspace.unresolvedConflicts()).toEqual(['a', 'x']);
  const done = await commit(`sed -i 2d a; rm x.conflict gone`);
  expect([done.unresolved, paths(done.files)]).toEqual([[], ['a', 'b', 'bin', 'gone', 'x', 'x/y']]);
  expect(git(`log -1 --format='%s %P' ${BRANCH}`)).toBe(`Merge main into ${BRANCH} ${head} ${git('rev-parse main')}`);
  expect(run('git status -s; ls .git | grep MERGE || :')).toBe('');
});

test("the user's own merge on the branch resolves an unfinished one", async () => {
  const dir = project();
  const { workspace, commit, run } = await begin(dir);
  await commit('sed -i 1s/.*/mine/ a');
  sh(dir, `sed -i 1s/.*/theirs/ a b; ${COMMIT}`);
  await update(workspace);
  sh(dir, `git checkout -q ${BRANCH}; git merge -q -X ours --no-edit main; git checkout -q main`);
  await workspace.followBranch();
  expect(run('head -qn1 a b')).toBe('mine\ntheirs');
  expect(await commit()).toMatchObject({ unresolved: [], files: [{ path: 'a' }], commits: { length: 2 } });
});

test('uncommitted and applied work that the user has since committed and edited is no conflict', async () => {
  const dir = project('touch c');
  sh(dir, 'sed -i 1s/.*/draft/ a; echo still >> c');
  const { workspace, commit, run, apply } = await begin(dir);
  await commit('sed -i 1s/.*/first/ b');
  await apply();
  await commit('sed -i 1s/.*/second/ b');
  sh(dir, 'sed -i 1s/.*/final/ a; git commit -qm final a b');
  const merged = await update(workspace);
  expect([merged.conflicts, paths(merged.files)]).toEqual([[], ['b']]);
  expect(run('head -qn1 a b c')).toBe('final\nsecond\nstill');
});

test("the remote's commits are fetched without moving a ref, and a session with no work fast-forwards", async () => {
  const remote = project();
  const dir = projectFrom(`git clone -q ${remote} .`);
  const { workspace, git } = await begin(dir);
  sh(remote, `touch c; ${COMMIT}`);
  const before = fingerprint(dir);
  expect(await update(workspace)).toMatchObject({ commits: [], files: [], changed: [{ path: 'c' }] });
  expect(git(`rev-parse ${BRANCH}`)).toBe(sh(remote, 'git rev-parse main'));
  expect(fingerprint(dir)).toBe(before);
  sh(dir, `touch d; ${COMMIT}`);
  expect(await tipOf(workspace)).toMatchObject({ name: 'main', note: expect.stringContaining('diverged') });
  sh(remote, 'rm -rf .git');
  expect((await tipOf(workspace, 'origin/main')).note).toContain('could not be fetched');
});

test.each([
  ['its commits', `git commit -qam feature`],
  ['uncommitted work', ':'],
])('a branch that the session started on keeps %s, and they can conflict', async (_kind, save) => {
  const dir = project(`seq 201 220 > c`);
  sh(dir, `git branch feature; sed -i 1s/.*/theirs/ a; mv b b2; ${COMMIT}; git checkout -q feature`);
  sh(dir, `sed -i 1s/.*/feature/ a b; sed -i 9s/.*/kept/ a; ${save}`);
  const { workspace, commit, run } = await begin(dir);
  await commit('echo work >> c');
  expect((await workspace.mergeBase(await tipOf(workspace, 'main'))).conflicts).toEqual(['a']);
  expect(run('grep -h "[a-z]" a b2')).toBe('<<<<<<< yours\nfeature\ntheirs\n>>>>>>> main\nkept\nfeature');
  expect(paths((await commit(`sed -i '/^[<=>]/d' a`)).files)).toEqual(['a', 'c']);
});
