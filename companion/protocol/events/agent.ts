import { z } from 'zod';
import { FailureShape, ModelChoice, Seq, Usage } from '../shapes';
import { event } from './kind';

export const AgentStop = z.object({
  reason: z.enum(['finished', 'cancelled', 'limit', 'stalled', 'error']),
  /** For people: why it stopped, and what to do about it. */
  text: z.string().optional(),
  error: FailureShape.optional(),
});
export type AgentStop = z.infer<typeof AgentStop>;

export const agentEvents = [
  event('agent.started', { model: z.string() }),
  /** One whole reply of the model, which is one step. */
  event('agent.reply', {
    text: z.string(),
    calls: z.array(z.object({ id: z.string(), verb: z.string(), args: z.unknown() })),
    usage: Usage.optional(),
    /** The last event that the model had been shown. A later message is still unread. */
    seen: Seq.optional(),
    /** It was given before the run began, in deciding that a message is a task. The run starts with its calls. */
    isOpening: z.boolean().optional(),
    /** The calls were read from blocks that are still in `text`. */
    plain: z.boolean().optional(),
    /** What the provider wants back with the next request. It is not for showing. */
    reasoning: z.object({ model: z.string(), data: z.unknown() }).optional(),
  }),
  /** The answer to a `message` whose intent is `question`. `replyTo` is that message. */
  event('agent.answer', { text: z.string(), usage: Usage.optional(), replyTo: Seq.optional() }),
  /** Something that Sandporch told the model, such as a nudge. */
  event('agent.told', { text: z.string() }),
  /** The project's instructions for a part that the work has reached. */
  event('instructions.added', { paths: z.array(z.string()), text: z.string() }),
  /** The model's notes on the replies up to `upTo`, which have left its context. */
  event('agent.summarised', { text: z.string(), upTo: Seq, usage: Usage.optional() }),
  event('agent.retrying', { text: z.string(), attempt: z.int(), waitMs: z.number() }),
  /** The agent cannot go on for now. */
  event('agent.paused', { text: z.string() }),
  event('agent.continued', {}),
  event('agent.stopped', AgentStop.shape),
  event('model.changed', { role: z.enum(['task', 'chat']), model: ModelChoice }),
] as const;
