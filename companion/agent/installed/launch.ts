import { join } from 'node:path';
import { asSkill, capabilitiesPage } from '../../protocol/capabilities';
import { SandporchError } from '../../protocol/errors';
import type { VerbInfo } from '../../protocol/methods/session';
import type { AgentChoice, AgentMode, Runner } from '../../protocol/runners';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { shellWord } from '../../protocol/shell';
import { VERB_TABLE } from '../../verbs';
import { agentInPane, PROMPT_FILE } from './in-pane';
import { loginFiles } from './login';
import { withPromptWord } from './prompt-word';
import { commandFor, maySupplyProgram, notInstalled, programOf, runnerFor } from './runners';
import type { AgentProcess, InstalledAgentContext } from './types';

const TOOLS_FILE = 'mcp-tools.json';

export interface Launched {
  agent: AgentProcess;
  mode: AgentMode;
  runner: Runner;
  /** What the first prompt has to say beside the task. */
  instructions: string;
}

/** Picks the mode, puts the agent's own files in place, and gets it ready for its first turn. */
export async function launchAgent(
  context: InstalledAgentContext,
  choice: AgentChoice,
  onActivity: () => void,
  signal: AbortSignal,
): Promise<Launched> {
  const { options, session } = context.state();
  const runner = runnerFor(choice.name, options);
  const mode = await chooseMode(context, choice, runner, signal);
  const tools = context.verbs().filter(({ name }) => !VERB_TABLE.has(name));
  const page = capabilitiesPage([...[...VERB_TABLE.values()].map(({ info }) => info), ...tools], 'inside');
  const files = {
    [TOOLS_FILE]: JSON.stringify(tools.map(asMcpTool)),
    'skills/sandporch/SKILL.md': asSkill(page),
    ...(choice.login && (await loginFiles(context, runner))),
  };
  const { dir, command: sandporch } = await context.guest.request('agent.prepare', { session, files });

  const title = commandFor(runner, mode) ?? choice.name;
  const variables = {
    SANDPORCH_AGENT_DIR: dir,
    SANDPORCH_PROMPT_FILE: join(dir, PROMPT_FILE),
    SANDPORCH_MODEL: choice.model?.replace(/['"\\]/g, '') ?? '',
    SANDPORCH_ACP: mode === 'acp' ? '1' : '',
  };
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`);
  const input = mode === 'headless' && !title.includes('{prompt}') ? ['exec <"$SANDPORCH_PROMPT_FILE"'] : [];
  const command = withPromptWord(title);
  const script = [...exports, runner.prepare ?? '', ...input, command].join('\n');
  const mcpServer = tools.length > 0 ? { command: sandporch, args: ['mcp', join(dir, TOOLS_FILE)] } : undefined;
  const launch = {
    context,
    mcpServer,
    label: runner.label ?? programOf(title) ?? 'The agent',
    title,
    script,
    onActivity,
  };
  const agent =
    mode === 'acp' ? (await import('./acp')).agentOverAcp(launch) : agentInPane(launch, mode === 'terminal');
  const toolsHint =
    mcpServer && mode !== 'acp' ? "\n\nThe sandporch skill lists the tools of the user's MCP servers." : '';
  const ending =
    mode === 'terminal'
      ? '\n\nWhen you are done, run: sandporch call "$SANDPORCH_SESSION" finish \'{"summary": "…"}\''
      : '';
  const rules = context.sandboxRules ? `\n\nYou are in a sandbox. ${context.sandboxRules}` : '';
  return { agent, mode, runner, instructions: rules + (runner.skills ? toolsHint : `\n\n---\n\n${page}`) + ending };
}

function asMcpTool({ name, description, parameters, readOnly }: VerbInfo): object {
  return { name, description, inputSchema: parameters, annotations: { readOnlyHint: readOnly } };
}

async function chooseMode(
  context: InstalledAgentContext,
  { name, mode }: AgentChoice,
  runner: Runner,
  signal: AbortSignal,
): Promise<AgentMode> {
  const { options, sandbox } = context.state();
  const wanted = mode ? [mode] : (['acp', 'headless', 'terminal'] as const).filter((one) => commandFor(runner, one));
  const usable = (candidate: AgentMode): AgentMode => {
    if (options.approval !== 'all' || candidate !== 'headless') return candidate;
    throw new SandporchError('usage', `${name} cannot ask before each step without ACP. Choose another approval mode.`);
  };
  for (const candidate of wanted) {
    const program = programOf(commandFor(runner, candidate) ?? name);
    if (!program || (await context.runHidden(`command -v ${program}`, signal)).exitCode === 0) return usable(candidate);
  }
  if (wanted[0] && maySupplyProgram(name, runner)) return usable(wanted[0]);
  const adapter = mode === 'acp' && runner.acp && programOf(runner.acp);
  if (adapter) throw new SandporchError('setup', `${adapter} is not installed. Install it, or leave the mode out.`);
  throw new SandporchError('setup', notInstalled(name, runner, capabilitiesOf(sandbox).programs !== 'host-system'));
}
