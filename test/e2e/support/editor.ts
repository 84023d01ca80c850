import { join } from 'node:path';
import { type Browser, type BrowserContext, chromium } from 'playwright-core';
import { afterAll, afterEach, beforeAll, inject } from 'vitest';
import { openHome } from '../../../companion/client';
import type { Options } from '../../../companion/protocol/options';
import { findProgram } from '../../../scripts/lib/run.mjs';
import { requireEngine } from '../../support/engines';
import { cleanUps, type Defer, REPO_DIR, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';
import { type Reply, type ScriptedReply, scriptedModel } from '../../support/model';
import { missingForEditor, type Server, setEditorSettings } from './server';
import { EditorWindow } from './window';

export { shows } from './window';

const PATIENCE_MS = 60_000;

interface Opening {
  /** A folder, or a .code-workspace file. With none, the window is empty. */
  path?: string;
  /** When to close the window. The default is the end of the file. */
  defer?: Defer;
  hasSandporch?: boolean;
}

/** The server that all test files share. */
export const sharedServer = (): Server => inject('editorServer');

/**
 * Call at the top of a file. Its tests get windows on the shared code-server, and that server's Sandporch home, which
 * is left with no session. A test that fails leaves pictures of its windows in .cache/e2e.
 */
export function useEditor(provide: (defer: Defer) => Server | Promise<Server> = sharedServer) {
  const missing = missingForEditor();
  requireEngine(missing);
  const { defer, cleanUp } = cleanUps();
  const windows = new Set<EditorWindow>();
  let server: Server;
  let browser: Browser;
  let home: ReturnType<typeof testHome>;

  beforeAll(async () => {
    if (missing) return;
    server = await provide(defer);
    home = testHome({ SANDPORCH_HOME: server.env.SANDPORCH_HOME }, defer);
    defer(async () => {
      const client = await home.client();
      for (const { session } of await client.request('session.list', {})) {
        await client.request('session.remove', { session, force: true });
      }
      client.close();
      setSettings({});
      setEditorSettings(server);
    });
    browser = await chromium.launch({ executablePath: findProgram('chromium') });
    defer(() => browser.close());
  });
  afterAll(cleanUp);
  afterEach(async ({ task }) => {
    if (task.result?.state !== 'fail') return;
    const name = task.name.replace(/\W+/g, '-').slice(0, 60);
    for (const [index, { page }] of [...windows].entries()) {
      await page.screenshot({ path: join(REPO_DIR, `.cache/e2e/${name}-${index}.png`) });
    }
  });

  /** Each window has storage of its own, so the extension remembers nothing from another. */
  async function open({ path, defer: onClose = defer, hasSandporch = true }: Opening = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, reducedMotion: 'reduce' });
    context.setDefaultTimeout(PATIENCE_MS);
    const window = new EditorWindow(await context.newPage());
    windows.add(window);
    onClose(() => close(window));
    await window.page.goto(addressOf(path));
    await (hasSandporch
      ? window.ready()
      : window.page.locator('.explorer-folders-view .monaco-list-row').first().waitFor());
    // The editor starts a remote workspace from its cache, at first empty, and can miss the folders that it then reads.
    if (path?.endsWith('.code-workspace')) await window.reload();
    return window;
  }

  async function close(window: EditorWindow) {
    if (!windows.delete(window)) return;
    const context: BrowserContext = window.page.context();
    // Leaving the page ends its extension host, which a closed browser would leave waiting for it.
    await window.page.goto('about:blank');
    await context.close();
  }

  function addressOf(path?: string) {
    const kind = path?.endsWith('.code-workspace') ? 'workspace' : 'folder';
    return `${server.url}/?${path ? `${kind}=${encodeURIComponent(path)}` : 'ew=true'}`;
  }

  /** The user's own Sandporch settings. */
  function setSettings(options: Options) {
    writeFiles(openHome(server.env).configDir, { 'settings.jsonc': JSON.stringify(options) });
  }

  /** Makes a scripted model the user's own. */
  async function script(replies: ScriptedReply[], options: Options = {}) {
    const scripted = await scriptedModel(replies, defer);
    setSettings({ model: scripted.model, ...options });
    return scripted;
  }

  return {
    ...{ open, close, script, setSettings, defer },
    setEditorSettings: (settings?: object) => setEditorSettings(server, settings),
    get home() {
      return home;
    },
  };
}

/** Something that a scripted reply can wait for. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

export const plan = (task = 'Do it'): Reply => ({ calls: [['plan_tasks', { tasks: [task] }]] });
export const run = (command: string): Reply => ({ calls: [['run', { command }]] });
export const write = (path: string, content: string): Reply => ({ calls: [['write_file', { path, content }]] });
export const finish = (summary = 'Done.', more: object = {}): Reply => ({
  calls: [
    ['update_task', { id: 1, status: 'done' }],
    ['finish', { summary, ...more }],
  ],
});
