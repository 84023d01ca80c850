import { z } from 'zod';
import { embedAt, openChat } from '../apis/chat';
import { openResponses } from '../apis/responses';
import { HOSTED_CONTEXT_TOKENS, traitsOf } from '../catalogue';
import { bearer, checkBaseUrl, keyIn, notSet, settingIn } from '../credentials';
import { query } from '../transport/http';
import type { Access, Endpoint, Provider } from '../types';

const OFFICIAL_URL = 'https://api.openai.com/v1';
/** The list does not say what a model is for. These make no replies, or take no tools. */
const NOT_FOR_AGENTS =
  /embed|rerank|whisper|tts|dall-e|image|audio|realtime|moderation|transcribe|sora|davinci|babbage|turbo-instruct|search-(preview|api)|deep-research|computer-use|^gpt-live|^chatgpt-/;

const Listing = z.object({ data: z.array(z.object({ id: z.string(), created: z.number().nullish() })) });

function endpointOf({ choice, env }: Pick<Access, 'env'> & Partial<Access>): Endpoint {
  const key = keyIn(env, 'OPENAI_API_KEY');
  const baseUrl = checkBaseUrl(choice?.baseUrl || settingIn(env, 'OPENAI_BASE_URL') || OFFICIAL_URL);
  const mayNeedResponses = apiOf(choice?.api, baseUrl) === 'chat' && /\/(gpt-[5-9]|o\d)/.test(choice?.id ?? '');
  return {
    ...{ baseUrl, env, key },
    headers: bearer(key),
    advice: {
      key: 'Set OPENAI_API_KEY to a key that this server accepts.',
      missing: `Check that the server has ${choice?.id ?? 'it'}, and that the base URL ends in /v1.`,
      unreachable: isOfficial(baseUrl) ? undefined : 'Check that the server is running, and its base URL.',
      refused: mayNeedResponses
        ? 'If the model takes tools only through the Responses API, pass --api responses.'
        : undefined,
    },
  };
}

function isOfficial(baseUrl: string): boolean {
  return /(^|\.)api\.openai\.com$/.test(new URL(baseUrl).hostname);
}

function apiOf(chosen: Access['choice']['api'], baseUrl: string): 'responses' | 'chat' {
  return chosen ?? (isOfficial(baseUrl) ? 'responses' : 'chat');
}

/** OpenAI, and any server that resembles it. */
export const openai: Provider = {
  hasApiChoice: true,
  check(access) {
    const { baseUrl, key } = endpointOf(access);
    if (!key && isOfficial(baseUrl)) throw notSet('OPENAI_API_KEY', 'give the base URL of a server that needs no key');
  },
  async open(access) {
    const endpoint = endpointOf(access);
    // A gateway serves hosted models under their own names. An open model's limits are its server's to set.
    const lists = /^(gemma|gpt-oss)/.test(access.name) ? [] : ['openai', 'anthropic', 'google'];
    const traits = await traitsOf(
      access,
      endpoint,
      lists,
      isOfficial(endpoint.baseUrl) ? HOSTED_CONTEXT_TOKENS : undefined,
    );
    return (apiOf(access.choice.api, endpoint.baseUrl) === 'chat' ? openChat : openResponses)(access, endpoint, traits);
  },
  async list(env, _editors, signal) {
    const endpoint = endpointOf({ env });
    if (!endpoint.key && isOfficial(endpoint.baseUrl)) return [];
    const { data } = await query(endpoint, { path: '/models', signal }, Listing);
    return data
      .filter(({ id }) => !NOT_FOR_AGENTS.test(id))
      .sort((one, other) => (other.created ?? 0) - (one.created ?? 0))
      .map(({ id }) => ({
        id: `openai/${id}`,
        label: id,
        source: endpoint.key ? 'OPENAI_API_KEY' : 'OPENAI_BASE_URL',
      }));
  },
  embed: (access, texts, signal) => embedAt(endpointOf(access), access.name, texts, signal),
};
