import { beforeAll, expect, test } from 'vitest';
import { makeProject } from '../support/folders';
import { type ModelRequest, serve } from '../support/model';
import { camera } from './support/camera';
import { finish, gate, plan, run, shows, useEditor, write } from './support/editor';
import { chooseTheme, seriousFaults, spilled, THEMES } from './support/looks';
import { missingForEditor } from './support/server';
import type { EditorWindow } from './support/window';

// The tests of this file follow one session, in order.
const editor = useEditor();
const streamed = gate();
const fetched: (string | undefined)[] = [];
let window: EditorWindow;
let requests: ModelRequest[];
const body = () => window.panel.locator('body');

beforeAll(async () => {
  if (missingForEditor()) return;
  const web = await serve((request, response) => (fetched.push(request.url), response.end()), editor.defer);
  const hostile = [
    `![picture](${web}/markdown.png) <img src="${web}/html.png" onerror="document.title = 'ran'">`,
    "<script>document.title = 'ran'</script>",
    "[a command](command:workbench.action.openSettings) [a script](javascript:document.title='ran')",
    `[a page](${web}/page) and a \`${'very-long-'.repeat(12)}word\``,
  ].join('\n\n');
  ({ requests } = await editor.script(
    [
      plan('Make a change that has a rather long description'),
      { ...run('echo "<b>not bold</b>"; exit 3'), text: hostile },
      { calls: [['edit_file', { path: 'src/a.txt', old: 'one', new: 'two' }]] },
      { calls: [['read_file', { path: 'missing.txt' }]] },
      { ...write('test/a.test.js', '// gone\n'), text: 'Still streaming. '.repeat(8), hold: streamed.opened },
      ...Array.from({ length: 3 }, () => finish('I **fixed** it.', { verification: 'grep two src/a.txt' })),
      plan('Clean up'),
      run('git reset --hard && git clean -fdx'),
    ],
    { checks: ['echo "expected 3, got 2"; false'] },
  ));
  window = await editor.open({
    path: makeProject({ 'src/a.txt': 'one\n', 'test/a.test.js': '// a test\n' }, editor.defer),
  });
  await window.start('Show a bit of everything');
  await shows(body(), 'Still streaming.');
});

test("an agent's Markdown loads no image, and runs no script or command", async () => {
  expect(await window.panel.locator('main :is(img, script)').count()).toBe(0);
  const links = await window.panel.locator('main a').evaluateAll((all) => all.map((a) => a.getAttribute('href')));
  expect(links).toEqual([expect.stringMatching(/^http:.*markdown\.png$/), expect.stringMatching(/^http:.*page$/)]);
  await shows(body(), '<script>');
  // The page's policy is a second fence, behind the renderer.
  const refused = await body().evaluate(
    (element, address) =>
      new Promise((resolve) => {
        element.ownerDocument.addEventListener('securitypolicyviolation', (event) => resolve(event.effectiveDirective));
        new Image().src = address!;
      }),
    links[0],
  );
  expect(refused).toBe('img-src');
  expect(await body().evaluate(() => document.title)).not.toBe('ran');
  expect(fetched).toEqual([]);
});

test('new steps leave the earlier ones untouched', async () => {
  await window.panel.locator('main').evaluate((main) => {
    const touched: string[] = ((main as any).touched = []);
    const observer = new MutationObserver((records) => touched.push(...records.map(({ type }) => type)));
    for (const row of [...main.querySelectorAll('.person, .step')]) {
      observer.observe(row, { subtree: true, childList: true, attributes: true, characterData: true });
      (row as any).watched = true;
    }
  });
  streamed.open();
  await shows(window.result, /Not verified.*expected 3, got 2/s);
  const seen = await window.panel.locator('main').evaluate((main) => ({
    touched: (main as any).touched,
    kept: [...main.querySelectorAll('.person, .step')].filter((row: any) => row.watched).length,
  }));
  expect(seen).toEqual({ touched: [], kept: 4 });
});

test('a command unfolds by keyboard', async () => {
  await window.panel.locator('main').focus();
  const focused = () => body().evaluate(() => document.activeElement?.textContent);
  for (let presses = 0; presses < 20 && !(await focused())?.startsWith('echo'); presses++)
    await window.page.keyboard.press('Tab');
  await window.page.keyboard.press('Enter');
  await shows(window.panel.locator('.step pre'), '<b>not bold</b>');
});

async function lookInEveryTheme(stage: string) {
  for (const [theme, kind] of Object.entries(THEMES)) {
    await chooseTheme(window, theme as keyof typeof THEMES);
    await camera.frame(window.page, 0, `${stage}-${kind}`);
    expect.soft(await seriousFaults(window), theme).toEqual([]);
  }
}

test('axe finds no serious fault in a result, in any theme', async () => {
  await window.command('View: Toggle Panel Visibility');
  await window.page.setViewportSize({ width: 1100, height: 1300 });
  await lookInEveryTheme('result');
});

test('at 250 px nothing spills over, and an approval can be reached', async () => {
  await window.command('View: Toggle Primary Side Bar Visibility');
  await window.page.setViewportSize({ width: 298, height: 1300 });
  await expect.poll(() => body().evaluate(() => innerWidth)).toBeLessThanOrEqual(250);
  await camera.frame(window.page, 0, 'narrow-result');
  expect(await spilled(window)).toEqual([]);

  await window.composer.evaluate((box) => {
    const holding = (name: string, content: BlobPart) => {
      const data = new DataTransfer();
      data.items.add(new File([content], name));
      return data;
    };
    const clipboardData = holding('shot.gif', 'GIF89a');
    box.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }));
    const dataTransfer = holding('notes.txt', 'Dropped words');
    box.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
  });
  await expect.poll(() => window.panel.locator('.attachments li').count()).toBe(2);
  await window.composer.fill('Now clean up @a.tx');
  await window.panel.getByRole('option', { name: 'src/a.txt' }).waitFor();
  await camera.frame(window.page, 0, 'narrow-attachments');
  expect([await spilled(window), await seriousFaults(window)]).toEqual([[], []]);
  await window.composer.press('Enter');
  expect(await window.composer.inputValue()).toBe('Now clean up @src/a.txt ');
  await window.composer.press('Enter');
  await window.panel.getByRole('region', { name: 'Approval needed' }).waitFor();
  for (const given of ['data:image/gif;base64,', 'Dropped words', 'refers to src/a.txt'])
    expect(JSON.stringify(requests.at(-1)?.messages)).toContain(given);
  expect(await spilled(window)).toEqual([]);
  await camera.frame(window.page, 0, 'narrow-approval');
  expect(await seriousFaults(window)).toEqual([]);
});
