import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REPO_DIR, sh, tempDir } from '../support/folders';
import type { Reply } from '../support/model';
import { camera } from './support/camera';
import { gate, shows, useEditor } from './support/editor';

const editor = useEditor();

function sampleProject() {
  const dir = join(tempDir(editor.defer), 'cart');
  cpSync(join(REPO_DIR, 'media/sample/project'), dir, { recursive: true });
  sh(dir, 'git init -q -b main . && git add -A && git commit -qm first');
  return dir;
}

test('a task goes from the palette to a verified branch, and the files change only on Apply', async () => {
  const dir = sampleProject();
  const [streaming, fixing, finishing] = [gate(), gate(), gate()];
  const status = (id: number, status: string): [string, unknown] => ['update_task', { id, status }];
  const replies: Reply[] = [
    {
      text: 'I will run the tests first, to see what fails.',
      hold: streaming.opened,
      calls: [['plan_tasks', { tasks: ['Find out why the test fails', 'Fix it and run the tests'] }]],
    },
    { calls: [status(1, 'in_progress'), ['run', { command: 'npm test' }], ['read_file', { path: 'src/cart.js' }]] },
    { text: '`total()` adds each price once, whatever the quantity.', calls: [status(1, 'done')], hold: fixing.opened },
    {
      calls: [
        status(2, 'in_progress'),
        ['edit_file', { path: 'src/cart.js', old: '+ item.price', new: '+ item.price * item.quantity' }],
        ['run', { command: 'npm test' }],
      ],
    },
    {
      hold: finishing.opened,
      calls: [status(2, 'done'), ['finish', { summary: '`total()` now multiplies each price by its quantity.' }]],
    },
  ];
  await editor.script(replies);
  const window = await editor.open({ path: dir });
  const { page, panel } = window;
  const body = panel.locator('body');

  await window.showViews();
  await shows(page.locator('.welcome-view'), 'Hand a task to an agent');
  expect(await editor.home.json('companion', 'status')).toMatchObject({ running: false });
  await camera.frame(page, 1);

  await window.command('Sandporch: Start Session');
  await shows(window.option('Check'), 'npm test');
  await shows(window.option('Sandbox'), 'bubblewrap');
  await shows(window.option('Model'), 'openai/scripted');
  for (const words of ['Make ', 'the ', 'failing ', 'test ', 'pass']) {
    await page.keyboard.type(words);
    await camera.frame(page, words === 'pass' ? 1.8 : 0.2);
  }
  await page.keyboard.press('Enter');

  await shows(body, 'I will run the tests first');
  await camera.frame(page, 1.2);
  streaming.open();
  await shows(panel.locator('.step'), /npm test.*exit 1/);
  await shows(window.terminal, 'expected: 750');
  await window.treeItem('Find out why the test fails, in progress').waitFor();
  await shows(window.statusItem, 'Working 1/2');
  await camera.frame(page, 2);

  fixing.open();
  await shows(panel.locator('.diff .added'), 'item.price * item.quantity');
  await shows(panel.locator('.step'), /npm test.*exit 0/);
  await window.treeItem(/cart\.js/).waitFor();
  await shows(window.terminal, 'pass 3');
  await camera.frame(page, 2.2);

  finishing.open();
  await shows(
    window.result,
    /Verified.*Fixed 1 test, broke none.*Review.*Apply.*Publish.*npm test failed before, passes now your check.*own words/s,
  );
  await shows(window.statusItem, 'Verified');
  await camera.frame(page, 3.5, 'screenshot');
  const [{ branch }] = await editor.home.json('list');
  expect(sh(dir, `git show ${branch}:src/cart.js`)).toContain('item.price * item.quantity');
  expect(sh(dir, 'git status --porcelain; git branch --show-current')).toBe('main');

  await window.button('Review').click();
  await shows(page.locator('.multiDiffEditor'), /item\.price\s\*\sitem\.quantity/);
  await camera.frame(page, 2.2);
  await window.command('View: Close Editor');

  await window.button('Apply').click();
  await window.notification('Applied 1 file to cart').waitFor();
  await shows(body, 'Applied 1 file');
  await camera.frame(page, 2.5);
  expect(readFileSync(join(dir, 'src/cart.js'), 'utf8')).toContain('item.price * item.quantity');
  expect(sh(dir, 'git status --porcelain')).toBe(' M src/cart.js');
});
