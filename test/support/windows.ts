// The helper's Windows bundle on the real Windows Node: natively on Windows, and elsewhere under Wine.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { toWindowsPath, WINDOWS_BUNDLE } from '../../companion/protocol/guest/windows';
import { devDir, hasProgram } from './engines';
import { type Defer, DIST_DIR, REPO_DIR } from './folders';

export const IS_WINE = process.platform !== 'win32';
/** conda-forge's win-64 builds of Node, PowerShell 7, Python and pytest. */
const PROGRAMS = devDir('windows');
export const WINE_SERVER = '/usr/lib/wine/wineserver';

/** For `requireEngine`. */
export function missingWindows(): string | false {
  if (!IS_WINE) return false;
  if (!hasProgram('wine')) return 'wine not installed';
  return !existsSync(join(PROGRAMS, 'node.exe')) && 'the Windows build of Node not installed';
}

/** A path of this machine as a Windows program names it. The helper starts on that drive, so it takes either form. */
export const windowsPath = (path: string): string => toWindowsPath(path, 'Z:');

export interface Windows {
  /** What its programs are started with. */
  env: NodeJS.ProcessEnv;
  /** A new folder, which goes when Windows does. */
  tempDir(): string;
  /** Starts a helper, and gives the host's end of its port. It exits when that is closed. */
  startHelper(): Promise<{ stream: Socket; exited: Promise<string> }>;
}

/** Under Wine this makes a private prefix, which takes a quarter of a minute. Share it within a file. */
export async function startWindows(defer: Defer): Promise<Windows> {
  const dir = realpathSync.native(mkdtempSync(join(tmpdir(), 'porch-windows-')));
  defer(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  const env = IS_WINE ? await startWine(dir, defer) : process.env;
  const node = IS_WINE ? ['wine', join(PROGRAMS, 'node.exe')] : [process.execPath];
  return {
    env,
    tempDir: () => mkdtempSync(join(dir, 'work-')),
    async startHelper() {
      const server = createServer({ noDelay: true }).listen(0, '127.0.0.1');
      await once(server, 'listening');
      const { port } = server.address() as AddressInfo;
      const log = join(dir, `helper-${port}.log`);
      const [bridge, ...files] = [join(REPO_DIR, 'test/support/windows-port.mjs'), join(DIST_DIR, WINDOWS_BUNDLE), log];
      const args = [...node.slice(1), windowsPath(bridge), String(port), ...files.map(windowsPath)];
      const child = spawn(node[0]!, args, { cwd: dir, env, stdio: 'ignore' });
      const exited = once(child, 'exit').then(() => (existsSync(log) ? readFileSync(log, 'utf8') : ''));
      const first = await Promise.race([once(server, 'connection'), exited]).finally(() => server.close());
      if (typeof first === 'string') throw new Error(`The helper did not start: ${first}`);
      const stream = first[0] as Socket;
      defer(() => (stream.destroy(), exited));
      return { stream, exited };
    },
  };
}

async function startWine(dir: string, defer: Defer): Promise<Record<string, string>> {
  const env = {
    ...{ PATH: process.env.PATH!, HOME: dir, TMPDIR: dir, LANG: 'C.UTF-8' },
    ...{
      WINEPREFIX: join(dir, 'prefix'),
      WINEDEBUG: '-all',
      WINEDLLOVERRIDES: 'mshtml,winemenubuilder.exe,winedbg.exe=',
    },
    WINEPATH: [PROGRAMS, join(PROGRAMS, 'powershell'), join(PROGRAMS, 'Library/bin')].map(windowsPath).join(';'),
    // Packages for any system were laid out as for this one.
    PYTHONPATH: windowsPath(join(PROGRAMS, 'lib/python3.12/site-packages')),
  };
  const server = (flag: string) => promisify(execFile)(WINE_SERVER, [flag], { env });
  // It fails if the server has already left, as it does a few seconds after the last program.
  defer(() =>
    server('-k').then(
      () => server('-w'),
      () => undefined,
    ),
  );
  // Without mscoree, a new prefix does not ask for Mono. PowerShell needs it later.
  const creating = { ...env, WINEDLLOVERRIDES: `mscoree,${env.WINEDLLOVERRIDES}` };
  await once(spawn('wine', ['winecfg', '-v', 'win10'], { env: creating, stdio: 'ignore' }), 'exit');
  return env;
}
