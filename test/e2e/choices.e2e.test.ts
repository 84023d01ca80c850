// What the user allowed, set or took back holds: in rooms, and for models, keys and approvals.
import { expect, test } from 'vitest';
import { startRelay } from '../rooms/support';
import { afterThisTest, makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel } from '../support/model';
import { finish, gate, plan, run, shows, useEditor } from './support/editor';
import type { EditorWindow } from './support/window';

const editor = useEditor();

async function enterModel(window: EditorWindow, baseUrl: string) {
  await window.option('Enter a model and its address').click();
  await window.answer('Model', 'openai/scripted');
  await window.answer('Address of', baseUrl);
}

test("the project's approved model gets the task, a deleted key is not sent, and Share follows its settings", async () => {
  editor.setSettings({});
  const { open, opened } = gate();
  const project = await scriptedModel([{ ...plan(), hold: opened }, run('true'), finish()]);
  const lastPicked = await scriptedModel([]);
  const dir = makeProject({ '.sandporch.json': JSON.stringify({ model: project.model }) });
  const window = await editor.open({ path: dir, defer: afterThisTest });
  await window.page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await window.command('Sandporch: Choose Model');
  await enterModel(window, lastPicked.baseUrl);
  const setKey = async (key: string) => {
    await window.command('Sandporch: Set Key or Token');
    await window.option('OpenAI or compatible').click();
    await window.answer('OpenAI or compatible API key', key);
  };
  await window.quickInput.waitFor({ state: 'hidden' });
  await setKey('stored-key');

  await window.start('Use the right model');
  await window.confirm('Send tasks and code to', 'Approve');
  await expect.poll(() => project.requests.length).toBe(1);
  // A panel that is still opening takes the focus, which closes the palette.
  await window.composer.click();
  await window.terminal.waitFor();
  await window.read();
  await setKey('');
  await window.command('Sandporch: Manage Approvals');
  await shows(window.quickInput, 'Send tasks and code to');
  await window.quickInput.getByText('Project settings').click();
  await window.quickInput.getByRole('button', { name: 'OK' }).click();
  await window.notification('Withdrawn').waitFor();
  expect(await editor.home.json('approve', '--list', '--dir', dir)).toEqual({ hosts: [] });
  open();
  await shows(window.result, 'Unchecked');
  expect(project.requests.map(({ headers }) => headers.authorization)).toEqual([
    'Bearer stored-key',
    undefined,
    undefined,
  ]);
  expect(lastPicked.requests).toEqual([]);

  const relay = await startRelay();
  const copied = () => window.page.evaluate<string>('navigator.clipboard.readText()');
  await window.command('Sandporch: Share Session');
  await window.answer('Share the session', 'sesame');
  await window.notification('With no relay set').getByRole('button', { name: 'Set a Relay' }).click();
  await window.answer('Set a relay', relay.url);
  await expect.poll(copied).toMatch(new RegExp(`^sandporch\\+${relay.url}#.*\\.p$`));
  await window.command('Sandporch: Share Session');
  await window.option('Use no password').click();
  await expect.poll(copied).toMatch(new RegExp(`^sandporch\\+${relay.url}#.*\\.o$`));
  await relay.kill();
  await window.notification('cannot be reached').waitFor();
  await shows(window.panel.locator('.chips'), 'The relay is out of reach');
});

test('a viewer is told why typing does nothing, and why the room is gone, and their agent goes with them', async () => {
  const owner = testHome();
  const { session } = await owner.start(makeProject());
  const { invite } = await owner.json('share', session);
  const names = async () => (await owner.json('roster', session)).members.map(({ name }: any) => name);
  const window = await editor.open({ defer: afterThisTest });
  await window.command('Sandporch: Join Shared Session');
  await window.answer('Join a shared session', invite);
  await window.answer('Your name in the room', 'reviewer');
  await window.notification('You joined').getByRole('button', { name: 'Bring Your Agent' }).click();
  await enterModel(window, (await scriptedModel([])).baseUrl);
  await expect.poll(names).toEqual(['owner', 'reviewer', 'reviewer-ai']);

  await window.typeInTerminal('ls');
  await window.notification('You are a viewer').waitFor();

  await owner.cli(['kick', session, 'reviewer']);
  await window.notification('The owner removed you').waitFor();
  expect(await names()).toEqual(['owner']);
  await expect
    .poll(async () => (await editor.home.json('list')).filter(({ room }: any) => room?.you.startsWith('reviewer')))
    .toEqual([]);
});
