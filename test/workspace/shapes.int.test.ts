import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { diagnoseGit, findProject, openWorkspace, takenBranches } from '../../companion/workspace';
import cases from '../cases/repositories.json';
import { makeProject, sh, tempDir, TEST_ENV } from '../support/folders';
import { attach, begin, BRANCH, create, fingerprint, paths, projectFrom, signal } from './support';

const FIRST = 'echo one > a.txt && git add . && git commit -qm first';
const REPO = `git init -q -b main . && ${FIRST}`;
const ORIGIN = `git init -q ../origin && (cd ../origin && mkdir in out && echo i > in/i && echo o > out/o && ${FIRST} && git config uploadpack.allowFilter true)`;
const HAS_LOG = 'git log --oneline | grep -q first';
const shapes = [
  ...cases,
  { name: 'an empty folder', setup: ':', sees: 'git log >/dev/null' },
  { name: 'an empty repository', setup: 'git init -q .', sees: 'git log >/dev/null' },
  { name: 'SHA-256 objects', setup: `git init -q --object-format=sha256 . && ${FIRST} && echo n > n`, sees: HAS_LOG },
  { name: 'a separate git folder', setup: `git init -q --separate-git-dir ../elsewhere . && ${FIRST}`, sees: HAS_LOG },
  { name: 'borrowed objects', setup: `${ORIGIN} && git clone -q --shared ../origin .`, sees: HAS_LOG },
  {
    name: 'a worktree of a bare repository',
    setup: `${ORIGIN} && git clone -q --bare ../origin ../bare && git -C ../bare worktree add -q ../project`,
    sees: HAS_LOG,
  },
  {
    name: 'a sparse, partial clone',
    setup: `${ORIGIN} && git clone -q --filter=blob:none --sparse "file://$PWD/../origin" . && git sparse-checkout set --sparse-index in && echo two >> in/i`,
    sees: 'test -f in/i && ! test -e out',
  },
  {
    name: 'a split index',
    setup: `${REPO} && git config core.splitIndex true && git update-index --split-index`,
    sees: HAS_LOG,
  },
  { name: 'an orphan branch', setup: `${REPO} && git checkout -q --orphan fresh`, sees: 'test -f a.txt' },
  {
    name: 'deleted, renamed and intended files',
    setup: `echo b > b && echo c > c && ${REPO} && rm b && git mv c 'd e' && echo n > n && git add -N n`,
    sees: "! test -e b && test -f 'd e' && test -f n",
  },
  {
    name: 'a file that is tracked and ignored',
    setup: `mkdir dist && echo k > dist/kept && ${REPO} && echo dist > .gitignore && echo x > dist/built`,
    sees: 'test -f dist/kept && ! test -e dist/built',
  },
  {
    name: 'an untracked repository inside',
    setup: `${REPO} && git init -q inner && (cd inner && ${FIRST})`,
    sees: 'test -f inner/a.txt && ! test -e inner/.git',
  },
  {
    name: 'a submodule that is not checked out',
    setup: `${REPO} && git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib && git commit -qm lib && mkdir lib`,
    sees: 'test -d lib',
  },
  {
    name: 'odd names',
    setup: `touch -- -rf 'é "x"' $'new\\nline' $'latin\\xe9' ':(glob)*' && ln -s nowhere broken && ${REPO} && echo x > $'latin\\xe9'`,
    sees: "test -f $'new\\nline' && grep -q x $'latin\\xe9' && test -L broken",
  },
  {
    name: 'hooks that refuse, and signing with no key',
    setup: `${REPO} && git config commit.gpgSign true && for h in pre-commit reference-transaction post-checkout post-index-change; do printf '#!/bin/sh\\nexit 1' > .git/hooks/$h; chmod +x .git/hooks/$h; done`,
    sees: '! test -e .git/hooks',
  },
  {
    name: 'an index that is locked',
    setup: `${REPO} && echo two >> a.txt && touch .git/index.lock`,
    sees: 'grep -q two a.txt',
  },
];

test.each(shapes)('works on $name, and leaves the user’s side alone', async ({ setup, sees }) => {
  const dir = projectFrom(setup);
  const before = fingerprint(dir);
  const { workspace, run, commit, git, checkout, apply } = await begin(dir);
  run(sees);
  expect(run('git status --porcelain')).toBe('');
  expect(await workspace.checkpoint({ full: true })).toBeUndefined();

  const { head, commits, files, heldBack } = await commit('echo work > work.txt');
  expect({ commits, files, heldBack }).toEqual({
    commits: [head],
    files: [{ path: 'work.txt', status: 'added' }],
    heldBack: [],
  });
  expect(git(`show ${BRANCH}:work.txt`)).toBe('work');
  git('fsck --strict --no-dangling');
  expect(run('git status --porcelain; git rev-parse HEAD')).toBe(head);
  expect(sh(await checkout(head), `${sees}; git status --porcelain; cat work.txt`)).toBe('work');
  await workspace.release();
  expect(fingerprint(dir)).toBe(before);
  expect(await apply()).toEqual({ files: ['work.txt'], conflicts: [], warnings: [] });
});

describe('the start', () => {
  test('makes uncommitted work a commit of its own', async () => {
    const dir = projectFrom(`${REPO} && echo two >> a.txt && echo n > n.txt`);
    const { workspace, git } = await begin(dir);
    expect(workspace).toMatchObject({
      uncommittedCommit: workspace.startCommit,
      baseBranch: 'main',
      isOwnStorage: false,
    });
    expect(git(`diff --name-only main ${BRANCH}`)).toBe('a.txt\nn.txt');
    expect(await workspace.commit('Nothing')).toEqual({
      head: workspace.startCommit,
      commits: [],
      files: [],
      heldBack: [],
      unresolved: [],
    });
  });

  test('from a subfolder takes the whole repository, unless that ignores the folder', async () => {
    const dir = makeProject({ 'a.txt': '', 'app/b.txt': '', '.gitignore': 'own\n', 'own/c.txt': '' });
    const { workspace, run } = await begin(join(dir, 'app'));
    expect(run('ls a.txt app')).toContain('b.txt');
    expect(workspace.uncommittedCommit).toBeUndefined();
    expect(await findProject(join(dir, 'own'), TEST_ENV)).toMatchObject({
      root: join(dir, 'own'),
      isRepository: false,
    });
  });

  test('copies nested dependencies with their links and times, and no other ignored file unless named', async () => {
    const dir =
      projectFrom(`mkdir -p pkg && touch pkg/p && printf 'node_modules\\n.env\\nbuild\\n' > .gitignore && ${REPO}
      mkdir -p node_modules/.pnpm/x pkg/node_modules build env/bin && echo x > node_modules/.pnpm/x/i.js && touch -d 2020-01-01 node_modules/.pnpm/x/i.js
      ln -s ../../node_modules/.pnpm/x pkg/node_modules/x && touch .env build/a build/named env/pyvenv.cfg env/bin/python && echo '*' > env/.gitignore`);
    const { run, checkout, workspace } = await begin(dir, { include: ['build/named'] });
    const probe =
      'cat pkg/node_modules/x/i.js; date -r pkg/node_modules/x/i.js +%Y; ls build env/bin/python; ! test -e .env';
    expect(run(probe)).toBe('x\n2020\nenv/bin/python\n\nbuild:\nnamed');
    expect(sh(await checkout(workspace.startCommit), probe)).toBe(run(probe));
    expect((await begin(dir, { branch: 'sandporch/bare', copyDependencies: false })).run('ls -d *')).toBe('a.txt\npkg');
  });

  test('keeps a plain folder’s secrets, dependencies and large files out of the first commit', async () => {
    const dir = projectFrom(
      'mkdir node_modules state && touch a.txt .env node_modules/x state/log && truncate -s 11M big && printf ghp_%036d 1 > key',
    );
    const { run, git } = await begin(dir, { hiddenPaths: [join(dir, 'state')] });
    expect(run('ls -A')).toBe('.git\na.txt\nbig\nkey\nnode_modules');
    expect(git(`ls-tree -r --name-only ${BRANCH}`)).toBe('a.txt');
  });

  test('continues the history of a plain folder’s earlier sessions', async () => {
    const dir = tempDir();
    const first = await begin(dir);
    const { head } = await first.commit('echo one > a.txt');
    await first.apply();
    const earlierStorageDirs = [tempDir(), first.storageDir];
    const second = await begin(dir, { earlierStorageDirs });
    expect(second.workspace).toMatchObject({ startCommit: head, uncommittedCommit: undefined });
    sh(dir, 'mv a.txt b.txt');
    const third = await begin(dir, { earlierStorageDirs });
    sh(dir, `rm -r ${first.workspace.gitDir}`);
    expect(third.workspace.uncommittedCommit).toBeDefined();
    expect(third.run('git status --porcelain; git rev-parse HEAD^; git ls-files')).toBe(`${head}\nb.txt`);
    expect((await create(dir, { earlierStorageDirs })).workspace.uncommittedCommit).toBeDefined();
  });

  test('does not read through a link that has replaced a tracked folder', async () => {
    const dir = projectFrom(
      `mkdir sub ../out && touch sub/f && ${REPO} && echo private > ../out/f && rm -r sub && ln -s ../out sub`,
    );
    const { run, git } = await begin(dir);
    expect(run('readlink sub; grep -rl private . || :')).toBe('../out');
    expect(git(`ls-tree -r --name-only ${BRANCH}`)).toBe('a.txt\nsub');
  });

  test('needs no git identity, and is not misled by a hook’s environment', async () => {
    const other = makeProject();
    const env = {
      PATH: TEST_ENV.PATH!,
      HOME: tempDir(),
      GIT_DIR: join(other, '.git'),
      GIT_INDEX_FILE: join(other, '.git/index'),
    };
    const { commit, git } = await begin(makeProject(), { env });
    await commit('echo two > a.txt');
    expect(git(`log -1 --format=%an ${BRANCH}`)).toBe('Sandporch');
    expect(sh(other, 'git branch --list "sandporch/*"')).toBe('');
  });

  test('refuses what cannot work, with the reason', async () => {
    const dir = makeProject();
    await create(dir);
    expect(await takenBranches(await findProject(dir, TEST_ENV), TEST_ENV)).toEqual(new Set([BRANCH]));
    await expect(create(dir)).rejects.toMatchObject({ code: 'conflict' });
    await expect(create(projectFrom(`${REPO} && git branch sandporch`))).rejects.toThrow(/git branch -m/);
    await expect(create(projectFrom('git init -q --bare .'))).rejects.toThrow(/no files checked out/);
    await expect(create(join(dir, 'a.txt'))).rejects.toThrow(/no folder at/);
    await expect(create(dir, { env: { ...TEST_ENV, HOME: dir } })).rejects.toThrow(/more than a project/);
    await expect(create(dir, { env: { PATH: dir } })).rejects.toThrow(/Git is not installed/);
    await expect(create(dir, { branch: 'sandporch/late', signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
    expect(sh(dir, 'git branch --list "*late"')).toBe('');
    await expect(openWorkspace(tempDir(), TEST_ENV)).rejects.toThrow(/no working copy/);
    expect(await diagnoseGit({ PATH: dir })).toMatchObject({ status: 'missing' });
    expect(await diagnoseGit(TEST_ENV)).toMatchObject({ status: 'ok' });
  });
});

describe('line ends and filters', () => {
  test('follow the starting commit, and a file that was committed with CRLF keeps them', async () => {
    const dir = projectFrom(`printf 'a\\r\\n' > dos.txt && printf 'a\\n' > run.bat && ${REPO}
      printf '* text=auto\\n*.bat text eol=crlf\\n' > .gitattributes && git add .gitattributes && git commit -qm attributes && rm run.bat && git checkout -q run.bat`);
    const { step, commit, git, checkout, apply } = await begin(dir);
    expect(await step('touch run.bat dos.txt')).toEqual([]);
    const { head } = await commit(
      "echo '* -text' > .gitattributes; for f in dos.txt run.bat new.txt; do printf 'b\\r\\n' >> $f; done",
    );
    const stored = (path: string) => git(`show ${BRANCH}:${path} | tr '\\r\\n' RN`);
    expect(['dos.txt', 'run.bat', 'new.txt'].map(stored)).toEqual(['aRNbRN', 'aNbN', 'bN']);
    expect(readFileSync(join(await checkout(head), 'run.bat'), 'utf8')).toBe('a\r\nb\r\n');
    await apply();
    expect(readFileSync(join(dir, 'run.bat'), 'utf8')).toBe('a\r\nb\r\n');
  });

  test('run the user’s own filter script, never the sandbox’s version of it', async () => {
    const dir = projectFrom(`git init -q . && echo 'tr a-z n-za-m' > rot.sh && echo '*.enc filter=rot' > .gitattributes
      git config filter.rot.clean 'sh rot.sh' && git config filter.rot.smudge 'sh rot.sh' && printf 'a\\n-\\n-\\n-\\nb\\n' > s.enc && ${FIRST}`);
    const canary = join(tempDir(), 'ran');
    const { commit, git, checkout, apply } = await begin(dir);
    const { head } = await commit(`echo 'touch ${canary}' > rot.sh; sed -i s/a/c/ s.enc`);
    expect(git(`show ${BRANCH}:s.enc`)).toMatch(/^p\n/);
    expect(sh(await checkout(head), 'head -1 s.enc')).toBe('c');
    sh(dir, 'sed -i s/b/d/ s.enc');
    await apply({ files: ['s.enc'] });
    expect(sh(dir, 'cat s.enc')).toBe('c\n-\n-\n-\nd');
    expect(existsSync(canary)).toBe(false);
  });

  test('hold back a file whose required filter fails, unless that is large-file storage', async () => {
    const dir = projectFrom(`printf '*.enc filter=crypt\\n*.bin filter=lfs\\n' > .gitattributes && ${REPO}
      for f in crypt lfs; do git config filter.$f.clean absent-program; git config filter.$f.required true; done`);
    const { files, heldBack } = await (await begin(dir)).commit('echo plain > s.enc; echo data > x.bin');
    expect([paths(files), paths(heldBack)]).toEqual([['x.bin'], ['s.enc']]);
  });
});

describe('the branch', () => {
  test('is one of several, whose sessions work and apply at once', async () => {
    const dir = makeProject({ 'a.txt': '1\n-\n-\n2\n-\n-\n3\n' });
    const sessions = await Promise.all([1, 2, 3].map((n) => begin(dir, { branch: `sandporch/s${n}` })));
    const summaries = await Promise.all(
      sessions.map(({ commit }, at) => commit(`sed -i s/${at + 1}/x/ a.txt; touch own${at}`)),
    );
    expect(summaries.map(({ files }) => paths(files))).toEqual([0, 1, 2].map((at) => ['a.txt', `own${at}`]));
    await Promise.all(sessions.map(({ apply }) => apply()));
    expect(sh(dir, 'git fsck --no-dangling; cat a.txt')).toBe('x\n-\n-\nx\n-\n-\nx');
  });

  test('does not move while the user has it checked out, and keeps their commits on it', async () => {
    const dir = makeProject();
    const { commit } = await begin(dir);
    sh(dir, `git checkout -q ${BRANCH} && touch mine && git add mine && git commit -qm mine`);
    await expect(commit('touch work')).rejects.toThrow(/is checked out in/);
    expect(sh(dir, 'git status --porcelain; git checkout -q main')).toBe('');
    expect(paths((await commit()).files)).toEqual(['mine', 'work']);
  });

  test('keeps its checkpoints through the user’s garbage collection', async () => {
    const dir = makeProject();
    const { step, commit, git } = await begin(dir);
    await step('for n in $(seq 150); do echo $n > f$n; done');
    sh(dir, 'git gc -q --prune=now');
    expect((await commit()).files).toHaveLength(150);
    git('fsck --strict');
  });
});

test('after a crash, a new guest finds what was never sent, and dependencies come and go', async () => {
  const dir = projectFrom(
    `touch b c && echo node_modules > .gitignore && ${REPO} && mkdir node_modules && touch node_modules/x`,
  );
  const first = await begin(dir);
  await first.step('touch sent gone; rm b');
  first.guest.close();
  first.run('cp -p a.txt ../t; echo ONE > a.txt; touch -r ../t a.txt; rm gone c; touch unsent');
  await first.workspace.release();
  expect(first.run('ls')).not.toContain('node_modules');

  const workspace = await openWorkspace(first.storageDir, TEST_ENV);
  await workspace.prepare(signal);
  const { step, run } = await attach(workspace);
  expect(await step(':')).toEqual(['modified a.txt', 'deleted c', 'deleted gone', 'added unsent']);
  expect(run('ls node_modules')).toBe('x');
  await workspace.release();
});
