import type { JSONObject } from '@ai-sdk/provider';
import { z } from 'zod';
import { replyTokens } from '../../memory/budget';
import { nearestEffort, traitsOf, type KnownTraits } from '../catalogue';
import { rootOf } from '../transport/http';
import { NO_KEY, streamingFetch } from '../transport/sdk-fetch';
import type { Access, Endpoint, Model } from '../types';
import { encodePrompt } from './sdk-prompt';
import { streamReply } from './sdk-reply';
import { thinkingBudget } from './thinking';

const ASSUMED_CONTEXT_TOKENS = 1_048_576;

const LastEvent = z.union([
  z.object({ candidates: z.tuple([z.object({ finishReason: z.string().min(1) })], z.unknown()) }),
  z.object({ promptFeedback: z.object({ blockReason: z.string() }) }),
]);

/** Google's generateContent API, which caches a repeated start without being asked. */
export async function openGemini(access: Access, endpoint: Endpoint, service: 'google' | 'vertex'): Promise<Model> {
  const { name, choice } = access;
  const [{ createGoogleGenerativeAI }, traits] = await Promise.all([
    import('@ai-sdk/google'),
    traitsOf(access, endpoint, ['google'], ASSUMED_CONTEXT_TOKENS),
  ]);
  const fetch = streamingFetch(endpoint, {
    format: () => ({ completes: (event) => LastEvent.safeParse(event).success, hasTrailer: true }),
  });
  // Under this name the SDK leaves out what Vertex refuses, such as the ids of calls.
  const named = service === 'vertex' ? { name: 'google.vertex.chat' } : {};
  const model = createGoogleGenerativeAI({ apiKey: NO_KEY, baseURL: rootOf(endpoint), fetch, ...named })(name);
  const options = {
    providerOptions: { [service]: { thinkingConfig: thinkingConfig(name, traits) } },
  };
  return {
    traits,
    billedAt: endpoint.baseUrl,
    reply: (prompt, onText, abortSignal) => {
      const maxOutputTokens = prompt.maxOutputTokens ?? (traits.outputTokens && replyTokens(traits));
      const request = { ...encodePrompt(prompt, choice.id), ...options, maxOutputTokens, abortSignal };
      return streamReply(endpoint, model, request, onText);
    },
  };
}

/** Gemini 2.5 takes a number of tokens, and later models a level. */
function thinkingConfig(name: string, traits: KnownTraits): JSONObject | undefined {
  const { effort } = traits;
  if (!effort) return undefined;
  if (!name.includes('gemini-2.'))
    return { thinkingLevel: traits.reasons ? effort : nearestEffort(effort, ['minimal', 'low', 'medium', 'high']) };
  if (effort !== 'none') return { thinkingBudget: thinkingBudget(effort, replyTokens(traits)) };
  // Pro cannot stop thinking, and this is its least.
  return { thinkingBudget: name.includes('-pro') ? 128 : 0 };
}
