import { z } from 'zod';
import { LIMITS } from './limits';

const Text = z.string().max(100_000);
/** People leave ports and flags unquoted. */
const Word = z.union([Text, z.number(), z.boolean()]);
const common = {
  timeoutSeconds: z.number().positive().max(LIMITS.commandMaxSeconds).optional(),
  disabled: z.boolean().optional(),
};

export const StdioServer = z.strictObject({
  type: z.literal('stdio').optional(),
  command: Text.min(1),
  args: z.array(Word).max(1000).optional(),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), Word).optional(),
  /** A file of `NAME=value` lines, in the sandbox. `env` wins over it. */
  envFile: Text.min(1).optional(),
  cwd: Text.optional(),
  ...common,
});
export type StdioServer = z.infer<typeof StdioServer>;

export const HttpServer = z.strictObject({
  type: z.enum(['http', 'streamable-http', 'sse']).optional(),
  url: Text.regex(/^(https?:\/\/|\$\{)/i, 'Give an http:// or https:// address.'),
  headers: z.record(z.string().regex(/^[\w-]+$/), Text).optional(),
  ...common,
});
export type HttpServer = z.infer<typeof HttpServer>;

/** They may hold tokens, so they are no part of a session's options, which are logged and shared. */
export const McpServers = z.record(z.string().min(1).max(100), z.union([StdioServer, HttpServer]));
export type McpServers = z.infer<typeof McpServers>;

export interface McpServer {
  name: string;
  config: StdioServer | HttpServer;
  /** The project's folder whose file names it. Absent for one of the user's own settings. */
  folder?: string;
}
