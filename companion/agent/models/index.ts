import { SandporchError } from '../../protocol/errors';
import type { Environment, ModelChoice, ModelInfo } from '../../protocol/shapes';
import type { EditorWindows } from '../types';
import { anthropic } from './providers/anthropic';
import { azure } from './providers/azure';
import { bedrock } from './providers/bedrock';
import { editor } from './providers/editor';
import { google } from './providers/google';
import { ollama } from './providers/ollama';
import { openai } from './providers/openai';
import { openrouter } from './providers/openrouter';
import { scripted } from './providers/scripted';
import { vertex } from './providers/vertex';
import type { Access, Provider } from './types';

const LISTING_MS = 4000;

/** In the order that their models are listed. */
const PROVIDERS = new Map<string, Provider>(
  Object.entries({ editor, anthropic, openai, ollama, google, openrouter, azure, bedrock, vertex, scripted }),
);

export function providerOf(choice: ModelChoice, env: Environment): { provider: Provider; access: Access } {
  const [, prefix = '', name = ''] = /^([^/]*)\/(.*)$/.exec(choice.id) ?? [];
  const provider = PROVIDERS.get(prefix);
  if (!provider || !name.trim()) {
    throw new SandporchError(
      'usage',
      `${JSON.stringify(choice.id)} is not a model. Write PROVIDER/NAME, where the provider is one of ` +
        `${[...PROVIDERS.keys()].sort().join(', ')}. \`sandporch models\` lists those that are here.`,
    );
  }
  if (choice.api && !provider.hasApiChoice) {
    throw new SandporchError('usage', `Only openai and azure models have a choice of API. Leave it out for ${prefix}.`);
  }
  const access = { name, choice, env };
  provider.check(access);
  return { provider, access };
}

/** Throws if the choice cannot work: an unknown provider, a missing key, a malformed address. */
export function checkModelChoice(choice: ModelChoice, env: Environment): void {
  providerOf(choice, env);
}

/** The models of a connected editor, of each key in the environment, and of a running Ollama. */
export async function findModels(env: Environment, editors: EditorWindows): Promise<ModelInfo[]> {
  const signal = AbortSignal.timeout(LISTING_MS);
  const lists = await Promise.allSettled(
    [...PROVIDERS.values()].map((provider) => provider.list?.(env, editors, signal)),
  );
  return lists.flatMap((list) => (list.status === 'fulfilled' && list.value) || []);
}
