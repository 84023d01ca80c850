import type { InstalledAgentContext } from '../../agent/installed/types';
import type { AgentContext } from '../../agent/types';
import { runCommand } from '../../terminal';
import type { Questions } from './questions';
import type { Runtime } from '../lifecycle/runtime';

/** The longest that a timer can wait. The agent's own limits end it sooner. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const PROBE_TIMEOUT_MS = 60_000;

export interface InstalledAgentParts {
  runtime: Runtime;
  questions: Questions;
}

/** What the code that runs an installed agent sees of a session. Resolves once the sandbox is ready. */
export async function installedAgentContextOf(
  context: AgentContext,
  parts: InstalledAgentParts,
  signal: AbortSignal,
): Promise<InstalledAgentContext> {
  const { runtime, questions } = parts;
  const { box, terminals } = await runtime.ready(signal);
  return {
    ...context,
    guest: box.guest,
    dir: box.dir,
    sandboxRules: box.facts.rules,
    runInPane: (request) => terminals.main.runAgent({ ...request, by: 'agent', timeoutMs: NO_TIMEOUT_MS }),
    runHidden: (command, signal) =>
      runCommand(box.guest, { command, signal, timeoutMs: PROBE_TIMEOUT_MS, noInput: true }),
    checkpoint: async () => (await runtime.checkpoint()) !== undefined,
    traffic: () => runtime.egress.traffic,
    holdLogin: (login) => runtime.egress.holdLogin(login),
    requireApproval: (question, signal) => questions.requireApproval(question, signal),
  };
}
