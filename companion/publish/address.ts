import { resolve } from 'node:path';
import { unescape } from 'node:querystring';
import { pathToFileURL } from 'node:url';
import { kindOfHost } from './forges';

/** A remote's address, taken apart. It holds no credential. */
export interface Address {
  transport: 'http' | 'ssh' | 'other';
  /** The whole address as a URL, fit to show. */
  shown: string;
  /** Set if it could be on a forge. `path` has two or more parts, of which the first may belong to the site. */
  hosted?: { host: string; origin: string; path: string[] };
}

/** Reads any of git's spellings. A relative path starts at `root`. */
export function parseAddress(text: string, root: string): Address {
  const scpLike = /^(?:[^/]*@)?(\[[^\]]+\]|[^/:@]+):(?![/]{2}|:)\/?(.*)$/s.exec(text);
  const spelled = scpLike ? `ssh://${scpLike[1]}/${scpLike[2]}` : text.replace(/^(git\+ssh|ssh\+git):/, 'ssh:');
  if (!/^[\w+.-]+:[/:]/.test(spelled)) return { transport: 'other', shown: pathToFileURL(resolve(root, text)).href };
  if (!URL.canParse(spelled)) return { transport: 'other', shown: 'the remote' };
  const url = new URL(spelled);
  url.username = url.password = url.search = url.hash = '';
  const shown = url.href.replace(/\/\/[^/]*@/, '//');
  const transport = /^https?:$/.test(url.protocol) ? 'http' : url.protocol === 'ssh:' ? 'ssh' : 'other';
  const path = url.pathname
    .replace(/\.git\/*$/, '')
    .split('/')
    .filter(Boolean)
    .map((part) => unescape(part));
  if (transport === 'other' || path.length < 2) return { transport, shown };
  const host = canonicalHost(url.hostname);
  const origin = transport === 'ssh' || kindOfHost(host) ? `https://${host}` : url.origin;
  return { transport, shown, hosted: { host, origin, path } };
}

/** Some forges take SSH on port 443 under a second name. */
export function canonicalHost(host: string): string {
  const bare = host.toLowerCase().replace(/^(ssh|altssh|www|api)\./, '');
  return kindOfHost(bare) ? bare : host.toLowerCase();
}
