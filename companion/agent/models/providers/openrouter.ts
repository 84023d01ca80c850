import { z } from 'zod';
import { embedAt, openChat } from '../apis/chat';
import { HOSTED_CONTEXT_TOKENS, traitsOf } from '../catalogue';
import { bearer, checkBaseUrl, keyIn, notSet, settingIn } from '../credentials';
import { query } from '../transport/http';
import type { Access, Endpoint, Provider } from '../types';

const OFFICIAL_URL = 'https://openrouter.ai/api/v1';

const Listing = z.object({
  data: z.array(
    z.object({ id: z.string(), name: z.string().nullish(), supported_parameters: z.array(z.string()).nullish() }),
  ),
});

function endpointOf({ choice, env }: Pick<Access, 'env'> & Partial<Access>): Endpoint {
  const key = keyIn(env, 'OPENROUTER_API_KEY');
  return {
    baseUrl: checkBaseUrl(choice?.baseUrl || settingIn(env, 'OPENROUTER_BASE_URL') || OFFICIAL_URL),
    ...{ env, key, headers: bearer(key) },
    advice: {
      key: 'Set OPENROUTER_API_KEY to a key that OpenRouter accepts.',
      missing: `Check the name ${choice?.id ?? ''} against \`sandporch models\`. It is written openrouter/MAKER/MODEL.`,
    },
  };
}

export const openrouter: Provider = {
  check(access) {
    const { baseUrl, key } = endpointOf(access);
    if (!key && baseUrl === OFFICIAL_URL) throw notSet('OPENROUTER_API_KEY');
  },
  async open(access) {
    const endpoint = endpointOf(access);
    return openChat(access, endpoint, await traitsOf(access, endpoint, ['openrouter.ai'], HOSTED_CONTEXT_TOKENS));
  },
  async list(env, _editors, signal) {
    const endpoint = endpointOf({ env });
    if (!endpoint.key) return [];
    // Unlike the public list, this one needs a good key and follows the account's settings.
    const { data } = await query(endpoint, { path: '/models/user', signal }, Listing);
    return data
      .filter(({ supported_parameters }) => supported_parameters?.includes('tools'))
      .map(({ id, name }) => ({ id: `openrouter/${id}`, label: name ?? id, source: 'OPENROUTER_API_KEY' }));
  },
  embed: (access, texts, signal) => embedAt(endpointOf(access), access.name, texts, signal),
};
