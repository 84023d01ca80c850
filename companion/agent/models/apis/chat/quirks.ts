import type { JSONObject } from '@ai-sdk/provider';
import type { Effort } from '../../../../protocol/shapes';
import { claudeVersion } from '../thinking';

/** Where a server or a model is known to differ from OpenAI's Chat Completions. */
export interface Quirks {
  refusesStreamOptions: boolean;
  /** Its template takes no user's message straight after a call's result. */
  needsReplyAfterResults: boolean;
  needsReasoningContent: boolean;
  needsSignatures: boolean;
  outputLimitField: 'max_tokens' | 'max_completion_tokens';
  /** Added to each request. */
  fields: JSONObject;
}

export function quirksOf(host: string, name: string, effort: Effort | undefined, isOpenRouter: boolean): Quirks {
  const isAt = (...domains: string[]): boolean => domains.some((domain) => `.${host}`.endsWith(`.${domain}`));
  const routed = {
    reasoning: effort && { effort },
    // Other makers cache a repeated start without being asked.
    cache_control: claudeVersion(name) === undefined ? undefined : { type: 'ephemeral' },
  };
  return {
    refusesStreamOptions: isAt('mistral.ai', 'databricks.com', 'azuredatabricks.net'),
    needsReplyAfterResults: isAt('mistral.ai') || /(mi[sx]|minis|magis|devs|codes|pix)tral/i.test(name),
    needsReasoningContent: isAt('deepseek.com', 'moonshot.ai', 'moonshot.cn'),
    needsSignatures: isAt('googleapis.com') && name.includes('gemini'),
    outputLimitField:
      isAt('openai.com', 'azure.com') || /^(o\d|gpt-[5-9])/.test(name) ? 'max_completion_tokens' : 'max_tokens',
    fields: isOpenRouter || isAt('openrouter.ai') ? routed : { reasoning_effort: effort },
  };
}
