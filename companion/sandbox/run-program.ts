import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { SandporchError } from '../protocol/errors';
import type { Environment } from '../protocol/shapes';
import { isRunning, killProcess, errorSummary } from './helper-process';
import { entriesOf, textOf } from './paths';

const KEPT_CHARS = 256 * 1024;
/** After a cancel, how long a build has to remove its half-made container, and then to exit. */
const CANCEL_GRACE_MS = 3000;
const CANCEL_POLL_MS = 50;

export interface RunOptions {
  env: Environment;
  /** Zero waits for as long as it takes. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Its standard input stays open after this, so it has to know how much to read. */
  input?: Readable;
  onOutput?(text: string): void;
}

export interface Outcome {
  ok: boolean;
  stdout: string;
  /** The end of its output, shortened for an error message. */
  errorText: string;
}

/** Runs an engine's command in a process group of its own, so that a cancel ends all of it. Only a cancel rejects. */
export function runProgram([program, ...args]: string[], options: RunOptions): Promise<Outcome> {
  const { env, signal, input, timeoutMs = 60_000 } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stdio: StdioOptions = [input ? 'pipe' : 'ignore', 'pipe', 'pipe'];
    const child = spawn(program!, args, { cwd: '/', env, detached: true, stdio });
    if (child.stdin)
      input?.pipe(
        child.stdin.on('error', () => undefined),
        { end: false },
      );
    const printed = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      child[name]!.setEncoding('utf8').on('data', (text: string) => {
        printed[name] = (printed[name] + text).slice(-KEPT_CHARS);
        options.onOutput?.(text);
      });
    }
    const settle = (ok: boolean, errorText = errorSummary(printed.stderr) || errorSummary(printed.stdout)): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
      resolve({ ok, stdout: printed.stdout, errorText: errorText || 'it printed nothing' });
    };
    const giveUp = (): void => {
      if (child.pid) killProcess(-child.pid);
      settle(false, `no answer after ${timeoutMs / 1000} seconds`);
    };
    const timer = timeoutMs > 0 ? setTimeout(giveUp, timeoutMs) : undefined;
    const cancel = (): void => {
      clearTimeout(timer);
      reject(new SandporchError('cancelled', 'Cancelled.'));
      void cancelBuild(child);
    };
    signal?.addEventListener('abort', cancel);
    child.on('error', (error) => settle(false, error.message));
    child.on('close', (code) => settle(code === 0));
  });
}

/**
 * On SIGTERM, Podman leaves a half-built container mounted. It cleans up after a failed step, so kill the step first.
 */
async function cancelBuild(child: ChildProcess): Promise<void> {
  const waitWhileRunning = async (each: () => void): Promise<void> => {
    for (let waited = 0; waited < CANCEL_GRACE_MS && isRunning(child); waited += CANCEL_POLL_MS) {
      each();
      await sleep(CANCEL_POLL_MS);
    }
  };
  if (isRunning(child) && stepsOf(child.pid!).length > 0) {
    await waitWhileRunning(() => stepsOf(child.pid!).forEach(killProcess));
  }
  child.kill('SIGTERM');
  await waitWhileRunning(() => undefined);
  if (isRunning(child)) killProcess(-child.pid!);
}

/** The descendants that have no children, less the engine's own copies. Empty where there is no /proc. */
function stepsOf(pid: number, isEngine = true): number[] {
  const children = entriesOf(`/proc/${pid}/task`).flatMap(({ name }) =>
    textOf(`/proc/${pid}/task/${name}/children`).split(' ').filter(Boolean).map(Number),
  );
  if (children.length > 0) return children.flatMap((child) => stepsOf(child, false));
  return isEngine || /^(podman|exe)/.test(textOf(`/proc/${pid}/comm`)) ? [] : [pid];
}
