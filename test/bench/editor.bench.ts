import { expect, test } from 'vitest';
import { shows, useEditor } from '../e2e/support/editor';
import { installExtensions, packageFolder, packageSandporch, startServer } from '../e2e/support/server';
import { afterThisTest, makeProject, tempDir, writeFiles } from '../support/folders';
import { median, medians, record } from './support/measure';

const EMPTY = {
  'package.json': JSON.stringify({
    ...{ name: 'empty', displayName: 'Does Nothing', publisher: 'test', version: '1.0.0', main: 'main.js' },
    ...{ engines: { vscode: '^1.101.0' }, files: ['main.js'], activationEvents: ['onStartupFinished'] },
  }),
  'main.js': "require('vscode');\nexports.activate = () => {};\n",
};

// The editor's figure includes others that load at the same moment, so each extension has an editor of its own.
const editor = useEditor(async (defer) => startServer(defer, await installExtensions(defer, [packageSandporch])));
const peerEditor = useEditor(async (defer) => {
  const dir = tempDir(defer);
  writeFiles(dir, EMPTY);
  return startServer(defer, await installExtensions(defer, [packageFolder(dir)]));
});

async function activationMs({ open, close }: typeof editor, name: string, path: string) {
  const window = await open({ path, hasSandporch: name === 'Sandporch' });
  await window.command('Developer: Show Running Extensions');
  const figure = window.page.locator('.extension', { hasText: name }).getByText(/Activation: \d+ms/);
  // The list draws only the rows in sight, and grows as extensions activate.
  const list = window.page.locator('.runtime-extensions-editor .monaco-list');
  await expect.poll(() => list.press('End').then(() => figure.count())).toBe(1);
  const ms = Number(/\d+/.exec(await figure.innerText())![0]);
  await close(window);
  return ms;
}

test('activation', async () => {
  const path = makeProject();
  const [ours, empty]: number[][] = [[], []];
  for (let round = 0; round < 5; round++) {
    ours!.push(await activationMs(editor, 'Sandporch', path));
    empty!.push(await activationMs(peerEditor, 'Does Nothing', path));
  }
  console.log(ours, empty);
  expect(await editor.home.json('companion', 'status')).toMatchObject({ running: false });
  const peer = { name: 'an empty extension', value: median(empty!) };
  record({ what: "activating the extension, by the editor's own figure", value: median(ours!), peer, goal: 3 });
});

/** A closed session whose commands each printed about 800 bytes. */
async function sessionOf(events: number, dir: string) {
  const session = await editor.home.start(dir);
  while ((await session.status()).lastSeq < events - 5) await session.exec("printf '%080d\\n' {1..10}");
  await session.exec(`echo end of ${events}`);
  await session.stop();
  return { name: session.name, lastCommand: `echo end of ${events}` };
}

test('opening a session', async () => {
  const dir = makeProject(undefined, editor.defer);
  const [short, long] = [await sessionOf(100, dir), await sessionOf(10_000, dir)];
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.showViews();
  const row = (name: string) => window.treeItem(new RegExp(`^${name},`));
  /** From the click to the last step in sight. A new companion has to read the log from disk each time. */
  const opening = ({ name, lastCommand }: typeof short) => ({
    async run() {
      await row(name).click();
      await shows(window.panel.locator('.step'), lastCommand);
    },
    async after() {
      await window.command('View: Close All Editors');
      await editor.home.cli(['companion', 'stop']);
      await editor.home.cli(['list']);
      for (const session of [short, long]) await shows(row(session.name), /\d [KM]B/);
    },
  });
  const ms = await medians({ short: opening(short), long: opening(long) }, { runs: 7, warmUps: 1 });
  const peer = { name: 'one of 100', value: ms.short };
  record({ what: 'opening a session of 10,000 events in the panel', value: ms.long, peer, goal: 2 });
});
