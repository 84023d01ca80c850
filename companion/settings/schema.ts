import { z } from 'zod';
import { LIMITS } from '../protocol/limits';
import { McpServers } from '../protocol/mcp-servers';
import { type Options, type SettingKey, SettingOptions } from '../protocol/options';
import { AgentChoice } from '../protocol/runners';
import { ModelChoice } from '../protocol/shapes';
import type { JsoncDocument } from './jsonc';

const ModelId = z.string().regex(/^[\w-]+\/.+$/, 'Write it as PROVIDER/NAME, such as "ollama/qwen3".');
const Model = z.union([ModelId, z.strictObject({ ...ModelChoice.shape, id: ModelId })]).optional();
const VariableName = z.string().regex(/^[A-Za-z_][\w.-]*$/);

/** What the editor shows for each setting. A new option fails to compile until it is described here. */
const DESCRIPTIONS: Record<SettingKey | 'mcpServers', string> = {
  mcpServers:
    'MCP servers by name, each with a "command" that runs in the sandbox or a "url". Their tools become verbs.',
  sandbox: 'Where commands run. The default is the best engine on this machine. "host" has no isolation.',
  image: 'The image of a container or a pod, where any with a shell works, or the name of a VM or Multipass image.',
  build: 'A Dockerfile or Containerfile to build the image from. Paths are relative to this file.',
  allowRoot: 'Lets commands that ask for it run as root inside a container or Multipass, to install packages.',
  limits: 'Memory, processes and CPU for each session, where the engine can enforce them.',
  kubernetes: 'Where pods run and how: context, namespace, runtime class, node selector, tolerations and more.',
  multipass: "The size of a Multipass instance's disk, and the apt packages to install in it.",
  include: 'Ignored files to copy into the sandbox all the same, as gitignore patterns, such as ".env".',
  readOnly: 'More folders that the sandbox may read. Each is absolute, starts with ~/, or is relative to this file.',
  env: 'Variables for every command in the sandbox. The agent can read them, so put keys under "secrets".',
  setup: 'A command that installs and builds. It runs in each new sandbox, before the agent and the checks.',
  services: 'Commands that are started and awaited in every sandbox, such as a database.',
  hooks:
    'Commands, such as a formatter, to run in the sandbox "afterEdit" and "beforeFinish". "$@" is the changed files.',
  checks: 'Commands that must succeed on the result for it to count as verified.',
  allowFailing: 'Lets tests that were red before the work stay red.',
  checkTimeoutSeconds: `How long one check may take. The default is ${LIMITS.checkDefaultSeconds}.`,
  mutants: 'Tries up to this many small changes to the changed lines, and reports those that no test notices.',
  mutantSeconds: `How long the mutants may take together. The default is ${LIMITS.mutantDefaultSeconds}.`,
  allow: 'What the sandbox may reach: HOST, HOST:PORT, *.HOST, a preset such as "npm" or "pypi", or "public".',
  deny: 'What the sandbox may never reach, written as in "allow". Deny wins.',
  allowPrivate: 'Lets allowed hosts be loopback or private addresses.',
  acceptOpenNetwork: 'Runs in a cluster even if it does not enforce network policies.',
  secrets: 'Variables of yours that the sandbox holds as placeholders. The real value goes only to the hosts named.',
  hostPorts: "Ports on this machine's loopback that appear on the sandbox's loopback.",
  ports: "The fixed ports that the project's servers listen on. Only Seatbelt needs them named.",
  search: "The server behind the agent's web search.",
  modelServers: "Servers, as HOST:PORT, that an installed agent's model is on. They need no rule and may be private.",
  agent: 'Who does the work: "builtin", "claude", "codex", "opencode", "gemini", one of your "runners", or a command.',
  runners: 'Installed agents of your own, by name. One with a known name changes only the fields that it gives.',
  model: 'The model that works on tasks, as PROVIDER/NAME, or as an object with its "id", "effort" and more.',
  chatModel: 'The model that answers questions. The default is "model".',
  embeddingModel: 'The model that recalls earlier turns. Without one, text search does.',
  reviewModel: 'A second model that reviews finished work. Its opinion does not change the outcome.',
  maxSteps: `The agent stops after this many steps. The default is ${LIMITS.defaultSteps}.`,
  maxTokens: 'The agent stops after this many tokens.',
  maxSeconds: 'The agent stops after this much time.',
  maxCostUsd: 'The most that a session and its children may spend on models, in USD.',
  delegation: `How deep child sessions may go (${LIMITS.childDepth}; 0 for none), how many work at once (${LIMITS.childrenAtOnce}), and how many in all (${LIMITS.childrenInAll}).`,
  maxWriteBytes: `The most that an agent may write in one call. The default is ${LIMITS.agentWriteBytes}.`,
  approval: 'Which of the agent\'s steps need your approval. The default is "destructive".',
  approvePlan: 'Asks you to approve the plan before anything runs.',
  adviceOnly: 'The agent may read and advise, but not run or change anything.',
  terminalTransport: 'How terminals attach: by tmux control mode, or by a plain pty.',
  allowClipboard: 'Lets programs in the sandbox write to your clipboard.',
  publish: 'Publishes the branch when a session ends.',
};

const shape = {
  ...SettingOptions.shape,
  mcpServers: McpServers.optional(),
  env: z.record(VariableName, z.union([z.string(), z.number(), z.boolean()])).optional(),
  // No file can set `login`: the user must ask for it in each session.
  agent: z.union([AgentChoice.shape.name, AgentChoice.omit({ login: true })]).optional(),
  model: Model,
  chatModel: Model,
  embeddingModel: Model,
  reviewModel: Model,
};

/** The user's file and a project's file: the options, with a few shorter spellings. */
export const SettingsFile = z.strictObject({
  $schema: z.string().optional(),
  version: z.literal(1, 'This Sandporch reads version 1. Upgrade Sandporch, or write 1.').optional(),
  ...shape,
});

/** A variable that is not in quotes keeps its spelling, so that a version such as 3.10 does not become 3.1. */
export function toOptions(file: z.infer<typeof SettingsFile>, document: JsoncDocument): Options {
  const { $schema, version, mcpServers, env, agent, model, chatModel, embeddingModel, reviewModel, ...rest } = file;
  const options: Options = rest;
  const textOf = (name: string, value: unknown): string =>
    typeof value === 'string' ? value : document.spellingOf(['env', name]);
  if (env) options.env = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, textOf(name, value)]));
  if (agent) options.agent = typeof agent === 'string' ? { name: agent } : agent;
  for (const key of ['model', 'chatModel', 'embeddingModel', 'reviewModel'] as const) {
    const choice = file[key];
    if (choice) options[key] = typeof choice === 'string' ? { id: choice } : choice;
  }
  return options;
}

/** The content of schemas/settings.json. */
export function editorSchema(): object {
  const schema = z.toJSONSchema(SettingsFile, { target: 'draft-7' });
  for (const [key, description] of Object.entries(DESCRIPTIONS)) {
    Object.assign(schema.properties?.[key] ?? {}, { description });
  }
  return { title: 'Sandporch settings', allowComments: true, allowTrailingCommas: true, ...schema };
}
