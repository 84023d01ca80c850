import { expect, test } from 'vitest';
import { shows, useEditor } from '../e2e/support/editor';
import { installExtensions, packageSandporch, startServer } from '../e2e/support/server';
import { afterThisTest, makeProject } from '../support/folders';
import { finished, largeSuite, sessionWithLog, wideChange } from './support/large';
import { medians, record } from './support/measure';

const editor = useEditor(async (defer) => startServer(defer, await installExtensions(defer, [packageSandporch])));

interface Shown {
  name: string;
  /** What the panel says once it has all of the session. */
  text: string | RegExp;
}

/** The median time from a click on each session to its text in sight. A new companion reads the log from disk each time. */
async function timeOpenings<K extends string>(dir: string, sessions: Record<K, Shown>) {
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.showViews();
  const row = (name: string) => window.treeItem(new RegExp(`^${name},`));
  const restart = async () => {
    await editor.home.cli(['companion', 'stop']);
    await editor.home.cli(['list']);
    for (const { name } of Object.values<Shown>(sessions)) await shows(row(name), /\d [KM]B/);
  };
  const opening = ({ name, text }: Shown) => ({
    async run() {
      await row(name).click();
      await shows(window.panel.locator('body'), text);
    },
    after: () => window.command('View: Close All Editors').then(restart),
  });
  await restart();
  const works = Object.entries<Shown>(sessions).map(([key, session]) => [key, opening(session)]);
  return medians<K>(Object.fromEntries(works), { runs: 3, warmUps: 1 });
}

test('a log', async () => {
  const dir = makeProject(undefined, editor.defer);
  const withLog = async (events: number) => ({
    name: (await sessionWithLog(editor.home, dir, events)).name,
    text: `echo end of ${events}`,
  });
  const ms = await timeOpenings(dir, {
    short: await withLog(100),
    usual: await withLog(10_000),
    long: await withLog(100_000),
  });
  const what = (events: string) => `opening a session of ${events} events in the panel`;
  record({ what: what('10,000'), value: ms.usual, peer: { name: 'with 100', value: ms.short }, goal: 2 });
  record({ what: what('100,000'), value: ms.long, peer: { name: 'with 10,000', value: ms.usual }, goal: 10 });
});

test.each([
  {
    what: 'changed files',
    usual: 500,
    make: wideChange,
    text: (size: number) => `${size.toLocaleString('en')} changed files`,
  },
  { what: 'tests', usual: 2000, make: largeSuite, text: (size: number) => `Fixed ${size / 100} tests` },
])('a result with many $what', async ({ what, usual, make, text }) => {
  const time = async (size: number) => {
    const work = make(size);
    const { name, report } = await finished(editor.home, work);
    expect(report.outcome).not.toBe('failed');
    return (await timeOpenings(work.dir, { one: { name, text: text(size) } })).one;
  };
  const peer = { name: `with ${usual.toLocaleString('en')}`, value: await time(usual) };
  const large = usual * 10;
  record({
    what: `opening a result of ${large.toLocaleString('en')} ${what}`,
    value: await time(large),
    peer,
    goal: 10,
  });
});
