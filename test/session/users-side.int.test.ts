// What the user does to their repository while a session has a branch there.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(async () => {
  home = testHome({}, shared.defer);
  await home.client();
});
afterAll(shared.cleanUp);

const LINES = 'one\ntwo\nthree\nfour\nfive\n';
const codes = ({ warnings }: { warnings: { code: string }[] }) => warnings.map(({ code }) => code);

async function worked(script: string, files: Record<string, string> = { 'a.txt': LINES }) {
  const dir = makeProject(files);
  const session = await home.start(dir, { checks: ['true'] });
  await session.exec(script);
  const { client, branch, session: id } = session;
  return {
    ...session,
    dir,
    commitOnBranch: (edit: string) =>
      sh(dir, `git checkout -q ${branch}; ${edit}; git add -Af; git commit -qm mine; git checkout -q -`),
    onBranch: (path: string) => sh(dir, `git show ${branch}:${path}`),
    async resume() {
      await client.request('session.resume', { session: id, env: home.env });
      await client.request('session.wait', { session: id, until: 'ready' });
    },
  };
}

describe('a commit of their own on the branch', () => {
  test.each(['open', 'ended'])('takes the verdict back, and shows in the diff of an %s session', async (state) => {
    const session = await worked('sed -i s/one/ONE/ a.txt');
    await session.call('finish', { summary: 'Done.' });
    if (state === 'ended') await session.stop();
    expect((await home.json('report', session.session)).outcome).toBe('verified');
    session.commitOnBranch('echo mine > a.txt');
    expect(await home.json('report', session.session)).toMatchObject({ outcome: 'unchecked', commits: { length: 2 } });
    expect((await home.json('diff', session.session)).diff).toContain('+mine');
    expect(codes(await home.json('apply', session.session))).toEqual(['changed-after-checks']);
    expect(sh(session.dir, 'cat a.txt')).toBe('mine');
  });

  test.each([true, false])('is in the copy after a resume (report read first: %s)', async (readsReport) => {
    const session = await worked('sed -i s/one/ONE/ a.txt', { 'a.txt': LINES, '.gitignore': 'built\n' });
    await session.stop();
    session.commitOnBranch('sed -i s/five/FIVE/ a.txt; echo b > b.txt; echo c > built; echo A=1 > .env');
    if (readsReport) await home.json('report', session.session);
    await session.resume();
    expect((await session.exec('cat b.txt; git status --short; git log -1 --format=%s')).output).toBe('b\nmine\n');
    await session.exec('echo six >> a.txt');
    expect(await session.stop()).toMatchObject({ files: ['.env', 'a.txt', 'b.txt', 'built'], heldBack: [] });
    expect(session.onBranch('a.txt')).toBe('ONE\ntwo\nthree\nfour\nFIVE\nsix');
  });

  test("is merged with the session's uncommitted work, with markers where both changed a line", async () => {
    const session = await worked('sed -i s/one/ONE/ a.txt; echo theirs > b.txt', { 'a.txt': LINES, 'b.txt': 'b\n' });
    session.commitOnBranch('sed -i s/five/FIVE/ a.txt; echo mine > b.txt');
    await session.stop();
    expect(session.onBranch('a.txt')).toBe('ONE\ntwo\nthree\nfour\nFIVE');
    expect(session.onBranch('b.txt')).toMatch(/^<<<<<<<.*theirs.*mine.*>>>>>>>/s);
    const notices = (await session.events()).filter(({ kind }) => kind === 'notice');
    expect(notices).toMatchObject([{ level: 'warning', text: expect.stringContaining('changes to b.txt') }]);
  });

  test("is not a later session's work under the same name", async () => {
    const first = await worked('echo first > a.txt');
    await first.stop();
    sh(first.dir, `git branch -qD ${first.branch}`);
    await home.cli(['start', '--dir', first.dir, '--name', first.name]);
    await home.cli(['exec', first.name, '--', 'echo second > a.txt']);
    await home.cli(['stop', first.name]);
    await home.json('apply', first.session);
    expect(sh(first.dir, 'cat a.txt')).toBe('first');
  });
});

test('with the branch checked out, stop fails and says so, and works once it is not', async () => {
  const session = await worked('echo new > a.txt');
  sh(session.dir, `git checkout -q ${session.branch}`);
  const stopped = await home.cli(['stop', session.session]);
  expect(stopped).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('Switch to another branch') });
  expect(codes(await home.json('apply', session.session))).toEqual(['not-saved']);
  sh(session.dir, 'git checkout -q -');
  expect((await home.cli(['stop', session.session])).exitCode).toBe(0);
  expect(session.onBranch('a.txt')).toBe('new');
});

test('a resume that fails gives its cause, and saved work stays saved', async () => {
  const session = await worked('echo new > a.txt');
  await session.stop();
  const moved = join(tempDir(), 'moved');
  sh('/', `mv ${session.dir} ${moved}`);
  const { error } = await home.json('resume', session.session);
  expect(error.message).toMatch(/sandporch relocate/);
  sh('/', `mv ${moved} ${session.dir}`);
  expect(await home.json('report', session.session)).toMatchObject({ warnings: [], files: ['a.txt'] });
});

test('a name that two projects use means the one that the user is in', async () => {
  const dirs = [makeProject({ 'sub/a.txt': 'old\n' }), makeProject({ 'sub/a.txt': 'old\n' })];
  for (const [index, cwd] of dirs.entries()) {
    await home.cli(['start', '--name', 'twice'], { cwd });
    await home.cli(['exec', 'twice', '--', `echo ${index} > sub/a.txt`], { cwd });
    await home.cli(['stop', 'twice'], { cwd });
  }
  const elsewhere = await home.cli(['apply', 'twice'], { cwd: tempDir() });
  expect(elsewhere).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(dirs[0]!) });
  const applied = await home.cli(['apply', 'twice', 'a.txt'], { cwd: join(dirs[0]!, 'sub') });
  expect(applied.stdout).toBe(`Changed 1 file in ${dirs[0]}:\n  sub/a.txt`);
  expect(dirs.map((dir) => sh(dir, 'cat sub/a.txt'))).toEqual(['0', 'old']);
});

test('held-back work is named by apply, and is not removed unasked', async () => {
  const session = await worked('echo new > a.txt; echo A=1 > .env; mkdir .scratch; touch .scratch/x');
  await session.stop();
  expect((await home.json('apply', session.session)).warnings).toMatchObject([{ code: 'held-back', files: ['.env'] }]);
  expect((await home.json('remove', session.session)).error).toMatchObject({ code: 'refused' });
  expect((await home.cli(['get', session.session, '.env'])).stdout).toBe('A=1');
  expect((await home.cli(['remove', session.session, '--force'])).exitCode).toBe(0);
});

test('a conflict that markers cannot show is named as such', async () => {
  const session = await worked('rm a.txt');
  sh(session.dir, 'echo mine >> a.txt');
  const { stdout } = await home.cli(['apply', session.session, '--markers']);
  expect(stdout).toMatch(/^Changed 0 files.*\nConflict in a.txt\n! Markers cannot show/);
});

test('a rewind removes the files that only a later rule ignored', async () => {
  const session = await worked('true');
  const { checkpoint } = await home.json('checkpoint', session.session);
  await session.exec('echo out >> .gitignore; mkdir out; echo junk > out/j');
  await home.json('rewind', session.session, String(checkpoint));
  expect((await session.stop()).files).toEqual([]);
});

test('a folder that cannot be read is named until it can be', async () => {
  const session = await worked('mkdir closed; echo 1 > closed/f; chmod 0 closed');
  expect(await session.stop()).toMatchObject({ files: [], heldBack: ['closed/'] });
  await session.resume();
  await session.exec('chmod 755 closed');
  expect(await session.stop()).toMatchObject({ files: ['closed/f'], heldBack: [] });
});
