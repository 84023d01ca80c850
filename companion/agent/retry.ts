import { setTimeout as sleep } from 'node:timers/promises';
import { ModelError, type ModelErrorKind } from './models/errors';
import type { AgentContext } from './types';
import { type ModelOf, unlessModelChanges } from './waiting';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 15 * 60_000;
const LONGEST_BACK_OFF_MS = 32_000;
/** Eight back-offs last longer than a per-minute rate limit. A possibly wrong address gets few, so that it is reported soon. */
const RETRIES: Partial<Record<ModelErrorKind, number>> = { 'rate-limited': 8, busy: 6, doubtful: 3 };
/** Under a limit that others share, the wait that a server names is often too short, many times over. */
const RETRIES_AS_ASKED = 20;

/**
 * Tries again after a failure that may pass, with back-off or as long as the server asks, and says so each time.
 * Choosing another model ends the attempt under way, so a provider that hangs holds nothing up.
 */
export async function withRetries<T extends object>(
  work: (signal: AbortSignal) => Promise<T>,
  context: AgentContext,
  signal: AbortSignal,
  modelOf?: ModelOf,
): Promise<T> {
  let backOffs = 0;
  for (let attempt = 1; ; attempt++) {
    try {
      const result = await unlessModelChanges(context, work, signal, modelOf);
      if (result) return result;
      context.emit({ kind: 'agent.retrying', text: 'The model was changed. Asking the new one.', attempt, waitMs: 0 });
      attempt = backOffs = 0;
    } catch (error) {
      signal.throwIfAborted();
      const retries = error instanceof ModelError && RETRIES[error.kind];
      if (!retries) throw error;
      const { retryAfterMs } = error.hints;
      const isAsked = error.kind === 'rate-limited' && retryAfterMs !== undefined;
      if (attempt > RETRIES_AS_ASKED || (!isAsked && ++backOffs > retries)) {
        throw new ModelError('fatal', `${error.message} Sandporch tried ${attempt} times.`);
      }
      const backOff = Math.min(LONGEST_BACK_OFF_MS, FIRST_WAIT_MS * 2 ** (backOffs - 1)) * (1 - Math.random() / 4);
      const waitMs = Math.ceil(Math.max(retryAfterMs ?? backOff, attempt > 1 ? FIRST_WAIT_MS : 0));
      if (waitMs > LONGEST_WAIT_MS) {
        const minutes = Math.round(waitMs / 60_000);
        throw new ModelError(
          'fatal',
          `${error.message} It asks for a wait of ${minutes} minutes. Go on then, or change the model.`,
        );
      }
      context.emit({ kind: 'agent.retrying', text: error.message, attempt, waitMs });
      await unlessModelChanges(context, (over) => sleep(waitMs, undefined, { signal: over }), signal, modelOf);
    }
  }
}
