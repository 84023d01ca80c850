import type { SessionEvent } from './events';
import type { AgentStop } from './events/agent';
import type { Question, Usage } from './shapes';

export interface AgentState {
  agent: 'off' | 'working' | 'paused';
  agentStop?: AgentStop;
  /** Who has taken over from the agent. */
  heldBy?: string;
  /** During a takeover, the agent's command that is still running, and gets what is typed in the terminal. */
  agentCommand?: string;
  questions: Question[];
  steps: number;
  usage: Usage;
}

export function agentChangeFrom(state: AgentState, event: SessionEvent): Partial<AgentState> | undefined {
  switch (event.kind) {
    case 'question.asked':
      return { questions: [...state.questions, event.question] };
    case 'question.answered':
      return { questions: state.questions.filter(({ id }) => id !== event.id) };
    case 'control.taken':
      return { heldBy: event.by, agentCommand: event.command };
    case 'control.freed':
      return { agentCommand: undefined };
    case 'control.returned':
      return { heldBy: undefined, agentCommand: undefined };
    case 'agent.started':
      return { agent: 'working', agentStop: undefined };
    case 'agent.reply':
      return { agent: 'working', steps: state.steps + 1, usage: addUsage(state.usage, event.usage) };
    case 'review.reply':
    case 'agent.answer':
    case 'agent.summarised':
    case 'chat':
      return { usage: addUsage(state.usage, event.usage) };
    case 'agent.paused':
      return state.agent === 'off' ? undefined : { agent: 'paused' };
    case 'agent.continued':
    case 'agent.retrying':
      return state.agent === 'off' ? undefined : { agent: 'working' };
    case 'agent.stopped':
      return { agent: 'off', agentStop: event };
    case 'child.spent':
      return { usage: { ...state.usage, costUsd: (state.usage.costUsd ?? 0) + event.costUsd } };
    case 'session.ended':
      return { agent: 'off', agentCommand: undefined, questions: [] };
    case 'session.imported':
      return { heldBy: undefined, agentStop: undefined };
    default:
      return undefined;
  }
}

function addUsage(total: Usage, more: Usage | undefined): Usage {
  if (!more) return total;
  return {
    inputTokens: total.inputTokens + more.inputTokens,
    outputTokens: total.outputTokens + more.outputTokens,
    cachedTokens: total.cachedTokens + more.cachedTokens,
    costUsd: more.costUsd === undefined ? total.costUsd : (total.costUsd ?? 0) + more.costUsd,
  };
}
