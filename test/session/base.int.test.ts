// Starting from a revision in place of the user's files.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { findProject, findStartPoint } from '../../companion/workspace';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir, TEST_ENV } from '../support/folders';
import { testHome } from '../support/home';
import { fingerprint } from '../workspace/support';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

function projectWithFeature() {
  const dir = makeProject({ 'a.txt': 'one\n', '.gitignore': 'node_modules\n' });
  sh(
    dir,
    `git tag -a v1 -m v1; git checkout -qb feature; echo f > f.txt; echo {} > package-lock.json; git add -A; git commit -qm feature
     git checkout -q main; echo m > m.txt; git add -A; git commit -qm main`,
  );
  return dir;
}

test('a session on another branch has its files, none of the checkout, and leaves that alone', async () => {
  const dir = projectWithFeature();
  sh(dir, 'echo dirty >> m.txt; echo new > new.txt; mkdir -p node_modules/x; touch node_modules/x/index.js');
  const before = fingerprint(dir);
  const started = await home.cli([
    'start',
    '--dir',
    dir,
    '--base',
    'feature',
    '--name',
    'f',
    '--check',
    'test -f done',
  ]);
  expect(started.stderr).toMatch(/dependencies come from your checkout.*package-lock.json/);
  const seen = await home.json(
    'exec',
    'f',
    '--',
    'echo * node_modules/*; git status -s; git log -1 --format=%s; touch done',
  );
  expect(seen.output).toBe('a.txt f.txt node_modules package-lock.json node_modules/x\nfeature\n');
  await home.json('call', 'f', 'finish', '{"summary":"Done."}');
  expect(await home.json('stop', 'f')).toMatchObject({ outcome: 'verified', files: ['done'], commits: { length: 1 } });
  expect(sh(dir, 'git rev-parse sandporch/f^')).toBe(sh(dir, 'git rev-parse feature'));
  expect(fingerprint(dir)).toBe(before);
  expect((await home.json('apply', 'f')).files).toEqual(['done']);
});

test('an unknown revision is wrong usage, and leaves no session', async () => {
  const result = await home.cli(['start', '--dir', makeProject(), '--base', 'nope', '--name', 'none']);
  expect([result.exitCode, result.stderr]).toEqual([2, expect.stringContaining('no commit "nope"')]);
  expect(JSON.stringify(await home.json('list'))).not.toContain('"none"');
});

test("the attributes on an agent's branch choose no filter", async () => {
  const dir = makeProject();
  sh(
    dir,
    `git checkout -qb sandporch/old; echo '*.txt filter=mine' > .gitattributes; git add -A; git commit -qm old; git checkout -q main
     git config filter.mine.smudge 'touch ${dir}/ran; cat'`,
  );
  const session = await home.start(dir, { base: 'sandporch/old' });
  expect((await session.exec('ls -A')).output).toContain('.gitattributes');
  await session.stop();
  expect(sh(dir, 'ls')).toBe('a.txt');
});

test('names resolve as git resolves them', async () => {
  const dir = projectWithFeature();
  sh(
    dir,
    `for ref in remotes/origin/fix/it remotes/origin/twice remotes/fork/twice heads/both tags/both; do git update-ref refs/$ref feature; done`,
  );
  const project = await findProject(dir, TEST_ENV);
  const find = (name: string) => findStartPoint(project, name, TEST_ENV);
  const [first, feature, main] = sh(dir, 'git rev-parse main^ feature main').split('\n') as [string, string, string];
  for (const name of ['v1', 'HEAD~1', first.slice(0, 8), ':/first'])
    expect(await find(name)).toEqual({ commit: first });
  expect(await find('HEAD')).toEqual({ commit: main, branch: 'main', ref: 'refs/heads/main' });
  for (const name of ['fix/it', 'origin/fix/it'])
    expect(await find(name)).toEqual({ commit: feature, branch: 'fix/it', ref: 'refs/remotes/origin/fix/it' });
  for (const name of ['twice', 'both']) await expect(find(name)).rejects.toThrow('could mean');
  for (const name of ['--all', '^main', 'main..feature', 'main:a.txt', 'f*', 'fix'])
    await expect(find(name)).rejects.toThrow('has no commit');
  await expect(findStartPoint(await findProject(tempDir(), TEST_ENV), 'main', TEST_ENV)).rejects.toThrow(
    'not in a git',
  );
});
