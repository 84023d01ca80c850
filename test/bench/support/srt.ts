import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SandboxManager } from '@anthropic-ai/sandbox-runtime';
import { afterThisTest, REPO_DIR, tempDir, TEST_ENV } from '../../support/folders';

const run = promisify(execFile);

/** For `requirePrograms`. */
export const SRT_PROGRAMS = ['bwrap', 'socat', 'rg'];

function settingsFor(dir: string, allowedDomains: string[]) {
  return {
    network: { allowedDomains, deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [dir], denyWrite: [] },
  };
}

/** Runs a command through srt's CLI, as a whole process. It works in an empty folder, which is its best case. */
export function srtCli(allowedDomains: string[] = [], defer = afterThisTest) {
  const dir = tempDir(defer);
  const settings = join(dir, 'srt.json');
  writeFileSync(settings, JSON.stringify(settingsFor(dir, allowedDomains)));
  const srt = join(REPO_DIR, 'node_modules/.bin/srt');
  return (command = 'true') => run(srt, ['--settings', settings, '-c', command], { cwd: dir, env: TEST_ENV });
}

/** Runs a command through srt as a library that is already set up. A process can have only one at a time. */
export async function srtWarm(allowedDomains: string[] = [], defer = afterThisTest) {
  const dir = tempDir(defer);
  // srt searches the present folder at each call, so that too is its best case.
  const before = process.cwd();
  process.chdir(dir);
  defer(() => process.chdir(before));
  await SandboxManager.initialize(settingsFor(dir, allowedDomains));
  defer(() => SandboxManager.reset());
  return async (command = 'true') => {
    const result = await run('sh', ['-c', await SandboxManager.wrapWithSandbox(command)], { env: TEST_ENV });
    SandboxManager.cleanupAfterCommand();
    return result;
  };
}
