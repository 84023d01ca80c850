import type { KnownTraits } from '../catalogue';
import { rootOf } from '../transport/http';
import { NO_KEY, streamingFetch } from '../transport/sdk-fetch';
import type { Access, Endpoint, Model } from '../types';
import { encodePrompt } from './sdk-prompt';
import { streamReply } from './sdk-reply';

/** OpenAI's Responses API. Nothing is stored at the server, so reasoning travels encrypted with each request. */
export async function openResponses({ name, choice }: Access, endpoint: Endpoint, traits: KnownTraits): Promise<Model> {
  const { createOpenAI } = await import('@ai-sdk/openai');
  const fetch = streamingFetch(endpoint, {
    rewrite: (outgoing) => ({ ...outgoing, body: conformToSchema(outgoing.body) }),
    format: () => ({ completes: ({ type }) => type === 'response.completed' || type === 'response.incomplete' }),
  });
  const model = createOpenAI({ apiKey: NO_KEY, baseURL: rootOf(endpoint), fetch }).responses(name);
  // The SDK goes by the name, which tells nothing of a deployment or an alias.
  const forceReasoning = traits.reasons || traits.effort !== undefined || undefined;
  return {
    traits,
    billedAt: endpoint.baseUrl,
    reply(prompt, onText, abortSignal) {
      const encoded = encodePrompt(prompt, choice.id);
      const openai = { store: false, forceReasoning, reasoningEffort: traits.effort, promptCacheKey: prompt.cacheKey };
      const options = {
        prompt: encoded.prompt,
        // This API is strict unless told otherwise, and then makes every optional argument required.
        tools: encoded.tools.map((tool) => ({ ...tool, strict: false })),
        providerOptions: { openai },
        maxOutputTokens: prompt.maxOutputTokens,
        abortSignal,
      };
      return streamReply(endpoint, model, options, onText);
    },
  };
}

interface InputItem {
  role?: string;
  content?: string | { type: string; text?: string }[];
}

/** OpenAI takes the SDK's messages, but they are not those of its schema, and servers that are built on it refuse them. */
function conformToSchema(body: string): string {
  const request = JSON.parse(body) as { input: InputItem[] };
  const input = request.input.map(({ content, ...item }) => {
    if (!item.role || !Array.isArray(content)) return { ...item, content };
    if (item.role !== 'assistant') {
      const parts = content.map((part) => (part.type === 'input_image' ? { detail: 'auto', ...part } : part));
      return { type: 'message', ...item, content: parts };
    }
    // With its id, a message is refused unless the reasoning before it comes too, which a server may not have given.
    return { type: 'message', ...item, id: undefined, content: content.map(({ text }) => text).join('') };
  });
  return JSON.stringify({ ...request, input });
}
