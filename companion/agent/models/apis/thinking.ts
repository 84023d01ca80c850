import type { Effort } from '../../../protocol/shapes';
import { nearestEffort } from '../catalogue';

const SMALLEST_BUDGET = 1024;
const BUDGETS = { minimal: SMALLEST_BUDGET, low: 4096, medium: 12_288, high: 24_576, xhigh: 24_576, max: 24_576 };

/** For models that take a number of tokens rather than a level. Half of the reply is left for the answer. */
export function thinkingBudget(effort: Exclude<Effort, 'none'>, replyTokens: number): number {
  return Math.max(SMALLEST_BUDGET, Math.min(BUDGETS[effort], Math.floor(replyTokens / 2)));
}

/** Such as 4.5, in any of the forms that Anthropic, Bedrock and Vertex name it. Undefined for other makers' models. */
export function claudeVersion(name: string): number | undefined {
  if (!name.includes('claude')) return undefined;
  const [, major = '5', minor = '0'] = /claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d))?(?!\d)/.exec(name) ?? [];
  return Number(`${major}.${minor}`);
}

export interface ClaudeThinking {
  type?: 'adaptive' | 'enabled' | 'disabled';
  budgetTokens?: number;
  effort?: Effort;
  /** Have the server leave out thinking whose conversation has changed since, rather than refuse the request. */
  dropsStaleBlocks?: boolean;
}

/** How to ask a Claude model for an effort. With none, the model's own default stands. */
export function claudeThinking(name: string, effort: Effort | undefined, replyTokens: number): ClaudeThinking {
  const version = claudeVersion(name) ?? 0;
  if (effort === 'none') return { type: 'disabled' };
  const level = nearestEffort(effort, ['low', 'medium', 'high', 'xhigh', 'max']);
  // From 5.1 a thinking block is bound to all that came before it, which changes whenever old turns are shortened.
  // Earlier models refuse the field.
  if (version >= 5.1) return { type: 'adaptive', effort: level, dropsStaleBlocks: true };
  if (!effort) return {};
  if (version >= 4.6) return { type: 'adaptive', effort: level };
  return { type: 'enabled', budgetTokens: thinkingBudget(effort, replyTokens) };
}
