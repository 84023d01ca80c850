import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { openWorkspace } from '../../companion/workspace';
import { afterThisTest, sh, TEST_ENV } from '../support/folders';
import { attach, begin, BRANCH, paths, projectFrom } from './support';

const PROJECT = 'git init -q -b main && mkdir src && echo 1 | tee a src/b > c && git add . && git commit -qm first';
const PRUNE = 'git reflog expire --expire=now --all && git gc -q --prune=now';
const SOUND = 'git fsck --strict --no-dangling 2>&1 && git log --all >/dev/null && git clone -q --mirror . ../clone';

async function reopen(storageDir: string) {
  const told: string[] = [];
  const workspace = await openWorkspace(storageDir, TEST_ENV, { onRepair: (text) => told.push(text) });
  afterThisTest(() => workspace.release());
  return { told, ...(await attach(workspace)) };
}

describe('after the user deletes the branch and prunes', () => {
  test('the next commit brings back all of its history, with their uncommitted work and their own commit', async () => {
    const dir = projectFrom(`${PROJECT} && echo mine > new`);
    const { workspace, commit } = await begin(dir);
    await commit('echo 2 > a');
    sh(
      dir,
      `git worktree add -q ../tree ${BRANCH}; cd ../tree; echo 3 > c; git commit -qam Theirs; git worktree remove .`,
    );
    await workspace.followBranch();
    sh(dir, `git branch -qD ${BRANCH} && ${PRUNE}`);
    expect((await commit('echo 4 > d')).commits).toHaveLength(3);
    expect(sh(dir, `${SOUND} && git show ${BRANCH}:{new,a,c,d} | xargs`)).toBe('mine 2 3 4');
  });

  test.each(['open', 'reopened'])(
    'an %s session whose start went too puts its files on what is left',
    async (state) => {
      const dir = projectFrom(`${PROJECT} && git switch -qc topic && echo topic > src/b && git commit -qam topic`);
      const first = await begin(dir);
      await first.commit('echo 2 > a; rm c');
      sh(dir, `git switch -q main && git branch -qD topic ${BRANCH} && ${PRUNE}`);
      if (state === 'reopened') await first.workspace.release();
      const { commit, workspace } = state === 'open' ? first : await reopen(first.storageDir);
      expect(paths((await commit('echo 3 > d')).files)).toEqual(['a', 'c', 'd', 'src/b']);
      expect(sh(dir, `${SOUND} && git show ${BRANCH}:{a,d,src/b} | xargs`)).toBe('2 3 topic');
      expect(workspace.uncommittedCommit).toBeDefined();
    },
  );
});

test("a plain folder's repository that a power cut has emptied is made again around its objects", async () => {
  const { workspace, commit, storageDir } = await begin(projectFrom('echo 1 > a'));
  await commit('echo 2 > a');
  await workspace.release();
  sh(join(storageDir, 'repository.git'), `: > HEAD; : > config; : > refs/heads/${BRANCH}`);
  expect((await (await reopen(storageDir)).commit('echo 3 > b')).commits).toHaveLength(2);
});

test('a branch that the first release wrote on a missing parent is mended', async () => {
  const dir = projectFrom(PROJECT);
  const { workspace, commit, storageDir } = await begin(dir);
  const { head } = await commit('echo 2 > a');
  await commit('echo 3 > a');
  await workspace.release();
  sh(dir, `rm -f .git/objects/${head.slice(0, 2)}/${head.slice(2)}; ! git fsck 2>/dev/null`);
  await reopen(storageDir);
  expect(sh(dir, SOUND)).toBe('');
});

test('a blank ref and an old lock do not block the branch, and a rebase of it does', async () => {
  const dir = projectFrom(PROJECT);
  const { commit } = await begin(dir);
  await commit('echo 2 > a');
  sh(dir, `: > .git/refs/heads/${BRANCH}; touch -d '1 hour ago' .git/refs/heads/${BRANCH}.lock`);
  expect((await commit('echo 3 > a')).commits).toHaveLength(2);
  sh(dir, `git rebase -q --exec false main ${BRANCH} 2>/dev/null || :`);
  await expect(commit('echo 4 > a')).rejects.toThrow('being rebased');
});

describe('a rewind that is cut short is undone', () => {
  test.each(['at once', 'by the next guest'])('%s', async (when) => {
    const { workspace, guest, step, run, storageDir } = await begin(projectFrom(PROJECT));
    await step('echo 2 | tee a src/b > d; rm c');
    const request = guest.request.bind(guest);
    let isCut = false;
    guest.request = (async (method: string, ...rest: [any, any]) => {
      if (isCut && when !== 'at once') throw new Error('gone');
      if (isCut || method !== 'changes.write') return request(method as never, ...rest);
      isCut = true;
      run('rm d; echo 1 | tee a > c; echo half > src/.sandporch-0123456789ab; echo meanwhile > e');
      throw new Error('cut');
    }) as never;
    await expect(workspace.restore(workspace.startCommit)).rejects.toThrow('cut');
    const after = when === 'at once' ? workspace : (await reopen(storageDir)).workspace;
    expect(run('cat a src/b d e | xargs; ls -A . src | xargs')).toBe('2 2 2 meanwhile\n.: .git a d e src src: b');
    expect((await after.checkpoint({ full: true }))?.changed).toEqual([{ path: 'e', status: 'added' }]);
  });
});

test.each([
  ['a kill', 0, '2 1 new'],
  ['a restart of the machine', 1, '2 2 2 new'],
])('after %s, what is damage is put back and what is work is kept', async (_name, hasRestarted, expected) => {
  const { workspace, step, run, storageDir } = await begin(projectFrom(PROJECT));
  await step('echo 2 | tee a src/b > d');
  await workspace.release();
  run(': > a; echo 1 > src/b; rm d; echo new > c');
  const file = join(storageDir, 'progress.json');
  if (hasRestarted) writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), watchedAt: 1 }));
  expect((await reopen(storageDir)).told).toEqual([expect.stringContaining('as in the last checkpoint again: a')]);
  expect(run('cat a src/b d c 2>/dev/null | xargs')).toBe(expected);
});

describe('a large file that is held back', () => {
  const megabytes = (dir: string) => Number(sh(dir, 'du -sm --exclude copy . | cut -f1'));

  test('costs only what changed, and is still printed and rewound', async () => {
    const { workspace, step, run, storageDir, commit } = await begin(projectFrom(PROJECT));
    await step('head -c 12000000 /dev/urandom > data.db');
    const [first, sum] = [workspace.snapshot, run('sha1sum data.db')];
    for (let count = 0; count < 4; count++) expect(await step('echo x >> data.db')).toEqual(['modified data.db']);
    expect(megabytes(storageDir)).toBeLessThan(16);
    expect(paths((await commit()).heldBack)).toEqual(['data.db']);
    expect((await buffer((await workspace.readFile(workspace.snapshot, 'data.db'))!)).length).toBe(12_000_008);
    await workspace.restore(first);
    expect(run('sha1sum data.db')).toBe(sum);
  });

  test('that is written anew each time keeps its latest versions, and a rewind past them leaves it', async () => {
    const { workspace, step, run, storageDir } = await begin(projectFrom(PROJECT));
    await step('head -c 25000000 /dev/urandom > data.db; echo 2 > a');
    const first = workspace.snapshot;
    for (let count = 0; count < 5; count++) await step('head -c 25000000 /dev/urandom > data.db; echo 3 > a');
    expect(megabytes(storageDir)).toBeLessThan(100);
    const sum = run('sha1sum data.db');
    expect([await workspace.restore(first), run('cat a; sha1sum data.db')]).toEqual([['data.db'], `2\n${sum}`]);
  });
});

test('a step that writes many files is stored as one pack, and can be committed', async () => {
  const { commit, storageDir } = await begin(projectFrom(PROJECT));
  expect((await commit('for n in $(seq 200); do echo $n > src/$n; done')).files).toHaveLength(200);
  expect(Number(sh(storageDir, 'find objects -type f | wc -l'))).toBeLessThan(10);
});
