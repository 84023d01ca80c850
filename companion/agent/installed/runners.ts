import type { Options } from '../../protocol/options';
import { AgentMode, type Runner, type RunnerInfo } from '../../protocol/runners';
import type { Environment } from '../../protocol/shapes';
import { findProgram } from '../../system/programs';

const MODEL = '${SANDPORCH_MODEL:+--model "$SANDPORCH_MODEL"}';

// Each agent's own prompts and sandbox are switched off where nobody could answer them: it is in ours already.
const KNOWN: Record<string, Runner> = {
  claude: {
    label: 'Claude Code',
    acp: 'claude-agent-acp',
    command: 'claude --print --dangerously-skip-permissions',
    terminal: 'claude {prompt}',
    prepare: `export CLAUDE_CONFIG_DIR="$SANDPORCH_AGENT_DIR" CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 IS_SANDBOX=1
[ -z "$SANDPORCH_MODEL" ] || export ANTHROPIC_MODEL="$SANDPORCH_MODEL"
[ -f "$CLAUDE_CONFIG_DIR/.claude.json" ] ||
  printf '{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["%s"]},"projects":{"%s":{"hasTrustDialogAccepted":true}}}' \\
    "$(printf %s "$ANTHROPIC_API_KEY" | tail -c 20)" "$(pwd | sed 's/[\\\\"]/\\\\&/g')" >"$CLAUDE_CONFIG_DIR/.claude.json"`,
    key: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN'],
    skills: '.claude/skills',
    login: {
      files: { '.claude/.credentials.json': '.credentials.json' },
      hosts: ['api.anthropic.com', 'platform.claude.com', 'console.anthropic.com'],
    },
    install: 'npm install -g @anthropic-ai/claude-code',
  },
  codex: {
    label: 'Codex',
    acp: 'codex-acp',
    command: 'codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -',
    terminal: 'codex --sandbox danger-full-access {prompt}',
    prepare: `export CODEX_HOME="$SANDPORCH_AGENT_DIR"
{
  echo 'sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false'
  [ -z "$SANDPORCH_MODEL" ] || echo "model = '$SANDPORCH_MODEL'"
  [ -z "$OPENAI_API_KEY" ] || echo "model_provider = 'sandporch'
[model_providers.sandporch]
name = 'OpenAI'
base_url = '\${OPENAI_BASE_URL:-https://api.openai.com/v1}'
env_key = 'OPENAI_API_KEY'
wire_api = 'responses'"
} >"$CODEX_HOME/config.toml"`,
    key: 'OPENAI_API_KEY',
    skills: '.codex/skills',
    login: { files: { '.codex/auth.json': 'auth.json' }, hosts: ['api.openai.com', 'auth.openai.com', 'chatgpt.com'] },
    install: 'npm install -g @openai/codex',
  },
  opencode: {
    label: 'opencode',
    acp: 'opencode acp',
    command: `opencode run --auto ${MODEL}`,
    terminal: `opencode ${MODEL} --prompt {prompt}`,
    prepare: `export OPENCODE_CONFIG_DIR="$SANDPORCH_AGENT_DIR" XDG_DATA_HOME="$SANDPORCH_AGENT_DIR"
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
export OPENCODE_PERMISSION="\${SANDPORCH_ACP:+{\\"bash\\":\\"ask\\",\\"edit\\":\\"ask\\"\\}}"
[ -z "$SANDPORCH_MODEL" ] || [ -n "$OPENCODE_CONFIG_CONTENT" ] ||
  export OPENCODE_CONFIG_CONTENT="{\\"model\\":\\"$SANDPORCH_MODEL\\"}"
case "$ANTHROPIC_BASE_URL" in '' | */v1) ;; *) export ANTHROPIC_BASE_URL="$ANTHROPIC_BASE_URL/v1" ;; esac`,
    key: ['ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'OPENROUTER_API_KEY', 'GEMINI_API_KEY'],
    skills: '.config/opencode/skills',
    login: {
      files: { '.local/share/opencode/auth.json': 'opencode/auth.json' },
      hosts: ['opencode.ai', 'api.anthropic.com', 'api.openai.com', 'chatgpt.com', 'openrouter.ai'],
    },
    install: 'npm install -g opencode-ai',
  },
  gemini: {
    label: 'Gemini CLI',
    acp: `gemini --acp ${MODEL}`,
    command: `gemini --yolo ${MODEL}`,
    terminal: `gemini ${MODEL} --prompt-interactive {prompt}`,
    prepare: `export GEMINI_CLI_HOME="$SANDPORCH_AGENT_DIR" GEMINI_CLI_TRUST_WORKSPACE=true
mkdir -p "$GEMINI_CLI_HOME/.gemini"
printf '{"security":{"auth":{"selectedType":"%s"}},"privacy":{"usageStatisticsEnabled":false}}' \\
  "$([ -n "$GEMINI_API_KEY" ] && echo gemini-api-key || echo oauth-personal)" >"$GEMINI_CLI_HOME/.gemini/settings.json"`,
    key: 'GEMINI_API_KEY',
    login: {
      files: { '.gemini/oauth_creds.json': '.gemini/oauth_creds.json' },
      hosts: ['cloudcode-pa.googleapis.com', 'oauth2.googleapis.com'],
    },
    install: 'npm install -g @google/gemini-cli',
  },
};

/** A name that no runner has is a command. */
export function runnerFor(name: string, { runners = {} }: Options): Runner {
  const rows = [KNOWN, runners].filter((table) => Object.hasOwn(table, name)).map((table) => table[name]);
  return rows.length > 0 ? (Object.assign({ label: name }, ...rows) as Runner) : { command: name };
}

export function commandFor(runner: Runner, mode: AgentMode): string | undefined {
  return runner[mode === 'headless' ? 'command' : mode];
}

/** The program that a command starts with. Undefined if it starts in any other way. */
export function programOf(command: string): string | undefined {
  return /^[\w.+-]+(?=\s|$)/.exec(command)?.[0];
}

/** A user's own `prepare` may put the program on PATH, as activating a virtual environment does. */
export function maySupplyProgram(name: string, { prepare }: Runner): boolean {
  return prepare !== undefined && !Object.hasOwn(KNOWN, name);
}

export function listRunners(options: Options, env: Environment): RunnerInfo[] {
  return Object.keys({ ...KNOWN, ...options.runners }).map((name) => {
    const runner = runnerFor(name, options);
    const offered = AgentMode.options.filter((mode) => commandFor(runner, mode));
    const found = offered.filter((mode) => {
      const program = programOf(commandFor(runner, mode) ?? '');
      return !program || findProgram(program, env);
    });
    const modes = found.length === 0 && maySupplyProgram(name, runner) ? offered : found;
    return { name, label: runner.label ?? name, modes, install: runner.install, skills: runner.skills };
  });
}

export function notInstalled(name: string, { label = name, install }: Runner, inImage: boolean): string {
  const where = inImage ? " Put it in the sandbox's image or in the project's setup." : '';
  const known = `Name one of ${Object.keys(KNOWN).join(', ')}, or a command that exists.`;
  return `${label} is not installed${inImage ? ' in the sandbox' : ''}.${where} ${install ? `Install it with: ${install}` : known}`;
}
