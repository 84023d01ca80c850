import { z } from 'zod';
import { ForgeReference } from './forge-shapes';
import { FORGE_KINDS } from './forges';
import { Hooks } from './hooks';
import { LIMITS } from './limits';
import { AgentChoice, Runner } from './runners';
import { ModelChoice, SandboxKind } from './shapes';

const Command = z.string().trim().min(1).max(100_000);
const Names = z.array(z.string().min(1).max(4096)).max(1000);
export const Revision = z
  .string()
  .trim()
  .regex(/^[^\0\n]{1,1024}$/, 'Name a branch, tag or commit.');
const Port = z.int().min(1).max(65_535);
const Seconds = z.number().positive().max(604_800);

/** `HOST[:PORT]`, a wildcard, a preset's name or `public`; as an object, also by method and path. */
export const HostRule = z.union([
  z.string().min(1).max(300),
  z.strictObject({ host: z.string().min(1).max(300), methods: Names.optional(), paths: Names.optional() }),
]);
export type HostRule = z.infer<typeof HostRule>;

/** A `HOST:PORT` that the user allowed when asked. With `private`, what they allowed is that its address is private. */
export const HostGrant = z.object({ host: z.string(), private: z.literal(true).optional() });
export type HostGrant = z.infer<typeof HostGrant>;

export function isSameGrant(a: HostGrant, b: HostGrant): boolean {
  return a.host === b.host && a.private === b.private;
}

/** The value is the variable `name` in the caller's environment. */
export const Secret = z.strictObject({
  name: z.string().regex(/^[A-Za-z_]\w*$/, "Give a variable's name, not its value."),
  hosts: Names.min(1),
});
export type Secret = z.infer<typeof Secret>;

export const Service = z.strictObject({
  command: Command,
  /** The service is ready once this command succeeds, or this port listens. */
  ready: z.union([Command, Port]).optional(),
  timeoutSeconds: Seconds.optional(),
});
export type Service = z.infer<typeof Service>;

export const ResourceLimits = z.strictObject({
  memoryMb: z.int().min(32).optional(),
  processes: z.int().min(16).optional(),
  cpus: z.number().min(0.01).optional(),
});
export type ResourceLimits = z.infer<typeof ResourceLimits>;

/** An address ends up in argument lists and in the log, so it may hold no password or token. */
const PlainAddress = z
  .string()
  .min(1)
  .max(4096)
  .refine(
    (address) => !/:\/\/([^/:]*:[^/]*|gh[a-z]_\w+|github_pat_\w+|[\da-f]{40})@/.test(address),
    "Leave the password or token out of the address. Use git's credential helper, or a variable such as GH_TOKEN.",
  );

export const PublishTarget = z.strictObject({
  /** A remote's name or address. The default is `origin`. */
  remote: PlainAddress.optional(),
  forge: z.enum(FORGE_KINDS).optional(),
  forgeUrl: PlainAddress.optional(),
  createRepository: z.boolean().optional(),
  pullRequest: z.boolean().optional(),
  release: z.boolean().optional(),
  /** The user's say that their own uncommitted work may be published too. */
  includeUncommitted: z.boolean().optional(),
});
export type PublishTarget = z.infer<typeof PublishTarget>;

const MultipassOptions = z.strictObject({
  diskGb: z.int().min(5).max(4096).optional(),
  packages: z
    .array(z.string().regex(/^[a-z\d][\w+.:=~-]{0,199}$/, 'Name an apt package, such as build-essential.'))
    .max(200)
    .optional(),
});

export const KubernetesOptions = z.strictObject({
  context: z.string().min(1).optional(),
  namespace: z
    .string()
    .regex(/^[a-z\d-]{1,63}$/)
    .optional(),
  /** Has Node 20 or later with glibc, which the helper borrows. */
  runtimeImage: z.string().min(1).optional(),
  runtimeClassName: z.string().min(1).optional(),
  nodeSelector: z.record(z.string(), z.string()).optional(),
  tolerations: z
    .array(
      z.strictObject({
        key: z.string().optional(),
        operator: z.enum(['Equal', 'Exists']).optional(),
        value: z.string().optional(),
        effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).optional(),
        tolerationSeconds: z.int().optional(),
      }),
    )
    .max(50)
    .optional(),
  imagePullSecrets: Names.optional(),
  requests: ResourceLimits.omit({ processes: true }).optional(),
  user: z.int().positive().optional(),
  deadlineSeconds: z.int().positive().max(604_800).optional(),
  /** How long a pod may wait for a node, or for its images. */
  pendingSeconds: Seconds.optional(),
});
export type KubernetesOptions = z.infer<typeof KubernetesOptions>;

/** Everything that shapes a session. Flags, project settings and user settings each give some of it. */
export const Options = z.strictObject({
  /** A branch, tag or commit to start from, in place of the user's files. */
  base: Revision.optional(),
  /** The issue that the task comes from, or the pull request to continue. */
  issue: ForgeReference.optional(),
  pr: ForgeReference.optional(),
  sandbox: SandboxKind.optional(),
  image: z.string().min(1).optional(),
  /** A Containerfile or Dockerfile to build the image from. */
  build: z.strictObject({ file: z.string(), context: z.string().optional() }).optional(),
  /** Lets commands that ask for it run as root inside a container. */
  allowRoot: z.boolean().optional(),
  limits: ResourceLimits.optional(),
  kubernetes: KubernetesOptions.optional(),
  multipass: MultipassOptions.optional(),
  /** Ignored files to copy in all the same, such as `.env`. */
  include: Names.optional(),
  readOnly: Names.optional(),
  env: z.record(z.string(), z.string()).optional(),
  setup: Command.optional(),
  services: z.array(Service).max(20).optional(),
  hooks: Hooks.optional(),
  checks: z.array(Command).max(20).optional(),
  /** Tests that were red before the work may stay red. */
  allowFailing: z.boolean().optional(),
  checkTimeoutSeconds: Seconds.optional(),
  /** How many small changes to try on the changed lines, to find those that no test notices. */
  mutants: z.int().min(0).max(LIMITS.mutants).optional(),
  mutantSeconds: Seconds.optional(),
  allow: z.array(HostRule).max(1000).optional(),
  deny: z.array(HostRule).max(1000).optional(),
  allowPrivate: z.boolean().optional(),
  acceptOpenNetwork: z.boolean().optional(),
  secrets: z.array(Secret).max(100).optional(),
  hostPorts: z.array(Port).max(100).optional(),
  ports: z.array(Port).max(100).optional(),
  search: z.strictObject({ provider: z.enum(['searxng', 'brave']), url: z.string().optional() }).optional(),
  /** Each `HOST:PORT` here needs no rule and may be private. */
  modelServers: Names.optional(),
  agent: AgentChoice.optional(),
  runners: z.record(z.string().regex(/^[\w-]{1,40}$/), Runner).optional(),
  model: ModelChoice.optional(),
  chatModel: ModelChoice.optional(),
  embeddingModel: ModelChoice.optional(),
  reviewModel: ModelChoice.optional(),
  maxSteps: z.int().positive().optional(),
  maxTokens: z.int().positive().optional(),
  maxSeconds: Seconds.optional(),
  /** For the whole session and its children, unlike the other limits, which count from each task. */
  maxCostUsd: z.number().positive().optional(),
  delegation: z
    .strictObject({
      depth: z.int().min(0).max(8).optional(),
      atOnce: z.int().min(1).max(50).optional(),
      total: z.int().min(1).max(500).optional(),
    })
    .optional(),
  maxWriteBytes: z.int().min(1024).max(LIMITS.commandBytes).optional(),
  /** Which of the agent's steps need the user's approval. The default is `destructive`. */
  approval: z.enum(['none', 'destructive', 'all']).optional(),
  approvePlan: z.boolean().optional(),
  /** The agent may read and advise, but not run or change anything. */
  adviceOnly: z.boolean().optional(),
  terminalTransport: z.enum(['control', 'pty']).optional(),
  allowClipboard: z.boolean().optional(),
  /** Publishes when the session ends. */
  publish: PublishTarget.optional(),
});
export type Options = z.infer<typeof Options>;

/** What stops an agent. They may be changed at any time. */
export const RunLimits = Options.pick({ maxSteps: true, maxTokens: true, maxSeconds: true, maxCostUsd: true });
export type RunLimits = z.infer<typeof RunLimits>;
/** The options that a settings file may give. The others belong to one session. */
export const SettingOptions = Options.omit({ base: true, issue: true, pr: true });
export type SettingKey = keyof z.infer<typeof SettingOptions>;
