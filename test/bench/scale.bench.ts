import { expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { endedSessions, finished, largeSuite, type Porch, sessionWithLog, wideChange } from './support/large';
import { medians, memoryMb, record, type Work } from './support/measure';

requirePrograms('tmux', 'bwrap');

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
  atTenTimes('starting, then report and events, with N events', 10_000, async (porch, size) => {
    const { session } = await sessionWithLog(porch, makeProject(), size);
    return afresh(porch, async () => {
      expect(JSON.parse((await porch.cli(['report', session, '--json'])).stdout)).toMatchObject({ session });
      expect((await porch.cli(['events', session, '--json'])).stdout).toContain(`echo end of ${size}`);
    });
  }));

test('a list', () =>
  atTenTimes('starting and listing N sessions', 100, async (porch, size) => {
    await endedSessions(porch, makeProject(), size);
    return afresh(porch, async () => expect(await porch.json('list')).toHaveLength(size));
  }));

test('a diff', () =>
  atTenTimes('finish, report and diff with N changed files', 500, async (porch, size) => {
    const work = wideChange(size);
    return async () => {
      const { session, report } = await finished(porch, work);
      expect(report.files).toHaveLength(size);
      await porch.cli(['diff', session]);
    };
  }));

test('a suite', () =>
  atTenTimes('finish with N tests', 2000, async (porch, size) => {
    const work = largeSuite(size);
    return async () => expect((await finished(porch, work)).report.outcome).toBe('verified');
  }));
