import { z } from 'zod';
import { embedWith } from '../apis/embeddings';
import { openGemini } from '../apis/gemini';
import { checkBaseUrl, keyIn, notSet, settingIn } from '../credentials';
import { query, rootOf } from '../transport/http';
import { jsonFetch, NO_KEY } from '../transport/sdk-fetch';
import type { Access, Endpoint, Provider } from '../types';

const OFFICIAL_URL = 'https://generativelanguage.googleapis.com/v1beta';
const KEYS = ['GEMINI_API_KEY', 'GOOGLE_GENERATIVE_AI_API_KEY', 'GOOGLE_API_KEY'];
/** These generate content too, but not replies with calls. */
const NOT_FOR_AGENTS = /tts|image|audio|live|omni|transcribe|robotics|computer-use/;

const Listing = z.object({
  models: z.array(
    z.object({
      name: z.string(),
      displayName: z.string().optional(),
      supportedGenerationMethods: z.array(z.string()).optional(),
    }),
  ),
});

function endpointOf({ choice, env }: Pick<Access, 'env'> & Partial<Access>): Endpoint {
  const key = keyIn(env, ...KEYS);
  const address = checkBaseUrl(choice?.baseUrl || settingIn(env, 'GOOGLE_GEMINI_BASE_URL') || OFFICIAL_URL);
  return {
    // Google's own tools take that variable without the version.
    ...{ baseUrl: /\/v1\w*\/*(\?|$)/.test(address) ? address : address.replace(/\/*(?=\?|$)/, '/v1beta'), env, key },
    headers: key ? { 'x-goog-api-key': key } : {},
    advice: {
      key: 'Set GEMINI_API_KEY to a key from Google AI Studio.',
      missing: `Check the name ${choice?.id ?? ''} against \`sandporch models\`.`,
    },
  };
}

/** The Gemini API. */
export const google: Provider = {
  check(access) {
    const { baseUrl, key } = endpointOf(access);
    if (!key && baseUrl === OFFICIAL_URL) throw notSet('GEMINI_API_KEY');
  },
  open: (access) => openGemini(access, endpointOf(access), 'google'),
  async list(env, _editors, signal) {
    const source = KEYS.find((variable) => settingIn(env, variable));
    if (!source) return [];
    const { models } = await query(endpointOf({ env }), { path: '/models?pageSize=1000', signal }, Listing);
    const versionOf = (name: string): number => Number(/gemini-(\d+(\.\d+)?)/.exec(name)?.[1] ?? 0);
    return models
      .filter(({ supportedGenerationMethods: methods }) => methods?.includes('generateContent'))
      .filter(({ name }) => name.startsWith('models/gemini-') && !NOT_FOR_AGENTS.test(name))
      .sort((one, other) => versionOf(other.name) - versionOf(one.name))
      .map(({ name, displayName }) => ({ id: name.replace('models', 'google'), label: displayName ?? name, source }));
  },
  async embed(access, texts, signal) {
    const endpoint = endpointOf(access);
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    const provider = createGoogleGenerativeAI({
      apiKey: NO_KEY,
      baseURL: rootOf(endpoint),
      fetch: jsonFetch(endpoint),
    });
    return embedWith(endpoint, provider.embeddingModel(access.name), texts, signal);
  },
};
