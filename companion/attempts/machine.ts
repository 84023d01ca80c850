import { availableParallelism, loadavg, totalmem } from 'node:os';
import type { OpenSandbox } from '../proof';
import { LIMITS } from '../protocol/limits';
import type { Options } from '../protocol/options';
import { capabilitiesOf, type SandboxKind } from '../protocol/sandboxes';
import { Queue } from './queue';

const SANDBOX_MB = 1024;
const VM_MB = 4096;
/** An agent mostly waits for its model. */
const AGENTS_PER_CORE = 4;
const IDLE_CHECK_MS = 20_000;

/** What a group's sandboxes are like. */
export interface Needs {
  sandbox: SandboxKind;
  options: Options;
  /** Two at once would meet on the same ports or database. */
  sharesTheHost: boolean;
}

/** Shares this machine among the attempts of all groups. A cluster has a scheduler of its own. */
export class Machine {
  private readonly agents = new Queue();
  private readonly checks = new Queue();

  /** Waits until there is room for one more attempt. */
  async admit({ sandbox, options, sharesTheHost }: Needs, signal: AbortSignal): Promise<() => void> {
    const { remote, boots, programs } = capabilitiesOf(sandbox);
    if (remote && !sharesTheHost) return () => undefined;
    const usualMb = boots || programs === 'cloud-image' ? VM_MB : SANDBOX_MB;
    // The other half of the memory is for the checks, and for the user.
    const byMemory = totalmem() / 2 ** 21 / (options.limits?.memoryMb ?? usualMb);
    const room = Math.max(1, Math.floor(Math.min(byMemory, availableParallelism() * AGENTS_PER_CORE)));
    return this.agents.enter(sharesTheHost ? 1 : room, signal);
  }

  /** Makes the clean sandboxes of checks wait for a core. */
  queued({ sandbox, sharesTheHost }: Needs, open: OpenSandbox): OpenSandbox {
    const cores = availableParallelism();
    const room = sharesTheHost ? 1 : capabilitiesOf(sandbox).remote ? LIMITS.attempts : Math.max(2, cores);
    return async (revision, isWatched, signal) => {
      const leave = await this.checks.enter(room, signal);
      // A check that hangs uses no core, and must not hold up the other attempts.
      const timer = setInterval(() => !sharesTheHost && loadavg()[0]! < cores && leave(), IDLE_CHECK_MS);
      const done = (): void => (clearInterval(timer), leave());
      try {
        const clean = await open(revision, isWatched, signal);
        return { ...clean, close: () => clean.close().finally(done) };
      } catch (error) {
        done();
        throw error;
      }
    };
  }
}
