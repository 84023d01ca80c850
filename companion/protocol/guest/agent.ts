import { z } from 'zod';

/** For an agent whose own process lives in the sandbox. */
export const agentMethods = {
  /**
   * Writes files into the agent's folder, which is outside the project, and gives later processes a `sandporch`
   * command that reaches `agent.call`.
   */
  'agent.prepare': {
    params: z.object({ session: z.string(), files: z.record(z.string(), z.string()) }),
    result: z.object({ dir: z.string().max(4096), command: z.string().max(4096) }),
  },
  /** Writes a file that the user attached, outside the project. */
  'agent.saveAttachment': {
    params: z.object({ path: z.string(), base64: z.string() }),
    result: z.object({ path: z.string().max(4096) }),
  },
};

export const agentHostMethods = {
  'agent.call': {
    params: z.object({ verb: z.string().max(200), args: z.unknown().optional() }),
    result: z.object({ text: z.string() }),
  },
};
