import { describe, expect, test } from 'vitest';
import { account, cannotBe } from '../support/accounts';
import { lacksEngine, startEngine } from '../support/containers';
import { requireEngine } from '../support/engines';
import { afterThisTest } from '../support/folders';
import { openRecorder, requireRunners } from '../support/recorder';

const report = (cases: string) =>
  `\uFEFF<?xml version="1.0"?>\r\n<testsuites><testsuite name="shop">${cases}</testsuite></testsuites>`;

describe('reports of other runners', () => {
  requireRunners('runners');

  test('JUnit XML counts if the command wrote it, and not if it was there or was copied', async () => {
    const box = await openRecorder({
      'committed.xml': report('<testcase name="stale"/>'),
      'results.txt': report(`<testcase classname="Cart" name="adds &amp; rounds" file="spec/cart.rb" line="3"/>
        <testcase classname="Cart" name="007"><error message="1 &lt; 2&#10;twice"/></testcase>
        <testcase classname="Cart" name="later" file="../../etc/passwd"><skipped/></testcase>
        <testcase classname="Cart" name="of Item@1b6d3586"><flakyFailure message="once"/></testcase>`),
    });
    const got = await box.record("cp results.txt new.xml; cp committed.xml copy.xml; echo '<testsuite><te' > torn.xml");
    expect(got.lines).toEqual([
      '? > Cart > 007: failed',
      '? > Cart > later: skipped',
      '? > Cart > of Item: passed',
      'spec/cart.rb > Cart > adds & rounds: passed',
    ]);
    expect(got.find('007')).toMatchObject({ runner: 'junit', message: '1 < 2\ntwice' });
    expect((await box.record('true')).tests).toEqual([]);
  });

  test('a large report with many escapes is read whole', async () => {
    const cases = Array.from({ length: 5000 }, (_, index) => `<testcase name="&lt;${index}&gt; &#x41;"/>`);
    const box = await openRecorder({ 'results.txt': report(cases.join('')) });
    const { tests } = await box.record('cp results.txt new.xml');
    expect([tests.length, tests.at(-1)?.title]).toEqual([5000, '<4999> A']);
  });

  test("TAP is read from tape and from scripts, and node:test's own is not counted twice", async () => {
    const files = {
      'tape.js': `require(require('path').resolve(process.argv[2], '../../lib/node_modules/tape'))('sums', (t) => {
        t.equal(1, 1); t.equal(1, 2); t.end(); });`,
      'plain.sh': `printf '%s\\n' 1..4 'ok 1 - starts in 12ms' 'not ok 2 - soon # TODO' '# Subtest: group' \\
        '    not ok 1 - inner' '    1..1' 'not ok 3 - group' 'ok 4 # SKIP no network'`,
      'own.test.js': "require('node:test').describe('own', () => require('node:test').it('is native', () => {}));",
    };
    const box = await openRecorder(files, { tools: ['runners'] });
    const got = await box.record(
      'echo ok then; node tape.js "$(which tape)"; sh plain.sh; node --test --test-reporter=tap own.test.js',
    );
    expect(got.lines).toEqual([
      '? > group > inner: failed',
      '? > soon: skipped',
      '? > starts: passed',
      '? > sums > should be strictly equal (2): failed',
      '? > sums > should be strictly equal: passed',
      '? > test 4: skipped',
      'own.test.js > own > is native: passed',
    ]);
    expect((await box.record('echo ok; echo not ok')).tests).toEqual([]);
  });

  test('a log that is malformed or too large costs only its own evidence', async () => {
    const box = await openRecorder({ 'a.txt': '' });
    const record = (file: string) =>
      JSON.stringify({ type: 'test', runner: 'x', file, suite: [], title: 't', status: 'passed' });
    const log = '"$PYTHONPATH/logs/1"';
    const got = await box.record(`printf '%s\\n' '${record('../outside')}' '{"type":' '${record('a.txt')}' > ${log}`);
    expect(got.lines).toEqual(['a.txt > t: passed']);
    expect(await box.record(`truncate -s 200M ${log}; exit 3`)).toMatchObject({ exitCode: 3, tests: [] });
    expect((await box.run('echo "[$PYTHONPATH]"')).output.trim()).toBe('[]');
  });

  test('a version manager that falls back on the next program on PATH reaches it', async () => {
    const manager = `#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed "s|$PWD/shims:||") command -v python3)" "$@"\n`;
    const box = await openRecorder({ 'shims/python3': manager });
    await box.run('chmod +x shims/python3');
    const got = await box.record('PATH=${PATH%%:*}:$PWD/shims:/usr/bin:/bin timeout 60 python3 -c "print(6 * 7)"');
    expect(got.output.trim()).toBe('42');
  });
});

describe('an image with no Node and no C library', () => {
  requireEngine(lacksEngine('podman') || cannotBe('root'));

  test('gives reports, gains no programs, and runs the hook that stands in for Cargo', async () => {
    const engine = await startEngine('podman', account('root', afterThisTest), afterThisTest);
    const files = {
      'results.txt': report('<testcase name="in XML"/>'),
      // The real Cargo is tested elsewhere, and cannot run here.
      cargo: `#!/bin/sh\nprintf '%s\\n' '   Doc-tests shop' 'running 1 test' 'test adds ... ok' 'test result: ok.'\n`,
    };
    const place = { image: await engine.load('busybox'), engineEnv: engine.env, env: { PATH: '/tmp:$PATH' } };
    const box = await openRecorder(files, place);
    await box.run('cp cargo /tmp && chmod +x /tmp/cargo');
    const got = await box.record('cargo test && cp results.txt new.xml && ! command -v node');
    expect(got, got.output).toMatchObject({ exitCode: 0, lines: ['? > adds: passed', '? > shop > in XML: passed'] });
  });
});
