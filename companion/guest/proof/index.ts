import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { SandporchError } from '../../protocol/errors';
import type { recordingMethods } from '../../protocol/guest/recording';
import type { Handlers } from '../../protocol/link/methods';
import type { GuestContext } from '../context';
import { withSlashes } from '../relative-path';
import { javaHome } from '../stores';
import { reportFiles } from './report-files';

interface ActiveRecording {
  logDir: string;
  /** By the file system's clock, which lags behind `Date.now`. */
  startedAt: number;
  undo(): void;
}

export function recordingHandlers({
  env,
  privateDir,
  root,
  isolated,
  platform,
}: GuestContext): Handlers<typeof recordingMethods> {
  let active: ActiveRecording | undefined;
  return {
    'recording.start'({ files, shims, prepend, gradleInitScript }) {
      active?.undo();
      // An earlier command may have emptied the temporary folder.
      mkdirSync(privateDir, { recursive: true, mode: 0o700 });
      // It stays after the finish: a server that the command left running still names these files to its children.
      const dir = mkdtempSync(join(privateDir, 'hooks-'));
      const folders = (env.PATH ?? '').split(delimiter);
      for (const [name, text] of Object.entries(files)) write(join(dir, name), text);
      for (const [name, text] of Object.entries(platform.runsShellScripts ? shims : {})) {
        if (folders.some((folder) => existsSync(join(folder, name)))) write(join(dir, 'bin', name), text);
      }
      if (platform.runsShellScripts) platform.writeNodeLauncher(join(dir, 'helper-node'), []);
      const home = [javaHome(), env.HOME ?? ''].find(isAbsolute) ?? dir;
      const gradleHome = env.GRADLE_USER_HOME || join(home, '.gradle');
      const initScript = join(gradleHome, 'init.d', `${basename(dir)}.gradle`);
      const hasInitScript = isolated && tryToWrite(initScript, files[gradleInitScript] ?? '');
      const before = { ...env };
      for (const { name, value, separator } of prepend) {
        const rest = env[name] ? (separator === ':' ? delimiter : separator) + env[name] : '';
        // In Node's and pytest's options, a backslash would be an escape.
        env[name] = value.replaceAll('{dir}', withSlashes(dir)) + rest;
      }
      const logDir = join(dir, 'logs');
      mkdirSync(logDir);
      const undo = (): void => {
        for (const { name } of prepend) {
          if (before[name] === undefined) delete env[name];
          else env[name] = before[name];
        }
        if (hasInitScript) rmSync(initScript, { force: true });
        active = undefined;
      };
      active = { logDir, startedAt: statSync(logDir).ctimeMs, undo };
      return {};
    },
    async 'recording.finish'({ channel: id }, call) {
      const channel = call.acceptChannel(id).resume();
      if (!active) throw new SandporchError('refused', 'No tests are being recorded.');
      const { logDir, startedAt } = active;
      active.undo();
      try {
        await pipeline(function* () {
          for (const file of reportFiles(logDir, root, startedAt)) yield `${JSON.stringify(file)}\n`;
        }, channel);
      } finally {
        rmSync(logDir, { recursive: true, force: true });
      }
      return {};
    },
  };
}

function write(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
}

/** An image's Gradle home may be read-only. */
function tryToWrite(path: string, text: string): boolean {
  try {
    write(path, text);
    return true;
  } catch {
    return false;
  }
}
