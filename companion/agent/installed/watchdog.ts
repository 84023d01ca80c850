import { SandporchError } from '../../protocol/errors';
import { LIMITS } from '../../protocol/limits';
import type { InstalledAgentContext } from './types';

const TICK_MS = 1000;

/** Watches an installed agent's turn: takes checkpoints, and gives up on one that hangs or runs too long. */
export class Watchdog {
  /** Counted in ticks and not by the clock, so that a laptop's sleep is not taken for silence. */
  private silentMs = 0;
  private workedMs = 0;
  private callsOpen = 0;

  constructor(private readonly context: InstalledAgentContext) {}

  readonly noteActivity = (): void => {
    this.silentMs = 0;
  };

  /** An agent that waits for a verb's answer, such as a child's report, is not silent. */
  pauseDuring<T>(call: Promise<T>): Promise<T> {
    this.callsOpen++;
    return call.finally(() => this.callsOpen--);
  }

  /** Returns the function that ends the watch. */
  watch(silenceSeconds: number = LIMITS.agentSilenceSeconds, giveUp: (why: SandporchError) => void): () => void {
    const { context } = this;
    let traffic = context.traffic();
    let checkpoint: Promise<unknown> | undefined;
    this.noteActivity();
    const timer = setInterval(() => {
      const { options, questions, heldBy } = context.state();
      if (questions.length > 0 || heldBy !== undefined) return;
      checkpoint ??= context
        .checkpoint()
        .then((changed) => changed && this.noteActivity(), this.noteActivity)
        .finally(() => (checkpoint = undefined));
      const isBusy = traffic !== (traffic = context.traffic());
      this.silentMs = isBusy || this.callsOpen > 0 ? 0 : this.silentMs + TICK_MS;
      this.workedMs += TICK_MS;
      if (this.workedMs >= (options.maxSeconds ?? Infinity) * 1000) {
        giveUp(new SandporchError('too-large', `The agent reached its limit of ${options.maxSeconds} s.`));
      } else if (this.silentMs > silenceSeconds * 1000) {
        giveUp(
          new SandporchError('failed', `The agent gave no sign of life for ${silenceSeconds} s, so it was ended.`),
        );
      }
    }, TICK_MS);
    return () => clearInterval(timer);
  }
}
