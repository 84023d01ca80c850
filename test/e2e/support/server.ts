import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createVSIX } from '@vscode/vsce';
import { execa } from 'execa';
import { dial, openHome } from '../../../companion/client';
import { devDir, findProgram } from '../../../scripts/lib/run.mjs';
import { type Defer, REPO_DIR, tempDir, TEST_ENV, writeFiles } from '../../support/folders';

/** A running code-server with the packaged extension. `env` leads a client to the companion that it uses. */
export interface Server {
  url: string;
  pid: number;
  userDir: string;
  extensionsDir: string;
  env: Record<string, string>;
}

declare module 'vitest' {
  interface ProvidedContext {
    editorServer: Server;
  }
}

const NODE = join(devDir('code-server'), 'bin/node');
const ENTRY = join(devDir('code-server'), 'share/code-server/out/node/entry.js');

const { VSCODE_IPC_HOOK_CLI, PORT, ...inherited } = TEST_ENV;
// Without VSCODE_CLI, the editor takes its PATH from a log-in shell.
const SERVER_ENV = {
  ...inherited,
  PATH: `${inherited.PATH}:${join(devDir('monorepo'), 'bin')}`,
  VSCODE_CLI: '1',
  EXTENSIONS_GALLERY: '{}',
  // The model picker tries a stored key on its provider. Nobody can listen on port 0.
  OPENAI_BASE_URL: 'http://127.0.0.1:0/v1',
};

const SETTINGS = {
  // With the GPU, a terminal's text is not in the page.
  'terminal.integrated.gpuAcceleration': 'off',
  'workbench.startupEditor': 'none',
  'workbench.colorTheme': 'Dark Modern',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'workbench.welcomePage.walkthroughs.openOnInstall': false,
  'workbench.tips.enabled': false,
  'remote.autoForwardPorts': false,
  'chat.disableAIFeatures': true,
  'security.workspace.trust.enabled': false,
  // Each of these starts a language server, which two cores can do without.
  'typescript.validate.enable': false,
  'typescript.disableAutomaticTypeAcquisition': true,
  'json.schemaDownload.enable': false,
  'extensions.autoCheckUpdates': false,
  'telemetry.telemetryLevel': 'off',
};

export function missingForEditor() {
  if (!existsSync(ENTRY)) return 'code-server is not installed';
  const absent = ['chromium', 'tmux', 'bwrap'].filter((name) => !findProgram(name));
  return absent.length > 0 && `${absent.join(', ')} not installed`;
}

/** For the windows that open after this. */
export function setEditorSettings({ userDir }: Pick<Server, 'userDir'>, settings: object = {}) {
  // The extension's own writes go to the second.
  writeFiles(userDir, {
    'User/settings.json': JSON.stringify({ ...SETTINGS, ...settings }),
    'Machine/settings.json': '{}',
  });
}

/** The ids of the server's extension hosts: one for each window. */
export async function extensionHosts({ pid }: Server) {
  const { stdout } = await execa('pgrep', ['-g', String(pid), '-f', 'type=extensionHost'], { reject: false });
  return stdout.split('\n').filter(Boolean);
}

export async function stopCompanion({ env }: Pick<Server, 'env'>) {
  const client = await dial(openHome(env));
  await client?.request('companion.stop', {}).catch(() => undefined);
  await client?.closed;
}

function startArguments(dir: string, extensionsDir: string) {
  writeFiles(dir, { 'config.yaml': 'auth: none\nbind-addr: 127.0.0.1:0\n' });
  const folders = ['--user-data-dir', join(dir, 'user'), '--extensions-dir', extensionsDir];
  return [ENTRY, '--config', join(dir, 'config.yaml'), ...folders];
}

export const packageSandporch = (to: string) =>
  execa(process.execPath, [join(REPO_DIR, 'scripts/package.mjs'), '--no-build', to]);

export const packageFolder = (cwd: string) => (packagePath: string) =>
  createVSIX({ cwd, packagePath, dependencies: false, allowMissingRepository: true, skipLicense: true });

/** Gives the folder that they are installed in. The usual ones are Sandporch and one that offers a scripted model. */
export async function installExtensions(
  defer: Defer,
  packagers: ((to: string) => Promise<unknown>)[] = [
    packageSandporch,
    packageFolder(join(REPO_DIR, 'test/e2e/model-extension')),
  ],
) {
  const dir = tempDir(defer);
  const extensionsDir = join(dir, 'extensions');
  const files = packagers.map((_, index) => join(dir, `${index}.vsix`));
  await Promise.all(packagers.map((pack, index) => pack(files[index]!)));
  const installs = files.flatMap((file) => ['--install-extension', file]);
  await execa(NODE, [...startArguments(dir, extensionsDir), ...installs], { env: SERVER_ENV, extendEnv: false });
  return extensionsDir;
}

/** `machine` is what sets this server's environment apart from the tests' own. */
export async function startServer(
  defer: Defer,
  extensionsDir: string,
  machine: Record<string, string> = {},
): Promise<Server> {
  const dir = tempDir(defer);
  const userDir = join(dir, 'user');
  // The editor leaves its sockets in the temporary folder.
  const env = { ...SERVER_ENV, TMPDIR: tempDir(defer), SANDPORCH_HOME: join(dir, 'home'), ...machine };
  const start = startArguments(dir, extensionsDir);
  setEditorSettings({ userDir });

  defer(() => stopCompanion({ env }));
  const flags = ['--disable-telemetry', '--disable-update-check', '--ignore-last-opened'];
  const server = execa(NODE, [...start, ...flags], {
    env,
    extendEnv: false,
    detached: true,
    reject: false,
    buffer: false,
    stderr: 'ignore',
  });
  defer(async () => {
    const exited = once(server, 'exit');
    // The group is its own, and holds its extension hosts.
    process.kill(-server.pid!, 'SIGKILL');
    await exited;
  });
  let printed = '';
  const url = await new Promise<string>((resolve, reject) => {
    server.once('exit', () => reject(new Error(`code-server exited: ${printed}`)));
    server.stdout.on('data', (chunk) => {
      const [, address] = /listening on (http:\S+)\//.exec((printed += chunk)) ?? [];
      if (address) resolve(address);
    });
  });
  return { url, pid: server.pid!, userDir, extensionsDir, env };
}
