import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { withoutOwnNodeEnv } from '../protocol/own-node';
import { shellWord } from '../protocol/shell';
import { layOver } from '../protocol/variables';
import { unixCopy } from './changes/unix-copy';
import type { Platform } from './context';
import { unixFacts } from './facts';
import { unixFiles } from './files/unix-files';
import { helperNode } from './helper-node';
import { watchListeningPorts } from './network/port-watcher';
import { unixProcesses } from './processes/unix-processes';

/** Linux and macOS. */
export const UNIX: Platform = {
  adapt: (config) => ({ ...config, env: layOver(inheritedEnvironment(), config.env) }),
  runPrelude({ root }, script) {
    mkdirSync(root, { recursive: true });
    return promisify(execFile)('/bin/sh', ['-ec', script]);
  },
  facts: ({ env }) => unixFacts(env),
  processes: unixProcesses,
  workingCopy: unixCopy,
  files: unixFiles,
  watchPorts: watchListeningPorts,
  socketPath: join,
  writeNodeLauncher(path, args) {
    const line = [helperNode(), ...args].map(shellWord).join(' ');
    writeFileSync(path, `#!/bin/sh\nNODE_OPTIONS= ELECTRON_RUN_AS_NODE=1 exec ${line} "$@"\n`, { mode: 0o755 });
    return path;
  },
  runsShellScripts: true,
};

/** Restores, for commands, the image's variables that the launcher hid from the helper's own Node. */
function inheritedEnvironment(): Record<string, string> {
  return Object.fromEntries(
    Object.entries(withoutOwnNodeEnv(process.env)).map(([name, value]) => [name.replace(/^PORCH_ASIDE_/, ''), value]),
  );
}
