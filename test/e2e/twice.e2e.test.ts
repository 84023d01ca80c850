import { beforeAll, expect, test } from 'vitest';
import { makeProject } from '../support/folders';
import { scriptedModel } from '../support/model';
import { camera } from './support/camera';
import { finish, plan, run, shows, useEditor } from './support/editor';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

// The tests of this file follow one session, in order.
const editor = useEditor();
let window: EditorWindow;
let dir: string;
const approval = () => window.panel.getByRole('region', { name: 'Approval needed' });
const logged = async (kind: string) =>
  (await editor.home.cli(['events', '--json', 'tidy'])).stdout
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter((event) => event.kind === kind);

/** Presses a button, and then whatever has its name or takes its place, in the instant that this is there. */
async function pressTwice(first: string, second = first) {
  const button = window.button(first);
  await button.hover();
  await window.panel.getByRole('button', { name: first, exact: true, disabled: false }).waitFor();
  await window.panel.locator('body').evaluate(
    (body, names) =>
      new Promise<void>((resolve) => {
        const named = (name?: string) =>
          [...body.querySelectorAll<HTMLElement>('button, vscode-button')].find((one) => one.textContent === name);
        const pressed = named(names[0])!;
        new MutationObserver((_changes, observer) => {
          const next = named(names[1]);
          if (!next || next === pressed) return;
          observer.disconnect();
          resolve(next.click());
        }).observe(body, { childList: true, subtree: true });
        pressed.click();
      }),
    [first, second],
  );
}

beforeAll(async () => {
  if (missingForEditor()) return;
  dir = makeProject({ 'a.txt': 'one\n', '.sandporch.jsonc': '{ "allow": ["example.test"] }\n' }, editor.defer);
  await editor.script([
    plan(),
    run('git clean -fdx'),
    run('git reset --hard'),
    { text: 'Thinking', cut: 'hang' },
    { cut: 'hang' },
  ]);
  window = await editor.open({ path: dir });
  await window.showViews();
});

test("more Enters on Start do not approve the project's settings", async () => {
  await window.start('Tidy');
  await shows(window.dialog, 'Use the settings');
  await camera.frame(window.page, 0, 'settings-dialog');
  await window.read();
  await window.page.keyboard.press('Enter');
  await window.page.locator('.tab.active', { hasText: '.sandporch.jsonc' }).waitFor();
  await window.quickInput.locator('input:focus').waitFor();
  await shows(window.option('Project settings'), 'not approved yet');
  expect(await editor.home.json('list')).toEqual([]);
  await window.option('The agent works on a copy').click();
  await window.confirm('Use the settings', 'Approve');
  await shows(approval(), 'git clean');
});

test('a second click on Allow leaves the next command waiting, and a step’s time leaves out the wait', async () => {
  await window.page.waitForTimeout(1000);
  await pressTwice('Allow');
  await window.read();
  await shows(approval(), 'git reset --hard');
  expect(await logged('question.answered')).toHaveLength(1);
  const [[asked], [answered]] = [await logged('question.asked'), await logged('question.answered')];
  const step = (await logged('verb.finished')).find(({ verb }) => verb === 'run');
  const [, number, unit] = /([\d.]+) (m?s)/.exec(await window.panel.locator('.duration').innerText())!;
  const waitedMs = Date.parse(answered.time) - Date.parse(asked.time);
  expect(Number(number) * (unit === 's' ? 1000 : 1)).toBeLessThan(step.durationMs - waitedMs + 100);
});

test('a session that waits comes before a newer one', async () => {
  const { name } = await editor.home.start(dir);
  await window.treeItem(name).waitFor();
  expect(await window.treeItem(/^tidy/).getAttribute('aria-posinset')).toBe('1');
  await camera.frame(window.page, 0, 'waiting-first');
  await window.button('Deny').click();
});

test('a second click on Stop does not close the sandbox, and one on Continue sends nothing more', async () => {
  await shows(window.panel.locator('main'), 'Thinking');
  await pressTwice('Stop', 'Close');
  await shows(window.result, 'Cancelled');
  await window.read();
  expect((await editor.home.json('status', 'tidy')).state).toBe('ready');

  await window.button('Continue').hover();
  await window.panel.getByRole('button', { name: 'Continue', disabled: false }).focus();
  await window.page.keyboard.press('Enter');
  await window.page.keyboard.press('Enter');
  await window.button('Stop').waitFor();
  await window.read();
  expect((await logged('message')).map(({ text }) => text)).toEqual(['Tidy', 'Go on with the task.']);
});

test('a model that hangs is named, another one frees the session, and the next start remembers it', async () => {
  const { baseUrl } = await scriptedModel([run('echo two > a.txt'), finish()]);
  await shows(window.panel.getByRole('region', { name: 'The model has not answered' }), 'openai/scripted');
  await shows(window.statusItem, 'Waiting for the model');
  await camera.frame(window.page, 0, 'hanging-model');
  await window.button('Change Model').click();
  await window.option('Enter a model').click();
  await window.answer('Model', 'opnai/other');
  await shows(window.quickInput, 'The providers are');
  await window.answer('Model', 'openai/other');
  await window.answer('Address of', baseUrl);
  await shows(window.result, 'Unchecked');
  await window.command('Sandporch: Start Session');
  await shows(window.option('Model'), 'openai/other');
  await window.page.keyboard.press('Escape');
});

test("a double click on a view's Apply applies once", async () => {
  await window.treeItem(/a\.txt/).hover();
  await window
    .treeItem(/a\.txt/)
    .getByRole('button', { name: 'Apply to My Files' })
    .dblclick();
  await window.confirm('This work is not verified', 'Apply Anyway');
  await window.notification('Applied 1 file').waitFor();
  expect(await window.dialog.count()).toBe(0);
  expect(await logged('applied')).toHaveLength(1);
});

test('Close Session acts on every selected row', async () => {
  const rows = window.treeItem(/Unchecked|Ready/);
  await rows.first().click();
  await rows.last().click({ modifiers: ['Control'] });
  await rows.last().click({ button: 'right' });
  await window.menu('Close Session');
  await expect
    .poll(async () => (await editor.home.json('list')).map(({ state }: any) => state))
    .toEqual(['ended', 'ended']);
});
