import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { devDir, requireEngine, requirePrograms } from '../support/engines';
import { afterThisTest, REPO_DIR, sh, tempDir } from '../support/folders';
import { copyOfCheckout, lendPackages, NPM_ENV } from './support';

const NOBODY = 65_534;
const TEN_MINUTES = 600_000;

const npm = (cwd: string, ...args: string[]) => execa('npm', args, { cwd, env: NPM_ENV, extendEnv: false });
const madeIn = (dir: string, ending: string) =>
  join(
    dir,
    readdirSync(dir).find((name) => name.endsWith(ending))!,
  );

/** A folder outside the checkout that any user can read. */
function publicDir() {
  const dir = tempDir();
  chmodSync(dir, 0o755);
  return dir;
}

/** Runs the sample to a verified branch with an installed copy, as an ordinary user with an empty home. */
async function expectMainJob(sandporch: string[]) {
  const home = tempDir();
  const project = join(home, 'project');
  cpSync(join(REPO_DIR, 'media/sample'), home, { recursive: true });
  const user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) sh(home, `chown -R ${NOBODY}:${NOBODY} .`);
  const env = { HOME: home, PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin` };
  const run = ([program, ...args]: string[]) => execa(program!, args, { ...user, env, extendEnv: false, cwd: project });
  await run(['sh', '-c', 'git init -q && git add -A && git -c user.name=T -c user.email=t@example.com commit -qm a']);
  afterThisTest(() => run([...sandporch, 'companion', 'stop']));

  const flags = ['--model', 'scripted/../script.json', '--check', 'npm test', '--json'];
  const report = JSON.parse((await run([...sandporch, 'run', 'Fix the test', ...flags])).stdout);
  expect(report).toMatchObject({ outcome: 'verified', sandbox: 'bubblewrap', files: ['src/cart.js'] });
  expect((await run(['git', 'show', `${report.branch}:src/cart.js`])).stdout).toContain('item.quantity');
  expect((await run(['git', 'status', '--porcelain'])).stdout).toBe('');
}

describe('an installed package runs the main job', { timeout: TEN_MINUTES }, () => {
  requirePrograms('bwrap', 'tmux');

  test('the tarball of npm pack', async () => {
    const checkout = lendPackages(copyOfCheckout());
    const prefix = publicDir();
    await npm(checkout, 'pack');
    await npm(prefix, 'install', '--global', '--prefix', prefix, madeIn(checkout, '.tgz'));
    expect(existsSync(join(prefix, 'lib/node_modules/sandporch/node_modules/esbuild'))).toBe(false);
    await expectMainJob([join(prefix, 'bin/sandporch')]);
  });

  test('npm install from a git URL', async () => {
    const checkout = copyOfCheckout();
    const prefix = publicDir();
    sh(checkout, 'git init -q && git add -A && git commit -qm release');
    await npm(prefix, 'install', '--prefix', prefix, `git+${pathToFileURL(checkout)}`);
    expect(existsSync(join(prefix, 'node_modules/esbuild'))).toBe(false);
    await expectMainJob([join(prefix, 'node_modules/.bin/sandporch')]);
  });

  describe('the .vsix', () => {
    const node = join(devDir('code-server'), 'bin/node');
    requireEngine(!existsSync(node) && 'code-server not installed');

    test('as the editor unpacks it', async () => {
      const checkout = lendPackages(copyOfCheckout());
      const [data, extensions] = [tempDir(), join(publicDir(), 'extensions')];
      mkdirSync(extensions);
      await npm(checkout, 'run', 'package');
      await execa(
        node,
        [
          join(devDir('code-server'), 'share/code-server/out/node/entry.js'),
          ...['--config', join(data, 'config.yaml'), '--user-data-dir', data, '--extensions-dir', extensions],
          ...['--install-extension', madeIn(checkout, '.vsix')],
        ],
        { env: { EXTENSIONS_GALLERY: '{}', XDG_DATA_HOME: data } },
      );
      const installed = join(
        extensions,
        readdirSync(extensions).find((name) => name.startsWith('sandporch.'))!,
      );
      expect(readdirSync(installed)).not.toContain('node_modules');
      expect(readdirSync(join(installed, 'dist/prebuilds'))).toEqual([
        'darwin-arm64',
        'darwin-x64',
        'linux-arm64',
        'linux-x64',
        'win32-x64',
      ]);
      await expectMainJob([process.execPath, join(installed, 'dist/cli.cjs')]);
    });
  });
});

describe('the GitHub Actions workflow', () => {
  const actionlint = join(devDir('actionlint'), 'bin/actionlint');
  requireEngine(!existsSync(actionlint) && 'actionlint not installed');

  test('passes actionlint', async () => {
    const result = await execa(actionlint, ['.github/workflows/ci.yml'], { cwd: REPO_DIR, reject: false });
    expect(result).toMatchObject({ exitCode: 0, stdout: '' });
  });
});
