import { describe, expect, test } from 'vitest';
import { npmTest, openRecorder, requireRunners, withoutTimes } from '../support/recorder';
import { CART, CART_COVERAGE, TYPED } from './runners-samples';

const HEAD = "const assert = require('node:assert'), { test, describe, it, after } = require('node:test');\n";
const PROJECT = {
  'package.json': npmTest('node --test'),
  'cart.js': CART,
  'unused.js': 'exports.one = () => {\n  return 1;\n};\n',
  'test/total.test.js': `${HEAD}test('adds', () => assert.equal(require('../cart').total([{ price: 2 }]), 2));`,
  'test/label.test.js': `${HEAD}describe('label', () => {
  it('formats', () => assert.equal(require('../cart').label(1), '1.00'));
  it('rounds', () => assert.equal(1, 2, 'not rounded'));
  it('rounds', () => {});
  it.skip('later');
  it.todo('some day', () => assert.fail());
});
test('parent', async (t) => { await t.test('child', () => assert.fail()); });
describe('bad hook', () => { after(() => assert.fail('no database')); it('inside', () => {}); });`,
};
const LABEL_RESULTS = [
  'test/label.test.js > bad hook > inside: passed',
  'test/label.test.js > bad hook: failed',
  'test/label.test.js > label > formats: passed',
  'test/label.test.js > label > later: skipped',
  'test/label.test.js > label > rounds (2): passed',
  'test/label.test.js > label > rounds: failed',
  'test/label.test.js > label > some day: skipped',
  'test/label.test.js > parent > child: failed',
];
const TOTAL_RESULT = 'test/total.test.js > adds: passed';

describe.each([
  ["this machine's Node", []],
  ['Node 24', ['node-24']],
])('node:test in %s', (_name, tools) => {
  requireRunners(...tools);

  test('gives each result and the lines that ran, and leaves the output and the project as they were', async () => {
    const box = await openRecorder(PROJECT, { tools });
    const environment = 'echo "$PATH $NODE_OPTIONS $PYTHONPATH"';
    const before = await box.run(environment);
    const got = await box.record('npm test', { coverageOf: ['cart.js', 'unused.js', 'package.json'] });
    expect(got.lines).toEqual([...LABEL_RESULTS, TOTAL_RESULT]);
    expect(got.find('rounds')).toMatchObject({ runner: 'node:test', line: 4, message: 'not rounded' });
    expect(got.coverage).toEqual({ 'cart.js': CART_COVERAGE, 'unused.js': { ran: [], missed: [1, 2] } });
    expect(got).toMatchObject({ exitCode: 1, patched: [], exits: [] });
    expect(withoutTimes(got.output)).toBe(withoutTimes((await box.run('npm test')).output));
    expect(box.changes()).toBe('');
    expect(await box.run(environment)).toEqual(before);
  });

  test('reads a direct run, with its own reporter and its own NODE_OPTIONS, and narrows a run', async () => {
    const box = await openRecorder(PROJECT, { tools });
    const direct = await box.record('NODE_OPTIONS=--no-warnings node --test-reporter=tap test/label.test.js');
    expect(direct.lines).toEqual(LABEL_RESULTS);
    const narrowed = await box.record('node --test test/label.test.js && node test/label.test.js && node --test', {
      only: ['test/total.test.js'],
    });
    expect(narrowed).toMatchObject({ exitCode: 0, lines: [TOTAL_RESULT] });
  });

  test('tells of files that do not load, early exits and replaced assertions, and not of nested runs', async () => {
    const files = {
      'quit.js': '\nprocess.exit(0);',
      'fixture.js': `${HEAD}test('of the fixture', () => assert.fail());`,
      'test/broken.test.js': `${HEAD}require('../absent');`,
      'test/early.test.js': `${HEAD}test('first', () => {}); test('quits', () => require('../quit')); test('last', () => {});`,
      'test/patch.test.js': `${HEAD}assert.equal = () => {}; test('patched', () => assert.equal(1, 2));`,
      'test/script.test.js': 'console.log(1);',
      'test/nested.test.js': `${HEAD}test('runs a runner', () => {
        for (const env of [{ ...process.env, NODE_TEST_CONTEXT: undefined }, { PATH: process.env.PATH }])
          assert.equal(require('child_process').spawnSync('node', ['--test', 'fixture.js'], { env }).status, 1);
      });`,
    };
    const box = await openRecorder(files, { tools });
    const got = await box.record('node --test');
    expect(got.lines).toEqual([
      'test/broken.test.js: failed',
      'test/early.test.js > first: passed',
      'test/early.test.js > last: failed',
      'test/early.test.js > quits: failed',
      'test/nested.test.js > runs a runner: passed',
      'test/patch.test.js > patched: passed',
      'test/script.test.js: passed',
    ]);
    expect(got.find('test/broken.test.js')?.message).toContain("Cannot find module '../absent'");
    expect(got.exits).toEqual([{ file: 'quit.js', line: 2, main: 'test/early.test.js' }]);
    expect(got.patched).toEqual(['assert.equal']);
    expect((await box.record('node test/broken.test.js')).lines).toEqual(['test/broken.test.js: failed']);
  });
});

describe('coverage of Node programs', () => {
  requireRunners('runners', 'node-24');

  test('follows TypeScript through a loader, a build and type stripping', async () => {
    const files = {
      'src/cart.ts': TYPED,
      'check.ts': "import { total } from './src/cart.ts';\ntotal([{ price: 1 }]);",
    };
    const box = await openRecorder(files, { tools: ['runners', 'node-24'] });
    const esbuild = '"$(dirname "$(realpath "$(which tsx)")")/../node_modules/.bin/esbuild" check.ts --bundle';
    const coverageOf = ['src/cart.ts'];
    for (const command of [
      'tsx check.ts',
      'node check.ts',
      `${esbuild} --sourcemap --outdir=dist && node dist/check`,
    ]) {
      const { coverage } = await box.record(command, { coverageOf });
      expect(coverage, command).toEqual({ 'src/cart.ts': { ran: [4, 5, 8], missed: [6] } });
    }
    const unmapped = await box.record(`${esbuild} --outdir=dist && node dist/check`, { coverageOf });
    expect(unmapped).toMatchObject({ exitCode: 0, coverage: {} });
  });

  test.each(['c8 node check.js', 'nyc node check.js'])('leaves the figures of `%s` as they are', async (command) => {
    const check = "const cart = require('./cart'); cart.total([{ price: 1 }]); cart.label(1);";
    const box = await openRecorder(
      { 'package.json': '{}', 'cart.js': CART, 'check.js': check },
      { tools: ['runners'] },
    );
    const got = await box.record(command, { coverageOf: ['cart.js'] });
    expect(got.coverage).toEqual({ 'cart.js': CART_COVERAGE });
    expect(got.output).toContain('cart.js');
    expect(got.output).toBe((await box.run(command)).output);
  });

  test('leaves out a file that ran in a process which was killed', async () => {
    const box = await openRecorder({
      'cart.js': CART,
      'server.js': "require('./cart'); setTimeout(() => console.log('ready'), 20); setInterval(() => {}, 999);",
      'check.js': `const server = require('child_process').spawn('node', ['server.js']);
        server.stdout.once('data', () => server.kill());`,
    });
    const { exitCode, coverage } = await box.record('node check.js', { coverageOf: ['cart.js'] });
    expect([exitCode, coverage]).toEqual([0, {}]);
  });
});
