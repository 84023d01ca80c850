import { replyTokens } from '../../memory/budget';
import { traitsOf } from '../catalogue';
import { rootOf } from '../transport/http';
import { NO_KEY, streamingFetch, type Adapter } from '../transport/sdk-fetch';
import type { Access, Endpoint, Model } from '../types';
import { encodePrompt } from './sdk-prompt';
import { streamReply } from './sdk-reply';
import { claudeThinking, claudeVersion } from './thinking';

const CACHE_MARK = { anthropic: { cacheControl: { type: 'ephemeral' } } };
const ASSUMED_CONTEXT_TOKENS = 200_000;
/** This API needs a figure. For a model that the catalogue lacks, these are low enough to be accepted. */
const ASSUMED_OUTPUT_TOKENS = { claude: 64_000, other: 16_384 };

/** Anthropic's Messages API. */
export async function openMessages(access: Access, endpoint: Endpoint, rewrite?: Adapter['rewrite']): Promise<Model> {
  const { name, choice } = access;
  const [{ createAnthropic }, traits] = await Promise.all([
    import('@ai-sdk/anthropic'),
    traitsOf(access, endpoint, ['anthropic'], ASSUMED_CONTEXT_TOKENS),
  ]);
  traits.outputTokens ??= ASSUMED_OUTPUT_TOKENS[(claudeVersion(name) ?? 0) >= 4 ? 'claude' : 'other'];
  const fetch = streamingFetch(endpoint, {
    rewrite,
    format: () => ({ completes: ({ type }) => type === 'message_stop' }),
  });
  const model = createAnthropic({ apiKey: NO_KEY, baseURL: rootOf(endpoint), fetch })(name);
  const room = replyTokens(traits);
  const { type, budgetTokens, effort, dropsStaleBlocks } = claudeThinking(name, traits.effort, room);
  const blockBinding = dropsStaleBlocks && { blockBinding: { prefixMismatchBehavior: 'drop_block' } };
  const options = {
    // Streaming a call's arguments unchecked gains nothing here, and many gateways refuse the field that asks for it.
    providerOptions: {
      anthropic: { thinking: type && { type, budgetTokens, ...blockBinding }, effort, toolStreaming: false },
    },
  };
  return {
    traits: { ...traits, thinkingTokens: budgetTokens },
    billedAt: endpoint.baseUrl,
    reply: (prompt, onText, abortSignal) => {
      // The SDK adds the budget to this.
      const maxOutputTokens = Math.max(1, (prompt.maxOutputTokens ?? room) - (budgetTokens ?? 0));
      const request = { ...encodePrompt(prompt, choice.id, CACHE_MARK), ...options, maxOutputTokens, abortSignal };
      return streamReply(endpoint, model, request, onText);
    },
  };
}
