import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { makeProject, tempDir, writeFiles } from '../support/folders';
import { serve } from '../support/model';
import { camera } from './support/camera';
import { sharedServer, shows, useEditor } from './support/editor';
import { missingForEditor, startServer } from './support/server';
import type { EditorWindow } from './support/window';

const editor = useEditor(async (defer) => {
  const refusing = await serve((_request, response) => response.writeHead(401).end('{"error":"Bad key"}'), defer);
  return startServer(defer, sharedServer().extensionsDir, { ANTHROPIC_BASE_URL: refusing });
});
const START = 'Start a Sandporch session';
let window: EditorWindow;
let one: string;

beforeAll(async () => {
  if (missingForEditor()) return;
  one = makeProject({ '.gitignore': '*.log\n', 'broken.json': '{\n"a": ,\n"b": 1\n"cccc": 2\n}\n' }, editor.defer);
  writeFiles(one, { 'crash [1].log': 'boom\n' });
  const two = makeProject({ 'far.txt': 'far\n' }, editor.defer);
  const path = join(tempDir(editor.defer), 'both.code-workspace');
  const folders = [
    { path: one, name: 'one' },
    { path: two, name: 'two' },
  ];
  writeFiles('/', { [path]: JSON.stringify({ folders }) });
  window = await editor.open({ path });
});

test('a wrong key is named in the picker and in Check Set-up', async () => {
  await window.command('Sandporch: Choose Model');
  await window.option('Use an Anthropic key').click();
  await window.answer('Anthropic API key', 'wrong-key');
  await shows(window.option('No models from anthropic'), 'The key was refused');
  await camera.frame(window.page, 0, 'wrong-key');
  await window.page.keyboard.press('Escape');
  await window.command('Sandporch: Check Set-up');
  await shows(window.option('anthropic'), 'The key was refused');
  await window.page.keyboard.press('Escape');
});

test('a quick fix from a hover is for the hovered problem, and a failed start keeps it', async () => {
  const { page } = window;
  await window.openFile('broken.json');
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('End');
  await shows(page.locator('[id="status.problems"]'), '2');
  await page.locator('.view-line').getByText('cccc').hover();
  await page
    .locator('.monaco-hover')
    .getByText(/^Quick Fix/)
    .click();
  await page.locator('.action-widget').getByText('Fix with Sandporch').waitFor();
  await page.keyboard.press('Enter');
  await shows(window.option('About'), 'broken.json:4:1');

  // With no key for it, the start is refused.
  editor.setSettings({ model: { id: 'google/gemini' } });
  await window.option('Asks about').click();
  await window.option('Nothing').click();
  await shows(window.option('Model'), 'google/gemini');
  await window.answer(START, 'Add the comma');
  await window.notification('GEMINI_API_KEY').waitFor();
  await editor.script([]);
  await window.notification('GEMINI_API_KEY').getByRole('button', { name: 'Try Again' }).click();
  await shows(window.option('About'), 'broken.json:4:1');
  expect(await window.quickInput.getByRole('textbox').inputValue()).toBe('Add the comma');
  await page.keyboard.press('Escape');
});

test('picked files that are ignored or in another folder are named, and an ignored one can be let in', async () => {
  await window.treeItem('far.txt').click();
  await window.treeItem('crash [1].log').click({ modifiers: ['Control'] });
  await window.treeItem('crash [1].log').click({ button: 'right' });
  await window.menu('Start Sandporch Session with These Files');
  await shows(window.option('Not in the sandbox'), 'two/far.txt');
  await shows(window.option('Ignored by git'), 'crash [1].log');
  await camera.frame(window.page, 0, 'left-out');
  await window.option('Ignored by git').click();
  await window.option('and copied').waitFor();
  await window.answer(START, 'Read');
  await window.result.waitFor();
  expect((await editor.home.cli(['get', 'read', 'crash [1].log'])).stdout).toBe('boom');
});
