import { SandporchError } from '../../protocol/errors';
import { HOST_ALIAS } from '../../protocol/guest/network';
import type { Options, Secret } from '../../protocol/options';
import { installedAgentOf } from '../../protocol/agent-choice';
import { type AgentChoice, AgentMode, type Runner } from '../../protocol/runners';
import { capabilitiesOf } from '../../protocol/sandboxes';
import type { Environment, SandboxKind } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';
import { commandFor, listRunners, notInstalled, programOf, runnerFor } from './runners';

const ANTHROPIC = { host: 'api.anthropic.com', urlVariable: 'ANTHROPIC_BASE_URL' };

/** A provider's key goes to that provider alone. Any other key goes to the runner's `hosts`. */
const PROVIDERS: Record<string, { host: string; urlVariable?: string }> = {
  ANTHROPIC_API_KEY: ANTHROPIC,
  ANTHROPIC_AUTH_TOKEN: ANTHROPIC,
  CLAUDE_CODE_OAUTH_TOKEN: ANTHROPIC,
  OPENAI_API_KEY: { host: 'api.openai.com', urlVariable: 'OPENAI_BASE_URL' },
  GEMINI_API_KEY: { host: 'generativelanguage.googleapis.com', urlVariable: 'GOOGLE_GEMINI_BASE_URL' },
  OPENROUTER_API_KEY: { host: 'openrouter.ai' },
};

/** The options, with the hosts and the key that their installed agent needs. Throws if it could not work. */
export function withAgentAccess(options: Options, sandbox: SandboxKind, root: string, env: Environment): Options {
  const agent = installedAgentOf(options);
  if (!agent) return options;
  const runner = runnerFor(agent.name, options);
  checkAgent(agent, options, sandbox, env);
  if (agent.login && !runner.login) throw new SandporchError('usage', `No stored log-in is known for ${agent.name}.`);
  const allow = [...(runner.hosts ?? []), ...((agent.login && runner.login?.hosts) || [])];
  const keys = agent.login ? [] : keysOf(runner).filter((name) => env[name]?.trim());
  if (keys.length === 0 && keysOf(runner).length > 0 && !agent.login) {
    const login = runner.login ? ', or pass --agent-login to let your stored log-in into this sandbox' : '';
    throw new SandporchError('setup', `${runner.label} needs a key. Set ${keysOf(runner).join(' or ')}${login}.`);
  }
  const secrets: Secret[] = [];
  const modelServers: string[] = [];
  const addresses: Environment = {};
  // An address from the command line gets one key, and never those of other providers.
  for (const name of agent.baseUrl ? keys.slice(0, 1) : keys) {
    const provider = PROVIDERS[name];
    const address = provider?.urlVariable && (agent.baseUrl ?? env[provider.urlVariable]);
    if (provider?.urlVariable && address) {
      const { url, server } = asSeenInside(address);
      addresses[provider.urlVariable] = url;
      modelServers.push(server);
      secrets.push({ name, hosts: [server] });
    } else {
      const hosts = provider && !runner.hosts ? [provider.host] : (runner.hosts ?? []);
      if (hosts.length === 0) throw new SandporchError('usage', `Give ${agent.name} the "hosts" that may get ${name}.`);
      allow.push(...hosts);
      secrets.push({ name, hosts });
    }
  }
  const { isolated, programs } = capabilitiesOf(sandbox);
  return {
    ...options,
    allow: [...new Set([...(options.allow ?? []), ...allow])],
    modelServers: [...new Set([...(options.modelServers ?? []), ...modelServers])],
    secrets: [
      ...secrets.filter(({ name }) => !options.secrets?.some((own) => own.name === name)),
      ...(options.secrets ?? []),
    ],
    readOnly: [
      ...(options.readOnly ?? []),
      ...(isolated && programs === 'host-system' ? packageFolders(runner, root, env) : []),
    ],
    env: { ...addresses, ...options.env },
  };
}

/** Throws unless the agent can work with the access that these options have already. */
export function checkAgentAccess(options: Options, sandbox: SandboxKind, env: Environment): void {
  const agent = installedAgentOf(options);
  if (!agent) return;
  checkAgent(agent, options, sandbox, env);
  const keys = keysOf(runnerFor(agent.name, options));
  if (agent.login || keys.length === 0 || options.secrets?.some(({ name }) => keys.includes(name))) return;
  throw new SandporchError(
    'refused',
    `${agent.name} needs ${keys[0]}, which this session does not hold. The user can start one with --secret and --allow for it.`,
  );
}

function checkAgent({ name, mode }: AgentChoice, options: Options, sandbox: SandboxKind, env: Environment): void {
  const runner = runnerFor(name, options);
  const wrong = (message: string): SandporchError => new SandporchError('usage', message);
  if (!AgentMode.options.some((one) => commandFor(runner, one)))
    throw wrong(`The runner ${name} has no command. Give it "command", "acp" or "terminal" in the settings.`);
  if (mode && !commandFor(runner, mode) && runner.label)
    throw wrong(`${name} has no ${mode} mode. Leave the mode out.`);
  if (options.adviceOnly || options.approvePlan) {
    throw wrong('An installed agent cannot be held to advice or to an approved plan. Use the built-in agent for that.');
  }
  const usesHostPrograms = capabilitiesOf(sandbox).programs === 'host-system' && !options.setup && !options.env?.PATH;
  const modes = listRunners(options, env).find((info) => info.name === name)?.modes;
  if (usesHostPrograms && runner.install && modes?.length === 0) {
    throw new SandporchError('setup', notInstalled(name, runner, false));
  }
}

/** A sandbox shows the programs on PATH, except those that npm installed in some other project. */
function packageFolders({ acp, command, terminal }: Runner, root: string, env: Environment): string[] {
  const found = [acp, command, terminal].map((line = '') => findProgram(programOf(line) ?? '', env) ?? '');
  const folders = found.flatMap((path) => /^(.*\/node_modules)\/\.bin\/[^/]+$/.exec(path)?.[1] ?? []);
  return [...new Set(folders)].filter((folder) => !folder.startsWith(`${root}/`));
}

function keysOf({ key = [] }: Runner): string[] {
  return [key].flat();
}

/** In a sandbox, loopback is the sandbox's own, so a server on the host's goes by another name. */
function asSeenInside(address: string): { url: string; server: string } {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || /['"\\]/.test(address)) {
    throw new SandporchError('usage', "Give the model's address as http://HOST or https://HOST, with no password.");
  }
  if (/^(localhost|127\.0\.0\.1|\[::1\])$/.test(url.hostname)) url.hostname = HOST_ALIAS;
  const port = url.port || (url.protocol === 'https:' ? 443 : 80);
  return { url: url.href.replace(/\/$/, ''), server: `${url.hostname}:${port}` };
}
