import { ModelError } from './models/errors';
import type { AgentContext, EditorWindows } from './types';

/** Waits on a model's account. The wait ends early, with undefined, if the user chooses another model. */
export async function unlessModelChanges<T>(
  context: AgentContext,
  wait: (signal: AbortSignal) => Promise<T>,
  signal: AbortSignal,
): Promise<T | undefined> {
  signal.throwIfAborted();
  const { options } = context.state();
  const over = new AbortController();
  const abort = (): void => over.abort();
  signal.addEventListener('abort', abort);
  try {
    const changed = context.until((state) => state.options.model !== options.model, over.signal);
    return await Promise.race([wait(over.signal), changed.then(() => undefined)]);
  } finally {
    signal.removeEventListener('abort', abort);
    abort();
  }
}

/** The editor's windows, with any wait for one shown as a pause. */
export function pausingEditors(context: AgentContext): EditorWindows {
  return {
    current: () => context.editors.current(),
    async wait(signal) {
      const text =
        "This model is the editor's. Open a VS Code window or choose another model, and the agent will go on.";
      context.emit({ kind: 'agent.paused', text });
      const window = await unlessModelChanges(context, (over) => context.editors.wait(over), signal);
      context.emit({ kind: 'agent.continued' });
      if (window) return window;
      throw new ModelError('busy', 'The model was changed.', { retryAfterMs: 0 });
    },
  };
}
