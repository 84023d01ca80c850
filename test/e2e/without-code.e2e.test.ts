import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { afterThisTest, makeProject, sh, tempDir } from '../support/folders';
import { camera } from './support/camera';
import { finish, plan, run, sharedServer, shows, useEditor, write } from './support/editor';
import { extensionHosts } from './support/server';

const editor = useEditor();
const START = 'Start a Sandporch session';

test('with no folder open, a game is built, downloaded and applied, and a later session continues it', async () => {
  const game = '<h1>Snake</h1>\n';
  await editor.script([
    ...[plan(), write('game.html', game), finish('Here it is.', { artifacts: ['game.html'] })],
    ...[plan(), run('grep Snake game.html'), finish('It is still there.')],
  ]);
  const window = await editor.open({ defer: afterThisTest });
  const { page } = window;
  await window.start('Build me a small game and give me the download');
  await window.button('Download').click();
  const downloads = tempDir();
  await window.answerPath('Save the download', join(downloads, 'game.html'));
  await window.notification(`Saved ${downloads}/game.html`).waitFor();
  expect(readFileSync(join(downloads, 'game.html'), 'utf8')).toBe(game);
  await camera.frame(page, 0, 'game');

  // The browser's own storage stands for the user's machine, at the near end of a remote window.
  await page.evaluate(`window.showSaveFilePicker = async () =>
    (await navigator.storage.getDirectory()).getFileHandle('near.html', { create: true }); undefined`);
  await window.button('Download').click();
  await window.showLocal('Save the download');
  await window.notification('Saved /near.html').waitFor();
  const saved = `showSaveFilePicker().then((handle) => handle.getFile()).then((file) => file.text())`;
  expect(await page.evaluate(saved)).toBe(game);

  await window.button('Apply').click();
  await window.confirm('This work is not verified', 'Apply Anyway');
  await window.notification('small-game').getByRole('button', { name: 'Open Folder' }).waitFor();
  const [{ dir }] = await editor.home.json('list');
  expect(readFileSync(join(dir, 'game.html'), 'utf8')).toBe(game);

  await window.command('Sandporch: Start Session');
  await window.option('Project').click();
  await window.option('small-game').click();
  await shows(window.option('Asks about'), 'destructive');
  await window.answer(START, 'Look again');
  await shows(window.panel.locator('.step'), /grep Snake.*exit 0/);
});

test('with the check left out, a question is answered, and a page of docs is applied unchecked', async () => {
  const dir = makeProject({ 'package.json': '{ "scripts": { "test": "exit 1" } }\n' });
  const answer = `The [script](./package.json#L1) **exits with 1**.\n\n${'It has no real test yet. '.repeat(300)}\n\nThat is all.`;
  const read = { calls: [['read_file', { path: 'package.json' }]] as [string, unknown][] };
  await editor.script([
    ...[plan('Look at the script'), read, finish(answer)],
    ...[plan('Write the page'), write('docs/testing.md', '# Testing\n'), finish('I wrote the page.')],
  ]);
  const others = await extensionHosts(sharedServer());
  const ownHost = async () => (await extensionHosts(sharedServer())).filter((pid) => !others.includes(pid));
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.command('Sandporch: Start Session');
  await shows(window.option('Check'), 'npm test');
  await window.option('Check').click();
  await window.answer('Your test of success', '');
  await shows(window.option('Check'), 'none');
  await window.answer(START, 'Why does the test fail?');
  await shows(window.result, /Unchecked.*The script exits with 1.*That is all\./s);
  expect(await window.result.locator('vscode-button').count()).toBe(0);
  await camera.frame(window.page, 0, 'answer');
  await window.panel.locator('textarea:focus').waitFor();

  await window.result.getByRole('link', { name: 'script' }).click();
  await shows(window.page.locator('.monaco-editor[data-uri^="sandporch:"]'), /exit\s1/);
  await window.command('View: Close Editor');
  await window.say('Write that down in the docs');
  await shows(window.result, /Unchecked.*no check to run.*docs\/testing\.md/s);
  await window.read();
  await window.button('Apply').press('Enter');
  await window.confirm('no check to run', 'Apply Anyway');
  await window.notification('Applied 1 file').waitFor();
  expect(sh(dir, 'git status --porcelain -uall; cat docs/testing.md')).toBe('?? docs/testing.md\n# Testing');

  // A window that closes with our notification in sight leaves no process behind.
  expect(await ownHost()).toHaveLength(1);
  await editor.close(window);
  await expect.poll(ownHost).toEqual([]);
});
