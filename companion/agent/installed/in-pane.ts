import { SandporchError } from '../../protocol/errors';
import type { AgentProcess, Launch } from './types';

export const PROMPT_FILE = 'prompt.md';
const LAST_WORDS_CHARS = 4000;

/** An agent that runs in the shared pane, started anew for each turn. */
export function agentInPane({ context, label, title, script, onActivity }: Launch, interactive: boolean): AgentProcess {
  return {
    remembers: false,
    close: () => undefined,
    async takeTurn(prompt, signal) {
      await context.guest.request('agent.prepare', {
        session: context.state().session,
        files: { [PROMPT_FILE]: prompt },
      });
      const about = { by: 'agent', verb: 'run' };
      context.emit({ kind: 'verb.started', ...about, args: { command: title } });
      const [call, since] = [context.state().lastSeq, performance.now()];
      const finished = (ok: boolean, text: string, exitCode?: number | null): void => {
        const durationMs = Math.round(performance.now() - since);
        context.emit({ kind: 'verb.finished', call, ...about, ok, text, durationMs, detail: { exitCode } });
      };
      const onOutput = (text: string): void => {
        onActivity();
        if (!interactive) context.show({ live: 'output', call, text });
      };
      const { exitCode, output } = await context
        .runInPane({ command: script, title, noInput: !interactive, signal, onOutput })
        .catch((error: unknown) => {
          finished(false, 'It was ended.');
          throw error;
        });
      const lastWords = output.trim().slice(-LAST_WORDS_CHARS);
      finished(true, lastWords, exitCode);
      // What is left of an interface on the screen is no summary.
      if (exitCode === 0 || (interactive && exitCode === 130)) return interactive ? '' : lastWords;
      throw new SandporchError('failed', `${label} exited with status ${exitCode}. ${lastWords.slice(-600)}`.trim());
    },
  };
}
