import { rootOf } from '../../transport/http';
import { assemblingFetch, jsonFetch } from '../../transport/sdk-fetch';
import type { Access, Endpoint, Model, Traits } from '../../types';
import { embedWith } from '../embeddings';
import { encodePrompt } from '../sdk-prompt';
import { wholeReply } from '../sdk-reply';
import { quirksOf } from './quirks';
import { ChatHistory } from './history';
import { ChatStream } from './stream';

const CLOSING = Buffer.from(']}');

/** Chat Completions, at OpenAI or at any server that resembles it. */
export async function openChat({ name, choice }: Access, endpoint: Endpoint, traits: Traits): Promise<Model> {
  const [{ createOpenAICompatible }, { convertToOpenAICompatibleChatMessages }] = await Promise.all([
    import('@ai-sdk/openai-compatible'),
    import('@ai-sdk/openai-compatible/internal'),
  ]);
  const quirks = quirksOf(new URL(endpoint.baseUrl).hostname, name, traits.effort, choice.id.startsWith('openrouter/'));
  const history = new ChatHistory(choice.id, quirks, convertToOpenAICompatibleChatMessages);
  const streaming = { stream: true, stream_options: quirks.refusesStreamOptions ? undefined : { include_usage: true } };
  let exchange: { messages: Buffer[]; stream: ChatStream; maxOutputTokens?: number };
  const model = createOpenAICompatible({
    name: 'chat',
    baseURL: rootOf(endpoint),
    // The SDK writes the request with the system's message alone, and last. The history is added as it was written before.
    transformRequestBody: ({ messages, ...rest }) => ({
      ...rest,
      ...streaming,
      ...quirks.fields,
      [quirks.outputLimitField]: exchange.maxOutputTokens,
      messages: messages as unknown,
    }),
    fetch: assemblingFetch(endpoint, {
      rewrite: ({ body, ...outgoing }) => ({
        ...outgoing,
        body: Buffer.concat([Buffer.from(body.slice(0, -CLOSING.length)), ...exchange.messages, CLOSING]),
      }),
      format: () => exchange.stream,
    }),
  }).chatModel(name);
  return {
    traits,
    billedAt: endpoint.baseUrl,
    async reply(prompt, onText, abortSignal) {
      const stream = new ChatStream(
        prompt.tools.map((tool) => tool.name),
        onText,
      );
      exchange = { messages: history.write(prompt.messages), stream, maxOutputTokens: prompt.maxOutputTokens };
      const options = { ...encodePrompt({ ...prompt, messages: [] }, choice.id), abortSignal };
      return { ...(await wholeReply(endpoint, model, options)), reasoning: stream.carried };
    },
  };
}

/** The embeddings API that goes with it. */
export async function embedAt(
  endpoint: Endpoint,
  name: string,
  texts: string[],
  signal: AbortSignal,
): Promise<number[][]> {
  const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
  const provider = createOpenAICompatible({
    name: 'embeddings',
    baseURL: rootOf(endpoint),
    fetch: jsonFetch(endpoint),
  });
  return embedWith(endpoint, provider.embeddingModel(name), texts, signal);
}
