import { z } from 'zod';
import { replyTokens } from '../../memory/budget';
import { isFields, parseJson } from '../../text';
import { embedWith } from '../apis/embeddings';
import { encodePrompt } from '../apis/sdk-prompt';
import { streamReply } from '../apis/sdk-reply';
import { nearestEffort } from '../catalogue';
import { bearer, checkBaseUrl, keyIn } from '../credentials';
import { ModelError } from '../errors';
import type { StreamFormat } from '../transport/events';
import { query, rootOf } from '../transport/http';
import { jsonFetch, streamingFetch } from '../transport/sdk-fetch';
import type { Access, Endpoint, Provider, Traits } from '../types';

/** Ollama sets memory aside for the whole context, so a model's full window is only used when asked for. */
const DEFAULT_CONTEXT_TOKENS = 32_768;

const Details = z.object({
  capabilities: z.array(z.string()).nullish(),
  parameters: z.string().nullish(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});
const Arguments = z
  .unknown()
  .optional()
  .transform((given) => {
    const value = typeof given === 'string' ? parseJson(given) : given;
    return isFields(value) ? value : {};
  });
const ToolCall = z.object({
  id: z.string().optional(),
  function: z.object({ name: z.string().catch(''), arguments: Arguments }),
});
const Reply = z
  .object({ content: z.string().nullish(), thinking: z.string().nullish(), tool_calls: z.array(ToolCall).nullish() })
  .prefault({});
const Listing = z.object({ models: z.array(z.object({ name: z.string() })) });

/** The SDK skips a line that lacks any of these fields, and gateways leave them out. */
const LINES: StreamFormat = {
  isLines: true,
  completes: ({ done }) => done === true,
  repair({ message, ...line }) {
    const { content, thinking, tool_calls } = Reply.parse(message);
    const filled = { role: 'assistant', content: content ?? '', thinking: thinking ?? undefined, tool_calls };
    return { model: '', created_at: '', done: false, ...line, message: filled };
  },
};

const UNUSED_COUNTS = { model: '', total_duration: 0, load_duration: 0, prompt_eval_count: 0 };

/** OLLAMA_HOST is also the address that the server binds, so it may lack a scheme or a port, or be 0.0.0.0. */
export function ollamaUrl(host = ''): string {
  const address = host.trim().replace(/^(\w+:\/\/)?(0\.0\.0\.0|\[::\])?(?=:\d|\/?$)/, '$1127.0.0.1');
  return address.includes('://') ? address : `http://${address.replace(/^([^/:]+|\[.*\])(?=\/|$)/, '$1:11434')}`;
}

function endpointOf({ name, choice, env }: Pick<Access, 'env'> & Partial<Access>): Endpoint {
  const key = keyIn(env, 'OLLAMA_API_KEY');
  return {
    baseUrl: checkBaseUrl(choice?.baseUrl || ollamaUrl(env.OLLAMA_HOST)).replace(/(\/(v1|api))?\/*(?=\?|$)/, '/api'),
    ...{ env, key, headers: bearer(key) },
    advice: {
      key: 'Set OLLAMA_API_KEY, or run `ollama signin`.',
      missing: `Run \`ollama pull ${name}\`, or choose one that \`sandporch models\` lists.`,
      unreachable: 'Start Ollama with `ollama serve`, or set OLLAMA_HOST to where it runs.',
    },
  };
}

function detailsOf(endpoint: Endpoint, model: string, signal: AbortSignal): Promise<z.infer<typeof Details>> {
  return query(endpoint, { path: '/show', body: { model }, signal }, Details).catch((error: unknown) => {
    // A gateway may serve only the chat. If the model is missing, the chat says so too.
    if (error instanceof ModelError && error.kind === 'fatal') return {};
    throw error;
  });
}

function traitsIn({ capabilities, parameters, model_info: info }: z.infer<typeof Details>, { choice }: Access): Traits {
  const trained = Number(info?.[`${String(info['general.architecture'])}.context_length`]) || Infinity;
  const inModelfile = Number(/^num_ctx\s+(\d+)/m.exec(parameters ?? '')?.[1] ?? 0);
  const thinks = capabilities?.includes('thinking') ?? true;
  return {
    contextTokens: Math.min(trained, choice.contextTokens ?? Math.max(inModelfile, DEFAULT_CONTEXT_TOKENS)),
    effort: nearestEffort(choice.effort, thinks ? ['none', 'low', 'medium', 'high'] : []),
    tools: capabilities?.includes('tools') ?? true,
    images: capabilities?.includes('vision') ?? false,
  };
}

/** Sets what the SDK has no option for. */
function completed(body: string, name: string, traits: Traits): string {
  const request = JSON.parse(body) as {
    messages: { tool_call_id?: string; tool_calls?: z.infer<typeof ToolCall>[] }[];
  };
  const calls = request.messages.flatMap(({ tool_calls = [] }) => tool_calls);
  const names = new Map(calls.map((call) => [call.id, call.function.name]));
  const { effort } = traits;
  return JSON.stringify({
    ...request,
    messages: request.messages.map((message) => ({ ...message, tool_name: names.get(message.tool_call_id ?? '') })),
    // The SDK would turn thinking off where the model has it on. Only gpt-oss takes a level.
    think: effort && effort !== 'none' && (name.includes('gpt-oss') ? effort : true),
    // Left to itself, Ollama drops the start of a prompt that is too long and answers as if nothing were amiss.
    truncate: false,
    shift: false,
    options: { num_ctx: traits.contextTokens, num_predict: replyTokens(traits) },
  });
}

/** Ollama's native API, the only one of its two that takes a context size. */
export const ollama: Provider = {
  check: (access) => void endpointOf(access),
  async open(access, _editors, signal) {
    const endpoint = endpointOf(access);
    const [{ createOllama }, details] = await Promise.all([
      import('ollama-ai-provider-v2'),
      detailsOf(endpoint, access.name, signal),
    ]);
    const traits = traitsIn(details, access);
    const fetch = streamingFetch(endpoint, {
      rewrite: (outgoing) => ({ ...outgoing, body: completed(outgoing.body, access.name, traits) }),
      format: () => LINES,
    });
    const model = createOllama({ baseURL: rootOf(endpoint), fetch })(access.name);
    return {
      traits,
      reply: (prompt, onText, abortSignal) =>
        streamReply(endpoint, model, { ...encodePrompt(prompt, access.choice.id), abortSignal }, onText),
    };
  },
  async list(env, _editors, signal) {
    const { models } = await query(endpointOf({ env }), { path: '/tags', signal }, Listing);
    return models
      .filter(({ name }) => !/embed|minilm|\bbge-/i.test(name))
      .map(({ name }) => ({ id: `ollama/${name}`, label: name, source: 'Ollama' }));
  },
  async embed(access, texts, signal) {
    const endpoint = endpointOf(access);
    const { createOllama } = await import('ollama-ai-provider-v2');
    const provider = createOllama({ baseURL: rootOf(endpoint), fetch: jsonFetch(endpoint, UNUSED_COUNTS) });
    return embedWith(endpoint, provider.embedding(access.name), texts, signal);
  },
};
