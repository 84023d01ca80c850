import { beforeAll, expect, test } from 'vitest';
import { makeProject, sh, tempDir } from '../support/folders';
import { camera } from './support/camera';
import { finish, plan, run, shows, useEditor, write } from './support/editor';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

// The tests of this file follow one session, in order.
const editor = useEditor();
let window: EditorWindow;
let dir: string;
let model: Awaited<ReturnType<typeof editor.script>>;
const NAME = 'edit-init-py';
const exec = (command: string) => editor.home.cli(['exec', NAME, '--', command]);

beforeAll(async () => {
  if (missingForEditor()) return;
  dir = makeProject({ 'a.txt': 'one\n' }, editor.defer);
  model = await editor.script(
    [
      plan(),
      run(String.raw`printf 'alpha\ntwo\nomega\n' > a.txt; printf 'x\0y' > data.bin; echo out > out.txt`),
      finish('Done.', { artifacts: ['out.txt'] }),
      { text: 'Because the check wants it.' },
      ...[plan(), write('more.txt', 'more\n'), finish('Added more.')],
    ],
    { checks: ['grep -q two a.txt'] },
  );
  window = await editor.open({ path: dir });
  await window.showViews();
  await window.start('Edit __init__.py');
  await shows(window.result, 'Verified');
});

test("the user's own words are shown as typed", async () => {
  await shows(window.panel.locator('.person'), 'Edit __init__.py');
});

test('Review has binary files, and follows the work after the session’s tab is closed', async () => {
  const remote = tempDir(editor.defer);
  sh(dir, `git init -q --bare ${remote} && git remote add origin ${remote}`);
  await editor.home.cli(['publish', NAME]);
  await shows(window.result, 'Published branch');

  await window.button('Review').click();
  const review = window.page.locator('.multiDiffEditor');
  await shows(review, /Binary\sfile,\s3\sbytes/);
  await window.command('View: Close Other Editors in Group');
  await window.command('View: Toggle Primary Side Bar Visibility');
  await exec('echo changed > out.txt');
  await shows(review, 'changed');
  await window.page.keyboard.press('F1');
  await exec('echo later > added.txt');
  const offer = window.notification('has changed other files');
  await offer.waitFor();
  await window.page.keyboard.type('still here');
  expect(await window.quickInput.getByRole('textbox').inputValue()).toBe('>still here');
  await window.page.keyboard.press('Escape');
  await offer.getByRole('button', { name: 'Refresh' }).click();
  await shows(review, 'later');
  await camera.frame(window.page, 0, 'review');
  await expect.poll(() => window.page.locator('.tab').count()).toBe(1);
  await window.command('File: New Untitled Text File');
  await window.page.locator('.tab.active', { hasText: 'Untitled' }).waitFor();
  await exec('rm added.txt; echo out > out.txt');
  await shows(window.statusItem, 'Verified');
  await window.page.locator('.tab', { hasText: 'Changes in' }).click();
  await shows(window.page.locator('.tab.active'), '(3 files)');
  await expect.poll(() => window.page.locator('.tab').count()).toBe(2);
  await window.command('View: Toggle Primary Side Bar Visibility');
});

test('a question in a comment is answered in its thread, and a reply quotes the line where it is now', async () => {
  await window.treeItem(/a\.txt/).hover();
  await window
    .treeItem(/a\.txt/)
    .getByRole('button', { name: "Open Session's Copy" })
    .click();
  const text = window.page.locator('.editor-instance .view-lines').first();
  await window.page.locator('.tab.active', { hasText: 'a.txt' }).waitFor();
  await window.page.locator('.editor-instance .comment-range-glyph').first().waitFor({ state: 'attached' });
  await text.getByText('two').click();
  await window.command('Comments: Add Comment on Current Selection');
  const thread = window.page.locator('.review-widget');
  await thread.locator('.comment-form .view-lines').click();
  await window.page.keyboard.type('Why this');
  await window.page.getByRole('button', { name: 'Send to Agent' }).click();
  await shows(thread, 'Because the check wants it.');
  await shows(window.statusItem, 'Verified');

  await exec(String.raw`printf 'new\nnewer\nalpha\ntwo\nend\n' > a.txt`);
  await shows(text, 'end');
  await thread.getByRole('button', { name: 'Reply to the agent' }).click();
  await window.page.keyboard.type('Could there be more?');
  await window.page.getByRole('button', { name: 'Send to Agent' }).click();
  await shows(thread, 'Added more.');
  await camera.frame(window.page, 0, 'thread');
  expect(model.requests[4]!.messages.at(-1)!.content).toMatch(/comment on a\.txt:4:\n```\ntwo\n```$/);
});

test('a follow-up keeps Download, and does not pass for published', async () => {
  await window.statusItem.click();
  await shows(window.result, /Download.*have not been pushed.*Added more/s);
  expect(await window.result.innerText()).not.toContain('Published');
  expect(await window.panel.locator('.person', { hasText: 'Could there be more' }).count()).toBe(1);
  await camera.frame(window.page, 0, 'follow-up');
});

test('switching sessions switches the terminal, and a resumed session keeps its card', async () => {
  await exec('echo first-one');
  await editor.script([plan(), run('echo second-one'), { text: 'Thinking', cut: 'hang' }]);
  await window.start('Other');
  await shows(window.terminal, 'second-one');
  await window.treeItem(NAME).click();
  await shows(window.terminal, 'first-one');
  await window.treeItem(/^other/).click();
  await shows(window.terminal, 'second-one');

  await editor.home.cli(['stop', 'other']);
  await window.button('Resume').click();
  await window.button('Close').waitFor();
  await shows(window.result, /Cancelled.*Continue/s);
});

test('a preview that refuses frames opens in the browser', async () => {
  const serve = `require('http').createServer((q, r) => r.setHeader('x-frame-options', 'DENY').end('Unframed')).listen(5174)`;
  await editor.home.cli(['exec', 'other', '--', `node -e "${serve}" &`]);
  const opened = window.page.context().waitForEvent('page');
  await window.button('Preview port 5174').click();
  await shows((await opened).locator('body'), 'Unframed');
  await (await opened).close();
});

test('removing unsaved artifacts offers buttons, and no flag', async () => {
  await exec('echo out.bin >> .gitignore; echo x > out.bin');
  await editor.home.cli(['call', NAME, 'finish', '{"summary":"Made it.","artifacts":["out.bin"]}']);
  await window.command('Sandporch: Remove Session');
  await window.option(NAME).click();
  await window.confirm(`Remove ${NAME}?`, 'Remove');
  await window.dialog.getByRole('button', { name: 'Download Artifacts' }).waitFor();
  await camera.frame(window.page, 0, 'remove');
  expect(await window.dialog.innerText()).not.toMatch(/--force|`sandporch/);
  await window.confirm('saved nowhere else', 'Remove Anyway');
  await window.treeItem(NAME).waitFor({ state: 'detached' });
});
