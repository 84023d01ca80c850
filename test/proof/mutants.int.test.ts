import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

async function verify(old: Record<string, string>, work: Record<string, string>, ...words: string[]) {
  const dir = makeProject(old);
  writeFiles(dir, work);
  const state = () => sh(dir, 'git status --short; git for-each-ref; git diff');
  const before = state();
  const result = await home.cli(['verify', ...words], { cwd: dir });
  const storage = join(home.home.stateDir, 'verifying');
  expect([state(), existsSync(storage) ? readdirSync(storage) : []]).toEqual([before, []]);
  return result;
}

const suite = (body: string) =>
  `const assert = require('node:assert');\nconst { isAdult } = require('./age.js');\nrequire('node:test')('age', () => { ${body} });\n`;
const LOOSE = 'assert(isAdult(30)); assert(!isAdult(5));';
const OLD = { 'age.js': 'exports.limit = 1 + 1;\nexports.isAdult = (age) => true;\n', 'age.test.js': suite(LOOSE) };
const WORK = { 'age.js': 'exports.limit = 1 + 1;\nexports.isAdult = (age) => age >= 18;\n' };

test('the agent is shown what survived, once, and the test that it adds catches that', async () => {
  const write = (path: string, content: string): [string, unknown] => ['write_file', { path, content }];
  const finish: [string, unknown] = ['finish', { summary: 'Done.' }];
  const replies: Reply[] = [
    {
      calls: [
        ['plan_tasks', { tasks: ['Fix'] }],
        write('age.js', WORK['age.js']),
        ['update_task', { id: 1, status: 'done' }],
        finish,
      ],
    },
    { calls: [write('edge.test.js', suite('assert(isAdult(18));')), finish] },
  ];
  const { model, baseUrl, requests } = await scriptedModel(replies);
  const flags = ['--model', model.id, '--base-url', baseUrl, '--check', 'node --test', '--mutants', '2'];
  const { exitCode, stdout } = await home.cli(['run', 'Fix it', '--dir', makeProject(OLD), ...flags]);
  expect(JSON.stringify(requests.at(-1)!.messages)).toContain('No test noticed: age.js:2  age >= 18 → age > 18');
  expect([exitCode, requests.length]).toEqual([0, 2]);
  expect(stdout).toMatch(/^Verified\. Fixed 1 test, broke none; none of 2 mutants survived\./m);
});

test('survivors are in the report, and leave the outcome alone', async () => {
  const { exitCode, stdout } = await verify(OLD, WORK, '--check', 'node --test', '--mutants', '9');
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/^Verified\. Fixed 1 test, broke none; 2 of 3 mutants survived\./);
  expect(stdout).toMatch(/No test noticed +age\.js:2 {2}age >= 18 → age > 18\n +age\.js:2 {2}age >= 18 → age >= 19\n/);
});

test('the budget ends a mutant that never would, and the report says so', async () => {
  const work = { 'age.js': `${WORK['age.js']}while (false) {}\n`, 'age.test.js': suite(LOOSE) };
  const flags = ['--check', 'node --test', '--mutants', '9', '--mutant-seconds', '1', '--json'];
  const { outcome, proof } = JSON.parse((await verify({ ...OLD, ...WORK }, work, ...flags)).stdout);
  expect([outcome, proof.survivors]).toEqual(['verified', []]);
  expect(proof.mutants).toEqual({
    killed: 0,
    timedOut: 0,
    invalid: 0,
    untried: 1,
    note: expect.stringContaining('budget of 1 s'),
  });
});

describe('Python', () => {
  requirePrograms('python3');
  test('a mutant of the same size is not hidden by the bytecode cache', async () => {
    const old = {
      'fee.py': 'def fee(n):\n    return n\n',
      'test_fee.py':
        'import unittest, fee\nclass T(unittest.TestCase):\n    def test_fee(self): self.assertEqual(fee.fee(0), 2)\n',
    };
    const work = { 'fee.py': 'def fee(n):\n    return 2 + n\n' };
    const { stdout } = await verify(old, work, '--check', 'python3 -m unittest', '--mutants', '9', '--json');
    expect(JSON.parse(stdout).proof).toMatchObject({
      survivors: [{ path: 'fee.py', line: 2, change: '2 + n → 2 - n' }],
      mutants: { killed: 1, invalid: 0, untried: 0 },
    });
  });
});
