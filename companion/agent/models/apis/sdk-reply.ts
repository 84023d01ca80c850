import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import { errnoOf, messageOf, SandporchError } from '../../../protocol/errors';
import { connectionDropped, replyTooLong, hostOf, ModelError, notUnderstood, quote } from '../errors';
import { refusal } from '../transport/refusal';
import type { Endpoint, RawReply } from '../types';
import type { CarriedPart } from './sdk-prompt';

/** Asks for one reply through the SDK. It calls the provider's model itself: `streamText` doubles the cost of a step. */
export async function streamReply(
  endpoint: Endpoint,
  model: LanguageModelV3,
  options: LanguageModelV3CallOptions,
  onText: (text: string) => void,
): Promise<RawReply> {
  const collector = new ReplyCollector(onText);
  let raw: unknown;
  try {
    for await (const part of (await model.doStream(options)).stream) {
      if (part.type === 'raw') raw = part.rawValue;
      if (part.type === 'error') throw streamError(endpoint, part.error, raw);
      if (part.type !== 'finish') collector.add(part);
      // The SDK finishes a stream that was cut short, too. For the APIs in text, our `fetch` has ruled that out.
      else if (!part.finishReason.raw && model.provider.includes('bedrock')) break;
      else return finished(endpoint, collector.whole(), part.finishReason, part.usage);
    }
  } catch (error) {
    options.abortSignal?.throwIfAborted();
    throw explained(endpoint, error);
  }
  throw connectionDropped(endpoint);
}

/** Like `streamReply`, where our `fetch` has shown the text and hands the SDK a whole reply. */
export async function wholeReply(
  endpoint: Endpoint,
  model: LanguageModelV3,
  options: LanguageModelV3CallOptions,
): Promise<RawReply> {
  try {
    const { content, finishReason, usage } = await model.doGenerate(options);
    const text = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
    const calls = content.filter((part) => part.type === 'tool-call').map(callOf);
    return finished(endpoint, { text, calls }, finishReason, usage);
  } catch (error) {
    options.abortSignal?.throwIfAborted();
    throw explained(endpoint, error);
  }
}

function callOf({ toolCallId, toolName, input }: LanguageModelV3ToolCall): RawReply['calls'][number] {
  return { id: toolCallId, verb: toolName, args: input };
}

/** The SDK wraps what our own `fetch` throws. */
export function explained(endpoint: Endpoint, error: unknown): SandporchError {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause instanceof SandporchError) return cause;
    if (errnoOf(cause) === 'UND_ERR_RES_EXCEEDED_MAX_SIZE') return replyTooLong();
    if (/^(UND_ERR|ECONN)/.test(errnoOf(cause) ?? '')) return connectionDropped(endpoint);
  }
  return new ModelError(
    'doubtful',
    `The reply of ${hostOf(endpoint)} cannot be read: ${quote(endpoint, messageOf(error))}.`,
  );
}

/** An `Error` is the SDK's own, for an event that is not of this API. Anything else is the server's. */
function streamError(endpoint: Endpoint, error: unknown, raw: unknown): ModelError {
  if (error instanceof Error) return notUnderstood(endpoint, error.message.slice(0, 400));
  // Bedrock's code is only in the name of its event.
  return refusal(endpoint, { type: Object.keys(raw ?? {})[0], error });
}

function finished(
  endpoint: Endpoint,
  reply: Omit<RawReply, 'cutOff'>,
  { unified, raw }: LanguageModelV3FinishReason,
  { inputTokens: input, outputTokens: output, raw: stated }: LanguageModelV3Usage,
): RawReply {
  const ended = `${hostOf(endpoint)} ended the reply with "${quote(endpoint, raw ?? unified)}".`;
  if (unified === 'error' || raw === 'error') throw new ModelError('busy', ended);
  if (unified === 'content-filter' && !reply.text && reply.calls.length === 0) {
    throw new ModelError('fatal', `${ended} Its filter let nothing through. Reword the task, or choose another model.`);
  }
  const usage = input.total
    ? {
        ...{ inputTokens: input.total, outputTokens: output.total ?? 0 },
        ...{ cachedTokens: input.cacheRead ?? 0, cacheWriteTokens: input.cacheWrite },
        // A router states what it has charged.
        costUsd: typeof stated?.cost === 'number' && stated.cost >= 0 ? stated.cost : undefined,
      }
    : undefined;
  return { ...reply, usage, cutOff: unified === 'length' || unified === 'content-filter' };
}

/** Puts the SDK's stream together into a reply, and into what its provider wants back. */
class ReplyCollector {
  private text = '';
  private readonly calls: RawReply['calls'] = [];
  private readonly parts: CarriedPart[] = [];
  private readonly open = new Map<string, CarriedPart>();

  constructor(private readonly onText: (text: string) => void) {}

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case 'tool-call':
        this.calls.push(callOf(part));
        return void this.parts.push({ type: 'tool-call', providerOptions: merged(undefined, part.providerMetadata) });
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.extend('text', part);
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.extend('reasoning', part);
    }
  }

  whole(): Omit<RawReply, 'cutOff'> {
    const { text, calls, parts } = this;
    const texts = parts.filter(({ type }) => type === 'text');
    if (texts.length === 1) delete texts[0]?.text;
    const isCarried = parts.some(({ type, providerOptions }) => type === 'reasoning' || providerOptions);
    return { text, calls, reasoning: isCarried ? parts : undefined };
  }

  private extend(
    type: 'text' | 'reasoning',
    piece: { type: string; id: string; delta?: string; providerMetadata?: SharedV3ProviderMetadata },
  ): void {
    const key = `${type} ${piece.id}`;
    let part = piece.type.endsWith('-start') ? undefined : this.open.get(key);
    if (!part) {
      this.open.set(key, (part = { type, text: '' }));
      this.parts.push(part);
    }
    part.text += piece.delta ?? '';
    part.providerOptions = merged(part.providerOptions, piece.providerMetadata);
    if (type !== 'text' || !piece.delta) return;
    this.text += piece.delta;
    this.onText(piece.delta);
  }
}

/** A later piece adds to what a part has, and a null in it takes nothing away. */
function merged(
  known: CarriedPart['providerOptions'],
  more: SharedV3ProviderMetadata = {},
): CarriedPart['providerOptions'] {
  for (const [provider, fields] of Object.entries(more)) {
    const stated = Object.entries(fields).filter(([, value]) => value != null);
    if (stated.length > 0) known = { ...known, [provider]: { ...known?.[provider], ...Object.fromEntries(stated) } };
  }
  return known;
}
