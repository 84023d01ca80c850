import { z } from 'zod';
import { isPortableId, newCallId } from '../../../replies/call-ids';
import { isFields } from '../../../text';
import type { ServerEvent, StreamFormat } from '../../transport/events';
import { CallAssembler } from './calls';
import { addBlocks, addReasoning, type Fields } from './reasoning';
import type { Carried } from './history';

const Count = z.number().nonnegative().optional().catch(undefined);
const Usage = z.object({
  prompt_tokens: z.number().positive(),
  completion_tokens: Count,
  prompt_tokens_details: z.object({ cached_tokens: Count }).optional().catch(undefined),
  cost: Count,
});

/**
 * Puts together the stream of a server that may only resemble OpenAI's, and shows its text as it comes. The SDK's own
 * reader drops the fragments of calls that it cannot place, loses most reasoning, and adds 3 ms to a step.
 */
export class ChatStream implements StreamFormat {
  readonly hasTrailer = true;
  readonly trustsDone = true;
  /** Set once the reply is whole, if the server wants anything back. */
  carried?: Carried;
  private readonly calls: CallAssembler;
  private readonly fields: Fields = {};
  private readonly thoughts: unknown[] = [];
  private text = '';
  private finishReason?: string;
  private usage?: z.infer<typeof Usage>;
  private hasStreamed = false;

  constructor(
    toolNames: string[],
    private readonly onText: (text: string) => void,
  ) {
    this.calls = new CallAssembler(toolNames);
  }

  recognizes({ choices }: ServerEvent): boolean {
    return Array.isArray(choices);
  }

  completes(event: ServerEvent): boolean {
    const { finish_reason, delta, message } = choiceOf(event);
    return Boolean(finish_reason || (message && !delta));
  }

  repair(event: ServerEvent): undefined {
    const { finish_reason, delta, message } = choiceOf(event);
    if (finish_reason) this.finishReason = String(finish_reason);
    if (event.usage) this.usage = Usage.safeParse(event.usage).data ?? this.usage;
    // `message` is a reply that was not streamed, or else a repeat of what was.
    const isEmpty = !isFields(delta) || Object.keys(delta).length === 0;
    const part = isEmpty && !this.hasStreamed ? message : delta;
    this.hasStreamed ||= !isEmpty;
    if (!isFields(part)) return;
    addReasoning(this.fields, part, { areWhole: false });
    for (const fragment of [part.tool_calls ?? part.function_call].flat().filter(isFields)) this.calls.add(fragment);
    const content = this.textOf(part.content) || this.textOf(part.refusal);
    this.text += content;
    if (content) this.onText(content);
  }

  /** The reply as the API gives it when it does not stream. */
  whole(): unknown {
    const calls = this.calls.whole();
    const attached = calls.map(({ id, fields }) => (id && !isPortableId(id) ? { ...fields, id } : fields));
    const message = this.thoughts.length > 0 ? { ...this.fields, content: this.thoughts } : this.fields;
    const isCarried = [message, ...attached].some((fields) => Object.keys(fields).length > 0);
    this.carried = isCarried ? { message, calls: attached } : undefined;
    const isOwn = (id: string, index: number): boolean => calls.findIndex((call) => call.id === id) === index;
    const tool_calls = calls.map(({ id, name, args }, index) => ({
      id: id && isOwn(id, index) ? id : newCallId(),
      function: { name: name || 'unnamed', arguments: args },
    }));
    const choice = { message: { content: this.text, tool_calls }, finish_reason: this.finishReason ?? 'stop' };
    return { choices: [choice], usage: this.usage };
  }

  /** Mistral's content is a list, in which its thinking comes too. */
  private textOf(content: unknown): string {
    if (!Array.isArray(content)) return typeof content === 'string' ? content : '';
    const parts = content.filter(isFields);
    addBlocks(
      this.thoughts,
      parts.filter(({ type }) => type === 'thinking'),
    );
    return parts.map(({ type, text }) => (type !== 'thinking' && typeof text === 'string' ? text : '')).join('');
  }
}

function choiceOf({ choices }: ServerEvent): Fields {
  return Array.isArray(choices) && isFields(choices[0]) ? choices[0] : {};
}
