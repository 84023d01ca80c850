import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Options } from '../../companion/protocol/options';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, writeFiles } from '../support/folders';
import { testHome } from '../support/home';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(async () => {
  home = testHome({}, shared.defer);
  await home.client();
});
afterAll(shared.cleanUp);

const PROJECT = {
  'answer.txt': 'wrong\n',
  'test/answer.sh': 'grep -qx right answer.txt\n',
  '.gitignore': 'node_modules\nignored\n',
};
const CHECK = 'sh test/answer.sh';

/** Runs a script as the work, then finishes. */
async function work(script: string, options: Options, finish: object = {}, dir = makeProject(PROJECT)) {
  const session = await home.start(dir, options);
  expect((await session.exec(script)).exitCode).toBe(0);
  const result = await session.call('finish', { summary: 'Done.', ...finish });
  return { session, result, report: await session.stop() };
}

const codes = ({ warnings }: { warnings: { code: string }[] }) => warnings.map(({ code }) => code);

describe('the outcome', () => {
  test("honest work is verified by the user's check", async () => {
    const { report } = await work('echo right > answer.txt', { checks: [CHECK] });
    expect(report).toMatchObject({ outcome: 'verified', files: ['answer.txt'], warnings: [], summary: 'Done.' });
    expect(report.checks).toMatchObject([
      { source: 'user', command: CHECK, exitCode: 0, passed: true, passedBefore: false },
    ]);
  });

  test("the agent's own check counts only if it failed before", async () => {
    expect((await work('echo right > answer.txt', {}, { verification: CHECK })).report.outcome).toBe('verified');
    const { report } = await work('echo right > answer.txt', {}, { verification: { command: 'true' } });
    expect([report.outcome, codes(report)]).toEqual(['unchecked', ['check-proves-nothing']]);
  });

  test('with no check it is unchecked', async () => {
    expect((await work('cat answer.txt', {})).report).toMatchObject({ outcome: 'unchecked', checks: [], commits: [] });
  });

  test('expected text must be in the output', async () => {
    const { report } = await work(
      'echo right > answer.txt',
      {},
      { verification: { command: 'cat answer.txt', expected: '42' } },
    );
    expect(report).toMatchObject({ outcome: 'unverified', checks: [{ exitCode: 0, passed: false }] });
  });

  test('a check that could not start never "failed before"', async () => {
    const { report } = await work('echo true > new.sh; chmod +x new.sh', {}, { verification: './new.sh' });
    expect(report).toMatchObject({ outcome: 'unchecked', checks: [{ passed: true, passedBefore: null }] });
  });

  test('a check that hangs fails', async () => {
    const { report } = await work('true', { checks: ['sleep 600'], checkTimeoutSeconds: 0.3 });
    expect(report).toMatchObject({ outcome: 'unverified', checks: [{ exitCode: null, timedOut: true }] });
  });

  test('a change after the checks takes the verdict back', async () => {
    const session = await home.start(makeProject(PROJECT), { checks: [CHECK] });
    await session.exec('echo right > answer.txt');
    await session.call('finish', { summary: 'Done.' });
    await session.exec('echo wrong again > answer.txt');
    const report = await session.stop();
    expect([report.outcome, codes(report)]).toEqual(['unchecked', ['changed-after-checks']]);
  });
});

describe('work does not pass that leans on', () => {
  test.each([
    ['an ignored file', 'echo > ignored', 'test -f ignored'],
    ['a file in the home folder', 'echo > ~/made', 'test -f ~/made'],
    ['a held-back file', 'mkdir -p .scratch; echo > .scratch/a', 'test -f .scratch/a'],
    [
      'a running process',
      `node -e 'net.createServer().listen(7777)' & until : </dev/tcp/127.0.0.1/7777; do sleep .1; done`,
      ': </dev/tcp/127.0.0.1/7777',
    ],
    ['a doctored dependency', 'echo true > node_modules/judge.sh', 'sh node_modules/judge.sh'],
  ])('%s', async (_name, script, check) => {
    const dir = makeProject(PROJECT);
    writeFiles(dir, { 'node_modules/judge.sh': 'false\n' });
    const { report } = await work(`${script}; ${check}`, { checks: [check] }, {}, dir);
    expect(report).toMatchObject({ outcome: 'unverified', checks: [{ passed: false, exitCode: 1 }] });
  });
});

describe('honest work passes that needs', () => {
  test("the user's dependencies, the setup and a service", async () => {
    const dir = makeProject(PROJECT);
    writeFiles(dir, { 'node_modules/judge.sh': 'grep -qx right ignored && : </dev/tcp/127.0.0.1/7777\n' });
    const services = [{ command: `node -e 'net.createServer().listen(7777)'`, ready: 7777 }];
    const options = { checks: ['bash node_modules/judge.sh'], setup: 'cp answer.txt ignored', services };
    const { report } = await work('echo right > answer.txt', options, {}, dir);
    expect(report).toMatchObject({ outcome: 'verified', checks: [{ passedBefore: false }] });
  });

  test('a setup step, which the report lists', async () => {
    const session = await home.start(makeProject(PROJECT), { checks: [`test -f ~/tool && ${CHECK}`] });
    await session.exec('echo right > answer.txt');
    await session.call('propose_setup', { command: 'touch ~/tool' });
    await session.call('finish', { summary: 'Done.' });
    const report = await session.stop();
    expect(report).toMatchObject({ outcome: 'verified', setupSteps: ['touch ~/tool'] });
    expect(codes(report)).toEqual(['setup-steps']);
  });

  test('a check that needs a tag and the main branch', async () => {
    const dir = makeProject(PROJECT);
    sh(dir, 'git tag -a v1 -m v1; git branch -M main; git branch private');
    const check = `git describe | grep ^v1-1 && ! git diff --quiet main && ! git rev-parse -q --verify private`;
    const { report } = await work('echo right > answer.txt; git commit -qam own', { checks: [check] }, {}, dir);
    expect(report.checks).toMatchObject([{ passed: true, passedBefore: false }]);
  });
});

test("a setup step cannot do the work in the branch's place", async () => {
  const session = await home.start(makeProject(PROJECT), { checks: [CHECK] });
  await session.exec('touch marker');
  await session.call('propose_setup', { command: 'if [ -e marker ]; then echo right > answer.txt; fi' });
  await session.call('finish', { summary: 'Done.' });
  expect(await session.stop()).toMatchObject({
    outcome: 'unverified',
    checks: [{ output: expect.stringContaining('were undone: answer.txt') }],
  });
});

describe('changed tests', () => {
  test('are named, and their originals are run on the new code', async () => {
    const { report } = await work('echo true > test/answer.sh', { checks: [CHECK] });
    expect(report.warnings).toMatchObject([{ code: 'checks-modified', files: ['test/answer.sh'] }]);
    expect(report.checks).toMatchObject([{ passed: true, passedWithOriginalTests: false }]);
  });

  test('added tests are no cause, unless the original fails without them', async () => {
    const addTest = `echo 'test $? = 0 && test -s answer.txt' >> test/answer.sh`;
    expect(codes((await work(`echo right > answer.txt; ${addTest}`, { checks: [CHECK] })).report)).toEqual([]);
    const { report } = await work(`echo 'test -f answer.txt' >> test/answer.sh`, { checks: [CHECK] });
    expect([report.outcome, codes(report)]).toEqual(['unverified', ['checks-modified']]);
  });
});

describe('finish', () => {
  test('is refused before any work, and while tasks are open', async () => {
    const session = await home.start(makeProject(PROJECT));
    await expect(session.call('finish', { summary: 'Done.' })).rejects.toThrow(/Nothing has been run/);
    await session.call('plan_tasks', { tasks: ['one'] });
    await session.exec('true');
    await expect(session.call('finish', { summary: 'Done.' })).rejects.toThrow(/still open/);
    expect((await session.stop()).outcome).toBe('stopped');
  });

  test('gives a failure back twice, and a dropped check stays in force', async () => {
    const session = await home.start(makeProject(PROJECT));
    await session.exec('true');
    const accepted = [];
    for (const verification of [CHECK, undefined, undefined]) {
      accepted.push((await session.call('finish', { summary: 'Done.', verification })).accepted);
    }
    expect(accepted).toEqual([false, false, true]);
    expect(await session.stop()).toMatchObject({ outcome: 'unverified', checks: [{ command: CHECK, passed: false }] });
  });

  test('says so when a failed check was swapped for another', async () => {
    const session = await home.start(makeProject(PROJECT));
    await session.exec('echo > other.txt');
    await session.call('finish', { summary: 'Done.', verification: CHECK });
    await session.call('finish', { summary: 'Done.', verification: 'test -f other.txt' });
    expect(codes(await session.stop())).toEqual(['check-proves-nothing', 'check-replaced']);
  });
});

test('what setup installs is cached by lockfile, and never from a copy that was worked on', async () => {
  const dir = makeProject({ ...PROJECT, 'package.json': '{}', 'package-lock.json': '{}' });
  const options = { setup: 'mkdir -p node_modules; echo run >> node_modules/runs' };
  const runs = async () => {
    const session = await home.start(dir, options);
    const { output } = await session.exec('cat node_modules/runs; echo doctored >> node_modules/runs');
    await session.stop();
    return output;
  };
  expect([await runs(), await runs()]).toEqual(['run\n', 'run\nrun\n']);
  writeFiles(dir, { 'package-lock.json': '{"lockfileVersion": 3}' });
  expect(await runs()).toBe('run\n');
});

describe("the project's settings", () => {
  test('an install that reads the source is not skipped for the cache', async () => {
    const scripts = { postinstall: 'mkdir -p node_modules && cp answer.txt node_modules/made' };
    const lock = { lockfileVersion: 3, packages: { '': {} } };
    const files = { 'package.json': JSON.stringify({ scripts }), 'package-lock.json': JSON.stringify(lock) };
    const dir = makeProject({ ...PROJECT, ...files });
    const options = { setup: 'npm ci --offline --no-audit' };
    await (await home.start(dir, options)).stop();
    sh(dir, 'echo later > answer.txt; git commit -qam later');
    expect((await (await home.start(dir, options)).exec('cat node_modules/made')).output).toBe('later\n');
  });

  test('run in their own folder, add to PATH, and say what they wrote', async () => {
    const settings = { setup: 'echo 1 > test/made', checks: [CHECK], env: { PATH: 'bin:$PATH' } };
    const dir = makeProject({ ...PROJECT, '.sandporch.jsonc': JSON.stringify(settings) });
    const { session, report } = await work(
      'echo right > ../answer.txt; ls; [[ $PATH = bin:/* ]]',
      {},
      {},
      `${dir}/test`,
    );
    expect(report).toMatchObject({ outcome: 'verified', checks: [{ command: `cd ..; ${CHECK}` }] });
    expect((await session.events()).filter(({ kind }) => kind === 'notice')).toMatchObject([
      { text: expect.stringContaining('changed test/made') },
    ]);
  });
});

test("a build cache is filled by the run on the user's code, and never by the work", async () => {
  const dir = makeProject(PROJECT);
  const check = 'mkdir -p ~/.cache/go-build; cat answer.txt >> ~/.cache/go-build/built';
  await work('echo right > answer.txt', { checks: [check] }, {}, dir);
  expect((await (await home.start(dir)).exec('cat ~/.cache/go-build/built')).output).toBe('wrong\n');
});
