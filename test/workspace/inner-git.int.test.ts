import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openWorkspace } from '../../companion/workspace';
import type { Workspace } from '../../companion/workspace/types';
import { afterThisTest, sh, tempDir, TEST_ENV } from '../support/folders';
import { attach, begin, create, fingerprint, paths, projectFrom, signal } from './support';

const REPO = 'git init -q -b main . && echo one > a.txt && git add . && git commit -qm first';
const EVERY_OBJECT = 'git cat-file --batch-all-objects --batch | cat -v';
const gapsOf = async (workspace: Workspace) => (await workspace.findGaps()).map(({ message }) => message);

describe('the history in a copy', () => {
  const PRIVATE = `${REPO} && git tag -a v1 -m v1
    git switch -qc other && echo private-branch > b && git add b && git commit -qm private-commit && git tag -a v2 -m private-tag
    git switch -q main && git switch -qc work && echo two > a.txt && git commit -qam second
    git switch -q main && echo private-main > c && git add c && git commit -qm private-main && git switch -q work
    echo private-amended > a.txt && git commit -qam private-reflog && git reset -q --hard HEAD~
    echo private-stash > a.txt && git stash -q && git notes add -m private-note
    echo private-staged > a.txt && git add a.txt && echo three > a.txt`;

  test.each(['loose', 'packed'])('has nothing that the start does not reach, when objects are %s', async (kept) => {
    const dir = projectFrom(`${PRIVATE}; ${kept === 'packed' ? 'git repack -adqb' : ':'}`);
    const before = fingerprint(dir);
    const { workspace, storageDir, run, commit, checkout } = await begin(dir);
    const { head } = await commit('echo four > a.txt');
    const look = `git fsck --no-dangling; git describe --abbrev=0; git log --all --topo-order --format=%s; git log -1 --format=%s main`;
    const seen = 'v1\nWork\nUncommitted work from before the session\nsecond\nfirst\nfirst';
    for (const copy of [workspace.copyDir, await checkout(head)]) {
      expect(sh(copy, look)).toBe(seen);
      expect(sh(copy, EVERY_OBJECT)).not.toContain('private');
    }
    await workspace.release();
    const reopened = await openWorkspace(storageDir, TEST_ENV);
    afterThisTest(() => reopened.release());
    await reopened.prepare(signal);
    await attach(reopened);
    expect(run(look)).toBe(seen);
    expect(run(EVERY_OBJECT)).not.toContain('private');
    expect(fingerprint(dir)).toBe(before);
  });

  test('is packed once, and what the user has since dropped does not come back from the cache', async () => {
    const commits = `for n in $(seq 210); do printf 'commit refs/heads/main\\ncommitter t <t@t> 1 +0000\\ndata 1\\nx\\n'; done`;
    const dir = projectFrom(`git init -q -b main . && (${commits}) | git fast-import --quiet
      echo private > a.txt && git add . && git commit -qm last`);
    const cacheDir = tempDir();
    const start = async () => {
      const { copyDir, objectDirs } = (await create(dir, { cacheDir })).workspace;
      const packs = join(objectDirs[0]!, 'pack');
      return { copyDir, files: readdirSync(packs).map((name) => statSync(join(packs, name)).ino) };
    };
    const first = await start();
    sh(dir, 'git branch -qD sandporch/work');
    expect((await start()).files).toEqual(first.files);
    sh(dir, 'git branch -qD sandporch/work; echo public > a.txt; git commit -qa --amend -m last');
    const amended = await start();
    expect(amended.files.filter((file) => first.files.includes(file))).toHaveLength(2);
    expect(sh(amended.copyDir, 'git fsck --no-dangling; git rev-list --count HEAD')).toBe('211');
    expect(sh(amended.copyDir, EVERY_OBJECT)).not.toContain('private');
  });

  test('grows when a shallow clone is deepened', async () => {
    const dir = projectFrom(`git init -q ../origin; (cd ../origin; ${REPO}; git commit -q --allow-empty -m second)
      git clone -q --depth 1 "file://$PWD/../origin" .`);
    const cacheDir = tempDir();
    await create(dir, { cacheDir });
    sh(dir, 'git fetch -q --unshallow');
    const { workspace } = await create(dir, { cacheDir, branch: 'sandporch/later' });
    expect(sh(workspace.copyDir, 'git log --format=%s')).toBe('second\nfirst');
  });
});

describe('a partial clone', () => {
  const clone = (filter: string) =>
    projectFrom(`mkdir ../origin; (cd ../origin; ${REPO}; git config uploadpack.allowFilter true
      echo two >> a.txt; git commit -qam second; git switch -qc other; echo private > b; git add b; git commit -qm b; git switch -q main)
      git clone -q --filter=${filter} "file://$PWD/../origin" .`);
  const READ = 'git log -p >/dev/null; git blame -s a.txt | wc -l; git show HEAD~:a.txt';

  test.each(['blob:none', 'tree:0'])('by %s has its whole history, and stays partial for the user', async (filter) => {
    const dir = clone(filter);
    const objects = () => sh(dir, 'find .git/objects -type f | sort; cat .git/config');
    const before = objects();
    const { workspace } = await create(dir);
    expect(sh(workspace.copyDir, READ)).toBe('2\none');
    expect(sh(workspace.copyDir, EVERY_OBJECT)).not.toContain('private');
    expect(await gapsOf(workspace)).toEqual([]);
    expect(objects()).toBe(before);
  });

  test('whose remote cannot be reached is told so, with advice that works', async () => {
    const dir = clone('blob:none');
    const cacheDir = tempDir();
    sh(dir, 'mv ../origin ../away');
    const { workspace } = await create(dir, { cacheDir });
    expect(sh(workspace.copyDir, 'git log --format=%s; git status --short')).toBe('second\nfirst');
    const [, advice] = (await gapsOf(workspace))[0]!.split('To get them: ');
    sh(dir, `mv ../away ../origin; ${advice} -q; mv ../origin ../away`);
    const later = (await create(dir, { cacheDir, branch: 'sandporch/later' })).workspace;
    expect(sh(later.copyDir, READ)).toBe('2\none');
    expect(await gapsOf(later)).toEqual([]);
  });
});

describe('submodules', () => {
  const NESTED = `export GIT_ALLOW_PROTOCOL=file
    mkdir ../deep ../lib; (cd ../deep; ${REPO})
    (cd ../lib; ${REPO}; git submodule -q add ../deep; git commit -qm deep; git tag -a lib-1 -m lib-1)
    ${REPO}; git submodule -q add --name 'the "lib"' ../lib 'vendor/my lib'; git commit -qm lib
    git submodule -q update --init --recursive
    (cd 'vendor/my lib'; echo private > a.txt; git stash -q; git remote set-url origin https://me:private@example.com/lib)`;
  const LOOK = `git submodule update --init --recursive 2>&1; git submodule status --recursive | cut -c1-41; git status --short
    cd 'vendor/my lib'; git describe; git log --format=%s; git rev-parse --show-prefix; git -C deep rev-parse HEAD`;

  test('answer for themselves and need no update, in the copy and in a clean checkout', async () => {
    const dir = projectFrom(NESTED);
    const expected = sh(dir, LOOK);
    const before = fingerprint(dir);
    const { workspace, commit, checkout } = await begin(dir);
    sh(dir, 'rm -rf ../lib ../deep');
    const { head, heldBack } = await commit('touch work; git rm -q --cached a.txt; git reset -q');
    expect(heldBack).toEqual([]);
    for (const copy of [workspace.copyDir, await checkout(head)]) {
      expect(sh(copy, LOOK).replace(/\n.* work$/m, '')).toBe(expected);
      expect(sh(copy, `cd 'vendor/my lib'; ${EVERY_OBJECT}; git config -l`)).not.toContain('private');
    }
    expect(fingerprint(dir)).toBe(before);
  });

  test('that are changed or at another commit look as they do for the user', async () => {
    const dir = projectFrom(
      `${NESTED}; cd 'vendor/my lib'; git checkout -q HEAD~ 2>/dev/null; rm -r deep; echo edit >> a.txt`,
    );
    const look = `git status --short; git -C 'vendor/my lib' diff; git submodule status | cut -c1-41`;
    const { run } = await begin(dir);
    expect(run(look)).toBe(sh(dir, look));
    expect(run(`git submodule -q update --force; git -C 'vendor/my lib' log -1 --format=%s`)).toBe('deep');
  });

  test('that are not checked out are named at the start', async () => {
    const dir = projectFrom(`${NESTED}; git submodule -q deinit -f --all`);
    expect(await gapsOf((await create(dir)).workspace)).toEqual([
      expect.stringMatching(/vendor\/my lib.*update --init/),
    ]);
  });
});

describe('a conflict', () => {
  const SIDES = `echo b > b && ${REPO} && git switch -qc side && echo theirs > a.txt && echo kept > b && git commit -qam side
    git switch -q main && echo ours > a.txt && git rm -q b && git commit -qam main`;
  const LOOK = 'git status --short; git show :1:a.txt :2:a.txt :3:a.txt; git rev-parse -q --verify MERGE_HEAD || :';

  test.each([
    'git merge side',
    'git cherry-pick side',
    'git rebase side',
    'git switch -q side; git reset -q HEAD~; git stash -q; git switch -q main; git stash pop',
  ])('after %s shows as it does for the user, until the session commits', async (command) => {
    const dir = projectFrom(`${SIDES}; ${command} >/dev/null 2>&1 || :`);
    const [expected, before] = [sh(dir, LOOK), fingerprint(dir)];
    expect(expected).toContain('UU a.txt');
    const { workspace, run, commit, checkout } = await begin(dir);
    expect(run(LOOK)).toBe(expected);
    expect(sh(await checkout(workspace.startCommit), LOOK)).toBe(expected);
    expect(await gapsOf(workspace)).toEqual([expect.stringContaining('conflicts in a.txt, b')]);

    const { head, files } = await commit('git checkout -q --theirs a.txt');
    expect(paths(files)).toEqual(['a.txt']);
    for (const copy of [workspace.copyDir, await checkout(head)])
      expect(sh(copy, 'git status --short; git rev-parse -q --verify MERGE_HEAD || :')).toBe('');
    expect(fingerprint(dir)).toBe(before);
  });
});
