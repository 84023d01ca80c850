import { expect, test } from 'vitest';
import { makeProject } from '../support/folders';
import { camera } from './support/camera';
import { finish, plan, run, sharedServer, shows, useEditor } from './support/editor';
import { startServer } from './support/server';

const hosts = useEditor();
const guests = useEditor((defer) => startServer(defer, sharedServer().extensionsDir));

test('two editors share a session: the guest watches and chats, drives once granted, and is removed', async () => {
  await hosts.script([plan(), run('echo first | tee b.txt'), finish(), { text: 'It wrote b.txt.' }]);
  const host = await hosts.open({ path: makeProject(undefined, hosts.defer) });
  await host.page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await host.start('Pair up');
  await shows(host.result, 'Unchecked');
  await host.button('Share').click();
  await host.answer('Share the session', 'sesame');
  await host.notification('The invitation is copied').waitFor();
  const invite = await host.page.evaluate<string>('navigator.clipboard.readText()');

  const guest = await guests.open();
  await guest.showViews();
  await guest.command('Sandporch: Join Shared Session');
  await guest.answer('Join a shared session', invite);
  await guest.answer('Your name in the room', 'reviewer');
  await guest.answer("The room's password", 'barley');
  await shows(guest.quickInput, 'The password is wrong');
  await guest.answer("The room's password", 'sesame');
  await shows(guest.treeItem(/pair-up/), 'joined as viewer');
  await shows(guest.terminal, 'first');
  await shows(guest.result, 'b.txt');
  expect(await guest.button('Apply').count()).toBe(0);

  await guest.panel.getByRole('textbox').fill('Hello');
  await shows(host.panel.locator('.typing'), 'reviewer is typing');
  await guest.say('Nice work, @owner');
  await shows(host.panel.locator('.mention'), /reviewer.*Nice work/s);
  await guest.say('/ai What changed?');
  await shows(guest.panel.locator('.person'), 'It wrote b.txt.');

  await host.button('reviewer · viewer').click();
  await host.option('Also types').click();
  await shows(guest.panel.locator('.chips'), 'you · driver');
  await guest.typeInTerminal('echo $((6 * 7))');
  await shows(host.terminal, '42');
  await camera.frame(host.page, 0, 'room-host');
  await camera.frame(guest.page, 0, 'room-guest');
  await guest.button('Review').click();
  await shows(guest.page.locator('.view-line'), 'first');

  await host.button('reviewer · driver').click();
  await host.option('Remove').click();
  await guest.treeItem(/pair-up/).waitFor({ state: 'detached' });
});
