// A vitest pool that gives each test file a process table of its own. No signal leaves it, and nothing outlives the file.
import { fork, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { ForksPoolWorker } from 'vitest/node';

const INIT_NAME = 'sandporch-test-init';
const UNSHARE_FLAGS = [
  ...(process.getuid?.() === 0 ? [] : ['--map-current-user']),
  ...['--pid', '--mount-proc', '--kill-child'],
  // The shell stays as the first process, which collects orphans.
  ...['sh', '-c', '"$@"; exit', INIT_NAME],
];

class NamespacedWorker extends ForksPoolWorker {
  name = 'process-namespace';

  async start() {
    // Where there are no namespaces, as on a Mac, the worker is an ordinary one.
    if (spawnSync('unshare', [...UNSHARE_FLAGS, 'true']).status === 0) {
      const execArgv = [...UNSHARE_FLAGS, process.execPath, ...this.execArgv];
      const options = { execPath: 'unshare', execArgv, env: this.env, stdio: 'pipe', serialization: 'advanced' };
      this._fork ??= fork(this.entrypoint, options);
    }
    await super.start();
  }
}

export const processNamespacePool = {
  name: 'process-namespace',
  createPoolWorker: (options) => new NamespacedWorker(options),
};

/** Asks the kernel, so it is false if the pool is not in use or no longer works. */
export function hasOwnProcesses() {
  return existsSync('/proc/1/cmdline') && readFileSync('/proc/1/cmdline', 'utf8').includes(INIT_NAME);
}
