import { LIMITS } from '../protocol/limits';
import type { ModelChoice, Usage } from '../protocol/shapes';
import { CostMeter } from './cost';
import { Budget } from './memory/budget';
import type { Style } from './memory/turn';
import { providerOf } from './models';
import { replyTooLong, ModelError } from './models/errors';
import type { Model, Prompt, RawReply, Traits } from './models/types';
import type { AgentContext, EditorWindows } from './types';

const MOST_SHRINKS = 6;

export interface SizedPrompt extends Prompt {
  bytes: number;
  /** Leaves the reasoning so far out of later prompts. */
  dropReasoning?(): void;
}

export type Answer = RawReply & { usage: Usage };

/** Calls one model for a session, and sends less when the model cannot take a prompt. */
export class Caller {
  private constructor(
    private readonly context: AgentContext,
    readonly choice: ModelChoice,
    private readonly model: Model,
    readonly budget: Budget,
    readonly style: Style,
    private readonly meter: CostMeter,
  ) {}

  static async open(
    context: AgentContext,
    choice: ModelChoice,
    editors: EditorWindows,
    signal: AbortSignal,
  ): Promise<Caller> {
    const { provider, access } = providerOf(choice, context.env());
    const model = await provider.open(access, editors, signal);
    const meter = await CostMeter.open(context, choice, model);
    const { tools, images } = model.traits;
    return new Caller(context, choice, model, new Budget(model.traits), { tools, images }, meter);
  }

  get effort(): Traits['effort'] {
    return this.model.traits.effort;
  }

  /** `build` is called again whenever the budget or the style has had to change. */
  async reply(build: () => SizedPrompt, onText: (text: string) => void, signal: AbortSignal): Promise<Answer> {
    let refusedBytes = Infinity;
    let refusal: string | undefined;
    for (let shrinks = 0; ;) {
      const prompt = build();
      const isOver = this.budget.isKnown && this.budget.tokensIn(prompt.bytes) > this.budget.contextTokens;
      if (isOver || prompt.bytes >= refusedBytes || shrinks > MOST_SHRINKS) throw this.tooSmall(refusal);
      try {
        const send = async (maxOutputTokens?: number): Promise<RawReply> => {
          const reply = await this.model.reply({ ...prompt, maxOutputTokens }, bounded(onText), signal);
          if (reply.usage) this.budget.counted(prompt.bytes, reply.usage.inputTokens);
          return reply;
        };
        return await this.meter.request(this.budget.tokensIn(prompt.bytes), send, signal);
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        if (error.kind === 'too-long') {
          refusal = error.message;
          this.budget.refused((refusedBytes = prompt.bytes), error.hints.contextTokens);
          shrinks++;
          this.context.emit({
            kind: 'agent.retrying',
            text: `${error.message} Sending less.`,
            attempt: shrinks,
            waitMs: 0,
          });
        } else if (!this.disableRefusedFeature(error, prompt)) throw error;
      }
    }
  }

  /** Turns off what the server has refused, if this prompt had any of it. */
  private disableRefusedFeature(
    { kind, message }: ModelError,
    { tools, messages, dropReasoning }: SizedPrompt,
  ): boolean {
    const warn = (text: string): unknown =>
      this.context.emit({ kind: 'notice', level: 'warning', text: `${message} ${text}` });
    if (kind === 'no-tools' && tools.length > 0) this.style.tools = false;
    else if (kind === 'no-images' && messages.some((one) => 'images' in one)) {
      this.style.images = false;
      warn('The agent goes on without images.');
    } else if (
      kind === 'stale-reasoning' &&
      dropReasoning &&
      messages.some((one) => 'reasoning' in one && one.reasoning)
    ) {
      // It may have been signed for another account or server, as after an import.
      dropReasoning();
      warn('The agent goes on without its earlier reasoning.');
    } else if (['no-tools', 'no-images', 'stale-reasoning'].includes(kind)) {
      throw new ModelError('fatal', `${message} Choose another model.`);
    } else return false;
    return true;
  }

  private tooSmall(refusal: string | undefined): ModelError {
    const size = refusal ? '' : ` (${this.budget.contextTokens} tokens)`;
    return new ModelError(
      'fatal',
      `The instructions, task and messages do not fit in the context of ${this.choice.id}${size}, ` +
        `and Sandporch does not cut them. ${refusal ? `${refusal} ` : ''}` +
        'Shorten the task, raise the context size, or choose a model with a larger one.',
    );
  }
}

function bounded(onText: (text: string) => void): (text: string) => void {
  let characters = 0;
  return (text) => {
    if ((characters += text.length) > LIMITS.replyChars) throw replyTooLong();
    onText(text);
  };
}
