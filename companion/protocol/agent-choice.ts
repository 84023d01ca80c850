// Apart from the schemas, so that the editor and the panel need not load zod.
import type { AgentChoice } from './runners';

export const BUILT_IN = 'builtin';

/** Undefined where the built-in agent does the work. */
export function installedAgentOf({ agent }: { agent?: AgentChoice }): AgentChoice | undefined {
  return agent?.name === BUILT_IN ? undefined : agent;
}
