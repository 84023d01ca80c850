// Opens an editor, with the extension installed, on a folder.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { installCondaEnvironment } from './install.mjs';
import { CONDA } from './programs.mjs';
import { agree, devDir, findProgram, foreground, quietly, ROOT, say, step } from './run.mjs';

const DESKTOP_EDITORS = [
  'code',
  'code-insiders',
  'codium',
  '/Applications/Visual Studio Code.app/Contents/Resources/app/bin/code',
];

/** Resolves with whether an editor was opened. For code-server, that is once it has been stopped. */
export async function openEditor(folder) {
  const { name, version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const vsix = join(ROOT, `${name}-${version}.vsix`);
  if (!(await step('Package the extension', () => quietly([process.execPath, 'scripts/package.mjs'])))) return false;
  const desktop = hasScreen() && DESKTOP_EDITORS.map(findProgram).find(Boolean);
  const opened = await (desktop ? openDesktop(desktop, vsix, folder) : openCodeServer(vsix, folder));
  if (!opened) say(`To use the editor later, install ${vsix} in VS Code and open ${folder}.`);
  return opened;
}

/** Under WSL and Remote-SSH, `code` opens a window on the user's own screen. */
function hasScreen() {
  const signs = ['DISPLAY', 'WAYLAND_DISPLAY', 'WSL_DISTRO_NAME', 'VSCODE_IPC_HOOK_CLI'];
  return process.platform === 'darwin' || signs.some((name) => process.env[name]);
}

async function openDesktop(code, vsix, folder) {
  return (
    (await agree('Install the extension in VS Code, and open the sample there?')) &&
    (await step('Install the extension', () => quietly([code, '--install-extension', vsix, '--force']))) &&
    (await foreground([code, '--new-window', folder])) === 0
  );
}

async function openCodeServer(vsix, folder) {
  if (!findCodeServer()) {
    if (!(await agree('No VS Code was found. Install code-server, which runs it in a browser?'))) return false;
    const install = () => installCondaEnvironment('code-server', CONDA['code-server']);
    if (!(await step('Install code-server', install))) return false;
  }
  const data = devDir('editor');
  const config = join(data, 'config.yaml');
  const address = `127.0.0.1:${await freePort()}`;
  const password = randomBytes(12).toString('hex');
  mkdirSync(data, { recursive: true, mode: 0o700 });
  writeFileSync(config, `bind-addr: ${address}\nauth: password\npassword: "${password}"\n`, { mode: 0o600 });
  const folders = ['--user-data-dir', join(data, 'user'), '--extensions-dir', join(data, 'extensions')];
  const codeServer = [...findCodeServer(), '--config', config, ...folders];
  // Each of these would win over the file.
  const { PASSWORD, HASHED_PASSWORD, PORT, CODE_SERVER_HOST, VSCODE_IPC_HOOK_CLI, ...env } = process.env;
  const install = () => quietly([...codeServer, '--install-extension', vsix, '--force'], { env });
  if (!(await step('Install the extension', install))) return false;

  say(`\nOpen http://${address}/ and give the password ${password}. Ctrl-C closes the editor.`);
  const flags = ['--disable-telemetry', '--disable-update-check', '--ignore-last-opened', '--log', 'warn'];
  const status = await foreground([...codeServer, ...flags, folder], { env, stdio: ['ignore', 'ignore', 'inherit'] });
  return status === 0 || status > 128;
}

/** The start of its command line. */
function findCodeServer() {
  const conda = devDir('code-server');
  const entry = join(conda, 'share/code-server/out/node/entry.js');
  // conda-forge's launcher takes whichever Node is on PATH, and code-server needs its own.
  if (existsSync(entry)) return [join(conda, 'bin/node'), entry];
  const launcher = findProgram('code-server');
  return launcher && [launcher];
}

function freePort() {
  return new Promise((resolve) => {
    const server = createServer().listen(0, '127.0.0.1', () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}
