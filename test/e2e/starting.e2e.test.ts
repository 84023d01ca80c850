import { join } from 'node:path';
import { expect, test } from 'vitest';
import { afterThisTest, makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { scriptedModel } from '../support/model';
import { finish, plan, run, shows, useEditor, write } from './support/editor';

const editor = useEditor();
const START = 'Start a Sandporch session';
const open = (path?: string) => editor.open({ path, defer: afterThisTest });

test("the editor's own model needs no key, and the agent waits for a window to come back", async () => {
  editor.setSettings({});
  const dir = makeProject();
  const wait = run('until [ -e go ]; do sleep 0.1; done; rm go; echo went');
  const replies = [
    { ...plan(), text: 'Planning.' },
    wait,
    write('b.txt', 'b\n'),
    finish('Done.', { verification: 'test -e b.txt' }),
  ];
  writeFiles(dir, { '../editor-model.json': JSON.stringify(replies) });
  const first = await open(dir);
  await first.command('Sandporch: Start Session');
  await shows(first.option('Model'), 'editor/test/scripted');
  await first.answer(START, 'Use the editor');
  await shows(first.terminal, 'until');

  await editor.close(first);
  await editor.home.cli(['put', 'use-editor', 'go'], { input: '' });
  await expect.poll(async () => (await editor.home.json('status', 'use-editor')).state).toBe('paused');
  const second = await open(dir);
  await second.statusItem.getByText('Unchecked').click();
  await shows(second.result, 'failed before, passes now');
  const last = JSON.parse(sh(dir, 'tail -1 ../editor-model.json.log'));
  expect(last.tools).toContain('finish');
  expect(last.results.join()).toContain('went');
});

test('with no model, Start leads to one; a refused key is mended from the result, and is stored in no file', async () => {
  editor.setSettings({});
  const replies = [plan(), run('echo "key: [$OPENAI_API_KEY]"'), finish()];
  const model = await scriptedModel(({ headers }) =>
    headers.authorization === 'Bearer sk-right-one'
      ? replies.shift()!
      : { error: { status: 401, message: 'Bad key.' } },
  );
  const window = await open(makeProject());
  await window.command('Sandporch: Set Key or Token');
  await window.option('OpenAI').click();
  await window.answer('OpenAI or compatible API key', 'sk-wrong-one');
  await window.start('Mend the key');
  await window.option('Enter a model').click();
  await window.answer('Model', model.model.id);
  await window.answer('Address of', model.baseUrl);
  await shows(window.result, /Stopped.*key/s);

  await window.button('Set Key').click();
  await window.option('OpenAI').click();
  await window.answer('OpenAI or compatible API key', 'sk-right-one');
  await window.button('Try Again').click();
  await shows(window.result, 'Unchecked');
  await shows(window.terminal, 'key: []');
  expect(sh(editor.home.home.stateDir, 'grep -rls sk-right-one . || true')).toBe('');
});

test('in a multi-root workspace, a selection, files and a problem each start in their own folder', async () => {
  const [one, two] = [makeProject(), makeProject({ 'poem.txt': 'roses\nviolets\n', 'broken.json': '{ "a": }\n' })];
  const path = join(tempDir(), 'both.code-workspace');
  writeFiles('/', {
    [path]: JSON.stringify({
      folders: [
        { path: one, name: 'one' },
        { path: two, name: 'two' },
      ],
    }),
  });
  await editor.script([]);
  const window = await open(path);
  const { page } = window;
  const started = async (name: string) => {
    await page.locator('.tab.active', { hasText: name }).waitFor();
    // The page and the terminal come after the tab, and would take the focus from what the test had opened meanwhile.
    await window.panel.locator('textarea').waitFor();
    await shows(page.locator('.single-terminal-tab, .tabs-list .monaco-list-row.selected'), name);
    await shows(window.terminal, /project\s\$/);
    return editor.home.json('status', name);
  };

  await window.openFile('broken.json');
  await window.openFile('poem.txt');
  await page.keyboard.press('Shift+End');
  await window.command('Start Sandporch Session from Selection');
  await shows(window.option('About'), 'poem.txt:1');
  await window.option('Check').click();
  await window.answer('Your test of success', 'test -e poem.txt');
  await shows(window.option('Check'), 'test -e poem.txt');
  await window.answer(START, 'Rhyme');
  expect(await started('rhyme')).toMatchObject({
    dir: two,
    task: expect.stringMatching(/poem\.txt:1:\n```\w*\nroses\n```$/),
  });

  await window.treeItem('poem.txt').click({ button: 'right' });
  await window.menu('Start Sandporch Session with These Files');
  await shows(window.option('Check'), 'test -e poem.txt');
  await window.answer(START, 'Shorten');
  expect(await started('shorten')).toMatchObject({ dir: two, task: expect.stringMatching(/- poem\.txt$/) });

  await window.command('View: Focus Problems');
  const problem = page.locator('.markers-panel').getByRole('treeitem', { name: /Value expected/ });
  await problem.hover();
  await problem.locator('.markers-panel-action-quickfix:not(.disabled)').click();
  await page.getByRole('menuitem', { name: 'Fix with Sandporch' }).waitFor();
  writeFiles(two, { 'broken.json': '{ "a": }\n{\n' });
  await shows(page.locator('.markers-panel'), 'End of file expected');
  await window.menu('Fix with Sandporch');
  await shows(window.option('About'), 'Value expected');
  await page.keyboard.press('Enter');
  expect((await started('fix-this-problem')).task).toContain('broken.json:1:8: Value expected');
});

test("a mistake in a project's settings opens at its line, and what widens access is approved first", async () => {
  const dir = makeProject({ '.sandporch.jsonc': '{\n  "allow": ["example.test"],\n  "sandbox": "paper"\n}\n' });
  await editor.script([plan(), run('true'), finish()]);
  const window = await open(dir);
  await window.command('Sandporch: Start Session');
  await window.notification('line 3').getByRole('button', { name: 'Open Settings' }).click();
  await shows(window.page.locator('.statusbar'), 'Ln 3,');

  writeFiles(dir, { '.sandporch.jsonc': '{ "allow": ["example.test"] }\n' });
  await window.command('Sandporch: Start Session');
  await window.option('Sandbox').click();
  await window.option('No sandbox').click();
  await window.answer(START, 'Go bare');
  await window.confirm(/Use the settings in \.sandporch\.jsonc.*example\.test/s, 'Approve');
  await shows(window.panel.locator('header'), 'host mode: no sandbox');
  await shows(window.statusItem, 'go-bare (host mode)');

  await window.command('Sandporch: Start Session');
  await shows(window.option('Sandbox'), 'bubblewrap');
  expect(await window.option('Project settings').count()).toBe(0);
});

test('in Restricted Mode, Start offers to manage trust and starts nothing', async () => {
  editor.setEditorSettings({
    'security.workspace.trust.enabled': true,
    'security.workspace.trust.startupPrompt': 'never',
  });
  const before = await editor.home.json('list');
  const window = await open(makeProject());
  await window.command('Sandporch: Start Session');
  await window.notification('Restricted Mode').getByRole('button', { name: 'Manage Trust' }).click();
  await shows(window.page.locator('.workspace-trust-editor'), 'You are in Restricted Mode');
  expect(await editor.home.json('list')).toHaveLength(before.length);
});
