import { appendFileSync, cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { medians, memoryMb, record, type Work } from './support/measure';

requirePrograms('tmux', 'bwrap');

type Porch = ReturnType<typeof testHome>;

/** Times the same work at the usual size and at ten times that, each on a companion of its own. Linear is 10×. */
async function atTenTimes(what: string, usual: number, prepare: (porch: Porch, size: number) => Promise<Work>) {
  const [small, large] = [testHome(), testHome()];
  const ms = await medians(
    { small: await prepare(small, usual), large: await prepare(large, usual * 10) },
    { runs: 5, warmUps: 1 },
  );
  const peak = async (porch: Porch) => memoryMb((await porch.json('companion', 'status')).pid, 'VmHWM');
  const [label, name] = [what.replace('N', (usual * 10).toLocaleString('en')), `with ${usual.toLocaleString('en')}`];
  record({ what: label, value: ms.large, peer: { name, value: ms.small }, goal: 10 });
  record({
    what: `${label}, peak memory`,
    unit: 'MB',
    value: await peak(large),
    peer: { name, value: await peak(small) },
    goal: 10,
  });
}

/** Work on a companion that has just started, and so has read nothing. */
const afresh =
  (porch: Porch, run: () => unknown): Work =>
  async () => (await porch.cli(['companion', 'stop']), run());

async function endedSession(porch: Porch) {
  const session = await porch.start(makeProject());
  await session.stop();
  await porch.cli(['companion', 'stop']);
  return { id: session.session, dir: join(porch.home.stateDir, 'sessions', session.session) };
}

test('a project', () =>
  atTenTimes('start, change and stop, N files', 2000, async (porch, size) => {
    const dir = makeProject(
      Object.fromEntries(Array.from({ length: size }, (_, n) => [`${n % 100}/${n}.js`, `${n}\n`.repeat(100)])),
    );
    return async () => {
      const session = await porch.start(dir);
      await session.exec('echo changed >0/0.js');
      expect((await session.stop()).files).toEqual(['0/0.js']);
    };
  }));

test('output', () =>
  atTenTimes('a command that prints N MB', 10, async (porch, size) => {
    const { exec } = await porch.start(makeProject());
    return () => exec(`yes 'a line of a build log, much like any other' | head -c ${size}M`);
  }));

test('a log', () =>
  atTenTimes('starting and printing a log of N events', 10_000, async (porch, size) => {
    const { id, dir } = await endedSession(porch);
    const { lastSeq } = await porch.json('status', id);
    const event = (n: number) => ({
      seq: lastSeq + 1 + n,
      time: new Date().toISOString(),
      kind: 'notice',
      level: 'info',
      text: 'x'.repeat(300),
    });
    await porch.cli(['companion', 'stop']);
    appendFileSync(
      join(dir, 'events.jsonl'),
      Array.from({ length: size }, (_, n) => `${JSON.stringify(event(n))}\n`).join(''),
    );
    rmSync(join(dir, 'status.json'));
    return afresh(porch, async () =>
      expect((await porch.cli(['events', id, '--json'])).stdout.length).toBeGreaterThan(size * 300),
    );
  }));

test('a list', () =>
  atTenTimes('starting and listing N sessions', 200, async (porch, size) => {
    const { dir } = await endedSession(porch);
    rmSync(join(dir, 'workspace'), { recursive: true });
    for (let n = 1; n < size; n++) cpSync(dir, join(dir, '..', String(n).padStart(8, '0')), { recursive: true });
    return afresh(porch, async () => expect(await porch.json('list')).toHaveLength(size));
  }));

test('a diff', () =>
  atTenTimes('finish, report and diff with N changed files', 500, async (porch, size) => {
    const dir = makeProject(Object.fromEntries(Array.from({ length: size }, (_, n) => [`src/${n}.js`, `// ${n}\n`])));
    return async () => {
      const session = await porch.start(dir, { checks: ['sh -c true'] });
      await session.exec("sed -i '$ a module.exports = 1;' src/*.js");
      await session.call('finish', { summary: 'Done.' });
      expect((await session.stop()).files).toHaveLength(size);
      await porch.cli(['diff', session.session]);
    };
  }));

test('a suite', () =>
  atTenTimes('finish with N tests', 2000, async (porch, size) => {
    const tests = `const { test } = require('node:test'), assert = require('node:assert'), double = require('./double');
      for (let n = 0; n < ${size}; n++) test('doubles ' + n, () => assert.equal(double(n), 2 * n));`;
    const dir = makeProject({ 'double.js': 'module.exports = (n) => 2 * n;\n', 'double.test.js': tests });
    return async () => {
      const session = await porch.start(dir, { checks: ['node --test --test-reporter=dot'] });
      await session.exec("sed -i 's/2 \\* n/n + n/' double.js");
      await session.call('finish', { summary: 'Done.' });
      expect((await session.stop()).outcome).toBe('verified');
    };
  }));
