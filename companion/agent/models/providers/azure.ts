import { embedAt, openChat } from '../apis/chat';
import { openResponses } from '../apis/responses';
import { HOSTED_CONTEXT_TOKENS, traitsOf } from '../catalogue';
import { bearer, checkBaseUrl, checkLabel, keyIn, notSet, settingIn } from '../credentials';
import type { Access, Endpoint, Provider } from '../types';

function baseUrlOf({ choice, env }: Access): string {
  const resource = settingIn(env, 'AZURE_RESOURCE_NAME');
  const address =
    choice.baseUrl ||
    settingIn(env, 'AZURE_OPENAI_ENDPOINT') ||
    (resource && `https://${checkLabel(resource, 'AZURE_RESOURCE_NAME')}.openai.azure.com`);
  if (!address) throw notSet('AZURE_OPENAI_ENDPOINT', "give your resource's address as the base URL");
  // The portal shows the resource's address, or a whole address of the older API with a deployment and a version in it.
  const { origin, pathname } = new URL(checkBaseUrl(address));
  return /^\/(openai(\/.*)?)?$/.test(pathname) ? `${origin}/openai/v1` : address;
}

function endpointOf(access: Access): Endpoint {
  const { name, env } = access;
  const key = keyIn(env, 'AZURE_OPENAI_API_KEY', 'AZURE_API_KEY');
  const token = keyIn(env, 'AZURE_OPENAI_AD_TOKEN');
  if (!key && !token) throw notSet('AZURE_OPENAI_API_KEY', 'put a token of Entra ID in AZURE_OPENAI_AD_TOKEN');
  return {
    ...{ baseUrl: baseUrlOf(access), env, key: key ?? token },
    headers: key ? { 'api-key': key } : bearer(token),
    advice: {
      key: "Set AZURE_OPENAI_API_KEY to one of this resource's keys, or renew AZURE_OPENAI_AD_TOKEN.",
      missing: `Check that the resource has a deployment named ${name}.`,
      refused: access.choice.api ? undefined : 'If the deployment has no Responses API, pass --api chat.',
    },
  };
}

/** Azure OpenAI's v1 API. A model's name is that of its deployment. */
export const azure: Provider = {
  hasApiChoice: true,
  check: (access) => void endpointOf(access),
  async open(access) {
    const endpoint = endpointOf(access);
    const traits = await traitsOf(access, endpoint, ['openai'], HOSTED_CONTEXT_TOKENS);
    return (access.choice.api === 'chat' ? openChat : openResponses)(access, endpoint, traits);
  },
  embed: (access, texts, signal) => embedAt(endpointOf(access), access.name, texts, signal),
};
