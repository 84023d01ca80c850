import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type CliHome, cliHome } from '../cli/support';
import { devDir, requireEngine, requirePrograms } from '../support/engines';
import { cleanUps, makeProject, REGISTRY_ENV, REPO_DIR, sh, tempDir } from '../support/folders';
import { serve } from '../support/model';
import { onTerminal } from '../support/tty';
import { copyOfCheckout, lendPackages } from './support';

describe('npm start', { timeout: 300_000 }, () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let checkout: string;
  let porch: CliHome;
  let env: Record<string, string>;
  beforeAll(async () => {
    checkout = lendPackages(copyOfCheckout(defer));
    const cache = tempDir(defer);
    mkdirSync(join(cache, 'sandporch-dev'));
    symlinkSync(devDir('code-server'), join(cache, 'sandporch-dev/code-server'));
    porch = await cliHome(defer);
    const noScreen = { DISPLAY: '', WAYLAND_DISPLAY: '', WSL_DISTRO_NAME: '', VSCODE_IPC_HOOK_CLI: '' };
    const places = { XDG_CACHE_HOME: cache, XDG_DATA_HOME: cache, EXTENSIONS_GALLERY: '{}' };
    env = { ...porch.env, ...REGISTRY_ENV, ...noScreen, ...places, CI: '', npm_config_update_notifier: 'false' };
  });
  afterAll(cleanUp);
  const start = (args: string[], cwd = checkout, more = {}) =>
    execa('npm', ['--prefix', checkout, 'start', ...args], {
      ...{ cwd, env: { ...env, ...more }, extendEnv: false },
      ...{ stdin: 'ignore', all: true, reject: false },
    });

  test('with no terminal and no model, a labelled script reaches a verified branch, and it exits', async () => {
    const { exitCode, all } = await start([]);
    expect(all).toMatch(/SCRIPTED[^]*✗ exit 1[^]*Verified\.[^]*failed before, passes now/);
    expect(exitCode).toBe(0);
    const [{ root, branch }] = await porch.json('list');
    expect(sh(root, `git status --porcelain; git diff --name-only HEAD ${branch}`)).toBe('src/cart.js');
  });

  test("it tries the user's model, and falls back on the script if that gives no reply", async () => {
    const OPENAI_BASE_URL = await serve((request, response) => {
      if (request.url!.endsWith('/models')) response.end(JSON.stringify({ data: [{ id: 'gpt-5' }] }));
      else response.writeHead(401).end(JSON.stringify({ error: { message: 'Out of credit' } }));
    });
    const { exitCode, all } = await start([], checkout, { OPENAI_API_KEY: 'key', OPENAI_BASE_URL });
    expect(all).toMatch(/Using openai\/[^]*Out of credit[^]*SCRIPTED[^]*Verified\./);
    expect(exitCode).toBe(0);
  });

  test("arguments go to the CLI, in the user's folder, and its status comes back", async () => {
    const dir = makeProject();
    const { stdout } = await start(['--silent', '--', 'start', '--json'], dir);
    const { session } = JSON.parse(stdout as string);
    expect(await porch.json('status', session)).toMatchObject({ root: dir });
    expect((await start(['--', 'exec', session, '--', 'exit 9'])).exitCode).toBe(9);
  });

  test('on a terminal with desktop VS Code, it asks, installs the extension and opens the sample', async () => {
    const bin = tempDir();
    // Desktop VS Code cannot be had here, so this only shows what it would be told.
    writeFileSync(join(bin, 'code'), `#!/bin/sh\ntest -e "$2" && echo "$@" >> "${bin}/calls"`, { mode: 0o755 });
    const tty = onTerminal(['npm', 'start'], { ...env, DISPLAY: ':99', PATH: `${bin}:${env.PATH}` }, checkout);
    await tty.shows('in VS Code, and open the sample there? [Y/n]');
    tty.type('\r');
    expect(await tty.exited()).toBe(0);
    expect(readFileSync(join(bin, 'calls'), 'utf8')).toMatch(/^--install-extension .*\.vsix.*\n--new-window .*cart-/);
  });

  describe('on a terminal without it', () => {
    requireEngine(!existsSync(devDir('code-server')) && 'code-server not installed');

    test('code-server opens the sample on loopback, behind a password, until Ctrl-C', async () => {
      const tty = onTerminal(['npm', 'start'], env, checkout);
      const invitation = /Open (http:\/\/127\.0\.0\.1:\d+\/) and give the password (\w+)/;
      await tty.shows(invitation);
      const [, url, password] = invitation.exec(tty.text())!;
      const visit = (path: string, init?: RequestInit) => fetch(url + path, { redirect: 'manual', ...init });
      await expect.poll(async () => (await visit('')).headers.get('location')).toContain('login');
      const logIn = async (password: string) =>
        (await visit('login', { method: 'POST', body: new URLSearchParams({ password }) })).headers.get('set-cookie');
      expect(await logIn('wrong')).toBeNull();
      const cookie = (await logIn(password!))!.split(';')[0]!;
      expect((await visit('', { headers: { cookie } })).headers.get('location')).toMatch(/folder=.*cart-/);
      expect(readdirSync(join(env.XDG_CACHE_HOME!, 'sandporch-dev/editor/extensions')).join()).toContain('sandporch.');
      tty.type('\x03');
      await tty.exited();
      await expect.poll(() => visit('').catch(() => 'closed')).toBe('closed');
    });
  });
});

test('micromamba is downloaded only if it matches its checksum', async () => {
  const [cache, program] = [tempDir(), '#!/bin/sh\necho it runs\n'];
  const digest = createHash('sha256').update(program).digest('hex');
  const address = await serve(({ url }, response) => {
    if (url!.endsWith('.sha256')) response.end(`${digest}\n`);
    else response.end(url!.startsWith('/cut/') ? program.slice(0, -5) : program);
  });
  const script =
    "import { ensureMicromamba } from './scripts/lib/micromamba.mjs'; console.log(await ensureMicromamba())";
  const download = (from: string) =>
    execa(process.execPath, ['--input-type=module', '-e', script], {
      ...{ cwd: REPO_DIR, extendEnv: false },
      env: { PATH: cache, XDG_CACHE_HOME: cache, MICROMAMBA_MIRROR: `${address}/${from}` },
    });
  await expect(download('cut')).rejects.toThrow(/does not match its checksum/);
  expect(readdirSync(cache)).toEqual([]);
  expect((await execa((await download('whole')).stdout)).stdout).toBe('it runs');
});
