import type { JSONObject } from '@ai-sdk/provider';
import { SandporchError } from '../../../protocol/errors';
import { replyTokens } from '../../memory/budget';
import { encodePrompt } from '../apis/sdk-prompt';
import { streamReply } from '../apis/sdk-reply';
import { claudeThinking, claudeVersion } from '../apis/thinking';
import { HOSTED_CONTEXT_TOKENS, nearestEffort, traitsOf } from '../catalogue';
import { checkBaseUrl, checkLabel, keyIn, notSet, settingIn } from '../credentials';
import { rootOf } from '../transport/http';
import { NO_KEY, streamingFetch } from '../transport/sdk-fetch';
import type { Access, Endpoint, Provider, Traits } from '../types';
import { AWS_LOG_IN, hasAwsKeys, openAwsProfile } from './aws-profile';

const TOKEN = 'AWS_BEARER_TOKEN_BEDROCK';
const CACHE_MARK = { bedrock: { cachePoint: { type: 'default' } } };

function addressOf({ choice, env }: Access): string | undefined {
  const address = choice.baseUrl || settingIn(env, 'AWS_ENDPOINT_URL_BEDROCK_RUNTIME');
  return address && checkBaseUrl(address);
}

function regionOf(access: Access, ofProfile: string | undefined): string {
  const address = addressOf(access);
  const inAddress = /bedrock[\w-]*[.:]([a-z]{2,4}(-[a-z]+)+-\d+)[.:]/.exec(`${address} ${access.name}`)?.[1];
  const region = inAddress ?? settingIn(access.env, 'AWS_REGION', 'AWS_DEFAULT_REGION') ?? ofProfile;
  if (region) return checkLabel(region, 'AWS_REGION');
  // A gateway has no region, but a signature must name one.
  if (address) return 'us-east-1';
  throw notSet('AWS_REGION', "give Bedrock's address in your region as the base URL");
}

/** Each maker has its own fields for reasoning, which Converse passes on. */
function reasoningOptions(name: string, traits: Traits): JSONObject {
  if (claudeVersion(name) !== undefined) {
    const { type, budgetTokens, effort, dropsStaleBlocks } = claudeThinking(name, traits.effort, replyTokens(traits));
    const block_binding = dropsStaleBlocks ? { prefix_mismatch_behavior: 'drop_block' } : undefined;
    const additionalModelRequestFields = {
      thinking: type && { type, budget_tokens: budgetTokens, block_binding },
      output_config: effort && { effort },
      anthropic_beta: dropsStaleBlocks ? ['thinking-binding-controls-2026-08-01'] : undefined,
    };
    return type ? { additionalModelRequestFields } : {};
  }
  return traits.effort ? { reasoningConfig: { type: 'enabled', maxReasoningEffort: traits.effort } } : {};
}

/** Bedrock's Converse API. */
export const bedrock: Provider = {
  check(access) {
    addressOf(access);
    if (keyIn(access.env, TOKEN) || hasAwsKeys(access.env)) return;
    throw new SandporchError('setup', `Bedrock needs AWS credentials, and none were found. ${AWS_LOG_IN}`);
  },
  async open(access, _editors, signal) {
    const { name, choice, env } = access;
    const [{ createAmazonBedrock }, profile] = await Promise.all([
      import('@ai-sdk/amazon-bedrock'),
      openAwsProfile(env, signal),
    ]);
    const key = keyIn(env, TOKEN);
    const region = regionOf(access, profile.region);
    const missing = `Check that ${name} is enabled in ${region}. Most models are named by a profile, such as us.MAKER.MODEL.`;
    const endpoint: Endpoint = {
      baseUrl:
        addressOf(access) ?? `https://bedrock-runtime.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`,
      // The SDK signs each request.
      ...{ env, key, headers: {} },
      advice: { key: `${AWS_LOG_IN} They must allow bedrock:InvokeModelWithResponseStream.`, missing },
    };
    const traits = await traitsOf(access, endpoint, ['bedrock', 'anthropic'], HOSTED_CONTEXT_TOKENS);
    const version = claudeVersion(name);
    if (version === undefined) {
      const takesEffort = /openai\.|nova-2/.test(name) && traits.effort !== 'none';
      traits.effort = takesEffort ? nearestEffort(traits.effort, ['low', 'medium', 'high']) : undefined;
    }
    const model = createAmazonBedrock({
      ...{ region, baseURL: rootOf(endpoint), apiKey: key ?? NO_KEY, credentialProvider: profile.keys },
      fetch: streamingFetch(endpoint, {}),
    })(name);
    const cacheMark = (version ?? 0) >= 3.7 ? CACHE_MARK : undefined;
    const options = {
      maxOutputTokens: (traits.outputTokens ?? (version && traits.effort)) ? replyTokens(traits) : undefined,
      providerOptions: { bedrock: reasoningOptions(name, traits) },
      includeRawChunks: true,
    };
    return {
      traits: { ...traits, thinkingTokens: claudeThinking(name, traits.effort, replyTokens(traits)).budgetTokens },
      billedAt: endpoint.baseUrl,
      async reply(prompt, onText, abortSignal) {
        // Asked here first, since the SDK would reword a failure to get them.
        if (!key) await profile.keys();
        const maxOutputTokens = prompt.maxOutputTokens ?? options.maxOutputTokens;
        return streamReply(
          endpoint,
          model,
          { ...encodePrompt(prompt, choice.id, cacheMark), ...options, maxOutputTokens, abortSignal },
          onText,
        );
      },
    };
  },
};
