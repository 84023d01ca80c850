import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { hasProgram } from '../../support/engines';
import { REPO_DIR, writeFiles } from '../../support/folders';
import { hasOwnProcesses } from '../../support/process-namespace.mjs';

const IS_MAC = process.platform === 'darwin';
/** From this version, Landlock keeps signals inside a sandbox. */
const LANDLOCK_ABI = 6;

/** A sandbox's reaper kills all that it may signal. Should a fault arm it unconfined, that must be only this file's processes. */
export const whyStandInIsUnsafe = () => !hasOwnProcesses() && 'the tests have no process namespace of their own';

export function whySeatbeltIsMissing() {
  if (IS_MAC) return false;
  if (whyStandInIsUnsafe()) return whyStandInIsUnsafe();
  const absent = ['bwrap', 'perl', 'lsof'].find((name) => !hasProgram(name));
  if (absent) return `${absent} not installed`;
  const abi = Number(spawnSync('perl', ['-e', 'print syscall(444, 0, 0, 1)']).stdout);
  return abi < LANDLOCK_ABI && 'the stand-in for sandbox-exec needs Landlock, from Linux 6.12';
}

/** The variables under which a companion has a sandbox-exec: a Mac's own, or else a stand-in that is put in `dir`. */
export function sandboxExecIn(dir: string): Record<string, string> {
  if (IS_MAC) return {};
  for (const name of ['enforce.mjs', 'sbpl.mjs'])
    cpSync(join(REPO_DIR, 'test/sandbox/seatbelt', name), join(dir, name));
  const enforce = `"${process.execPath}" "${dir}/enforce.mjs"`;
  return scriptAsSandboxExec(dir, `command=$(${enforce} "$@" </dev/null) && eval "exec $command"`);
}

export function scriptAsSandboxExec(dir: string, script: string) {
  if (whyStandInIsUnsafe()) throw new Error('List this file in OWN_PROCESSES, in vitest.config.mjs.');
  writeFiles(dir, { 'sandbox-exec': `#!/bin/sh\n${script}\n` });
  chmodSync(join(dir, 'sandbox-exec'), 0o755);
  return { SANDPORCH_SANDBOX_EXEC: join(dir, 'sandbox-exec') };
}
