import { expect, test } from 'vitest';
import { openWorkspace } from '../../companion/workspace';
import { afterThisTest, sh, TEST_ENV } from '../support/folders';
import { attach, begin, paths, projectFrom } from './support';

const project = (mark: string, more = ':') =>
  projectFrom(`git init -q -b main && printf 'password=\\na\\nb\\nc\\nport=1\\n' > app.ini && git add . && git commit -qm first
    ${more} && git update-index ${mark} app.ini && sed -i 's/^password=/&only-here/' app.ini`);

test.each([
  ['--skip-worktree', ':'],
  ['--assume-unchanged', ':'],
  ['--skip-worktree', 'echo staged >> app.ini && git add app.ini'],
])('an edit hidden by %s after `%s` is in no commit, and stays in the applied file', async (mark, more) => {
  const dir = project(mark, more);
  const { run, commit, git, apply } = await begin(dir);
  expect(run('sed -i s/port=1/port=2/ app.ini; cp app.ini copy.ini; git status --short')).toBe(
    ' M app.ini\n?? copy.ini',
  );
  expect(paths((await commit()).files)).toEqual(['app.ini', 'copy.ini']);
  expect(git('log --all -p')).not.toContain('only-here');
  await apply();
  expect(sh(dir, 'grep = app.ini')).toBe('password=only-here\nport=2');
});

test('`include` lets the edit into the copy, where a change to it is held back and can be rewound', async () => {
  const { workspace, run, commit, git } = await begin(project('--skip-worktree'), { include: ['app.ini'] });
  expect(paths((await commit('sed -i s/port=1/port=2/ app.ini; touch new')).heldBack)).toEqual(['app.ini']);
  expect(git('log --all -p')).not.toContain('only-here');
  await workspace.restore(workspace.startCommit);
  expect(run('grep = app.ini')).toBe('password=only-here\nport=1');
});

test('a session of the first release, whose copy has the edit, holds the file back', async () => {
  const dir = project('--skip-worktree');
  const { workspace: first, storageDir } = await begin(dir, { include: ['app.ini'] });
  await first.release();
  sh(storageDir, `sed -i 's/"localEdits":[^]]*],//' origin.json && cp ${dir}/.git/index index`);
  const workspace = await openWorkspace(storageDir, TEST_ENV);
  afterThisTest(() => workspace.release());
  const { commit } = await attach(workspace);
  expect(await commit('echo more >> app.ini')).toMatchObject({ files: [], heldBack: [{ path: 'app.ini' }] });
});
