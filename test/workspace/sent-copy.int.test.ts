import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LIMITS } from '../../companion/protocol/limits';
import { sendCopy } from '../../companion/sandbox/transfer';
import type { SandboxSpec } from '../../companion/sandbox/types';
import { openWorkspace } from '../../companion/workspace';
import type { Copy, Workspace } from '../../companion/workspace/types';
import { afterThisTest, makeProject, sh, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { startGuest } from '../support/guest';
import { attach, BRANCH, create, paths, signal } from './support';

/** The real guest on an empty folder, which gets the copy over its stream. */
async function send(copy: Copy) {
  const root = tempDir();
  const guest = await startGuest(root);
  const spec = { copyDir: copy.copyDir, packHistory: () => copy.packHistory!(signal), onProgress() {}, signal };
  await sendCopy(guest, spec as Partial<SandboxSpec> as SandboxSpec);
  return { root, guest, run: (script: string) => sh(root, script) };
}

async function work(workspace: Workspace) {
  const sent = await send(workspace);
  await workspace.track(sent.guest, true);
  const step = async (script: string) => (sent.run(script), paths((await workspace.checkpoint())?.changed ?? []));
  return { ...sent, step };
}

async function reopen(workspace: Workspace, storageDir: string) {
  await workspace.release();
  const reopened = await openWorkspace(storageDir, TEST_ENV);
  afterThisTest(() => reopened.release());
  await reopened.prepare(signal);
  return reopened;
}

const LISTING = `find . -name .git -prune -o ! -type d -printf '%p %y %m %Ts %l\\n' | sort | cat -v
  find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 sha1sum | cat -v; find . -type d -name empty`;

test('every kind of file arrives as it is, and no link is followed', async () => {
  const dir = makeProject({ 'a.txt': 'one\n', '.gitignore': 'node_modules\n', 'é "x"\n/y': '' });
  writeFiles(dir, { 'node_modules/big.bin': randomBytes(3_000_000), '../outside/secret': 'secret' });
  sh(dir, `echo run >run.sh; chmod 750 run.sh; ln -s ../outside out; echo odd >$'\\xff'; touch -d 2001-02-03 a.txt`);
  const { workspace } = await create(dir);
  sh(workspace.copyDir, 'mkdir empty; chmod 444 a.txt');
  const listing = sh(workspace.copyDir, LISTING);
  sh(workspace.copyDir, 'mkfifo pipe');
  const { run } = await send(workspace);
  expect(run(LISTING)).toBe(listing);
  expect(listing).toMatch(/big\.bin[^]*run\.sh f 750[^]*\.\/empty$/);
  expect(run('git status --short; git fsck --no-dangling; git log --format=%s | tail -1')).toBe('first');
});

test('the tags in that history go along, and the main branches as far as they are in it', async () => {
  const dir = makeProject();
  sh(
    dir,
    'git tag -a v1 -m v1; git switch -qc develop; git commit -q --allow-empty -m later; git tag v2; git switch -q main',
  );
  const { run } = await send((await create(dir)).workspace);
  expect(run('git fsck --no-dangling; git describe; git tag; git log -1 --format=%s develop')).toBe('v1\nv1\nfirst');
});

test("the branch's history goes along, and no stash or other branch does", async () => {
  const dir = makeProject();
  const others = sh(
    dir,
    `git switch -qc other; echo private >b; git add b; git commit -qm other; git switch -q main
     echo stashed >a.txt; git stash -q; git rev-parse other:b stash:a.txt`,
  );
  const { run } = await send((await create(dir)).workspace);
  expect(run('git show HEAD:a.txt')).toBe('one');
  for (const id of others.split('\n')) expect(() => run(`git cat-file -e ${id}`)).toThrow();
});

test('of a large repository, only the latest commit goes along', async () => {
  const dir = makeProject();
  sh(dir, 'echo two >a.txt; git commit -qam second');
  const usual = LIMITS.sentHistoryBytes;
  Object.assign(LIMITS, { sentHistoryBytes: 1 });
  afterThisTest(() => Object.assign(LIMITS, { sentHistoryBytes: usual }));
  const { workspace } = await create(dir);
  const { run, step } = await work(workspace);
  await step('echo three >a.txt');
  await workspace.commit('third');
  expect(
    run('git fsck --no-dangling; git log --format=%s; git cat-file --batch-all-objects --batch-check | wc -l'),
  ).toBe('third\nsecond\n6');
});

test("changes come back, commits go in, and the host's copy stays as it was", async () => {
  const dir = makeProject();
  const { workspace } = await create(dir);
  const { run, step } = await work(workspace);
  expect(await step('echo two >a.txt; echo new >b.txt')).toEqual(['a.txt', 'b.txt']);
  const { head } = await workspace.commit('Work');
  expect(sh(dir, `git show ${BRANCH}:b.txt`)).toBe('new');
  expect(run('git status --short; git log --format=%s; git show HEAD:a.txt')).toBe('Work\nfirst\ntwo');
  expect(sh(workspace.copyDir, 'ls; cat a.txt')).toBe('a.txt\none');

  const clean = await send(await workspace.checkout({ revision: head, into: join(tempDir(), 'clean'), signal }));
  expect(clean.run('git status --short; git log --format=%s; cat b.txt')).toBe('Work\nfirst\nnew');
});

test('a new sandbox goes on from the last checkpoint of a lost one', async () => {
  const first = await create(makeProject({ 'a.txt': 'one\n', 'gone.txt': '' }));
  const lost = await work(first.workspace);
  await lost.step('echo two >a.txt; rm gone.txt');
  await first.workspace.commit('Work');
  await lost.step('echo kept >b.txt; echo brief >c.txt');
  lost.run('echo lost >in-flight.txt');

  await first.workspace.release();
  expect(existsSync(join(first.storageDir, 'history'))).toBe(false);
  const workspace = await reopen(first.workspace, first.storageDir);
  expect(workspace.copyLags).toBe(true);
  const { run, step } = await work(workspace);
  expect(run('git status --short; git log --format=%s; cat *.txt')).toBe(
    '?? b.txt\n?? c.txt\nWork\nfirst\ntwo\nkept\nbrief',
  );
  expect(await step('rm c.txt')).toEqual(['c.txt']);
});

test('a session moves between a shared copy and a sent one, and loses nothing', async () => {
  const { storageDir, ...first } = await create(makeProject());
  let { workspace } = first;
  const written: string[] = [];
  for (const name of ['sent-1', 'shared-2', 'sent-3', 'sent-4', 'shared-5']) {
    const { run, step } = await (name.startsWith('sent') ? work(workspace) : attach(workspace));
    expect(await step(`echo ${name} >>a.txt; echo >${name}`)).toHaveLength(2);
    written.push(name);
    expect(run('cat a.txt').split('\n')).toEqual(['one', ...written]);
    expect(paths((await workspace.commit(name)).files)).toEqual(['a.txt', ...written].sort());
    expect(run('git status --short; git log -1 --format=%s')).toBe(name);
    workspace = await reopen(workspace, storageDir);
  }
});
