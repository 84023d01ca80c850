// What a session needs beside commands and files.
import { beforeAll, describe, expect, it } from 'vitest';
import { recordTests } from '../../companion/proof/runners';
import { runCommand } from '../../companion/terminal/command';
import { DIST_DIR } from '../support/folders';
import { IS_WINE, type Windows } from '../support/windows';
import { openRig, type Rig } from './rig';

const FILES = {
  'src/sum.js': 'exports.sum = (a, b) => a + b;\r\nexports.unused = () => {\r\n  return 1;\r\n};\r\n',
  'test/sum.test.js': `const { test } = require('node:test'), assert = require('assert'), { sum } = require('../src/sum');
    test('adds', () => assert.equal(sum(1, 2), 3)); test('fails', () => assert.equal(sum(1, 2), 4));`,
  'lib/calc.py': 'def add(a, b):\r\n    return a + b\r\ndef unused():\r\n    return 1\r\n',
  'tests/test_calc.py':
    'from lib.calc import add\ndef test_adds(): assert add(1, 2) == 3\ndef test_fails(): assert 0\n',
};

export function describeSessions(windows: () => Windows) {
  describe('sessions', () => {
    let rig: Rig;
    let ports: number[] = [];
    beforeAll(async () => {
      rig = await openRig(windows(), FILES);
      rig.guest.handle({
        'network.listening': (now) => ((ports = now.ports), {}),
        'agent.call': (call) => ({ text: JSON.stringify(call) }),
      });
      await rig.guest.request('network.start', { placeholders: {}, certificates: [], hostPorts: [], isMain: true });
    });

    it.each([
      ['node --test', 'test/sum.test.js', ['adds', 'fails'], 'src/sum.js', 1, 3],
      ['python -m pytest', 'tests/test_calc.py', ['test_adds', 'test_fails'], 'lib/calc.py', 2, 4],
    ])('records the tests and the coverage of %s', async (command, file, titles, source, ran, missed) => {
      const request = { root: rig.root, dir: rig.root, coverageOf: [source], distDir: DIST_DIR };
      const { result, recording } = await recordTests(rig.guest, request, () =>
        runCommand(rig.guest, { command, timeoutMs: 100_000, signal: new AbortController().signal, noInput: true }),
      );
      expect(recording.tests, result.output).toMatchObject([
        { file, title: titles[0], status: 'passed' },
        { file, title: titles[1], status: 'failed' },
      ]);
      expect(recording.coverage[source]).toEqual({
        ran: expect.arrayContaining([ran]),
        missed: expect.arrayContaining([missed]),
      });
    });

    // Wine does not tell which process holds a port.
    if (!IS_WINE)
      it("reports a command's port, and no other program's", async () => {
        const { program, text } = rig.start(
          `node -e "const s = net.createServer().listen(0, '127.0.0.1', () => console.log(s.address().port))"`,
        );
        await expect.poll(text).toMatch(/\d\n/);
        await expect.poll(() => ports).toEqual([Number(text())]);
        await program.kill();
        await expect.poll(() => ports).toEqual([]);
      });

    it('gives commands the proxy and the sandporch command', async () => {
      await rig.guest.request('agent.prepare', { session: 'one', files: {} });
      const { output } = await rig.run('$env:HTTPS_PROXY; sandporch call $env:SANDPORCH_SESSION git_status');
      expect(output).toMatch(/^http:\/\/127[\d.]+:\d+\n.*"verb":"git_status"/);
    });
  });
}
