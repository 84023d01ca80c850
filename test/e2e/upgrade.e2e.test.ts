import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect } from '../../companion/client';
import { VERSION } from '../../companion/protocol/version';
import { keepRelease } from '../../extension/release';
import { makeProject, REPO_DIR, tempDir } from '../support/folders';
import { finish, gate, plan, run, sharedServer, shows, useEditor, write } from './support/editor';
import { stopCompanion } from './support/server';

const editor = useEditor();

async function startOlderCompanion() {
  await stopCompanion(sharedServer());
  const dist = await keepRelease(REPO_DIR, tempDir(editor.defer));
  const bundle = join(dist, 'companion.cjs');
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replace(new RegExp(`(VERSION\\d*)="${VERSION}"`), '$1="0.0.1"'));
  const { client, companion } = await connect(editor.home.home, dist, sharedServer().env);
  client.close();
  expect(companion.version).toBe('0.0.1');
  return companion.pid;
}

test('an older companion keeps its work, and gives way once it has none', async () => {
  const older = await startOlderCompanion();
  const pid = async () => (await editor.home.json('companion', 'status')).pid;
  const held = gate();
  await editor.script([
    ...[plan(), { ...write('b.txt', 'b\n'), text: 'Under way.', hold: held.opened }],
    ...[finish(), plan(), run('true'), finish()],
  ]);
  const dir = makeProject(undefined, editor.defer);
  await editor.home.start(dir, { checks: ['test -e b.txt'] }, { task: 'Carry on', keepOpen: true });
  const window = await editor.open({ path: dir });
  await window.command('Sandporch: Start Session');
  await shows(window.option('Sandbox'), 'bubblewrap');
  await window.page.keyboard.press('Escape');
  await window.statusItem.getByText('carry-on').click();
  await shows(window.panel.locator('main'), 'Under way.');
  held.open();
  await shows(window.result, 'Verified');
  expect(await pid()).toBe(older);

  await window.button('Close').click();
  await window.button('Resume').waitFor();
  await window.start('Start afresh');
  await shows(window.statusItem, 'start-afresh: Unchecked');
  expect(await pid()).not.toBe(older);
  // The next upgrade deletes this folder.
  expect(readFileSync(`/proc/${await pid()}/cmdline`, 'utf8')).not.toContain(sharedServer().extensionsDir);
});
