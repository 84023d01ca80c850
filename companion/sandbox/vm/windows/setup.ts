// Runs Windows Setup to its end. Nothing in the guest answers yet, so it is judged by its disks and its serial port.
import { join } from 'node:path';
import { SandporchError } from '../../../protocol/errors';
import { statOf } from '../../paths';
import { Boot, type BootSpec } from '../boot';
import { FILES } from '../store';
import type { Job, WindowsRecipe } from '../types';
import { REPORTS } from './scripts';
import { discDrive } from './system';

const POLL_MS = 500;
const DISC = 'install';
/** Past this much of the disc, its boot loader has had its key. A later Enter could press Setup's Cancel. */
const PROMPT_BYTES = 32 << 20;
/** An idle Windows still writes its logs, but less than this in the time that counts as stuck. */
const PROGRESS_BYTES = 32 << 20;
const MOST_RESTARTS = 10;
/** In minutes. */
const PATIENCE = { hardware: { stuck: 15, whole: 180 }, emulated: { stuck: 60, whole: 1440 } };
/** What the firmware prints when nothing has booted. */
const NOT_BOOTED = /UEFI Interactive Shell|No bootable option/;

export async function runSetup(spec: BootSpec, recipe: WindowsRecipe, job: Job): Promise<void> {
  const { stuck, whole } = PATIENCE[spec.shape.accelerator === 'tcg' ? 'emulated' : 'hardware'];
  const watch = new SetupWatch(spec.dir, { stuck, whole: recipe.timeoutMinutes ?? whole }, job);
  for (let restarts = 0; restarts <= MOST_RESTARTS; restarts++) {
    // QEMU exits at each restart. After the first the disc cannot boot, so that Setup never begins again.
    const isFirst = restarts === 0;
    const boot = new Boot({ ...spec, extras: discDrive(DISC, recipe.iso, 1, isFirst) });
    try {
      const problem = await watch.untilExit(boot, isFirst);
      job.signal.throwIfAborted();
      if (problem !== undefined) throw failure(problem, await boot.keepScreen());
      const reason = boot.qmp.shutdownReason;
      if (!reason?.startsWith('guest')) throw failure(`QEMU ended: ${await boot.process.ended}`);
      if (boot.printed.includes(REPORTS.installed)) return;
      if (reason !== 'guest-reset') throw failure('Setup turned the machine off before it was done');
    } finally {
      await boot.kill();
    }
  }
  throw failure(`the machine restarted more than ${MOST_RESTARTS} times`);
}

function failure(problem: string, screen = ''): SandporchError {
  return new SandporchError('failed', `Windows was not installed: ${problem}.${screen}`);
}

/** Time is counted in polls, so that a laptop's sleep is not taken for a hang. */
export class SetupWatch {
  private polls = 0;
  private shown = '';

  constructor(
    private readonly dir: string,
    private readonly minutes: { stuck: number; whole: number },
    private readonly job: Job,
  ) {}

  /** Resolves when QEMU exits or the job is cancelled, or earlier with what has gone wrong. */
  async untilExit(boot: Boot, isFirst: boolean): Promise<string | undefined> {
    const minutesSince = (poll: number): number => ((this.polls - poll) * POLL_MS) / 60_000;
    let progress = { bytes: 0, poll: this.polls };
    for (; !(await boot.process.endsWithin(POLL_MS)) && !this.job.signal.aborted; this.polls++) {
      const traffic = await boot.traffic().catch(() => undefined);
      if (!traffic) continue;
      const bytes = Object.values(traffic).reduce((sum, moved) => sum + moved, 0);
      if (bytes >= progress.bytes + PROGRESS_BYTES) progress = { bytes, poll: this.polls };
      const problem = await problemOf(boot, isFirst);
      if (problem) return problem;
      if (minutesSince(0) > this.minutes.whole) {
        return `it was not done after ${this.minutes.whole} minutes. Allow more with --timeout`;
      }
      if (minutesSince(progress.poll) > this.minutes.stuck) {
        return `Setup has done nothing for ${this.minutes.stuck} minutes, so it may be asking something`;
      }
      if (isFirst && traffic[DISC]! < PROMPT_BYTES) await pressEnter(boot);
      this.show(boot, isFirst);
    }
    return undefined;
  }

  private show({ printed }: Boot, isFirst: boolean): void {
    const gigabytes = Math.floor((statOf(join(this.dir, FILES.overlay))?.size ?? 0) / 2 ** 30);
    const copying = gigabytes === 0 ? 'starting Setup' : `copying Windows: ${gigabytes} GB`;
    const later = printed.includes(REPORTS.installed) ? 'shutting down' : 'setting Windows up';
    const step = isFirst ? copying : later;
    if (step !== this.shown) this.job.onProgress((this.shown = step));
  }
}

async function problemOf({ printed, qmp }: Boot, isFirst: boolean): Promise<string | undefined> {
  const failed = new RegExp(`${REPORTS.failed}([\\w .-]{1,80})`).exec(printed);
  if (failed) return `it could not ${failed[1]!.trim()}`;
  if (NOT_BOOTED.test(printed)) {
    return isFirst ? 'the ISO does not boot by UEFI. Use one as Microsoft gives it' : 'the new disk does not boot';
  }
  const { status } = await qmp.send<{ status: string }>('query-status').catch(() => ({ status: '' }));
  if (status === 'io-error') return "the images' disk is full";
  return status === 'internal-error' ? 'the hypervisor could not run it' : undefined;
}

/** Answers "Press any key to boot from CD or DVD". Enter does no harm in the firmware before it, or in a menu after. */
async function pressEnter({ qmp }: Boot): Promise<void> {
  await qmp.send('send-key', { keys: [{ type: 'qcode', data: 'ret' }] }).catch(() => undefined);
}
