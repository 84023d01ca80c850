import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import { z } from 'zod';
import type { Message, Prompt } from '../types';

type Reply = Extract<Message, { role: 'assistant' }>;
type ReplyContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

const providerOptions = z.record(z.string(), z.record(z.string(), z.custom<never>())).optional();

/**
 * A reply's parts in their order, each with what its provider attached, such as a signature. The calls are in the
 * message itself, and so is the text unless there are several.
 */
const CarriedParts = z.array(
  z.object({ type: z.enum(['reasoning', 'text', 'tool-call']), text: z.string().optional(), providerOptions }),
);
export interface CarriedPart {
  type: 'reasoning' | 'text' | 'tool-call';
  text?: string;
  providerOptions?: SharedV3ProviderOptions;
}

/** A prompt in the SDK's form. `cacheMark` goes on the fixed start, and on the ends of the last request and of this. */
export function encodePrompt(
  { system, messages, tools }: Prompt,
  model: string,
  cacheMark?: SharedV3ProviderOptions,
): Pick<LanguageModelV3CallOptions, 'prompt'> & { tools: LanguageModelV3FunctionTool[] } {
  const marked = [messages.findLastIndex(({ role }) => role === 'assistant') - 1, messages.length - 1];
  const encoded = messages.map((message, index) => {
    const one = encodeMessage(message, model);
    return cacheMark && marked.includes(index) ? { ...one, providerOptions: cacheMark } : one;
  });
  return {
    prompt: [{ role: 'system', content: system, providerOptions: cacheMark }, ...encoded],
    tools: tools.map(({ name, description, parameters }) => ({
      ...{ type: 'function', name, description },
      inputSchema: parameters,
    })),
  };
}

/** A message never changes, and is sent again at every step. */
const encodings = new WeakMap<Message, LanguageModelV3Message>();

export function encodeMessage(message: Message, model: string): LanguageModelV3Message {
  if (message.role === 'tool') {
    const output = { type: 'text' as const, value: message.text };
    return { role: 'tool', content: [{ type: 'tool-result', toolCallId: message.id, toolName: message.verb, output }] };
  }
  if (message.role === 'user') {
    const images = message.images?.map(({ mediaType, base64 }) => ({ type: 'file' as const, mediaType, data: base64 }));
    return { role: 'user', content: [{ type: 'text', text: message.text }, ...(images ?? [])] };
  }
  if (message.reasoning?.model !== model) return { role: 'assistant', content: contentOf(message, []) };
  const encoded = encodings.get(message) ?? {
    role: 'assistant',
    content: contentOf(message, CarriedParts.safeParse(message.reasoning.data).data ?? []),
  };
  encodings.set(message, encoded);
  return encoded;
}

function contentOf({ text, calls }: Reply, carried: CarriedPart[]): ReplyContent {
  const carriedTexts = carried.flatMap((part) => (part.type === 'text' ? (part.text ?? '') : []));
  // A text that was shortened, or had calls taken out of it, no longer divides as it came.
  const texts = carriedTexts.join('').trim() === text ? carriedTexts : [text];
  const callsLeft = [...calls];
  const take = ({ type, text: thought = '', providerOptions }: CarriedPart): ReplyContent => {
    if (type === 'reasoning') return [{ type, text: thought, providerOptions }];
    if (type === 'text') {
      const words = texts.shift();
      return words?.trim() ? [{ type, text: words, providerOptions }] : [];
    }
    const call = callsLeft.shift();
    return call ? [{ type, toolCallId: call.id, toolName: call.verb, input: call.args, providerOptions }] : [];
  };
  return [...carried, { type: 'text' } as const, ...calls.map(() => ({ type: 'tool-call' }) as const)].flatMap(take);
}
