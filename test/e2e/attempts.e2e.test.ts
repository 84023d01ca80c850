import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECK, PROJECT, workers } from '../attempts/support';
import { afterThisTest, makeProject, REPO_DIR, sh } from '../support/folders';
import { shows, useEditor } from './support/editor';

const editor = useEditor();

test("several attempts are one group with a grid, and the kept one takes the other's test", async () => {
  const { baseUrl } = await workers();
  editor.setSettings({ model: { id: 'openai/partial', baseUrl }, checks: [CHECK] });
  const dir = makeProject(PROJECT);
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.command('Sandporch: Start Session');
  await window.option('Try several…').click();
  await window.option('Mix in another model').click();
  await window.option('Enter a model').click();
  await window.answer('Model', 'openai/whole');
  await window.answer('Address of', baseUrl);
  await shows(window.option('Attempts'), '2, also with openai/whole');
  await window.answer('Start a Sandporch session', 'Fix slug');

  await shows(window.panel.getByRole('heading', { level: 1 }), 'Chose fix-slug-b');
  const disputed = window.panel.getByRole('row').nth(1);
  await shows(disputed, 'folds spaces');
  expect(await disputed.getByRole('img').evaluateAll((cells) => cells.map((cell) => cell.ariaLabel))).toEqual([
    'fails',
    'passes',
  ]);
  await shows(window.statusItem, 'fix-slug-b');
  await window.showViews();
  const group = window.treeItem('fix-slug, Chose fix-slug-b, 2 attempts');
  if ((await group.getAttribute('aria-expanded')) === 'false') await group.locator('.monaco-tl-twistie').click();
  expect(await window.treeItem(/^fix-slug-b, Chosen, Verified/).getAttribute('aria-level')).toBe('2');
  await window.page.screenshot({ path: join(REPO_DIR, '.cache/e2e/attempts.png') });

  const winner = window.panel.getByRole('region', { name: 'fix-slug-b' });
  await winner.getByRole('button', { name: 'Compare…' }).click();
  await shows(window.page.locator('.multiDiffEntry'), 'replaceAll');
  await window.command('Sandporch: Show Attempts');
  await winner.getByRole('button', { name: 'Keep This One' }).click();
  await shows(window.quickInput, /Bring the others' 1 passing test along.*joins four words/s);
  await window.quickInput.getByRole('button', { name: 'OK' }).click();
  await window.treeItem(/^fix-slug-a/).waitFor({ state: 'detached' });
  expect(sh(dir, 'git show sandporch/fix-slug-b:test/slug.test.js')).toMatch(/folds spaces[^]*joins four words/);
});
