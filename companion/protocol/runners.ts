import { z } from 'zod';

const Command = z.string().trim().min(1).max(100_000);
const Variable = z.string().regex(/^[A-Za-z_]\w*$/, "Give a variable's name, not its value.");
const RelativePath = z.string().regex(/^(?!\/)(?!(.*\/)?\.\.(\/|$)).+$/, 'Give a relative path, without "..".');

/** Over the Agent Client Protocol, unattended in the shared pane, or with its own interface there. */
export const AgentMode = z.enum(['acp', 'headless', 'terminal']);
export type AgentMode = z.infer<typeof AgentMode>;

/** How to run an installed agent. Commands are shell. One without `{prompt}` gets the prompt on standard input. */
export const Runner = z.strictObject({
  label: z.string().max(100).optional(),
  command: Command.optional(),
  acp: Command.optional(),
  terminal: Command.optional(),
  /** Runs before each of those, in the same shell. */
  prepare: Command.optional(),
  hosts: z.array(z.string().min(1).max(300)).max(100).optional(),
  /** The variable that holds its API key, or several of which one is enough. */
  key: z.union([Variable, z.array(Variable).max(20)]).optional(),
  /** Where the user's own installation loads skills from, under their home. Without it, instructions are inlined. */
  skills: RelativePath.optional(),
  /** A stored log-in: its files under the user's home, each with its place in the agent's folder, and its hosts. */
  login: z
    .strictObject({
      files: z.record(RelativePath, RelativePath),
      hosts: z.array(z.string()),
      /** For an agent that signs with its credentials, or sends them in a body, where no placeholder can stand in. */
      readable: z.boolean().optional(),
    })
    .optional(),
  install: z.string().max(1000).optional(),
  silenceSeconds: z.number().positive().max(86_400).optional(),
});
export type Runner = z.infer<typeof Runner>;

export const AgentChoice = z.strictObject({
  /** A runner's name, `builtin`, or any command. */
  name: Command,
  mode: AgentMode.optional(),
  /** The model as that agent names it, and its provider's address. */
  model: z.string().min(1).max(200).optional(),
  baseUrl: z.string().max(4096).optional(),
  /** Lets the user's stored log-in into the sandbox. */
  login: z.boolean().optional(),
});
export type AgentChoice = z.infer<typeof AgentChoice>;

export const RunnerInfo = z.object({
  name: z.string(),
  label: z.string(),
  /** Those whose program is on this machine's PATH. */
  modes: z.array(AgentMode),
  install: z.string().optional(),
  skills: z.string().optional(),
});
export type RunnerInfo = z.infer<typeof RunnerInfo>;
