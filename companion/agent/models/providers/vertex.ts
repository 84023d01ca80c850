import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JWTInput } from 'google-auth-library';
import { messageOf, SandporchError } from '../../../protocol/errors';
import type { Environment } from '../../../protocol/shapes';
import { isFields, parseJson } from '../../text';
import { openGemini } from '../apis/gemini';
import { openMessages } from '../apis/messages';
import { bearer, checkBaseUrl, checkLabel, homeIn, keyIn, notSet, settingIn } from '../credentials';
import { ModelError } from '../errors';
import { dispatcherFor } from '../transport/http';
import type { Adapter } from '../transport/sdk-fetch';
import type { Access, Endpoint, Provider } from '../types';

const LOG_IN = 'Run `gcloud auth application-default login`, or name a key file in GOOGLE_APPLICATION_CREDENTIALS.';
const TOKEN_MS = 30_000;
const TOKEN_URL = /^https:\/\/(oauth2|www)\.googleapis\.com\/(oauth2\/v4\/)?token$/;

type Credentials = JWTInput & { token_uri?: string };

const isClaude = (name: string): boolean => name.startsWith('claude');

function endpointOf({ name, choice, env }: Access): Endpoint {
  const token = keyIn(env, 'GOOGLE_OAUTH_ACCESS_TOKEN', 'CLOUDSDK_AUTH_ACCESS_TOKEN');
  // Vertex takes a key for Google's own models only.
  const key = token || isClaude(name) ? undefined : keyIn(env, 'GOOGLE_VERTEX_API_KEY');
  const credentials = (token ?? key) ? undefined : readCredentials(env);
  const publisher = `publishers/${isClaude(name) ? 'anthropic' : 'google'}`;
  const location = checkLabel(
    settingIn(env, 'GOOGLE_CLOUD_LOCATION', 'GOOGLE_VERTEX_LOCATION') ?? 'global',
    'GOOGLE_CLOUD_LOCATION',
  );
  const address = checkBaseUrl(choice.baseUrl || `https://${hostIn(key ? 'global' : location)}`).replace(/\/+$/, '');
  const root = new URL(address).pathname === '/' ? `${address}/v1` : address;
  const scope = (): string =>
    key || root.includes('/projects/') ? '' : `/projects/${projectOf(env, credentials)}/locations/${location}`;
  return {
    baseUrl: root.includes('/publishers/') ? root.replace(/\/models$/, '') : `${root}${scope()}/${publisher}`,
    ...{ env, key: token ?? key },
    headers: credentials ? renewingHeaders(credentials, env) : key ? { 'x-goog-api-key': key } : bearer(token),
    advice: {
      key: `${LOG_IN} The account needs the role Vertex AI User.`,
      missing: `Check that ${name} is enabled for the project and served in ${location}. GOOGLE_CLOUD_LOCATION names another.`,
    },
  };
}

function hostIn(location: string): string {
  if (location === 'global') return 'aiplatform.googleapis.com';
  return location.includes('-') ? `${location}-aiplatform.googleapis.com` : `aiplatform.${location}.rep.googleapis.com`;
}

function projectOf(env: Environment, credentials?: Credentials): string {
  const named = settingIn(env, 'GOOGLE_CLOUD_PROJECT', 'GOOGLE_VERTEX_PROJECT', 'GCLOUD_PROJECT');
  const project = named ?? credentials?.project_id ?? credentials?.quota_project_id;
  if (project) return encodeURIComponent(project);
  throw notSet('GOOGLE_CLOUD_PROJECT');
}

/** Application Default Credentials. The library would look for them in the companion's environment, not the caller's. */
function readCredentials(env: Environment): Credentials {
  const named = settingIn(env, 'GOOGLE_APPLICATION_CREDENTIALS');
  const folder = settingIn(env, 'CLOUDSDK_CONFIG') ?? join(homeIn(env), '.config', 'gcloud');
  const path = named ?? join(folder, 'application_default_credentials.json');
  const credentials = existsSync(path) && parseJson(new TextDecoder().decode(readFileSync(path)));
  if (isFields(credentials)) return credentials;
  const problem = credentials === false ? 'does not exist' : 'is not JSON';
  throw new SandporchError('setup', `Vertex needs Google Cloud credentials, and ${path} ${problem}. ${LOG_IN}`);
}

/** The library renews its token when that runs out. */
function renewingHeaders(credentials: Credentials, env: Environment): () => Promise<Record<string, string>> {
  let auth: { getRequestHeaders(): Promise<Headers> } | undefined;
  return async () => {
    const [{ GoogleAuth }, undici] = await Promise.all([import('google-auth-library'), import('undici')]);
    const fetchImplementation: typeof fetch = async (asked, { method, headers, body } = {}) => {
      // Google's other libraries go where the file says, which may be a private address.
      const url = (TOKEN_URL.test(String(asked)) && credentials.token_uri) || String(asked);
      const dispatcher = await dispatcherFor(new URL(url), env);
      const sent = { method, headers: [...new Headers(headers)], body: body == null ? undefined : String(body) };
      const signal = AbortSignal.timeout(TOKEN_MS);
      return (await undici.fetch(url, { ...sent, dispatcher, signal })) as unknown as Response;
    };
    try {
      auth ??= new GoogleAuth({
        credentials,
        scopes: 'https://www.googleapis.com/auth/cloud-platform',
        // Without one, the library would ask `gcloud` and the metadata server for it.
        projectId: 'unused',
        clientOptions: { transporterOptions: { fetchImplementation } },
      });
      return Object.fromEntries(await auth.getRequestHeaders());
    } catch (error) {
      throw new ModelError('doubtful', `Google gave no token for Vertex (${messageOf(error)}). ${LOG_IN}`);
    }
  };
}

/** Vertex has the Messages API with the model in the address and the version in the body. */
function toRawPredict(name: string): Adapter['rewrite'] {
  return ({ url, body, headers: { 'anthropic-version': _version, ...headers } = {}, signal }) => {
    const { model: _model, ...request } = JSON.parse(body) as Record<string, unknown>;
    return {
      url: url.replace(/\/messages$/, () => `/models/${name}:streamRawPredict`),
      body: JSON.stringify({ ...request, anthropic_version: 'vertex-2023-10-16' }),
      ...{ headers, signal },
    };
  };
}

/** Gemini and Claude on Google Cloud. */
export const vertex: Provider = {
  check: (access) => void endpointOf(access),
  open: (access) =>
    isClaude(access.name)
      ? openMessages(access, endpointOf(access), toRawPredict(access.name))
      : openGemini(access, endpointOf(access), 'vertex'),
};
