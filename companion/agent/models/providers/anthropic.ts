import { z } from 'zod';
import { openMessages } from '../apis/messages';
import { checkBaseUrl, keyIn, notSet, settingIn } from '../credentials';
import { query } from '../transport/http';
import type { Access, Endpoint, Provider } from '../types';

const OFFICIAL_URL = 'https://api.anthropic.com';

const Listing = z.object({ data: z.array(z.object({ id: z.string(), display_name: z.string().optional() })) });

function endpointOf({ choice, env }: Pick<Access, 'env'> & Partial<Access>): Endpoint {
  const key = keyIn(env, 'ANTHROPIC_API_KEY');
  const address = checkBaseUrl(choice?.baseUrl || settingIn(env, 'ANTHROPIC_BASE_URL') || OFFICIAL_URL);
  return {
    ...{ baseUrl: `${address.replace(/(\/v1)?\/*$/, '')}/v1`, env, key },
    headers: { 'anthropic-version': '2023-06-01', ...(key && { 'x-api-key': key }) },
    advice: {
      key: 'Set ANTHROPIC_API_KEY to a key that this server accepts.',
      missing: `Check the name ${choice?.id ?? ''} against \`sandporch models\`.`,
    },
  };
}

export const anthropic: Provider = {
  check(access) {
    const { baseUrl, key } = endpointOf(access);
    if (!key && baseUrl === `${OFFICIAL_URL}/v1`) throw notSet('ANTHROPIC_API_KEY');
  },
  open: (access) => openMessages(access, endpointOf(access)),
  async list(env, _editors, signal) {
    const endpoint = endpointOf({ env });
    if (!endpoint.key) return [];
    const { data } = await query(endpoint, { path: '/models', signal }, Listing);
    return data.map(({ id, display_name = id }) => ({
      id: `anthropic/${id}`,
      label: display_name,
      source: 'ANTHROPIC_API_KEY',
    }));
  },
};
