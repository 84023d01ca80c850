import { expect, test } from 'vitest';
import { afterThisTest, makeProject, sh } from '../support/folders';
import { scriptedModel } from '../support/model';
import { finish, plan, shows, useEditor, write } from './support/editor';

const editor = useEditor();

test("a session starts from a picked branch, shows a reviewer's finding in its diff, and is updated", async () => {
  const dir = makeProject();
  sh(dir, 'git checkout -qb release; echo r > r.txt; git add -A; git commit -qm release; git checkout -q main');
  const findings = [{ path: 'r.txt', line: 1, text: 'This should be three.' }];
  const critic = await scriptedModel([{ calls: [['submit_review', { summary: 'Nearly.', findings }]] }]);
  await editor.script([
    plan(),
    write('r.txt', 'two\n'),
    finish('Counted.'),
    write('r.txt', 'three\n'),
    finish('Fixed.'),
  ]);
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.command('Sandporch: Start Session');
  await window.option('Start from').click();
  await window.option('release').click();
  await shows(window.option('Start from'), 'release');
  await window.answer('Start a Sandporch session', 'Count');
  await shows(window.result, 'Counted.');

  const [{ session, branch }] = await editor.home.json('list');
  await editor.home.json('review', session, '--model', critic.model.id, '--base-url', critic.baseUrl);
  await window.result.getByRole('button', { name: 'r.txt:1' }).click();
  await shows(window.page.locator('.review-widget'), 'This should be three.');
  await window.statusItem.click();
  await window.button('Send Findings to Agent').click();
  await shows(window.result, 'Fixed.');

  sh(dir, 'git checkout -q release; touch later; git add -A; git commit -qm later; git checkout -q main');
  await window.command('Sandporch: Update Session from Its Base Branch');
  await window.notification('Merged release').waitFor();
  expect(sh(dir, `git ls-tree --name-only ${branch}; git show ${branch}:r.txt`)).toBe('a.txt\nlater\nr.txt\nthree');
});
