import { messageOf, SandporchError } from '../../protocol/errors';
import type { ModelSurvey } from '../../protocol/methods/companion';
import type { Environment, ModelChoice, ModelInfo } from '../../protocol/shapes';
import type { EditorWindows } from '../types';
import { ModelError } from './errors';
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
  return (await surveyModels(env, editors)).models;
}

/** Also says why each provider that is set up listed nothing, such as a refused key. */
export async function surveyModels(env: Environment, editors: EditorWindows): Promise<ModelSurvey> {
  const signal = AbortSignal.timeout(LISTING_MS);
  const lists = await Promise.all(
    [...PROVIDERS].map(async ([name, provider]): Promise<ModelSurvey> => {
      try {
        return { models: (await provider.list?.(env, editors, signal)) ?? [], problems: [] };
      } catch (error) {
        // Ollama is tried on every machine, and most have none running.
        const isSetUp = name !== 'ollama' || (error instanceof ModelError && error.kind === 'fatal');
        const message = signal.aborted ? `It did not answer within ${LISTING_MS / 1000} seconds.` : messageOf(error);
        return { models: [], problems: isSetUp ? [{ provider: name, message }] : [] };
      }
    }),
  );
  return { models: lists.flatMap(({ models }) => models), problems: lists.flatMap(({ problems }) => problems) };
}
