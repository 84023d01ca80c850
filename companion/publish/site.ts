import { SandporchError } from '../protocol/errors';
import { FORGE_KINDS, type ForgeKind, FORGES } from '../protocol/forges';
import type { PublishTarget } from '../protocol/options';
import { type Address, canonicalHost } from './address';
import { encodePath } from './api';
import { FORGE_TYPES, kindOfHost } from './forges';
import type { RepositoryName, Site } from './forges/types';
import type { UserTools } from './git';
import type { Http } from './http';

const PROBE_SECONDS = 10;

/** The forge that the user named, or that is behind the remote. Finding out sends no credential. */
export async function findSite(
  target: PublishTarget,
  address: Address | undefined,
  tools: UserTools,
  http: Http,
): Promise<Site> {
  const urls = target.forgeUrl ? [siteUrlFrom(target.forgeUrl)] : await possibleSiteUrls(address, target, tools);
  const [shortest, longest] = [urls[0]!, urls.at(-1)!];
  const known = kindOfHost(new URL(shortest).host);
  const named = target.forge ?? known;
  if (named && (known || urls.length === 1)) return { kind: named, url: shortest };
  for (const kind of named ? [named] : FORGE_KINDS) {
    for (const url of FORGE_TYPES[kind].hasNestedOwners ? urls : [longest])
      if (await isOfKind(kind, url, http)) return { kind, url };
  }
  if (named) return { kind: named, url: FORGE_TYPES[named].hasNestedOwners ? shortest : longest };
  const labels = FORGE_KINDS.map((kind) => FORGES[kind].label).join(', ');
  throw new SandporchError(
    'setup',
    `${longest} does not look like ${labels}. If it is one, pass --forge. Otherwise only a push is possible.`,
  );
}

/** The repository that an address names on this site. */
export function repositoryNameOn(site: Site, { hosted, transport, shown }: Address): RepositoryName {
  if (!hosted) throw new SandporchError('usage', `${shown} names no OWNER/REPOSITORY. Pass another --remote.`);
  const siteDepth = transport === 'http' ? new URL(site.url).pathname.split('/').filter(Boolean).length : 0;
  const owner = hosted.path.slice(FORGE_TYPES[site.kind].hasNestedOwners ? siteDepth : -2, -1);
  return { owner: owner.join('/'), name: hosted.path.at(-1)! };
}

export function webUrlOf(site: Site, { owner, name }: RepositoryName): string {
  return `${site.url}/${encodePath(...owner.split('/'), name)}`;
}

/** People also give the API's address, or leave out the scheme. */
function siteUrlFrom(written: string): string {
  const text = written.includes('://') ? written.trim() : `https://${written.trim()}`;
  if (!/^https?:/i.test(text) || !URL.canParse(text)) {
    throw new SandporchError('usage', "The forge's address is malformed. Write it as https://HOST.");
  }
  const url = new URL(text);
  url.hostname = canonicalHost(url.hostname);
  return url.origin + url.pathname.replace(/(\/api\/v\d)?\/*$/, '');
}

/** Shortest first. In `https://host/a/b/c`, `a` may be the site's folder or a group. */
async function possibleSiteUrls(
  address: Address | undefined,
  { forge }: PublishTarget,
  tools: UserTools,
): Promise<string[]> {
  if (!address) {
    const url = forge && FORGES[forge].url;
    if (url) return [url];
    throw new SandporchError('usage', 'No forge is named. Pass --forge github, --forge gitlab or --forge-url URL.');
  }
  if (!address.hosted) {
    throw new SandporchError(
      'usage',
      `${address.shown} is on no forge, so only a push is possible. Pass another --remote.`,
    );
  }
  const { host, origin, path } = address.hosted;
  if (kindOfHost(host)) return [origin];
  if (address.transport === 'http')
    return path.slice(1).map((_, depth) => [origin, ...path.slice(0, depth).map(encodeURIComponent)].join('/'));
  // People with two accounts reach a forge by an alias in their SSH settings.
  const { stdout } = await tools.run('ssh', ['-G', '--', host]);
  const real = canonicalHost(/^hostname ([\w.-]+)$/m.exec(stdout)?.[1] ?? host);
  return [kindOfHost(real) || !host.includes('.') ? `https://${real}` : origin];
}

function isOfKind(kind: ForgeKind, url: string, http: Http): Promise<boolean> {
  return FORGE_TYPES[kind].detect((path) => http.send(new URL(url + path), { seconds: PROBE_SECONDS }));
}
