import { beforeAll, expect, test } from 'vitest';
import { makeProject } from '../support/folders';
import { type ModelRequest, type Reply, serve } from '../support/model';
import { camera } from './support/camera';
import { finish, gate, plan, run, shows, useEditor, write } from './support/editor';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

const editor = useEditor();
let window: EditorWindow;
let dir: string;
const body = () => window.panel.locator('body');
const heard = (model: { requests: unknown[] }) => JSON.stringify(model.requests.at(-1));

beforeAll(async () => {
  if (missingForEditor()) return;
  dir = makeProject({ 'a.txt': 'one\n' }, editor.defer);
  window = await editor.open({ path: dir });
  await window.showViews();
});

test('a person answers a prompt, takes over and hands back, and the agent hears what they did', async () => {
  const held = gate();
  const model = await editor.script([
    plan(),
    run('read -p "Your name? " name; echo "Hello, $name"'),
    { ...run('cat by-hand.txt'), hold: held.opened },
    finish(),
  ]);
  await window.start('Greet me');
  await shows(window.panel.getByRole('region', { name: 'A command is waiting for input' }), 'Your name?');
  await window.button('Go to Terminal').click();
  await window.typeInTerminal('Porch');
  await shows(window.terminal, 'Hello, Porch');

  await window.button('Take over').click();
  await shows(window.statusItem, 'Taken over');
  held.open();
  await window.typeInTerminal('echo $((6 * 7)) | tee by-hand.txt');
  await shows(window.terminal, '42');
  expect(await body().innerText()).not.toMatch(/cat by-hand\.txt\s+exit/);
  await window.button('Hand Back').click();
  await shows(window.result, 'Unchecked');
  expect(heard(model)).toContain('tee by-hand.txt');
});

test('an approval shows the exact command, and a question takes only its own box’s answer, also after a reload', async () => {
  const model = await editor.script([
    plan(),
    run('git clean -fdx && echo swept'),
    { calls: [['ask_operator', { question: 'Which **colour**?' }]] },
    finish(),
  ]);
  await window.start('Sweep up');
  const approval = window.panel.getByRole('region', { name: 'Approval needed' });
  await shows(approval.locator('pre'), /^git clean -fdx && echo swept$/);
  await shows(window.page.locator('.activitybar .badge-content'), '1');
  await window.treeItem(/sweep-up.*Needs you/).waitFor();
  await approval.getByRole('button', { disabled: false }).first().press('Enter');
  await shows(window.panel.getByRole('region', { name: 'The agent asks' }), 'Which colour?');
  await window.say('@bob what do you think?');
  await shows(window.panel.locator('.person'), '@bob');
  await window.panel.getByRole('textbox', { name: 'Your answer' }).fill('Te');

  await window.reload();
  await shows(window.panel.getByRole('region', { name: 'The agent asks' }), 'Which colour?');
  await shows(window.panel.locator('.step'), /git clean.*exit 0/);
  await shows(window.terminal, 'swept');
  await window.read();
  await window.panel.getByRole('textbox', { name: 'Your answer' }).press('End');
  await window.page.keyboard.type('al\n');
  await shows(window.result, 'Unchecked');
  expect(heard(model)).toContain('Teal');
});

test('a rewind restores the files of a step, and can be undone', async () => {
  await editor.script([plan(), write('a.txt', 'two\n'), run('echo three | tee a.txt > late.txt'), finish()]);
  await window.start('Count up');
  await shows(window.result, 'Unchecked');
  const content = async () => (await editor.home.cli(['get', 'count-up', 'a.txt'])).stdout;

  await window.panel.locator('.step', { hasText: 'Write' }).getByRole('button', { name: 'Rewind to here' }).click();
  await shows(body(), 'You rewound the session');
  expect(await body().innerText()).not.toContain('echo three');
  expect(await content()).toBe('two');
  await window.treeItem('Do it, to do').waitFor();
  await shows(window.result, '1 changed file');

  await window.button('Undo').click();
  await shows(body(), 'echo three');
  expect(await content()).toBe('three');
  await shows(window.result, /Unchecked.*2 changed files/s);
});

test('a request for a host is asked about and listed, and a port is previewed', async () => {
  const outside = await serve((_request, response) => response.end('from outside'), editor.defer);
  const page = `require('http').createServer((q, r) => r.setHeader('content-type', 'text/html').end('<h1>From the sandbox</h1>')).listen(5173)`;
  const fetch = `curl -sS --noproxy '' ${outside}`;
  await editor.script([plan(), run(fetch), write('serve.js', page), run('node serve.js &'), finish()], {
    allowPrivate: true,
  });
  await window.start('Serve a page');
  await window.panel.getByRole('region', { name: 'Network access' }).getByRole('button').first().click();
  await shows(window.terminal, 'from outside');
  await shows(window.result, 'Unchecked');
  await window.button('Network: 1 allowed, 0 refused').click();
  await shows(window.panel.getByRole('list', { name: 'Network decisions' }), new URL(outside).host);

  await window.button('Preview port 5173').click();
  const preview = () => window.page.frames().find((frame) => frame.url().startsWith('http://localhost:'));
  await expect.poll(() => preview()?.locator('h1').innerText()).toBe('From the sandbox');
  await window.command('View: Close Editor');
});

test('a message steers the agent, Stop keeps its work, and a question runs nothing', async () => {
  const steered = gate();
  const model = await editor.script([
    plan(),
    write('b.txt', 'kept\n'),
    { ...run('true'), text: 'Writing.', hold: steered.opened },
    { text: 'Thinking for ever', cut: 'hang' },
    { text: 'It holds one word.' },
  ]);
  await window.start('Write slowly');
  await shows(body(), 'Writing.');
  await window.say('Use lower case');
  await shows(window.panel.locator('.person'), 'Use lower case');
  steered.open();
  await shows(body(), 'Thinking for ever');
  expect(heard(model)).toContain('Use lower case');

  await window.button('Stop').click();
  await shows(window.result, /Cancelled.*Continue.*b\.txt/s);
  await window.say('What is in b.txt?');
  await shows(body(), 'It holds one word.');
  await shows(window.result, 'Cancelled');
});

test('a second window sees the same sessions, and closes, resumes and removes one', async () => {
  const { name } = await editor.home.start(dir);
  const other = await editor.open({ path: dir });
  await other.showViews();
  const act = async (title: string) => {
    await other.treeItem(name).hover();
    await other.treeItem(name).getByRole('button', { name: title }).click();
  };
  await act('Close Session');
  await shows(window.treeItem(name), /Stopped · closed · \d+ KB/);
  await act('Resume Session');
  await shows(window.treeItem(name), 'Ready');
  await other.typeInTerminal('echo $((40 + 3))');
  await shows(other.terminal, '43');

  await other.command('Sandporch: Remove Session');
  await other.option(name).click();
  await other.confirm(`Remove ${name}?`, 'Remove');
  await window.treeItem(name).waitFor({ state: 'detached' });
  await other.page.locator('.tab', { hasText: name }).waitFor({ state: 'detached' });
  await editor.close(other);
});

test('a child nests under its parent, and several sessions are removed at once', async () => {
  const replies = {
    parent: [
      plan(),
      { calls: [['spawn', { objective: 'Do the small part', start: true }]] },
      { calls: [['wait_for_child', { child: 'delegate-child' }]] },
      finish(),
    ] as Reply[],
    child: [plan(), run('true'), finish()],
  };
  const next = ({ messages }: ModelRequest) =>
    replies[JSON.stringify(messages[1]).includes('small part') ? 'child' : 'parent'].shift()!;
  await editor.script(Array.from({ length: 7 }, () => next));
  await window.start('Delegate');
  await shows(window.result, 'Unchecked');
  const [parent, child] = [window.treeItem(/^delegate,/), window.treeItem(/^delegate-child/)];
  await shows(child, 'Unchecked');
  expect([await parent.getAttribute('aria-level'), await child.getAttribute('aria-level')]).toEqual(['1', '2']);
  await camera.frame(window.page, 0, 'children');

  await child.click();
  await shows(window.panel.locator('.person'), 'Do the small part');
  await parent.click({ modifiers: ['Control'] });
  await parent.click({ button: 'right' });
  await window.menu('Remove Session');
  await window.confirm(/Remove 2 sessions.*sandporch\/delegate-child/s, 'Remove');
  await window
    .treeItem(/^delegate/)
    .first()
    .waitFor({ state: 'detached' });
});

test('after the companion is killed, the panel comes back with the work saved', async () => {
  await editor.script([plan(), write('c.txt', 'saved\n'), { text: 'Still here', cut: 'hang' }]);
  await window.start('Outlive a crash');
  await shows(body(), 'Still here');
  process.kill((await editor.home.json('companion', 'status')).pid, 'SIGKILL');
  await shows(body(), 'cut off by a crash');
  await shows(window.result, 'c.txt');
  await window.button('Resume').waitFor();
});
