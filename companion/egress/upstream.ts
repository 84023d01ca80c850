import { unescape } from 'node:querystring';
import ipaddr from 'ipaddr.js';
import { SandporchError } from '../protocol/errors';
import type { Environment } from '../protocol/shapes';
import { kindOfHost } from './addresses';
import { canonicalHost, defaultPort, parseTarget, splitAuthority, type Target } from './target';

/** The user's own proxy. */
export interface Upstream extends Target {
  secure: boolean;
  /** The value of Proxy-Authorization. */
  authorization?: string;
}

/** The proxy that the user's environment names for a target, if any. */
export function upstreamFor(target: Target, secure: boolean, env: Environment): Upstream | undefined {
  const name = [secure ? 'https_proxy' : 'http_proxy', 'all_proxy']
    .flatMap((lower) => [lower, lower.toUpperCase()])
    .find((candidate) => env[candidate]?.trim());
  const exempt = (env.no_proxy || env.NO_PROXY || '').split(/[\s,]+/).some((entry) => matchesNoProxy(entry, target));
  if (!name || exempt) return undefined;
  const upstream = parseUpstream(env[name]?.trim() ?? '');
  // To a proxy on another machine, loopback would mean that machine.
  if (kindOfHost(target.host) === 'loopback' && (!upstream || kindOfHost(upstream.host) !== 'loopback'))
    return undefined;
  if (upstream) return upstream;
  throw new SandporchError(
    'network',
    `The user's ${name} is not an http:// or https:// proxy, the only kinds that Sandporch can use.`,
  );
}

function parseUpstream(value: string): Upstream | undefined {
  const text = value.includes('://') ? value : `http://${value}`;
  if (!/^https?:/i.test(text) || !URL.canParse(text)) return undefined;
  const url = new URL(text);
  const secure = url.protocol === 'https:';
  const target = parseTarget(url.host, defaultPort(secure));
  return target && { ...target, secure, authorization: basicAuthorization(url) };
}

/** The header value for the user name and password in an address. */
export function basicAuthorization({ username, password }: URL): string | undefined {
  return username ? `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}` : undefined;
}

function matchesNoProxy(entry: string, { host, port }: Target): boolean {
  if (entry === '*') return true;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return ipaddr.isValid(host) && ipaddr.parse(host).kind() === range[0].kind() && ipaddr.parse(host).match(range);
  }
  const parts = splitAuthority(entry.replace(/^\*?\./, ''));
  const name = parts && canonicalHost(parts.name);
  return Boolean(name) && (parts?.port ?? port) === port && (host === name || host.endsWith(`.${name}`));
}
