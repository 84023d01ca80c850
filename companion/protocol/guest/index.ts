import { z } from 'zod';
import type { Channel } from '../link/channel';
import type { Handlers, Params, Result } from '../link/methods';
import { Environment, Nothing } from '../shapes';
import { agentHostMethods, agentMethods } from './agent';
import { changeMethods } from './changes';
import { fileMethods } from './files';
import { networkHostMethods, networkMethods } from './network';
import { processMethods } from './processes';
import { PortBlock, sharedSystemHostMethods, sharedSystemMethods } from './shared-system';
import { storeMethods } from './stores';
import { recordingMethods } from './recording';

/** What the guest says of itself. It goes into the agent's prompt. */
export const GuestFacts = z.object({
  /** Such as "Debian GNU/Linux 12 (bookworm), x64". */
  system: z.string().max(200),
  /** Common programs that are on its PATH. */
  tools: z.array(z.string().max(40)).max(100),
  /** Only Windows has it. `shell` runs the commands, and `dir` is where they start, as Windows writes it. */
  windows: z.object({ shell: z.enum(['powershell', 'pwsh']), dir: z.string().max(4096) }).optional(),
  rules: z.string().max(2000).optional(),
});
export type GuestFacts = z.infer<typeof GuestFacts>;

export const GuestConfig = z.object({
  /** The working copy. File verbs stay inside it. */
  root: z.string(),
  /** Where commands and relative paths start: `root`, or a folder in it. */
  dir: z.string(),
  /** The environment of every process, laid over the image's own. */
  env: Environment,
  /** It has a home folder of its own, and the proxy is its only way out. False in host mode. */
  isolated: z.boolean(),
  /** No other process is in its process table, and all of them end with it. By default, as `isolated`. */
  ownProcesses: z.boolean().optional(),
  /** Given where it is isolated and yet shares the host's loopback. */
  ports: PortBlock.optional(),
  /** What it refuses that a command would not expect. The agent is told at the start, and after a refusal. */
  rules: z.string().optional(),
  /** How many processes and threads the commands may hold together. Past it, the helper ends the largest. */
  processLimit: z.int().optional(),
  /** Where the guest has a whole system beside it: the file that lists the processes which that limit is for. */
  processList: z.string().optional(),
  /** A shell script that readies a virtual machine, run before any command. */
  prelude: z.string().optional(),
  /** The host's `Date.now()`. A Windows guest sets its clock to it. */
  clock: z.number().optional(),
});
export type GuestConfig = z.infer<typeof GuestConfig>;

/** What the companion may call on the guest helper. `configure` comes first. */
export const guestMethods = {
  configure: { params: GuestConfig, result: GuestFacts },
  ping: { params: Nothing, result: Nothing },
  /** Forgets the configuration and ends its processes, so that `configure` can be called again. */
  endWarmUp: { params: Nothing, result: Nothing },
  ...processMethods,
  ...fileMethods,
  ...changeMethods,
  ...networkMethods,
  ...agentMethods,
  ...storeMethods,
  ...recordingMethods,
  ...sharedSystemMethods,
};
export type GuestMethods = typeof guestMethods;

/** What the guest helper may call on the companion. */
export const hostMethods = { ...agentHostMethods, ...networkHostMethods, ...sharedSystemHostMethods };
export type HostMethods = typeof hostMethods;

/** The host's end of a sandbox's stream. Whatever comes out of it has been checked against its schema. */
export interface GuestLink {
  request<M extends keyof GuestMethods>(
    method: M,
    params: Params<GuestMethods, M>,
    signal?: AbortSignal,
  ): Promise<Result<GuestMethods, M>>;
  notify<M extends keyof GuestMethods>(method: M, params: Params<GuestMethods, M>): void;
  openChannel(): Channel;
  /** Adds handlers for the guest's own calls. */
  handle(handlers: Partial<Handlers<HostMethods>>): void;
  /** Resolves with the reason once the stream is gone. */
  readonly closed: Promise<string>;
}
