import { hooksAt } from '../protocol/hooks';
import { LIMITS } from '../protocol/limits';
import type { HostRule, Options, PublishTarget, SettingKey } from '../protocol/options';
import { BUILT_IN } from '../protocol/agent-choice';
import { capabilitiesOf, isHostMode } from '../protocol/sandboxes';
import type { ModelChoice } from '../protocol/shapes';

export interface Baseline {
  /** What the user's own file says. A project may tighten it freely. */
  user: Options;
  /** Commands would run with no sandbox around them. */
  onHost: boolean;
}

type Key = SettingKey;
type Values = Required<Options>;

interface Policy<Value> {
  /** Whether a project may set this value without the user's approval. */
  free(value: Value, baseline: Baseline): boolean;
  /** What the value does, for the user who is asked to approve it. */
  says(value: Value): string[];
}

const STRICTNESS = ['none', 'destructive', 'all'];

const never = (): boolean => false;
const isEmpty = (list: unknown[]): boolean => list.length === 0;
const ifSandboxed = (_: unknown, { onHost }: Baseline): boolean => !onHost;
const harmless = { free: () => true, says: () => [] };

const grant = (line: string): Policy<boolean> => ({ free: (on) => !on, says: (on) => (on ? [line] : []) });

const guard = (key: 'approvePlan' | 'adviceOnly', line: string): Policy<boolean> => ({
  free: (on, { user }) => on || !user[key],
  says: (on) => (on ? [] : [line]),
});

const budget = (
  key: 'maxSteps' | 'maxTokens' | 'maxSeconds' | 'maxCostUsd',
  unit: string,
  usual: number,
): Policy<number> => ({
  free: (most, { user }) => most <= (user[key] ?? usual),
  says: (most) => [`Let the agent use up to ${most} ${unit}`],
});

const model = (use: string): Policy<ModelChoice> => ({
  free: never,
  says: ({ id, baseUrl, price }: ModelChoice) => [
    `Send ${use} to the model ${id}${baseUrl === undefined ? '' : ` at ${baseUrl}, with your key for that provider`}`,
    ...(price ? [`Count a million of its tokens as $${price.input} in and $${price.output} out`] : []),
  ],
});

/** A new option fails to compile until it has a policy here. */
const POLICIES: { [K in Key]: Policy<Values[K]> } = {
  sandbox: {
    free: (kind, { user }) =>
      user.sandbox ? kind === user.sandbox : !isHostMode(kind) && !capabilitiesOf(kind).remote,
    says: (kind) => [isHostMode(kind) ? 'Run on this machine with NO SANDBOX' : `Use the ${kind} sandbox`],
  },
  image: { free: never, says: (image) => [`Use the image ${image} for containers`] },
  build: {
    free: never,
    says: ({ file, context }) => [`Build ${file}, with an open network and the files in ${context}`],
  },
  allowRoot: grant('Let commands run as root inside a container'),
  limits: {
    free: (limits, { user }) =>
      (['memoryMb', 'processes', 'cpus'] as const).every(
        (key) => (limits[key] ?? 0) <= (user.limits?.[key] ?? Infinity),
      ),
    says: (limits) => [`Set the limits to ${JSON.stringify(limits)}`],
  },
  kubernetes: { free: never, says: (pods) => [`Run pods with ${JSON.stringify(pods)}`] },
  multipass: { free: never, says: (instance) => [`Launch Multipass instances with ${JSON.stringify(instance)}`] },
  include: { free: isEmpty, says: (all) => all.map((files) => `Copy the ignored files ${files} into the sandbox`) },
  readOnly: { free: isEmpty, says: (all) => all.map((folder) => `Let the sandbox read ${folder}`) },
  env: { free: ifSandboxed, says: (env) => Object.entries(env).map(([name, value]) => `Set ${name}=${value}`) },
  setup: { free: ifSandboxed, says: (command) => [`Set up with: ${command}`] },
  services: {
    free: ifSandboxed,
    says: (all) => all.map(({ command, ready }) => `Start: ${command}${ready ? ` (ready by: ${ready})` : ''}`),
  },
  checks: { free: ifSandboxed, says: (all) => all.map((command) => `Check with: ${command}`) },
  hooks: {
    free: never,
    says: (hooks) => [
      ...hooksAt('afterEdit', hooks).map(({ command }) => `After each edit, run: ${command}`),
      ...hooksAt('beforeFinish', hooks).map(({ command }) => `Before the agent finishes, run: ${command}`),
    ],
  },
  allowFailing: harmless,
  checkTimeoutSeconds: harmless,
  mutants: harmless,
  mutantSeconds: harmless,
  allow: { free: isEmpty, says: (all) => all.map((rule) => `Let the sandbox reach ${describeRule(rule)}`) },
  deny: harmless,
  allowPrivate: grant('Let allowed hosts be on this machine or your private network'),
  acceptOpenNetwork: grant('Run in a cluster that does not fence the network'),
  secrets: {
    free: isEmpty,
    says: (all) => all.map(({ name, hosts }) => `Send the value of your ${name} to ${hosts.join(', ')}`),
  },
  hostPorts: { free: isEmpty, says: (all) => all.map((port) => `Let the sandbox reach port ${port} of this machine`) },
  ports: {
    free: isEmpty,
    says: (all) => all.map((port) => `Let the sandbox use port ${port} of this machine, if free`),
  },
  search: { free: never, says: ({ provider, url }) => [`Send web searches to ${provider}${url ? ` at ${url}` : ''}`] },
  modelServers: {
    free: isEmpty,
    says: (all) => all.map((server) => `Let the sandbox reach ${server}, even if private`),
  },
  agent: {
    free: ({ name }) => name === BUILT_IN,
    says: ({ name, baseUrl }) => [
      `Give tasks to ${name}, with its key and hosts${baseUrl ? `, sent to ${baseUrl}` : ''}`,
    ],
  },
  runners: {
    free: never,
    says: (all) => Object.entries(all).map(([name, runner]) => `Define the agent ${name} as ${JSON.stringify(runner)}`),
  },
  model: model('tasks and code'),
  chatModel: model('questions and code'),
  embeddingModel: model('the conversation'),
  reviewModel: model('the task and code'),
  maxSteps: budget('maxSteps', 'steps', LIMITS.defaultSteps),
  maxTokens: budget('maxTokens', 'tokens', Infinity),
  maxSeconds: budget('maxSeconds', 'seconds', Infinity),
  maxCostUsd: budget('maxCostUsd', 'USD', Infinity),
  delegation: {
    free: ({ depth }) => depth === 0,
    says: (most) => [`Set the limits on child sessions to ${JSON.stringify(most)}`],
  },
  maxWriteBytes: harmless,
  approval: {
    free: (mode, { user }) => STRICTNESS.indexOf(mode) >= STRICTNESS.indexOf(user.approval ?? 'destructive'),
    says: (mode) => [mode === 'none' ? 'Never ask before a command' : `Ask before ${mode} commands`],
  },
  approvePlan: guard('approvePlan', 'Start work without your approval of the plan'),
  adviceOnly: guard('adviceOnly', 'Let the agent run commands and change files'),
  terminalTransport: harmless,
  allowClipboard: grant('Let programs in the sandbox write to your clipboard'),
  publish: {
    free: never,
    says: (target) => [describePublishing(target)],
  },
};

/** The part of a project's options that needs no approval, and the names of the rest. */
export function splitByTrust(options: Options, baseline: Baseline): { free: Options; withheld: Key[] } {
  const withheld = keysOf(options).filter((key) => !isFree(key, options, baseline));
  const free = { ...options };
  for (const key of withheld) delete free[key];
  return { free, withheld };
}

/** What these options do, a line each. The lines of the keys in `first` lead. */
export function describeOptions(options: Options, first: Key[]): string[] {
  return [...new Set([...first, ...keysOf(options)])].flatMap((key) => linesFor(key, options));
}

function keysOf(options: Options): Key[] {
  return (Object.keys(POLICIES) as Key[]).filter((key) => options[key] !== undefined);
}

function isFree<K extends Key>(key: K, options: Options, baseline: Baseline): boolean {
  return POLICIES[key].free((options as Values)[key], baseline);
}

function linesFor<K extends Key>(key: K, options: Options): string[] {
  return POLICIES[key].says((options as Values)[key]);
}

function describePublishing(target: PublishTarget): string {
  const parts = [
    `Push each session's branch to ${target.remote ?? 'origin'} with your log-in`,
    (target.forgeUrl ?? target.forge) && `send your forge token to ${target.forgeUrl ?? target.forge}`,
    target.createRepository && 'create the repository',
    target.pullRequest && 'open a pull request',
    target.release && 'make a release',
    target.includeUncommitted && 'publish YOUR UNCOMMITTED WORK too',
  ];
  return parts.filter(Boolean).join('; ');
}

function describeRule(rule: HostRule): string {
  const { host, methods = [], paths = [] } = typeof rule === 'string' ? { host: rule } : rule;
  const only = [...methods, ...paths].join(' ');
  const where = ['public', '*'].includes(host.trim().toLowerCase()) ? `EVERY public host (${host})` : host;
  return only ? `${where}, only for ${only}` : where;
}
