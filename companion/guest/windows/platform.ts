import { execFile } from 'node:child_process';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { release, version } from 'node:os';
import { basename, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { toWindowsPath } from '../../protocol/guest/windows';
import type { Platform } from '../context';
import { COMMON_TOOLS } from '../facts';
import { setClock } from './clock';
import { environmentWith, findPrograms, withoutDuplicates } from './environment';
import { windowsFiles } from './paths';
import { watchPorts } from './ports';
import { invocationOf, shellOf } from './powershell';
import { WindowsProcesses } from './processes';
import { WindowsCopy } from './working-copy';

/** Windows has its own `python3`, which only opens the Store. */
const TOOLS = [...COMMON_TOOLS.filter((tool) => tool !== 'python3'), ...'python py dotnet msbuild cl cmake'.split(' ')];
const STORE_ALIASES = /\\Microsoft\\WindowsApps\\/i;

export const WINDOWS: Platform = {
  adapt(config) {
    if (config.clock !== undefined) setClock(config.clock);
    const onDrive = (path: string): string => toWindowsPath(path, process.cwd().slice(0, 2));
    mkdirSync(onDrive(config.root), { recursive: true });
    const root = realpathSync.native(onDrive(config.root));
    const dir = join(root, relative(onDrive(config.root), onDrive(config.dir)));
    return { ...config, root, dir, env: environmentWith(config.env) };
  },

  runPrelude(context, script) {
    const { argv, removeFiles } = invocationOf(context, `$ErrorActionPreference = 'Stop'\n${script}`, false);
    const options = { env: withoutDuplicates(context.env), windowsHide: true };
    return promisify(execFile)(argv[0], argv.slice(1), options)
      .catch(({ stderr, message }: Error & { stderr?: string }) => Promise.reject(new Error(stderr?.trim() || message)))
      .finally(removeFiles);
  },

  facts({ env, dir }) {
    const isThere = (tool: string): boolean => findPrograms(env, tool).some((path) => !STORE_ALIASES.test(path));
    return {
      system: `${version().slice(0, 150)} (${release()}), ${process.arch}`,
      tools: TOOLS.filter(isThere),
      windows: { shell: shellOf(env).shell, dir },
    };
  },

  processes: (context) => new WindowsProcesses(context),
  workingCopy: (context) => new WindowsCopy(context),
  files: windowsFiles,
  watchPorts,
  socketPath: (dir, name) => `\\\\.\\pipe\\${basename(dir)}-${name}`,

  writeNodeLauncher(path, args) {
    const line = [process.execPath, ...args].map((word) => `"${word.replaceAll('%', '%%')}"`).join(' ');
    writeFileSync(`${path}.cmd`, `@setlocal\r\n@set NODE_OPTIONS=\r\n@${line} %*\r\n`);
    return `${path}.cmd`;
  },

  runsShellScripts: false,
};
