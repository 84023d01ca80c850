import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { afterThisTest, makeProject, sh } from '../support/folders';
import { finish, plan, run, shows, useEditor } from './support/editor';

const editor = useEditor();

test('in a folder that was opened through a link, Apply and Undo ask about unsaved edits and keep them', async () => {
  const dir = makeProject({ 'a.txt': 'top\n-\n-\n-\nbottom\n', '.vscode/settings.json': '{"files.autoSave":"off"}' });
  sh(dir, 'ln -s project ../link');
  const read = () => readFileSync(join(dir, 'a.txt'), 'utf8');
  await editor.script([
    plan(),
    run('sed -i s/bottom/agent/ a.txt'),
    finish('Done.', { verification: 'grep agent a.txt' }),
  ]);
  const window = await editor.open({ path: join(dir, '../link'), defer: afterThisTest });
  await window.start('Edit');
  await shows(window.result, 'changed file');
  const type = async (text: string) => {
    await window.openFile('a.txt');
    await window.page.keyboard.type(text);
    await window.page.locator('.tab.dirty').waitFor();
  };

  await type('my ');
  await window.command('Sandporch: Apply Changes');
  await window.confirm('This work is not verified', 'Apply Anyway');
  await window.confirm('Save your edits first', 'Save and Apply');
  await window.notification('Applied 1 file').waitFor();
  expect(read()).toBe('my top\n-\n-\n-\nagent\n');
  await shows(window.page.locator('.editor-instance .view-lines').first(), 'agent');

  await type('own ');
  await window.command('Sandporch: Undo Last Apply');
  await window.confirm('Save your edits first', 'Save and Undo');
  await window.notification('Put back 1 file').waitFor();
  expect(read()).toBe('my own top\n-\n-\n-\nbottom\n');
});
