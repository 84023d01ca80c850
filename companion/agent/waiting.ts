import { LIMITS } from '../protocol/limits';
import type { ModelChoice } from '../protocol/shapes';
import type { SessionState } from '../protocol/state';
import type { AgentContext, EditorWindows } from './types';

/** Picks the model that a request goes to. */
export type ModelOf = (state: SessionState) => ModelChoice | undefined;

/** Runs a request or a wait. If the user chooses another model meanwhile, it is aborted and the result is undefined. */
export async function unlessModelChanges<T>(
  context: AgentContext,
  wait: (signal: AbortSignal) => Promise<T>,
  signal: AbortSignal,
  modelOf: ModelOf = ({ options }) => options.model,
): Promise<T | undefined> {
  signal.throwIfAborted();
  const model = modelOf(context.state());
  const over = new AbortController();
  const abort = (): void => over.abort(signal.reason);
  signal.addEventListener('abort', abort);
  try {
    const changed = context.until((state) => modelOf(state) !== model, over.signal);
    return await Promise.race([wait(over.signal), changed.then(() => undefined)]);
  } finally {
    signal.removeEventListener('abort', abort);
    abort();
  }
}

/** Shows the agent as paused while a request brings no words. The request calls `heard` for each. */
export async function reportingSilence<T>(
  context: AgentContext,
  request: (heard: () => void) => Promise<T>,
): Promise<T> {
  let isReported = false;
  const timer = setTimeout(() => {
    const { agent, options } = context.state();
    if (agent !== 'working') return;
    isReported = true;
    const silence = `${options.model?.id} has not answered for ${LIMITS.modelSlowSeconds} seconds.`;
    context.emit({ kind: 'agent.paused', text: `${silence} It may still be thinking. Wait, or change the model.` });
  }, LIMITS.modelSlowSeconds * 1000);
  const heard = (): void => {
    timer.refresh();
    if (isReported) context.emit({ kind: 'agent.continued' });
    isReported = false;
  };
  try {
    return await request(heard);
  } finally {
    heard();
    clearTimeout(timer);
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
      return context.editors.wait(signal).finally(() => signal.aborted || context.emit({ kind: 'agent.continued' }));
    },
  };
}
