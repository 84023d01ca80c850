import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { finish, plan, run, shows, useEditor, write } from './support/editor';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

// The tests of this file follow one session, in order.
const editor = useEditor();
let window: EditorWindow;
let dir: string;
let model: Awaited<ReturnType<typeof editor.script>>;
const read = (path: string) => readFileSync(join(dir, path), 'utf8');

beforeAll(async () => {
  if (missingForEditor()) return;
  dir = makeProject({ 'a.txt': 'one\n', 'old.txt': 'old\n' }, editor.defer);
  writeFiles(dir, { 'mine.txt': 'not committed\n' });
  const verification = 'grep -q t a.txt';
  model = await editor.script([
    ...[plan(), write('a.txt', 'two\n'), run('rm old.txt; echo new > new.txt'), finish('Counted.', { verification })],
    ...[plan(), write('a.txt', 'three\n'), finish('Counted further.', { verification })],
  ]);
  window = await editor.open({ path: dir });
  await window.showViews();
  await window.start('Count');
});

test("the result says when the only check was the agent's own", async () => {
  await shows(
    window.result,
    /Unchecked.*The only check was the agent's own choice, and it does not show the work.*3 changed files/s,
  );
});

test("a file's name opens the session's copy, and a comment there sends the agent back to work", async () => {
  await window.panel.locator('.step').getByRole('button', { name: 'a.txt', exact: true }).click();
  const text = window.page.locator('.editor-instance .view-lines').first();
  await shows(text, 'two');
  // The palette lists the command only once the cursor has moved within a known commenting range.
  await window.page.locator('.editor-instance .comment-range-glyph').first().waitFor({ state: 'attached' });
  await text.getByText('two').click();
  await window.command('Comments: Add Comment on Current Selection');
  await window.page.locator('.review-widget .comment-form .view-lines').click();
  await window.page.keyboard.type('Go to three');
  await window.page.getByRole('button', { name: 'Send to Agent' }).click();
  await shows(text, 'three');
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/Go to three.*review comment on a\.txt:1/);
  await window.statusItem.click();
  await shows(window.result, 'Counted further.');
  expect(read('a.txt')).toBe('one\n');
});

test('one chosen file is applied from the tree', async () => {
  await window.treeItem(/new\.txt/).hover();
  await window
    .treeItem(/new\.txt/)
    .getByRole('button', { name: 'Apply to My Files' })
    .click();
  await window.confirm('This work is not verified', 'Apply Anyway');
  await window.notification('Applied 1 file').waitFor();
  expect([read('new.txt'), read('a.txt'), read('old.txt')]).toEqual(['new\n', 'one\n', 'old\n']);
});

test('the notification’s button undoes that, and the command has then nothing to undo', async () => {
  await window.notification('Applied 1 file').getByRole('button', { name: 'Undo' }).click();
  await window.notification('Put back 1 file').waitFor();
  expect(existsSync(join(dir, 'new.txt'))).toBe(false);
  await window.command('Sandporch: Undo Last Apply');
  await window.notification('no apply to undo').waitFor();
});

test('the report is saved as Markdown', async () => {
  const file = join(tempDir(), 'report.md');
  await window.button('Save report').click();
  await window.answerPath('Save the report', file);
  await window.page.locator('.tab.active', { hasText: 'report.md' }).waitFor();
  expect(readFileSync(file, 'utf8')).toMatch(/^## Unchecked[^]*grep -q t a\.txt/);
  await window.command('View: Close Editor');
});

test("publishing asks before it pushes the user's uncommitted work", async () => {
  const remote = tempDir();
  sh(dir, `git init -q --bare ${remote} && git remote add origin ${remote}`);
  await window.statusItem.click();
  await window.button('Publish').click();
  await window.confirm('This work is not verified', 'Publish Anyway');
  await window.option('Only push the branch').click();
  await shows(window.dialog, 'Publish your uncommitted work too?');
  expect(sh(remote, 'git branch')).toBe('');
  await window.confirm('uncommitted', 'Publish It Too');
  await window.notification('Published sandporch/count').waitFor();
  expect(sh(remote, 'git show sandporch/count:a.txt')).toBe('three');
});

test('a conflict changes nothing until the user asks for markers', async () => {
  writeFiles(dir, { 'a.txt': 'mine\n' });
  await window.button('Apply').click();
  await window.confirm('This work is not verified', 'Apply Anyway');
  await shows(window.dialog, /Your own edits conflict.*a\.txt/s);
  expect([read('a.txt'), existsSync(join(dir, 'old.txt'))]).toEqual(['mine\n', true]);
  await window.confirm('conflict', 'Apply with Conflict Markers');
  await window.notification('Resolve the conflicts in 1 file').waitFor();
  expect(read('a.txt')).toMatch(/<{7}[^]*mine[^]*three/);
  expect(existsSync(join(dir, 'old.txt'))).toBe(false);
});
