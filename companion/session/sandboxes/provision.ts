import { SandporchError } from '../../protocol/errors';
import type { SetupStep } from '../../protocol/events/session';
import type { GuestLink } from '../../protocol/guest';
import { LIMITS } from '../../protocol/limits';
import type { Service } from '../../protocol/options';
import type { CommandResult } from '../../protocol/shapes';
import { EXIT_IF_FAILED, startInBackground } from '../../system/powershell-jobs';
import type { Workspace } from '../../workspace/types';
import type { SessionSandbox } from './launcher';
import type { Journal } from '../log/journal';
import { listSome, tail } from '../text';

/** Runs a command with no input, in a pane or out of sight. */
export type Run = (guest: GuestLink, command: string, seconds: number) => Promise<CommandResult>;

export async function runSetup(box: SessionSandbox, steps: SetupStep[], run: Run): Promise<void> {
  for (const { command, root } of steps) {
    const refusals = box.watchRefusals();
    const inGuest = (guest: GuestLink): Promise<CommandResult> => run(guest, command, LIMITS.setupSeconds);
    const result = await (root && box.hasRoot ? box.asRoot(inGuest) : inGuest(box.guest));
    if (result.exitCode !== 0) throw failure(`The setup command \`${command}\``, result, refusals());
  }
}

/** Starts each service in the background and waits until it is ready. */
export async function startServices(box: SessionSandbox, services: Service[], run: Run): Promise<void> {
  for (const service of services) {
    const script = box.facts.windows ? windowsServiceScript(service) : serviceScript(service);
    const result = await run(box.guest, script, service.timeoutSeconds ?? LIMITS.serviceDefaultSeconds);
    if (result.exitCode !== 0) throw failure(`The service \`${service.command}\``, result);
  }
}

/** Called before any work. These files would pass for part of it. */
export async function warnOfSetupFiles(journal: Journal, workspace: Workspace): Promise<void> {
  const { startCommit, snapshot } = workspace;
  const files =
    snapshot === startCommit ? [] : (await workspace.changes(startCommit, snapshot)).map(({ path }) => path);
  if (files.length === 0) return;
  const way = 'They will be committed with the work, unless the project ignores them.';
  journal.notice('warning', `The project's setup or services changed ${listSome(files)}. ${way}`);
}

function serviceScript({ command, ready }: Service): string {
  const start = `(\n${command}\n) &`;
  if (ready === undefined) return start;
  const probe = typeof ready === 'number' ? listensOn(ready) : ready;
  // A service that puts itself in the background exits with 0, and is still awaited.
  return `${start}\nuntil (\n${probe}\n) >/dev/null 2>&1; do kill -0 $! 2>/dev/null || wait $! || exit; sleep 0.1; done`;
}

/** Plain `sh` has no /dev/tcp, and macOS has no /proc. */
function listensOn(port: number): string {
  const hex = port.toString(16).toUpperCase().padStart(4, '0');
  return `grep -qs ':${hex} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6 || : </dev/tcp/127.0.0.1/${port}`;
}

function windowsServiceScript({ command, ready }: Service): string {
  const start = startInBackground(command);
  if (ready === undefined) return start;
  const probe =
    typeof ready === 'number'
      ? `$isReady = [Net.NetworkInformation.IPGlobalProperties]::GetIPGlobalProperties().GetActiveTcpListeners().Port -contains ${ready}`
      : `try { . {\n${ready}\n$isReady = $? } >$null } catch { $isReady = $false }`;
  return `${start}\nwhile ($true) {\n${probe}\nif ($isReady) { exit 0 }\n${EXIT_IF_FAILED}\nStart-Sleep -Milliseconds 100\n}`;
}

function failure(what: string, { timedOut, exitCode, output }: CommandResult, note?: string): SandporchError {
  const how = timedOut ? 'timed out' : `failed with exit code ${exitCode}`;
  return new SandporchError('setup', [`${what} ${how}.`, tail(output, 2000).trim(), note].filter(Boolean).join('\n'));
}
