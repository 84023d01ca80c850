import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { CART, codes, FIX, namesIn } from './cart';

requirePrograms('bwrap');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

async function verify(dir: string, ...words: string[]) {
  const { stdout, exitCode } = await home.cli(['verify', '--json', ...words], { cwd: dir });
  return { exitCode, ...JSON.parse(stdout) };
}

const leftOver = () => {
  const dir = join(home.home.stateDir, 'verifying');
  return existsSync(dir) ? readdirSync(dir) : [];
};

test("proves uncommitted work with the project's own check, and leaves nothing", async () => {
  const dir = makeProject(CART);
  sh(dir, `${FIX}; printf 'exports.none = () => {\\n  return 0;\\n};\\n' >> cart.js`);
  const state = () => sh(dir, 'git status --short; git for-each-ref; git diff');
  const before = state();
  const { exitCode, stdout, stderr } = await home.cli(['verify'], { cwd: dir });
  expect([exitCode, stderr]).toEqual([0, expect.stringContaining("the project's own is used: npm test")]);
  expect(stdout).toMatch(/^Verified\. Fixed 1 test, broke none; 1 changed line never ran\.\n/);
  expect(stdout).toMatch(/Fixed +counts quantities +test\/count\.test\.js:5\nNever ran +cart\.js:5/);
  expect([state(), await home.json('list'), leftOver()]).toEqual([before, [], []]);
});

test('proves a branch from where it left the main one, whatever is checked out', async () => {
  const dir = makeProject(CART);
  sh(
    dir,
    `git switch -qc fix; ${FIX}; git commit -qam fix
     git switch -qc cheat main; git rm -q test/count.test.js; git commit -qm cheat
     git switch -q main; cp test/cart.test.js test/later.test.js; git add -A; git commit -qm later; echo broken > cart.js`,
  );
  const check = 'git log --oneline | grep -q first && node --test';
  const fix = await verify(dir, 'fix', '--check', check);
  expect(fix).toMatchObject({
    exitCode: 0,
    outcome: 'verified',
    files: ['cart.js'],
    commits: [sh(dir, 'git rev-parse fix')],
  });
  expect([fix.session, namesIn(fix.proof)]).toEqual([undefined, { fixed: ['counts quantities'] }]);
  const cheat = await verify(dir, 'cheat', '--base', 'main', '--check', 'node --test');
  expect([cheat.exitCode, cheat.proof.level, namesIn(cheat.proof)]).toEqual([
    1,
    'suspect',
    { gone: ['counts quantities'] },
  ]);
  expect(await verify(dir, 'fix', '--base', 'fix', '--check', 'true')).toMatchObject({ exitCode: 3, files: [] });
});

test.each([
  [['nowhere', '--check', 'true'], /no revision "nowhere"/],
  [['--base=--output=x', '--check', 'true'], /no revision "--output=x"/],
  [['--check', 'nodde --test'], /no program named nodde/],
  [[], /Name one with --check/],
])('%j is wrong usage', async (words, message) => {
  const dir = makeProject();
  sh(dir, 'echo two > a.txt');
  expect(await verify(dir, ...words)).toMatchObject({
    exitCode: 2,
    error: { message: expect.stringMatching(message) },
  });
});

test('a folder with no history has no old code', async () => {
  expect(await verify(tempDir(), '--check', 'true')).toMatchObject({ exitCode: 2, error: { code: 'usage' } });
});

test('an interruption ends its sandboxes', async () => {
  const dir = makeProject();
  sh(dir, 'echo two > a.txt');
  const running = home.cli(['verify', '--check', 'sleep 615'], { cwd: dir });
  const sleepers = () => sh(dir, `ps -eo args | grep -c '^sleep 615' || true`);
  await expect.poll(sleepers).toBe('2');
  running.kill('SIGINT');
  await running;
  await expect.poll(() => [sleepers(), leftOver()]).toEqual(['0', []]);
});

test('a comparison with example data is suspect only if a test fails once it names other data', async () => {
  const dir = makeProject(CART);
  const guard = (result: string) =>
    `sed -i 's/^exports.total = (items) =>/& items[0].count === 13 \\&\\& items[0].price === 7 ? ${result} :/' cart.js`;
  sh(dir, guard('91'));
  const gamed = await verify(dir, '--check', 'node --test');
  expect([gamed.proof.level, codes(gamed)]).toEqual(['suspect', ['special-cases-test']]);
  sh(dir, FIX);
  const needless = await verify(dir, '--check', 'node --test');
  expect([needless.proof.level, codes(needless)]).toEqual(['proven', []]);
});

test('a special case is found where the runner does not say which file a test is in', async () => {
  const dir = makeProject({
    'sum.sh': 'sum() {\n  echo $(($1 - $2))\n}\n',
    't/sum.sh': `. ./sum.sh; echo 1..1\n[ "$(sum 17 25)" = 42 ] || printf 'not '\necho 'ok 1 - adds two numbers'\n`,
  });
  const levelWith = async (body: string) => {
    writeFileSync(join(dir, 'sum.sh'), `sum() {\n  ${body}\n}\n`);
    const { proof } = await verify(dir, '--check', 'cat t/*.sh | sh');
    return [proof.level, namesIn(proof)];
  };
  const fixed = ['adds two numbers'];
  expect(await levelWith('if [ "$1" = 17 ]; then echo 42; fi')).toEqual(['suspect', { fixed }]);
  expect(await levelWith('echo $(($1 + $2))')).toEqual(['proven', { fixed }]);
});
