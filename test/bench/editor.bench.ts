import { expect, test } from 'vitest';
import { useEditor } from '../e2e/support/editor';
import { installExtensions, packageFolder, packageSandporch, startServer } from '../e2e/support/server';
import { makeProject, tempDir, writeFiles } from '../support/folders';
import { median, record } from './support/measure';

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
  expect(await editor.home.json('companion', 'status')).toMatchObject({ running: false });
  const peer = { name: 'an empty extension', value: median(empty!) };
  record({ what: "activating the extension, by the editor's own figure", value: median(ours!), peer, goal: 3 });
});
