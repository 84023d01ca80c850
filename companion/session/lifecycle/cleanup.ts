import { messageOf } from '../../protocol/errors';
import type { Journal } from '../log/journal';

/** Runs every step, whichever of them fail, and logs "Could not STEP" for those. Says whether none did. */
export async function runAllSteps(journal: Journal, steps: Record<string, () => unknown>): Promise<boolean> {
  let allSucceeded = true;
  for (const [what, step] of Object.entries(steps)) {
    try {
      await step();
    } catch (error) {
      allSucceeded = false;
      journal.notice('error', `Could not ${what}: ${messageOf(error)}`);
    }
  }
  return allSucceeded;
}

/** Owns resources from the moment that they begin to open, so that one which opens late is not leaked. */
export class DisposableStack {
  private readonly steps: Record<string, () => unknown>[] = [];

  constructor(private readonly journal: Journal) {}

  adopt<T>(opening: Promise<T>, what: string, dispose: (resource: T) => unknown): Promise<T> {
    // Why it failed to open is for the caller to report.
    const settled = opening.catch(() => undefined);
    this.defer(what, () => settled.then((resource) => resource === undefined || dispose(resource)));
    return opening;
  }

  defer(what: string, dispose: () => unknown): void {
    this.steps.push({ [what]: dispose });
  }

  /** Last in, first out. It never rejects. */
  async dispose(): Promise<void> {
    for (const step of this.steps.splice(0).reverse()) await runAllSteps(this.journal, step);
  }
}
