import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import type { Options } from '../protocol/options';
import type { Environment } from '../protocol/shapes';
import type { Header } from '../egress/dialer';
import type { Outbound } from '../egress/types';
import { basicAuthorization } from '../egress/upstream';
import { type Download, download, jsonOf } from './download';

export interface SearchResult {
  title: string;
  url: string;
  snippet: string;
}

type SearchSettings = NonNullable<Options['search']>;

interface Provider {
  defaultUrl?: string;
  path: string;
  parameters: Record<string, string>;
  headers(env: Environment): Header[];
  /** What to do about a 401, 403 or 422. */
  whenRefused: string;
  results(answer: Download): SearchResult[];
}

const Words = z.string().catch('');
const Hit = z.object({ title: Words, url: Words, content: Words, description: Words });

const PROVIDERS: Record<SearchSettings['provider'], Provider> = {
  searxng: {
    path: '/search',
    parameters: { format: 'json' },
    headers: () => [],
    whenRefused: 'The user must add json to search.formats in its settings.yml.',
    results: (answer) =>
      jsonOf(answer, z.object({ results: z.array(Hit) })).results.map(({ title, url, content }) => ({
        title,
        url,
        snippet: content,
      })),
  },
  brave: {
    defaultUrl: 'https://api.search.brave.com',
    path: '/res/v1/web/search',
    parameters: { text_decorations: 'false' },
    headers(env) {
      const key = (env.BRAVE_API_KEY || env.BRAVE_SEARCH_API_KEY)?.trim();
      if (!key)
        throw new SandporchError(
          'setup',
          'Brave Search needs a key. The user must set BRAVE_API_KEY before starting a session.',
        );
      return [['X-Subscription-Token', key]];
    },
    whenRefused: 'The user must check BRAVE_API_KEY.',
    results: (answer) =>
      (jsonOf(answer, z.object({ web: z.object({ results: z.array(Hit) }).optional() })).web?.results ?? []).map(
        ({ title, url, description }) => ({ title, url, snippet: description }),
      ),
  },
};

/** Throws `usage` if the settings give no web address. */
export function searchEndpoint({ provider, url }: SearchSettings): URL {
  const { defaultUrl, path } = PROVIDERS[provider];
  const base = url ?? defaultUrl ?? '';
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base)) {
    throw new SandporchError('usage', `The search provider ${provider} needs a "url", such as http://localhost:8888.`);
  }
  const endpoint = new URL(base);
  const folder = endpoint.pathname.replace(/\/$/, '');
  endpoint.pathname = folder.endsWith(path) ? folder : folder + path;
  return endpoint;
}

export async function search(
  outbound: Outbound,
  settings: SearchSettings,
  env: Environment,
  query: string,
  signal: AbortSignal,
): Promise<SearchResult[]> {
  const provider = PROVIDERS[settings.provider];
  const url = searchEndpoint(settings);
  const authorization = basicAuthorization(url);
  const login: Header[] = authorization ? [['Authorization', authorization]] : [];
  // An error may quote the address to the agent.
  url.username = url.password = '';
  for (const [name, value] of Object.entries({ ...provider.parameters, q: query })) url.searchParams.set(name, value);
  const answer = await download(outbound, url, {
    accept: 'application/json',
    signal,
    ownServer: { headers: [...provider.headers(env), ...login] },
  });
  if (answer.status !== 200) {
    const advice = [401, 403, 422].includes(answer.status) ? provider.whenRefused : 'Try again later.';
    throw new SandporchError('network', `The search server answered with HTTP ${answer.status}. ${advice}`);
  }
  return provider
    .results(answer)
    .filter(({ url }) => /^https?:\/\/\S{1,2000}$/i.test(url))
    .map(({ title, url, snippet }) => ({ title: oneLine(title, 200), url, snippet: oneLine(snippet, 400) }));
}

function oneLine(text: string, most: number): string {
  return text.replace(/\s+/g, ' ').trim().slice(0, most);
}
