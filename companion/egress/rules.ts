import { isIP } from 'node:net';
import { SandporchError } from '../protocol/errors';
import type { HostRule } from '../protocol/options';
import { DOWNLOADS, isPreset, PRESETS } from './presets';
import { canonicalHost, splitAuthority, type Target } from './target';

export interface Rule {
  /** As the user wrote it, for messages. */
  text: string;
  /** A host, `*.suffix`, `*` or `public`. */
  host: string;
  /** Absent for any port. */
  ports?: number[];
  methods?: string[];
  paths?: string[];
}

export const PUBLIC = 'public';
const WEB_PORTS = [443, 80];
const READING_METHODS = ['GET', 'HEAD'];

/** A preset gives one rule for each of its hosts. Throws `usage` for a malformed rule. */
export function parseRule(written: HostRule): Rule[] {
  const { host: text, methods, paths } = typeof written === 'string' ? { host: written } : written;
  const malformed = (problem: string): SandporchError =>
    new SandporchError('usage', `The network rule ${JSON.stringify(text)} ${problem}`);

  if (methods?.length === 0 || paths?.length === 0) throw malformed('has an empty list. Leave it out, or fill it.');
  const badMethod = methods?.find((method) => !/^[a-z-]+$/i.test(method));
  if (badMethod) throw malformed(`has the method ${JSON.stringify(badMethod)}. Write one such as GET or POST.`);
  const badPath = paths?.find((path) => !/^\/[^?#]*$/.test(path));
  if (badPath) throw malformed(`has the path ${JSON.stringify(badPath)}. Start it with / and leave out the query.`);

  const parts = splitAuthority(text.trim());
  const host = parts && hostPattern(parts.name);
  if (!parts || !host) {
    throw malformed(
      'is not a host. Write HOST or HOST:PORT with no scheme or path, such as example.com, *.example.com:443 or ' +
        `[::1]:8080; or public; or a preset: ${Object.keys(PRESETS).join(', ')}.`,
    );
  }
  const ports = parts.port === undefined ? undefined : [parts.port];
  const rule = { text, host, ports, methods: methods?.map((method) => method.toUpperCase()), paths };
  return isPreset(host) ? PRESETS[host].map((one) => ({ ...rule, host: one, ports: ports ?? WEB_PORTS })) : [rule];
}

/** Rules for the download hosts of a preset's registry. There are none if the user limited the preset to paths or a port. */
export function downloadRules(written: HostRule): Rule[] {
  const { host, methods, paths } = typeof written === 'string' ? { host: written } : written;
  const name = host.trim().toLowerCase();
  if (!isPreset(name) || paths) return [];
  const reading = READING_METHODS.filter((method) => methods?.some((one) => one.toUpperCase() === method) ?? true);
  if (reading.length === 0) return [];
  return Object.entries(DOWNLOADS[name] ?? {}).map(([one, only]) => ({
    text: host,
    host: one,
    ports: [443],
    methods: reading,
    paths: only,
  }));
}

/** `public` covers every host here. Whether its address is public is judged once that is known. */
export function covers(rule: Rule, { host, port }: Target): boolean {
  if (rule.ports && !rule.ports.includes(port)) return false;
  if (coversEveryHost(rule)) return true;
  return rule.host.startsWith('*.') ? host.endsWith(rule.host.slice(1)) : host === rule.host;
}

export function coversEveryHost(rule: Rule): boolean {
  return rule.host === '*' || rule.host === PUBLIC;
}

/** Whether the rule can be applied only by reading each request. */
export function needsInspection(rule: Rule): boolean {
  return Boolean(rule.methods ?? rule.paths);
}

export function describeRule({ text, methods, paths }: Rule): string {
  const only = [methods?.join('/'), paths?.join(' ')].filter(Boolean).join(' ');
  return only ? `${text} (${only})` : text;
}

function hostPattern(name: string): string | undefined {
  if (name === '*') return name;
  if (!name.startsWith('*.')) return canonicalHost(name);
  const suffix = canonicalHost(name.slice(2));
  return suffix && !isIP(suffix) ? `*.${suffix}` : undefined;
}
