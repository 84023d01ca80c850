import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { errorSummary } from '../helper-process';
import { explainFailure, type Multipass } from './client';

const KEPT_CHARS = 4000;
/** Multipass gives up on a boot by itself. This is for a service that hangs, and leaves time for a slow download. */
const LAUNCH_MINUTES = 45;

/**
 * Launches an instance, and deletes it once standard input closes, as it also does when the companion is killed.
 * A launch is never interrupted: the service would go on with it, and cannot delete what it is still preparing.
 */
const WATCHDOG = `trap '' HUP PIPE
"$1" launch --name "\${@:2}" </dev/null 2>&1 | { cat; cat >/dev/null; }
echo "launch-status=\${PIPESTATUS[0]}."
read -r _
exec "$1" delete --purge "$2" </dev/null >/dev/null 2>&1`;

export interface Launch {
  /** Rejects with the cause if the instance did not start. */
  running: Promise<void>;
  /** Waits for the launch to end, and then deletes the instance. False if it may still be there. */
  delete(): Promise<boolean>;
}

export function launchInstance(
  multipass: Multipass,
  name: string,
  flags: string[],
  onProgress: (text: string) => void,
): Launch {
  const [program, ...args] = multipass.script(WATCHDOG, name, ...flags);
  const child = spawn(program!, args, { cwd: '/', env: multipass.env, detached: true });
  const exited = once(child, 'exit').then(
    ([code]) => code === 0,
    () => false,
  );
  child.stdin.on('error', () => undefined);
  child.stderr.resume();

  const running = new Promise<void>((resolve, reject) => {
    const fail = (cause: string): void => reject(explainFailure(cause, 'launch an instance'));
    const timer = setTimeout(fail, LAUNCH_MINUTES * 60_000, `no answer after ${LAUNCH_MINUTES} minutes`).unref();
    let output = '';
    let shownPercent = 0;
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-KEPT_CHARS);
      const percent = Number([...text.matchAll(/Retrieving image: (\d+)%/g)].at(-1)?.[1]);
      if (percent >= shownPercent + 10) onProgress(`Multipass is downloading its image: ${(shownPercent = percent)}%`);
      const status = /launch-status=(\d+)\./.exec(output);
      if (status?.[1] === '0') resolve();
      else if (status) fail(causeIn(output.slice(0, status.index)));
    });
    void exited.then(() => (clearTimeout(timer), fail('the launch was killed')));
  });
  return { running, delete: () => (child.stdin.end(), exited) };
}

/** What follows the spinner, which is drawn even with no terminal. */
function causeIn(output: string): string {
  return errorSummary(output.split('launch failed: ').at(-1)!) || 'it printed nothing';
}
