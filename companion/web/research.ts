import { z } from 'zod';
import { SandporchError } from '../protocol/errors';
import { Policy } from '../egress/policy';
import { type PresetName, PRESETS } from '../egress/presets';
import type { EgressConfig } from '../egress/config';
import type { Outbound } from '../egress/types';
import type { HostGrant } from '../protocol/options';
import { download, jsonOf } from './download';

export type Facts = Record<string, string>;

interface Source {
  /** What a query must look like. It becomes part of a path, so this also keeps it from naming another one. */
  query: RegExp;
  example: string;
  path(query: string): string;
  /** Gives undefined for an answer that says "no such thing". */
  facts: z.ZodType<Record<string, string | undefined> | undefined>;
}

const Words = z.string().optional().catch(undefined);
const PLAIN_NAME = /^\w[\w.-]*$/;

/** The look-ups that `research` can make. Each goes to the first host of the preset of its name. */
const SOURCES = {
  npm: {
    query: /^(@\w[\w.-]*\/)?\w[\w.-]*$/,
    example: 'zod or @types/node',
    path: (name) => `/${name}/latest`,
    facts: z.object({
      name: Words,
      version: z.string(),
      description: Words,
      license: Words,
      homepage: Words,
      deprecated: Words,
    }),
  },
  pypi: {
    query: PLAIN_NAME,
    example: 'requests',
    path: (name) => `/pypi/${name}/json`,
    facts: z
      .object({
        info: z.object({
          name: Words,
          version: z.string(),
          summary: Words,
          requires_python: Words,
          project_url: Words,
        }),
      })
      .transform(({ info }) => info),
  },
  crates: {
    query: PLAIN_NAME,
    example: 'serde',
    path: (name) => `/api/v1/crates/${name}`,
    facts: z
      .object({
        crate: z.object({
          name: Words,
          max_stable_version: Words,
          max_version: z.string(),
          description: Words,
          repository: Words,
        }),
      })
      .transform(({ crate: { max_stable_version, max_version, ...rest } }) => ({
        ...rest,
        version: max_stable_version ?? max_version,
      })),
  },
  go: {
    query: /^\w[\w.-]*(\/\w[\w.~-]*)*$/,
    example: 'golang.org/x/text',
    // The module proxy spells a capital letter as "!" and the small one.
    path: (module) => `/${module.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`)}/@latest`,
    facts: z
      .object({ Version: z.string(), Time: Words })
      .transform(({ Version, Time }) => ({ version: Version, published: Time })),
  },
  rubygems: {
    query: PLAIN_NAME,
    example: 'rails',
    path: (name) => `/api/v1/gems/${name}.json`,
    facts: z.object({ name: Words, version: z.string(), info: Words, homepage_uri: Words }),
  },
  github: {
    query: /^\w[\w-]*\/\.?\w[\w.-]*$/,
    example: 'OWNER/REPOSITORY',
    path: (repository) => `/repos/${repository}/releases/latest`,
    facts: z
      .object({ tag_name: z.string(), published_at: Words, html_url: Words, body: Words })
      .transform(({ tag_name, published_at, html_url, body }) => ({
        version: tag_name,
        published: published_at,
        page: html_url,
        notes: body,
      })),
  },
  wikipedia: {
    query: /\S/,
    example: 'Merkle tree',
    path: (words) =>
      '/w/api.php?action=query&format=json&formatversion=2&generator=search&gsrlimit=1&prop=extracts%7Cinfo' +
      `&exintro=1&explaintext=1&inprop=url&${new URLSearchParams({ gsrsearch: words }).toString()}`,
    facts: z
      .object({
        query: z.object({ pages: z.array(z.object({ title: Words, extract: Words, fullurl: Words })) }).optional(),
      })
      .transform(({ query }) => query?.pages[0]),
  },
} satisfies Partial<Record<PresetName, Source>>;

export type SourceName = keyof typeof SOURCES;
export const SOURCE_NAMES = Object.keys(SOURCES) as [SourceName, ...SourceName[]];
const LONGEST_FACT = 3000;

/** Whether these rules allow any of the look-ups. */
export function mayResearch(options: EgressConfig['options'], grants: readonly HostGrant[]): boolean {
  const policy = new Policy(options, () => grants);
  return SOURCE_NAMES.some((name) => policy.judge({ host: PRESETS[name][0], port: 443 }).verdict === 'allow');
}

export async function research(
  outbound: Outbound,
  name: SourceName,
  query: string,
  signal: AbortSignal,
): Promise<{ url: string; facts: Facts }> {
  const source: Source = SOURCES[name];
  if (!source.query.test(query))
    throw new SandporchError('invalid-arguments', `For ${name}, the query is a name such as ${source.example}.`);
  const answer = await download(outbound, new URL(`https://${PRESETS[name][0]}${source.path(query)}`), {
    accept: 'application/json',
    signal,
  });
  if (![200, 404, 410].includes(answer.status)) {
    throw new SandporchError('network', `${answer.url.host} answered with HTTP ${answer.status}. Try again later.`);
  }
  const found = answer.status === 200 ? jsonOf(answer, source.facts) : undefined;
  if (!found)
    throw new SandporchError('not-found', `${name} has nothing for ${JSON.stringify(query)}. Check the spelling.`);
  const facts = Object.entries(found).flatMap(([key, value]) => (value ? [[key, value.slice(0, LONGEST_FACT)]] : []));
  return { url: answer.url.href, facts: Object.fromEntries(facts) as Facts };
}
