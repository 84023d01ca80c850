// `doctor --conformance`: tries a real sandbox on this machine, and prints a result that can be pasted into a report.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { homedir, release } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { Options } from '../../protocol/options';
import { VERSION } from '../../protocol/version';
import type { Cli } from '../cli';
import { catchInterrupts } from '../interrupts';
import { CHECKS } from './checks';
import { type Check, Fixture, MAIN_FILES, type Setting } from './fixture';
import { type CheckResult, type ConformanceResult, redact, render } from './result';
import { createThrowaway } from './throwaway';

export type ConformanceFlags = Pick<Options, 'sandbox' | 'image'>;

/** A check may boot three emulated machines. */
const CHECK_MINUTES = 20;
const START = { group: 'Start', name: 'A session starts' };

export async function runConformance(cli: Cli, flags: ConformanceFlags): Promise<void> {
  const interrupted = catchInterrupts();
  const usersState = cli.home.stateDir;
  const setting = await createThrowaway(cli, flags, interrupted);
  const folders = { '~': homedir(), $STATE: usersState, $PROJECTS: setting.dir };
  const system = `${process.platform} ${release()} ${process.arch}, Node ${process.versions.node}`;
  const result: ConformanceResult = { ok: false, version: VERSION, ...flags, system, programs: {}, checks: [] };
  const filling = fillIn(result, setting, (text) => cli.out.note(text), interrupted);
  // A check that is cut short still has to close what it opened, which it does once the companion has gone.
  const ended = filling.catch(() => undefined);
  if (!interrupted.aborted) await Promise.race([ended, once(interrupted, 'abort')]);
  if (interrupted.aborted) cli.out.note('Removing the sandboxes and projects.');
  await setting.remove();
  await ended;
  if (interrupted.aborted) throw new SandporchError('cancelled', 'Interrupted.');
  await filling;
  result.ok = result.checks.every(({ status }) => status !== 'failed');
  if (!result.ok) process.exitCode = result.checks[0]?.status === 'failed' ? 2 : 1;
  const shown = redact(result, folders, setting.env);
  cli.out.result(shown, (style) => render(shown, style));
}

async function fillIn(
  result: ConformanceResult,
  setting: Setting,
  note: (text: string) => void,
  interrupted: AbortSignal,
): Promise<void> {
  const { client } = await setting.connect();
  const diagnoses = await client.request('doctor', { env: setting.env });
  interrupted.throwIfAborted();
  note('Starting a sandbox on a throwaway project.');
  const fixture = await start(setting).catch((error: unknown) => {
    result.checks.push({ ...START, status: 'failed', detail: messageOf(error) });
  });
  const sandbox = (result.sandbox = fixture?.sandbox ?? result.sandbox);
  for (const { name, detail } of diagnoses)
    if ([sandbox, `${sandbox} limits`, 'git', 'tmux'].includes(name)) result.programs[name] = detail;
  if (!fixture) return;
  result.checks.push({ ...START, status: 'passed' });
  result.guest = (await fixture.main.exec(fixture.shell.system)).output.trim();

  for (const [group, checks] of Object.entries(CHECKS)) {
    const applying = checks.filter(({ appliesTo }) => appliesTo?.(fixture.traits) ?? true);
    for (const check of applying) {
      interrupted.throwIfAborted();
      if (check === applying[0]) note(`Checking: ${group}`);
      result.checks.push({ group, name: check.name, ...(await outcomeOf(check, fixture)) });
    }
  }
}

async function start(setting: Setting): Promise<Fixture> {
  const { env, options, secret } = setting;
  const dir = setting.project(MAIN_FILES);
  writeFileSync(join(dir, '.env'), `TOKEN=${secret}\n`);
  const { session } = await (await setting.connect()).client.request('session.start', { dir, env, options });
  return Fixture.around(setting, session, dir);
}

async function outcomeOf(check: Check, fixture: Fixture): Promise<Pick<CheckResult, 'status' | 'detail'>> {
  try {
    for (const program of check.needs ?? []) {
      const { exitCode } = await fixture.main.exec(fixture.shell.has(program));
      if (exitCode !== 0) return { status: 'skipped', detail: `The sandbox has no ${program}.` };
    }
    const isLate = await Promise.race([fixture.run(check), sleep(CHECK_MINUTES * 60_000, true, { ref: false })]);
    return isLate ? { status: 'failed', detail: `No result after ${CHECK_MINUTES} minutes.` } : { status: 'passed' };
  } catch (error) {
    return { status: 'failed', detail: messageOf(error).trim() };
  }
}
