import * as vscode from 'vscode';
import { callerEnvironment } from '../companion/client';
import type { Environment } from '../companion/protocol/shapes';
import type { Companion } from './companion';

const KEYS = {
  ANTHROPIC_API_KEY: 'Anthropic API key',
  OPENAI_API_KEY: 'OpenAI or compatible API key',
  GEMINI_API_KEY: 'Gemini API key',
  OPENROUTER_API_KEY: 'OpenRouter API key',
  AZURE_OPENAI_API_KEY: 'Azure API key',
  AWS_BEARER_TOKEN_BEDROCK: 'Amazon Bedrock API key',
  GOOGLE_VERTEX_API_KEY: 'Vertex AI API key',
  GITHUB_TOKEN: 'GitHub token',
  GH_ENTERPRISE_TOKEN: 'GitHub Enterprise Server token',
  GITLAB_TOKEN: 'GitLab token',
  GITEA_TOKEN: 'Gitea or Forgejo token',
} as const;
export type KeyName = keyof typeof KEYS;
const NAMES = Object.keys(KEYS) as KeyName[];

/** Keys are kept in the editor's secret storage, and leave it only as part of a request's environment. */
export class Keys {
  constructor(
    private readonly secrets: vscode.SecretStorage,
    private readonly companion: Companion,
  ) {}

  async environment(): Promise<Environment> {
    const stored = await Promise.all(NAMES.map(async (name) => [name, await this.secrets.get(name)] as const));
    const env = callerEnvironment();
    for (const [name, value] of stored) if (value) env[name] = value;
    return env;
  }

  /** False if the user backed out. */
  async askFor(name: KeyName): Promise<boolean> {
    const value = await vscode.window.showInputBox({
      title: KEYS[name],
      prompt: 'It is kept in the secret storage of the editor and never enters a sandbox. Leave it empty to keep none.',
      password: true,
      ignoreFocusOut: true,
    });
    if (value === undefined) return false;
    const old = (await this.environment())[name];
    await (value.trim() ? this.secrets.store(name, value.trim()) : this.secrets.delete(name));
    // Open sessions hold a copy. With no companion running, there are none.
    const present = (await this.environment())[name];
    if (old && old !== present) await this.companion.client?.request('keys.replace', { name, old, value: present });
    return true;
  }

  async chooseAndAsk(): Promise<boolean> {
    const items = NAMES.map(async (name) => {
      const fallback = process.env[name] ? 'from the environment' : 'not set';
      return { name, label: KEYS[name], description: (await this.secrets.get(name)) ? 'stored' : fallback };
    });
    const picked = await vscode.window.showQuickPick(Promise.all(items), { title: 'Set a key or token' });
    return picked ? this.askFor(picked.name) : false;
  }
}

/** The token that a message asks for. */
export function tokenIn(message: string): KeyName | undefined {
  return NAMES.find((name) => name.endsWith('_TOKEN') && message.includes(name));
}
