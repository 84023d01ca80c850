import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { LIMITS } from '../protocol/limits';
import type { Options, RunLimits, Secret } from '../protocol/options';
import { SandporchError } from '../protocol/errors';
import type { AgentChoice, AgentMode } from '../protocol/runners';
import { SANDBOX_KINDS } from '../protocol/sandboxes';
import type { Effort, ModelChoice } from '../protocol/shapes';
import { portNumber, positiveNumber, repeated, wholeNumber } from './arguments';

/** As in the protocol, whose schemas this program does not load. */
const BUILT_IN = 'builtin';
const AGENT_MODES = ['acp', 'headless', 'terminal'] satisfies AgentMode[];
const APPROVALS = ['none', 'destructive', 'all'] satisfies Options['approval'][];
const APIS = ['responses', 'chat'] satisfies ModelChoice['api'][];
const EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'] satisfies Effort[];

export type ModelFlags = Omit<ModelChoice, 'id'>;

/** Flags that the options do not spell the same way. */
interface RenamedFlags extends ModelFlags {
  dir?: string;
  project?: string;
  name?: string;
  model?: string;
  review?: string;
  agent?: string;
  agentMode?: AgentMode;
  agentLogin?: boolean;
  check?: string[];
  checkTimeout?: number;
  secret?: Secret[];
  hostPort?: number[];
  env?: [string, string][];
  attach?: string[];
  maxCost?: number;
  memory?: number;
  processes?: number;
  cpus?: number;
  publish?: boolean;
  json?: boolean;
}

export type SessionFlags = RenamedFlags & Omit<Options, keyof RenamedFlags>;

/** The flags of every command that opens a session. */
export function addSessionFlags(command: Command): Command {
  command
    .option('--dir <dir>', 'the project (default: here)')
    .addOption(new Option('--project <name>', "work on a project in Sandporch's own storage instead").conflicts('dir'))
    .option('--name <name>', 'a name for the session and its branch')
    .option('--base <revision>', 'start from this branch, tag or commit, and not from your files')
    .option('--issue <url|number>', 'take the task from this issue, with its comments and pictures')
    .option('--pr <url|number>', 'continue this pull request')
    .option('--publish', 'push the branch when the session ends');
  addAccessFlags(command)
    .optionsGroup('Agent:')
    .option('--agent <name|command>', 'an installed agent, such as claude or codex; see "sandporch agents"')
    .addOption(new Option('--agent-mode <mode>', 'terminal shows its own interface in the pane').choices(AGENT_MODES))
    .option('--agent-login', 'let your stored log-in for that agent into this sandbox')
    .option('--model <provider/name>', 'see "sandporch models"; with --agent, as that agent names it');
  return addLimitFlags(addModelFlags(command))
    .addOption(new Option('--approval <mode>', 'which steps need your approval').choices(APPROVALS))
    .option('--review <provider/name>', 'a second model that reviews the finished work')
    .option('--approve-plan', 'ask before the agent acts on its plan')
    .option('--advice-only', 'the agent may read, but not run or change anything')
    .optionsGroup('Options:');
}

/** The flags that say what a session may reach, and how it is checked. */
export function addAccessFlags(command: Command): Command {
  const texts = repeated(String);
  return command
    .option('--check <command>', 'your own test of success (repeatable)', texts)
    .option('--allow-failing', 'let tests that were red before stay red')
    .option('--check-timeout <seconds>', 'how long each check may take', positiveNumber)
    .option(
      '--mutants <count>',
      'try small changes to the work, and list those that no test notices',
      wholeNumber(0, LIMITS.mutants),
    )
    .option(
      '--mutant-seconds <seconds>',
      `how long those may take together (default: ${LIMITS.mutantDefaultSeconds})`,
      positiveNumber,
    )
    .optionsGroup('Sandbox:')
    .addOption(new Option('--sandbox <kind>', 'host means no isolation').choices(SANDBOX_KINDS))
    .option('--image <image>', 'the image for a container, VM or pod')
    .option('--setup <command>', 'installs and builds, run first in each sandbox')
    .option('--env <name=value>', 'a variable for the sandbox (repeatable)', repeated(variable))
    .option('--include <path>', 'an ignored file to copy in, such as .env (repeatable)', texts)
    .option('--read-only <dir>', 'a folder of the host to show read-only (repeatable)', repeated(resolve))
    .option('--allow-root', 'let commands run as root inside a container')
    .option('--memory <megabytes>', 'a limit on memory', wholeNumber(32))
    .option('--processes <count>', 'a limit on processes', wholeNumber(16))
    .option('--cpus <count>', 'a limit on processor cores', positiveNumber)
    .optionsGroup('Network:')
    .option('--allow <host[:port]>', 'a host, wildcard or preset that may be reached (repeatable)', texts)
    .option('--deny <host[:port]>', 'one that may not, whatever is allowed (repeatable)', texts)
    .option('--allow-private', 'let allowed hosts be loopback or private addresses')
    .option('--secret <name=host,...>', 'a variable of yours that only these hosts get (repeatable)', repeated(secret))
    .option('--host-port <port>', "a port of the host's to relay into the sandbox (repeatable)", repeated(portNumber))
    .option('--accept-open-network', 'use a cluster that does not enforce network policies')
    .optionsGroup('Options:');
}

export type LimitFlags = Omit<RunLimits, 'maxCostUsd'> & { maxCost?: number };

export function addLimitFlags(command: Command): Command {
  return command
    .option('--max-steps <count>', 'stop after this many replies of the model', wholeNumber(1))
    .option('--max-tokens <count>', 'stop after this many tokens', wholeNumber(1))
    .option('--max-seconds <seconds>', 'stop after this long', positiveNumber)
    .option('--max-cost <usd>', 'the most that the session and its children may spend', (text) =>
      positiveNumber(text.replace(/^\$/, '')),
    );
}

export function limitsFrom({ maxSteps, maxTokens, maxSeconds, maxCost }: LimitFlags): RunLimits {
  return { maxSteps, maxTokens, maxSeconds, maxCostUsd: maxCost };
}

export function addModelFlags(command: Command): Command {
  return command
    .option('--base-url <url>', "the provider's address; for openai it ends in /v1")
    .option('--context-tokens <count>', "the size of the model's context", wholeNumber(1))
    .option('--price <input,output>', 'USD per million tokens, in place of the list price', price)
    .addOption(new Option('--api <api>', "which of OpenAI's APIs the server has").choices(APIS))
    .addOption(
      new Option('--effort <level>', "how much the model reasons (default: the model's own)").choices(EFFORTS),
    );
}

export function modelChoice(id: string, { baseUrl, contextTokens, api, effort, price }: ModelFlags): ModelChoice {
  // The companion does not share this process's folder.
  const script = /^scripted\/(.+)$/s.exec(id)?.[1];
  return { id: script ? `scripted/${resolve(script)}` : id, baseUrl, contextTokens, api, effort, price };
}

/** The model flags that were given, to lay over the model of the settings. */
export function givenModelFlags(flags: ModelFlags): ModelFlags {
  const { id, ...chosen } = modelChoice('', flags);
  return Object.fromEntries(Object.entries(chosen).filter(([, value]) => value !== undefined));
}

/** Only what was asked for, so that the settings fill in the rest. */
export function optionsFrom(flags: SessionFlags): Options {
  const { dir, project, name, json, model, baseUrl, contextTokens, api, effort, price, ...others } = flags;
  const { agent, agentMode, agentLogin, review, maxCost, attach, ...rest } = others;
  const { check, checkTimeout, secret, hostPort, env, memory, processes, cpus, publish, ...sameNames } = rest;
  return {
    ...sameNames,
    maxCostUsd: maxCost,
    checks: check,
    checkTimeoutSeconds: checkTimeout,
    secrets: secret,
    hostPorts: hostPort,
    env: env && Object.fromEntries(env),
    limits: (memory ?? processes ?? cpus) ? { memoryMb: memory, processes, cpus } : undefined,
    publish: publish ? {} : undefined,
    agent: agentFrom(flags),
    reviewModel: reviewerFrom(flags),
    model: model === undefined || (agent ?? BUILT_IN) !== BUILT_IN ? undefined : modelChoice(model, flags),
  };
}

/** A reviewer of the same provider as `--model` is at the same address. */
function reviewerFrom({ review, model, baseUrl, api }: SessionFlags): ModelChoice | undefined {
  if (review === undefined) return undefined;
  return modelChoice(review, review.split('/')[0] === model?.split('/')[0] ? { baseUrl, api } : {});
}

/** Naming only a model asks for the built-in agent, whichever the settings name. */
function agentFrom({
  agent,
  agentMode: mode,
  agentLogin: login,
  model,
  baseUrl,
  api,
  effort,
}: SessionFlags): AgentChoice | undefined {
  if (agent?.trim() === '') throw new SandporchError('usage', '--agent is empty. Name an agent or a command.');
  if (agent !== undefined && agent !== BUILT_IN) {
    if (!api && !effort) return { name: agent, mode, login, model, baseUrl };
    throw new SandporchError('usage', '--api and --effort are for the built-in agent. Leave them or --agent out.');
  }
  if (mode || login) throw new SandporchError('usage', 'Name the installed agent with --agent too.');
  return (agent ?? model) ? { name: BUILT_IN } : undefined;
}

function price(text: string): ModelChoice['price'] {
  const [, input, output] = /^(\d*\.?\d+)\s*,\s*(\d*\.?\d+)$/.exec(text) ?? [];
  if (input && output) return { input: Number(input), output: Number(output) };
  throw new InvalidArgumentError('Write it as INPUT,OUTPUT, such as 3,15.');
}

function variable(text: string): [string, string] {
  const [, name, value = ''] = /^([A-Za-z_]\w*)=(.*)$/s.exec(text) ?? [];
  if (name) return [name, value];
  throw new InvalidArgumentError('Write it as NAME=VALUE.');
}

function secret(text: string): Secret {
  const [, name, hosts] = /^([A-Za-z_]\w*)=(.+)$/.exec(text) ?? [];
  if (name && hosts) return { name, hosts: hosts.split(',') };
  throw new InvalidArgumentError('Write it as NAME=HOST, such as GITHUB_TOKEN=api.github.com.');
}
