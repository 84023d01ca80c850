import { delegatedSince } from '../protocol/budget';
import type { AgentStop } from '../protocol/events/agent';
import { LIMITS } from '../protocol/limits';
import type { SessionState } from '../protocol/state';
import type { AgentContext } from './types';

/** The user's limits. They count from the agent's latest start, so a follow-up gets the full limit again. */
export class RunLimits {
  private readonly startedAt: number;
  private readonly startSeq: number;
  private steps = 0;
  private tokens = 0;

  constructor(private readonly context: AgentContext) {
    const events = context.events();
    const start = events.findLast(({ kind }) => kind === 'agent.started');
    this.startedAt = start ? Date.parse(start.time) : Date.now();
    this.startSeq = start?.seq ?? events.length;
    for (const event of events.slice(this.startSeq)) if (event.kind === 'agent.reply') this.count(event.usage);
  }

  count(usage: SessionState['usage'] | undefined): void {
    this.steps++;
    this.tokens += usage ? usage.inputTokens + usage.outputTokens : 0;
  }

  /** Undefined without a limit of time. */
  get millisecondsLeft(): number | undefined {
    const { maxSeconds } = this.context.state().options;
    return maxSeconds && this.startedAt + maxSeconds * 1000 - Date.now();
  }

  reached(): AgentStop | undefined {
    const { maxSteps = LIMITS.defaultSteps, maxTokens = Infinity } = this.context.state().options;
    const delegated = delegatedSince(this.context.state(), this.startSeq);
    if (this.steps + delegated.steps >= maxSteps) return stopAt(`${maxSteps} ${maxSteps === 1 ? 'step' : 'steps'}`);
    return this.tokens + this.summaryTokens(maxTokens) + delegated.tokens >= maxTokens
      ? stopAt(`${maxTokens} tokens`)
      : undefined;
  }

  private summaryTokens(maxTokens: number): number {
    if (maxTokens === Infinity) return 0;
    const summaries = this.context
      .events()
      .slice(this.startSeq)
      .filter((event) => event.kind === 'agent.summarised');
    return summaries.reduce((sum, { usage }) => sum + (usage ? usage.inputTokens + usage.outputTokens : 0), 0);
  }

  outOfTime(): AgentStop {
    return stopAt(`${this.context.state().options.maxSeconds} seconds`);
  }
}

function stopAt(limit: string): AgentStop {
  return {
    reason: 'limit',
    text: `The agent reached its limit of ${limit} before it finished. Tell it to go on, or raise the limit.`,
  };
}
