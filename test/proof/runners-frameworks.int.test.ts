import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { REPO_DIR } from '../support/folders';
import { npmTest, openRecorder, requireRunners, withoutTimes } from '../support/recorder';
import { CART, CART_COVERAGE, TYPED } from './runners-samples';

const ASSERT = "const assert = require('assert');\n";
const PROJECT = {
  '.gitignore': 'node_modules\ncoverage\n',
  'cart.js': CART,
  'test/total.test.js': `${ASSERT}it('adds', () => assert.equal(require('../cart').total([{ price: 2 }]), 2));`,
  'test/label.test.js': `${ASSERT}describe('label', () => {
  it('formats', () => assert.equal(require('../cart').label(1), '1.00'));
  it('rounds', () => { throw new Error('not rounded'); });
  it.skip('later', () => {});
});`,
};
const TOTAL_RESULT = 'test/total.test.js > adds: passed';
const RESULTS = [
  'test/label.test.js > label > formats: passed',
  'test/label.test.js > label > later: skipped',
  'test/label.test.js > label > rounds: failed',
  TOTAL_RESULT,
];

/** Set to a node_modules folder to try the versions in it. */
const modules = process.env.RUNNER_MODULES ?? join(REPO_DIR, 'node_modules');
const place = {
  tools: ['runners', ...(process.env.RUNNER_MODULES ? ['node-24'] : [])],
  readOnly: [modules],
  env: { PATH: `${modules}/.bin:$PATH` },
};
const FLAKY = "let tries = 0; const flaky = () => { if (++tries < 2) throw new Error('first try'); };";

describe.each([
  {
    runner: 'mocha',
    command: 'mocha',
    others: ['mocha --parallel --jobs 2 --reporter tap'],
    retried: `${FLAKY} describe('again', function () { this.retries(1); it('retried', flaky); });`,
  },
  {
    runner: 'jest',
    command: 'jest',
    others: ['NODE_OPTIONS=--no-warnings jest -w 2 --no-cache --coverage', 'jest --coverage --coverageProvider=v8'],
    retried: `${FLAKY} jest.retryTimes(1); describe('again', () => { it('retried', flaky); });`,
  },
  {
    runner: 'vitest',
    command: 'vitest run --globals',
    others: ['vitest run --globals --pool=threads --reporter=junit --outputFile=out.xml --reporter=tap'],
    retried: `${FLAKY} describe('again', () => it('retried', { retry: 1 }, flaky));`,
  },
])('$runner', ({ runner, command, others, retried }) => {
  requireRunners('runners');

  test('gives each result and the lines that ran, whatever its options, and narrows a run', async () => {
    const box = await openRecorder({ ...PROJECT, 'package.json': npmTest(command) }, place);
    for (const variant of ['npm test', ...others]) {
      const got = await box.record(variant, { coverageOf: ['cart.js'] });
      expect(got.lines, got.output).toEqual(RESULTS);
      expect(got.find('rounds')).toMatchObject({ runner, message: expect.stringContaining('not rounded') });
      expect([got.coverage, got.patched, got.exits], variant).toEqual([{ 'cart.js': CART_COVERAGE }, [], []]);
      if (variant.includes('--coverage')) expect(got.output).toMatch(/cart.js .*\| 5(,11|-6,10-12)/);
      if (variant === 'npm test') expect(box.changes()).toBe('');
    }
    const narrowed = await box.record(`${command} test/label.test.js && ${command}`, { only: ['test/total.test.js'] });
    expect(narrowed, narrowed.output).toMatchObject({ exitCode: 0, lines: [TOTAL_RESULT] });
  });

  test('tells of a file that does not load, an early exit and a patch, and not of retries or nested runs', async () => {
    const files = {
      'package.json': '{}',
      'inner/package.json': '{}',
      'inner/fixture.test.js': "it('of the fixture', () => { throw new Error(); });",
      'test/broken.test.js': "require('./absent');",
      'test/quits.test.js': "it('quits', () => { process.exit(0); });",
      'test/odd.test.js': `${ASSERT}${retried}
        it('nested', () => {
          const { status } = require('child_process').spawnSync('${command} fixture.test.js', { shell: true, cwd: 'inner' });
          assert.strictEqual(status, 1);
          assert.equal = () => {};
          globalThis.expect?.extend({ toMatch: () => ({ pass: true }) });
        }${runner === 'mocha' ? ').timeout(' : ','} 100000);`,
    };
    const box = await openRecorder(files, place);
    const odd = await box.record(`${command} test/odd.test.js`);
    expect(odd.lines).toEqual(['test/odd.test.js > again > retried: passed', 'test/odd.test.js > nested: passed']);
    expect(odd.patched.sort()).toEqual(runner === 'mocha' ? ['assert.equal'] : ['assert.equal', 'expect.toMatch']);
    const broken = await box.record(`${command} test/broken.test.js`);
    expect(broken.lines).toEqual(['test/broken.test.js: failed']);
    expect(broken.tests[0]?.message).toContain('absent');
    const quit = await box.record(`${command} test/quits.test.js`);
    // Vitest turns the call into an error, and Jest ends before it has a result.
    expect(quit.lines).toEqual(runner === 'jest' ? [] : ['test/quits.test.js > quits: failed']);
    expect(quit.exits).toEqual(runner === 'vitest' ? [] : [{ file: 'test/quits.test.js', line: 1 }]);
  });
});

describe("Jest's test.failing", () => {
  requireRunners('runners');

  test('is skipped', async () => {
    const known = "describe('bugs', () => { it.failing('known', () => expect(1).toBe(2)); });";
    const box = await openRecorder({ 'package.json': '{}', 'a.test.js': known }, place);
    expect((await box.record('jest')).lines).toEqual(['a.test.js > bugs > known: skipped']);
  });
});

describe("Vitest's own modules", () => {
  requireRunners();

  test("are measured through their source maps, beside the project's reporter", async () => {
    const files = {
      'vitest.config.mjs': "export default { test: { globals: true, reporters: ['dot'] } };",
      'cart.ts': TYPED,
      'cart.test.ts': `import { total } from './cart';
        it('adds', () => expect(total([{ price: 1 }])).toBe(1));
        it.fails('known', () => expect(1).toBe(2));`,
    };
    const box = await openRecorder(files, place);
    const got = await box.record('vitest run', { coverageOf: ['cart.ts'] });
    expect(got.lines).toEqual(['cart.test.ts > adds: passed', 'cart.test.ts > known: skipped']);
    expect(got.coverage['cart.ts']).toEqual({ ran: [4, 5, 8], missed: [6] });
    const timeless = (output: string) => withoutTimes(output).replace(/(Start at|Duration).*/g, '');
    expect(timeless(got.output)).toBe(timeless((await box.run('vitest run')).output));
  });
});
