import { expect, test } from 'vitest';
import { makeProject } from '../support/folders';
import { camera } from './support/camera';
import { finish, plan, run, sharedServer, shows, useEditor } from './support/editor';
import { startServer } from './support/server';

const owners = useEditor();
const members = useEditor((defer) => startServer(defer, sharedServer().extensionsDir));

test('two editors share a session: the member watches and chats, drives once granted, and is removed', async () => {
  await owners.script([plan(), run('echo first | tee b.txt'), finish(), { text: 'It wrote b.txt.' }]);
  const owner = await owners.open({ path: makeProject(undefined, owners.defer) });
  await owner.page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await owner.start('Pair up');
  await shows(owner.result, 'Unchecked');
  await owner.button('Share').click();
  await owner.answer('Share the session', 'sesame');
  await owner.notification('The invitation is copied').waitFor();
  const invite = await owner.page.evaluate<string>('navigator.clipboard.readText()');

  const member = await members.open();
  await member.showViews();
  await member.command('Sandporch: Join Shared Session');
  await member.answer('Join a shared session', invite);
  await member.answer('Your name in the room', 'reviewer');
  await member.answer("The room's password", 'barley');
  await shows(member.quickInput, 'The password is wrong');
  await member.answer("The room's password", 'sesame');
  await shows(member.treeItem(/pair-up/), 'joined as viewer');
  await shows(member.terminal, 'first');
  await shows(member.result, 'b.txt');
  expect(await member.button('Apply').count()).toBe(0);

  await member.panel.getByRole('textbox').fill('Hello');
  await shows(owner.panel.locator('.typing'), 'reviewer is typing');
  await member.say('Nice work, @owner');
  await shows(owner.panel.locator('.mention'), /reviewer.*Nice work/s);
  await member.say('/ai What changed?');
  await shows(member.panel.locator('.person'), 'It wrote b.txt.');

  await owner.button('reviewer · viewer').click();
  await owner.option('Also types').click();
  await shows(member.panel.locator('.chips'), 'you · driver');
  await member.typeInTerminal('echo $((6 * 7))');
  await shows(owner.terminal, '42');
  await camera.frame(owner.page, 0, 'room-host');
  await camera.frame(member.page, 0, 'room-guest');
  await member.button('Review').click();
  await shows(member.page.locator('.view-line'), 'first');

  await owner.button('reviewer · driver').click();
  await owner.option('Remove').click();
  await member.treeItem(/pair-up/).waitFor({ state: 'detached' });
});
