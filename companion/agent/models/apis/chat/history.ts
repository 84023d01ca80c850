import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { z } from 'zod';
import type { Message } from '../../types';
import { encodeMessage } from '../sdk-prompt';
import type { Quirks } from './quirks';
import type { Fields } from './reasoning';

type Reply = Extract<Message, { role: 'assistant' }>;

const AnyFields = z.record(z.string(), z.unknown());

/** The fields that go back on a reply and on each of its calls, as the server sent them. */
const Carried = z.union([
  z.object({ message: AnyFields, calls: z.array(AnyFields) }),
  // As release 0.1.0 logged it.
  z.object({ content: z.string().optional(), extras: z.array(z.unknown()) }).transform(({ content, extras }) => ({
    message: (content ? { reasoning_content: content } : {}) as Fields,
    calls: extras.map((extra): Fields => (extra ? { extra_content: extra } : {})),
  })),
]);
export type Carried = z.infer<typeof Carried>;

const BRIDGE: Message = { role: 'assistant', text: 'Noted.', calls: [] };
/** Google's documented stand-in, for a call that another model made. */
const UNSIGNED = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

/** Writes a conversation's messages. Each is written once, so that a step costs no more late in a session than early. */
export class ChatHistory {
  private written = new WeakMap<Message, Buffer>();
  private needsReasoningContent: boolean;
  /** The server's own ids of calls, where the log has others. */
  private readonly ids = new Map<string, unknown>();

  constructor(
    private readonly model: string,
    private readonly quirks: Quirks,
    /** The SDK's conversion to the API's form. */
    private readonly convert: (prompt: LanguageModelV3Message[]) => unknown[],
  ) {
    this.needsReasoningContent = quirks.needsReasoningContent;
  }

  /** Each message as JSON, with a comma before it. */
  write(messages: Message[]): Buffer[] {
    const isNew = (message: Message): message is Reply => message.role === 'assistant' && !this.written.has(message);
    // A server that sends this field wants it on every reply, also on those that came without it.
    if (
      !this.needsReasoningContent &&
      messages.some((one) => isNew(one) && this.carriedBy(one)?.message.reasoning_content)
    ) {
      this.needsReasoningContent = true;
      this.written = new WeakMap();
    }
    const parts: Buffer[] = [];
    messages.forEach((message, at) => {
      const isAfterResult = message.role === 'user' && messages[at - 1]?.role === 'tool';
      if (isAfterResult && this.quirks.needsReplyAfterResults) parts.push(this.bytesOf(BRIDGE));
      parts.push(this.bytesOf(message));
    });
    return parts;
  }

  private bytesOf(message: Message): Buffer {
    let bytes = this.written.get(message);
    if (!bytes) {
      bytes = Buffer.from(`,${JSON.stringify(this.convert([this.encode(message)])[0])}`);
      this.written.set(message, bytes);
    }
    return bytes;
  }

  private encode(message: Message): LanguageModelV3Message {
    if (message.role === 'tool')
      return encodeMessage({ ...message, id: String(this.ids.get(message.id) ?? message.id) }, '');
    if (message.role === 'user') return encodeMessage(message, '');
    const { text, calls } = message;
    const carried = this.carriedBy(message);
    const fields: Fields = { ...(this.needsReasoningContent && { reasoning_content: '' }), ...carried?.message };
    if (Array.isArray(fields.content) && text)
      fields.content = [...(fields.content as unknown[]), { type: 'text', text }];
    const parts = calls.map(({ id, verb, args }, index) => {
      const attached = carried?.calls[index] ?? (index === 0 && this.quirks.needsSignatures ? UNSIGNED : {});
      if ('id' in attached) this.ids.set(id, attached.id);
      return { type: 'tool-call' as const, toolCallId: id, toolName: verb, input: args, ...sentAsIs(attached) };
    });
    return { role: 'assistant', content: [{ type: 'text', text }, ...parts], ...sentAsIs(fields) };
  }

  private carriedBy({ reasoning }: Reply): Carried | undefined {
    return reasoning?.model === this.model ? Carried.safeParse(reasoning.data).data : undefined;
  }
}

/** The SDK adds these fields to a message or a call unchanged. */
function sentAsIs(fields: Fields): Pick<LanguageModelV3Message, 'providerOptions'> {
  return { providerOptions: { openaiCompatible: fields as never } };
}
