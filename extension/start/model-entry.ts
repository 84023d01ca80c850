import * as vscode from 'vscode';
import type { Environment, ModelChoice } from '../../companion/protocol/shapes';
import type { KeyName, Keys } from '../keys';

/** A provider that cannot say which of its models an account may call, so the user names one. */
export interface Cloud {
  provider: string;
  label: string;
  model: { prompt: string; placeHolder: string };
  place: {
    title: string;
    prompt: string;
    pattern: RegExp;
    known(env: Environment): string | undefined;
    baseUrl(text: string): string;
  };
}

const ADDRESS = /^https?:\/\/\S+$/;

export const CLOUDS: Cloud[] = [
  {
    provider: 'azure',
    label: 'Azure',
    model: { prompt: 'The name of your deployment.', placeHolder: 'gpt-5.5' },
    place: {
      title: 'Endpoint',
      prompt: "Your resource's address, such as https://NAME.openai.azure.com.",
      pattern: ADDRESS,
      known: (env) => env.AZURE_OPENAI_ENDPOINT,
      baseUrl: (address) => address,
    },
  },
  {
    provider: 'bedrock',
    label: 'Amazon Bedrock',
    model: { prompt: 'The id of a model or of an inference profile.', placeHolder: 'us.anthropic.claude-sonnet-4-6' },
    place: {
      title: 'Region',
      prompt: 'A region, such as us-east-1. Without a Bedrock API key, your AWS profile is used.',
      pattern: /^[a-z]+(-[a-z]+)+-\d+$/,
      known: (env) => env.AWS_REGION,
      baseUrl: (region) => `https://bedrock-runtime.${region}.amazonaws.com`,
    },
  },
  {
    provider: 'vertex',
    label: 'Google Vertex AI',
    model: { prompt: 'A Gemini or Claude model.', placeHolder: 'gemini-3.5-flash' },
    place: {
      title: 'Project',
      prompt: 'The id of your Google Cloud project. Log in with `gcloud auth application-default login`.',
      pattern: /^[a-z\d][a-z\d.:-]*$/,
      known: (env) => env.GOOGLE_CLOUD_PROJECT,
      baseUrl: (project) => `https://aiplatform.googleapis.com/v1/projects/${project}/locations/global`,
    },
  },
];

/** The key to ask for, and the other credentials that make it needless. */
const KEYS: Record<string, [KeyName, ...string[]]> = {
  openai: ['OPENAI_API_KEY'],
  anthropic: ['ANTHROPIC_API_KEY'],
  google: ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'],
  openrouter: ['OPENROUTER_API_KEY'],
  azure: ['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY', 'AZURE_OPENAI_AD_TOKEN'],
  bedrock: ['AWS_BEARER_TOKEN_BEDROCK', 'AWS_ACCESS_KEY_ID', 'AWS_PROFILE'],
};

const PROVIDERS = ['ollama', 'openai', 'anthropic', 'google', 'openrouter', 'azure', 'bedrock', 'vertex'];

export function keyOf(provider: string): KeyName | undefined {
  return Object.hasOwn(KEYS, provider) ? KEYS[provider]?.[0] : undefined;
}

/** Undefined if the user backed out. */
export async function enterCloudModel(
  { provider, label, model, place }: Cloud,
  keys: Keys,
): Promise<ModelChoice | undefined> {
  const name = await ask({ title: `Model on ${label}`, ...model }, /^\S+$/, model.prompt);
  if (name === undefined) return undefined;
  const { title, prompt, pattern } = place;
  const known = place.known(await keys.environment());
  const text = await ask({ title: `${title} of ${name}`, prompt, value: known }, pattern, prompt);
  if (text === undefined) return undefined;
  // What the environment names may come with more, such as a location.
  return withKey({ id: `${provider}/${name}`, baseUrl: text === known ? undefined : place.baseUrl(text) }, keys);
}

/** Undefined if the user backed out. */
export async function enterModel(keys: Keys): Promise<ModelChoice | undefined> {
  const id = await ask(
    {
      title: 'Model',
      prompt: 'Use openai/ for any Chat Completions server, such as LM Studio or vLLM.',
      placeHolder: `PROVIDER/NAME: ${PROVIDERS.join(', ')}`,
    },
    new RegExp(`^(${PROVIDERS.join('|')}|editor|scripted)/\\S+$`),
    `Write it as PROVIDER/NAME, such as ollama/qwen3. The providers are ${PROVIDERS.join(', ')}.`,
  );
  if (id === undefined) return undefined;
  const address = await ask(
    {
      title: `Address of ${id}`,
      prompt: "Leave it empty for the provider's usual address.",
      placeHolder: id.startsWith('openai/') ? 'http://localhost:1234/v1' : undefined,
    },
    /^(https?:\/\/\S+)?$/,
    'Start it with http:// or https://.',
  );
  return address === undefined ? undefined : withKey({ id, baseUrl: address || undefined }, keys);
}

async function withKey(model: ModelChoice, keys: Keys): Promise<ModelChoice | undefined> {
  const [provider = ''] = model.id.split('/');
  const names = Object.hasOwn(KEYS, provider) ? KEYS[provider] : undefined;
  const isLocal = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/.test(`${model.baseUrl}/`);
  const mayNeedNone = isLocal && provider !== 'azure' && provider !== 'bedrock';
  const env = await keys.environment();
  return !names || mayNeedNone || names.some((name) => env[name]) || (await keys.askFor(names[0])) ? model : undefined;
}

async function ask(options: vscode.InputBoxOptions, pattern: RegExp, problem: string): Promise<string | undefined> {
  const validateInput = (text: string): string | undefined => (pattern.test(text.trim()) ? undefined : problem);
  return (await vscode.window.showInputBox({ ...options, validateInput, ignoreFocusOut: true }))?.trim();
}
