import { messageOf } from '../protocol/errors';
import type { GuestLink } from '../protocol/guest';
import type { CommandResult } from '../protocol/shapes';
import { recordTests } from './runners';
import type { Attempts, Check, CheckRun } from './types';

/** A sandbox on a clean checkout, set up and ready for the checks. */
export interface CleanSandbox {
  guest: GuestLink;
  /** The repository's root and the folder where commands start, as the guest sees them. */
  root: string;
  dir: string;
  /** `note` is what else to know if the command failed, such as a host that was refused. */
  run(command: string, timeoutSeconds?: number): Promise<CommandResult & { note?: string }>;
  close(): Promise<void>;
}

/** Throws if the sandbox or its set-up fails. With `isWatched`, people should be able to see what runs in it. */
export type OpenSandbox = (revision: string, isWatched: boolean, signal: AbortSignal) => Promise<CleanSandbox>;

/** Some checks, run in one clean sandbox. */
export interface Trial {
  revision: string;
  checks: Check[];
  /** The test files of interest. Absent for all. */
  only?: string[];
  coverageOf?: string[];
  /** How often to repeat what failed. */
  retries?: number;
  /** For each check, a time limit below the session's. */
  timeoutSeconds?: number[];
  isWatched?: boolean;
}

/** How often a failure is repeated before it counts. */
export const RETRIES = 2;
const KEPT_OUTPUT_CHARS = 6000;
/** How a shell says that it could not run a program, or find it. */
const NOT_STARTED = new Set([126, 127]);

/** The attempts of each check. It rejects only when cancelled. */
export async function runTrial(open: OpenSandbox, trial: Trial, signal: AbortSignal): Promise<Attempts[]> {
  const { checks, only, coverageOf = [], retries = 0 } = trial;
  const results: Attempts[] = [];
  let sandbox: CleanSandbox | undefined;
  try {
    sandbox = await open(trial.revision, trial.isWatched ?? false, signal);
    for (const [at, check] of checks.entries())
      results.push([await runCheck(sandbox, check, coverageOf, only, trial.timeoutSeconds?.[at])]);
    // Retry only after every check has run once, so that first runs see the same state on every tree.
    for (const [at, attempts] of results.entries()) {
      // A check that cannot be narrowed to its red files would cost its whole time again and again.
      for (
        let left = redFilesOf(attempts) ? retries : Math.min(1, retries);
        left > 0 && isWorthRetrying(attempts);
        left--
      ) {
        attempts.push(await runCheck(sandbox, checks[at] as Check, coverageOf, redFilesOf(attempts) ?? only));
      }
    }
    return results;
  } catch (error) {
    signal.throwIfAborted();
    const never: CheckRun = { exitCode: null, passed: false, couldNotStart: messageOf(error), ...nothingRecorded() };
    return checks.map((_, at) => results[at] ?? [never]);
  } finally {
    await sandbox?.close();
  }
}

export function isWorthRetrying(attempts: Attempts): boolean {
  return attempts.every((run) => !run.timedOut && run.couldNotStart === undefined && !isGreen(run));
}

/** A script may hide its runner's status, as `|| true` does. */
export function isGreen({ passed, tests }: CheckRun): boolean {
  return passed && tests.every(({ status }) => status !== 'failed');
}

/** Undefined if the failure is not all in files that a runner can be pointed at. */
export function redFilesOf(attempts: Attempts): string[] | undefined {
  const red = attempts.flatMap(({ tests }) => tests.filter(({ status }) => status === 'failed'));
  const files = red.flatMap(({ file, wholeFile }) =>
    file === undefined || (wholeFile && !/\.\w+$/.test(file)) ? [] : file,
  );
  return red.length > 0 && files.length === red.length ? [...new Set(files)] : undefined;
}

async function runCheck(
  sandbox: CleanSandbox,
  check: Check,
  coverageOf: string[],
  only?: string[],
  timeoutSeconds?: number,
): Promise<CheckRun> {
  const { guest, root, dir } = sandbox;
  let note: string | undefined;
  const startedAt = performance.now();
  const { result, recording } = await recordTests(guest, { root, dir, coverageOf, only }, async () => {
    const ran = await sandbox.run(check.command, timeoutSeconds);
    note = ran.note;
    return ran;
  });
  const { exitCode, output, timedOut } = result;
  const { expected } = check;
  const passed = exitCode === 0 && (expected === undefined || output.includes(expected.replace(/\r\n/g, '\n')));
  const kept = output.length > KEPT_OUTPUT_CHARS ? `…${output.slice(-KEPT_OUTPUT_CHARS)}` : output;
  const run: CheckRun = { exitCode, passed, output: passed || !note ? kept : `${kept}\n${note}`, ...recording };
  run.seconds = (performance.now() - startedAt) / 1000;
  if (timedOut) run.timedOut = true;
  if (exitCode !== null && NOT_STARTED.has(exitCode) && recording.tests.length === 0) {
    // A test may exit with these codes too, so also require a shell's error message.
    const complaint = output
      .split('\n')
      .findLast((line) => /not found|no such file|permission denied|cannot exec/i.test(line));
    if (complaint) run.couldNotStart = complaint.trim().slice(-300);
  }
  return run;
}

function nothingRecorded(): Pick<CheckRun, 'tests' | 'coverage' | 'patched' | 'exits'> {
  return { tests: [], coverage: {}, patched: [], exits: [] };
}
