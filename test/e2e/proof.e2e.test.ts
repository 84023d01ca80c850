import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { makeProject, sh, writeFiles } from '../support/folders';
import { type Reply, scriptedModel } from '../support/model';
import { camera } from './support/camera';
import { finish, plan, run, shows, useEditor, write } from './support/editor';
import { chooseTheme, seriousFaults, spilled } from './support/looks';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

// The tests of this file follow one project, in order.
const editor = useEditor();
let window: EditorWindow;
let dir: string;

const HEAD =
  "const assert = require('node:assert');\nconst { test } = require('node:test');\nconst cart = require('../cart.js');\n\n";
const COUNTS = 'counts <b>quantities</b>';
const CART = `exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);
exports.label = (amount) => '$' + amount.toFixed(2);
`;
const FIXED = `${CART.replace('item.price', 'item.price * item.count')}exports.refund = (items) => {
  const paid = exports.total(items);
  return -paid;
};
`;
const ROUNDED = `exports.total = (items) => round(items.reduce((sum, item) => sum + item.price * item.count, 0));
const round = (sum) => (sum >= 100 ? Math.trunc(sum) : sum);
${CART.split('\n')[1]}
`;
const FILES = {
  'package.json': '{ "scripts": { "test": "node --test" } }\n',
  'cart.js': CART,
  'test/label.test.js': `${HEAD}test('formats a label', () => {\n  assert.equal(cart.label(3), '$3.00');\n});\n`,
  'test/count.test.js': `${HEAD}test('${COUNTS}', () => assert.equal(cart.total([{ price: 7, count: 13 }]), 91));\n`,
};
const RED = { 'test/red.test.js': `${HEAD}test('was red already', () => assert.fail('no database'));\n` };

const SCRIPT = [
  ...[plan(), run('rm test/count.test.js'), finish('All green.')],
  ...[write('test/count.test.js', FILES['test/count.test.js']), write('cart.js', FIXED), finish('Fixed it.')],
  ...[plan(), run("sed -i 's/\\.label/.format/' cart.js test/label.test.js"), finish('Renamed it.')],
  ...[plan(), write('cart.js', FIXED), ...Array.from({ length: 3 }, () => finish('The other test needs a database.'))],
];
const replies: Reply[] = [];

const link = (name: string) => window.result.getByRole('button', { name, exact: true });
const marks = () => window.page.locator('.view-lines [class*="TextEditorDecorationType"]:visible');
const eventsOf = async (kind: string) => {
  const [{ session }] = await editor.home.json('list');
  const { events } = await (await editor.home.client()).request('session.events', { session });
  return events.filter((event) => event.kind === kind);
};

/** Expects the cursor on that line of a file that has this text, and closes it. */
async function opensAt(scheme: string, line: number, text: RegExp) {
  await shows(window.page.locator(`.monaco-editor[data-uri^="${scheme}:"]`), text);
  await shows(window.page.locator('.statusbar'), `Ln ${line},`);
  await window.command('View: Close Editor');
}

beforeAll(async () => {
  if (missingForEditor()) return;
  dir = makeProject(FILES, editor.defer);
  // The agent may ask its model before the check is found wanting.
  const { model } = await scriptedModel(() => replies.shift() ?? { cut: 'hang' }, editor.defer);
  editor.setSettings({ model });
  window = await editor.open({ path: dir });
});

test('a check that names no program stops the agent, and is corrected in the open session', async () => {
  await window.command('Sandporch: Start Session');
  await window.option('Check').click();
  await window.answer('Your test of success', 'nmp test');
  await shows(window.option('Check'), 'nmp test');
  await window.answer('Start a Sandporch session', 'Count the quantities');
  await shows(window.result, /no program named nmp/);
  await camera.frame(window.page, 0, 'proof-unusable');
  expect(await window.result.locator('vscode-button').allTextContents()).toEqual(['Correct Check']);

  await window.button('Correct Check').click();
  await window.answer('Correct the check', 'npm test');
  replies.push(...SCRIPT);
  await window.button('Continue').dblclick();
  await shows(window.result, 'Verified');
  expect(await eventsOf('message')).toHaveLength(2);

  await window.command('Sandporch: Start Session');
  await shows(window.option('Check'), 'npm test');
  await window.page.keyboard.press('Escape');
});

test('the card leads with one sentence, and the timeline tells why the first finish was refused', async () => {
  await shows(window.result, /^Verified.?Fixed 1 test, broke none; 2 changed lines never ran\./);
  await shows(window.result, /Failed before:.*7 == 91/s);
  await window.panel.getByRole('button', { name: 'npm test failed before the work began' }).waitFor();
  await window.panel.getByRole('button', { name: 'The pass looked gamed, so the work went back' }).click();
  await shows(window.panel.locator('.note pre'), `Gone: ${COUNTS}`);
  await camera.frame(window.page, 0, 'proof-verified');
});

test('a test opens at its source, and the lines that never ran are marked in the diff', async () => {
  await link(COUNTS).click();
  await opensAt('sandporch', 5, /count:\s13/);
  await link('4-5').click();
  await marks().first().waitFor();
  await window.page
    .locator('.editor.modified .view-line', { hasText: /return\s-paid/ })
    .getByText('paid')
    .hover();
  await shows(window.page.locator('.monaco-hover'), 'no test ran this changed line');
  await opensAt('sandporch', 4, /refund/);
  await window.button('Review').click();
  await expect.poll(() => marks().count()).toBeGreaterThan(0);
  await camera.frame(window.page, 0, 'proof-marks');
});

test('a hand edit ends the verdict, Apply says so, and a rewind brings the verdict back', async () => {
  await window.typeInTerminal("sed -i 's/toFixed(2)/toFixed(1)/' cart.js");
  await expect.poll(() => marks().count()).toBe(0);
  await window.statusItem.click();
  await shows(window.result, /^Unchecked.*Files changed after the checks ran.*Prove Again/s);
  await camera.frame(window.page, 0, 'proof-outdated');

  await window.button('Apply').dblclick();
  await shows(window.dialog, 'is not verified');
  await camera.frame(window.page, 0, 'proof-caveat');
  await window.confirm('is not verified', 'Prove Again');
  await shows(window.result, /^Not verified.*broke 1.*formats a label/s);
  await window.confirm('is not verified', 'Cancel');
  await camera.frame(window.page, 0, 'proof-broken');
  expect(sh(dir, 'git status --porcelain')).toBe('');

  const step = window.panel.locator('.step', { hasText: 'cart.js' }).last();
  await step.hover();
  await step.getByRole('button', { name: 'Rewind to here' }).click();
  await shows(window.result, /^Verified.?Fixed 1 test/);
  await window.button('Undo').click();
  await shows(window.result, /^Not verified/);
  await window.typeInTerminal("sed -i 's/toFixed(1)/toFixed(2)/' cart.js");
  await window.button('Prove Again').click();
  await shows(window.result, /^Verified.?Fixed 1 test/);
});

test('a changed test shows old and new side by side, and is accepted once', async () => {
  await window.say('Rename label to format');
  await shows(window.result, /^Unchecked.?Changed 1 test.*Old.*cart\.label\(3\).*New.*cart\.format\(3\)/s);
  await camera.frame(window.page, 0, 'proof-changed');
  await link('formats a label').click();
  await shows(window.page.locator('.editor.original'), /cart\.label/);
  await opensAt('sandporch', 5, /cart\.format/);

  await chooseTheme(window, 'Light Modern');
  expect.soft(await seriousFaults(window)).toEqual([]);
  await camera.frame(window.page, 0, 'proof-changed-light');
  await window.command('View: Toggle Primary Side Bar Visibility');
  await window.command('View: Toggle Panel Visibility');
  await window.page.setViewportSize({ width: 298, height: 1300 });
  await expect.poll(() => window.panel.locator('body').evaluate(() => innerWidth)).toBeLessThanOrEqual(250);
  await camera.frame(window.page, 0, 'proof-narrow');
  expect.soft(await spilled(window)).toEqual([]);
  await window.page.setViewportSize({ width: 1280, height: 860 });

  await window.button('Accept Changed Tests').dblclick();
  await shows(window.result, /^Verified.*a person accepted/s);
  await shows(window.panel.locator('.note'), 'You accepted the changed tests');
  expect(await eventsOf('tests.accepted')).toHaveLength(1);
});

test('a task that is worded as a question keeps its check, and a button lets a red test stay red', async () => {
  writeFiles(dir, RED);
  sh(dir, 'git add -A && git commit -qm red');
  await window.start('The test fails, can you fix it?');
  await shows(window.result, /^Not verified.?Fixed 1 test, broke none; 1 test still fails.*no database/s);
  await camera.frame(window.page, 0, 'proof-red');
  await window.button('Let Them Stay Red').click();
  await shows(window.result, /^Verified.*1 test still fails/s);
});

test('Publish and Apply say that the branch has moved, and Apply goes on once the work is proven there', async () => {
  sh(dir, 'echo notes > NOTES.md && git add -A && git commit -qm notes');
  await window.button('Publish').click();
  await window.confirm('Your branch main has moved', 'Cancel');
  await window.button('Apply').click();
  await window.confirm('Your branch main has moved', 'Prove Again');
  await window.notification('Applied 1 file').waitFor();
  expect(readFileSync(join(dir, 'cart.js'), 'utf8')).toBe(FIXED);
  sh(dir, 'git reset -q --hard');
});

test('Verify… proves a branch with no session, and a test that is gone opens in the old files', async () => {
  const sessions = await editor.home.json('list');
  sh(
    dir,
    'git checkout -qb theirs && git rm -q test/count.test.js test/red.test.js && git commit -qm "Go green" && git checkout -q main',
  );
  await window.command('Sandporch: Verify');
  await window.option('theirs').click();
  await window.answer('The check to run', 'npm test');
  await window.page.locator('.tab.active', { hasText: 'Proof: theirs' }).waitFor();
  await shows(window.result, /^Not verified.?Removed 2 tests/);
  await camera.frame(window.page, 0, 'proof-branch');
  await link(COUNTS).click();
  await opensAt('sandporch-commit', 5, /count:\s13/);
  expect(await editor.home.json('list')).toHaveLength(sessions.length);
});

test('Verify… can be cancelled, and proves the uncommitted work where it lies', async () => {
  writeFiles(dir, { 'cart.js': FIXED });
  const verify = async (check: string) => {
    await window.command('Sandporch: Verify');
    await window.option('Uncommitted work').click();
    await window.answer('The check to run', check);
  };
  await verify('sleep 600');
  const progress = window.notification('Verifying Uncommitted work');
  await progress.getByRole('button', { name: 'Cancel' }).click();
  await progress.waitFor({ state: 'hidden' });

  await verify('npm test');
  await window.page.locator('.tab.active', { hasText: 'Proof: Uncommitted work' }).waitFor();
  await window.button('Let Them Stay Red').click();
  await shows(window.result, /^Verified.?Fixed 1 test.*2 changed lines never ran/s);
  await camera.frame(window.page, 0, 'proof-uncommitted');
  await link('4-5').click();
  await opensAt('vscode-remote', 4, /refund/);
  expect(sh(dir, 'git status --porcelain')).toBe(' M cart.js');
});

test('a mutant that survives goes back to the agent once, and is marked in the diff', async () => {
  sh(dir, 'git reset -q --hard');
  const script = [plan(), write('cart.js', ROUNDED), finish('Fixed it.'), finish('Enough.')];
  await editor.script(script, { mutants: 2, allowFailing: true });
  await window.start('Count the quantities');
  await window.panel.getByRole('button', { name: /^No test noticed 1 mutant/ }).waitFor();
  await shows(window.result, /^Verified.*1 of 2 mutants survived/s);
  await link('cart.js:2').click();
  await window.page
    .locator('.editor.modified .view-line', { hasText: /sum\s>=\s100/ })
    .getByText('sum')
    .first()
    .hover();
  await shows(window.page.locator('.monaco-hover'), /tests still pass.*sum\s>=\s100\s→\ssum\s>\s100/s);
  await camera.frame(window.page, 0, 'proof-mutants');
});
