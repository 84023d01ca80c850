import { expect, test, vi } from 'vitest';
import { requireEngine } from '../support/engines';
import { makeProject, sh, tempDir, writeFiles } from '../support/folders';
import { GITEA_MISSING, startGitea } from '../support/gitea';
import { finish, plan, shows, useEditor, write } from './support/editor';

const editor = useEditor();
requireEngine(GITEA_MISSING);

test('an issue is picked, published as a pull request, and followed by the switch on the card', async () => {
  const gitea = await startGitea(editor.defer);
  const [dir, outside] = [makeProject({ 'a.txt': 'one\n' }, editor.defer), tempDir(editor.defer)];
  const repo = 'repos/owner/shop';
  await gitea.api('user/repos', { name: 'shop', private: true });
  writeFiles(outside, { logins: `${gitea.url.replace('//', `//owner:${gitea.token}@`)}\n` });
  sh(
    dir,
    `git config credential.helper 'store --file ${outside}/logins'; git remote add origin ${gitea.url}/owner/shop.git; git push -q origin main`,
  );
  for (const title of ['Count to two', 'Something else']) await gitea.api(`${repo}/issues`, { title });
  await editor.script([
    ...[plan(), write('a.txt', 'two\n'), finish('Counted.')],
    ...[plan(), write('a.txt', 'three\n'), finish('Counted further.')],
  ]);

  const window = await editor.open({ path: dir });
  await window.command('Sandporch: Start Session');
  await window.option('Issue or pull request').click();
  await window.option(/^\s*Issue\s*$/).click();
  await window.option('#1 Count to two').click();
  await window.option('select to leave out').waitFor();
  await window.option('The agent works on a copy').click();

  await window.button('Publish').click();
  await window.confirm('This work is not verified', 'Publish Anyway');
  await window.option('Open a pull request').click();
  const follow = window.result.getByRole('switch');
  await follow.click();
  await window.result.getByRole('switch', { checked: true }).waitFor();
  expect(await gitea.api(`${repo}/pulls/3`)).toMatchObject({
    title: 'Count to two',
    body: expect.stringContaining('Closes #1'),
  });

  await gitea.api(`${repo}/issues/3/comments`, { body: 'Go on to three' });
  const patiently = { timeout: 60_000, interval: 300 };
  await vi.waitFor(
    async () => expect((await gitea.api(`${repo}/issues/3/comments`))[1].body).toContain('Counted further'),
    patiently,
  );
  await vi.waitFor(() => gitea.api(`${repo}/pulls/3/merge`, { Do: 'merge' }), patiently);
  await shows(window.result, 'The pull request was merged.');
}, 240_000);
