import type { HostGrant } from '../protocol/options';
import { type AddressKind, embeddedAddress, kindOfHost } from './addresses';
import { allowsPath, deniesPath, normalizePath } from './paths';
import {
  covers,
  coversEveryHost,
  describeRule,
  downloadRules,
  parseRule,
  PUBLIC,
  needsInspection,
  type Rule,
} from './rules';
import { formatTarget, type Target } from './target';
import type { EgressConfig } from './config';

export interface RequestLine {
  method: string;
  /** As it was sent, with its query. */
  path: string;
}

/**
 * A reason is a clause that follows the host's name. `onlyPublic` marks a host that no rule but `public` allows.
 * `downloadsOnly` marks one whose tunnel was let through for a preset's downloads, with nobody asked.
 */
export type Verdict =
  | { verdict: 'allow'; reason: string; onlyPublic?: boolean }
  | { verdict: 'deny'; reason: string }
  | { verdict: 'unlisted'; downloadsOnly?: boolean };

const METADATA = 'it is a cloud metadata address, which is never reachable';
export const NEEDS_PRIVATE =
  'it is a private or loopback address, which needs both --allow and --allow-private from the user';

/** A session's rules. It looks nothing up and connects to nothing. */
export class Policy {
  private readonly configured: Rule[];
  private readonly parsedGrants = new Map<string, Rule[]>();
  private readonly deny: Rule[];
  /** Apart from `allowed`, since they must take nothing away: another request to such a host is unlisted. */
  private readonly downloads: Rule[];
  private readonly modelServers: Rule[];
  private readonly allowPrivate: boolean;

  constructor(
    options: Pick<EgressConfig['options'], 'allow' | 'deny' | 'allowPrivate' | 'modelServers'>,
    private readonly grants: () => readonly HostGrant[] = () => [],
  ) {
    this.modelServers = (options.modelServers ?? []).flatMap(parseRule).filter((rule) => !coversEveryHost(rule));
    this.configured = (options.allow ?? []).flatMap(parseRule);
    this.downloads = (options.allow ?? []).flatMap(downloadRules);
    this.deny = (options.deny ?? []).flatMap(parseRule);
    this.allowPrivate = options.allowPrivate ?? false;
  }

  get allowed(): readonly Rule[] {
    const granted = this.grants().filter((grant) => !grant.private);
    return [...this.configured, ...granted.flatMap(({ host }) => this.parseGrant(host))];
  }

  /** Whether the user, when asked, allowed this host to be at a private address. */
  mayBePrivate(target: Target): boolean {
    return this.grants().some((grant) => grant.private && grant.host === formatTarget(target));
  }

  /** Whether requests to this target must be read to be judged. */
  inspectsRequestsTo(target: Target): boolean {
    const covering = [...this.allowed, ...this.deny].filter((rule) => covers(rule, target));
    if (covering.some(needsInspection)) return true;
    return this.downloads.some((rule) => covers(rule, target)) && !this.allowed.some((rule) => covers(rule, target));
  }

  get inspectsAnyRequests(): boolean {
    return (
      [...this.allowed, ...this.deny].some(needsInspection) ||
      this.downloads.some(({ host }) => this.inspectsRequestsTo({ host, port: 443 }))
    );
  }

  /** Without `request`, this judges only whether a connection may be made. */
  judge(target: Target, request?: RequestLine): Verdict {
    const kind = kindOfHost(target.host) ?? 'public';
    if (kind === 'metadata') return { verdict: 'deny', reason: METADATA };
    const denying = this.deny.filter((rule) => covers(rule, target));
    const allowing = this.allowed.filter((rule) => covers(rule, target) && (kind === 'public' || rule.host !== PUBLIC));

    const path = request && normalizePath(request.path);
    if (request && path === undefined && [...denying, ...allowing].some((rule) => rule.paths)) {
      const reason =
        'it has rules by path, and this path is ambiguous. Write it without "..", "//" or encoded forms of them';
      return { verdict: 'deny', reason };
    }
    const fits = (rule: Rule, matches: typeof allowsPath): boolean =>
      (rule.methods?.includes(request?.method.toUpperCase() ?? '') ?? true) &&
      (rule.paths?.some((pattern) => path !== undefined && matches(pattern, path)) ?? true);

    const denied = denying.find((rule) => fits(rule, deniesPath));
    if (denied) return { verdict: 'deny', reason: deniedBy(denied) };
    if (kind !== 'public' && !this.allowPrivate) return { verdict: 'deny', reason: NEEDS_PRIVATE };

    const downloads = this.downloads.filter((rule) => covers(rule, target));
    const fitting = [...allowing, ...downloads].filter((rule) => !request || fits(rule, allowsPath));
    const best = fitting.find((rule) => rule.host !== PUBLIC) ?? fitting[0];
    if (best) return { verdict: 'allow', reason: `allowed by ${best.text}`, onlyPublic: best.host === PUBLIC };
    if (allowing.length === 0) return { verdict: 'unlisted', ...(downloads.length > 0 && { downloadsOnly: true }) };
    return { verdict: 'deny', reason: `only these requests are allowed: ${allowing.map(describeRule).join(', ')}` };
  }

  isModelServer(target: Target): boolean {
    return this.modelServers.some((rule) => covers(rule, target));
  }

  /** For a server that the user set, which needs no rule and may be private. */
  ownServerDenialReason(target: Target): string | undefined {
    const denied = this.deny.find((rule) => !needsInspection(rule) && covers(rule, target));
    return denied ? deniedBy(denied) : kindOfHost(target.host) === 'metadata' ? METADATA : undefined;
  }

  /** Why an allowed host may not be reached at an address that it resolved to, if it may not. */
  addressDenialReason(
    address: Target,
    kind: AddressKind,
    allowedAs: 'only-public' | 'named' | 'own-server',
  ): string | undefined {
    if (kind === 'metadata') return METADATA;
    const denial = this.ownServerDenialReason({ ...address, host: embeddedAddress(address.host) });
    if (denial || kind === 'public' || allowedAs === 'own-server') return denial;
    return this.allowPrivate && allowedAs === 'named' ? undefined : NEEDS_PRIVATE;
  }

  describe(): string {
    const list = (rules: readonly Rule[]): string => {
      const names = [...new Set(rules.map((rule) => describeRule(rule)))];
      return names.length > 30 ? `${names.slice(0, 30).join(', ')} and ${names.length - 30} more` : names.join(', ');
    };
    const everyPublic = this.allowed.some((rule) => rule.host === PUBLIC) ? ' ("public" is every public host)' : '';
    return [
      this.allowed.length > 0 ? `Allowed hosts: ${list(this.allowed)}${everyPublic}.` : 'No host is allowed.',
      this.deny.length > 0 && `Denied: ${list(this.deny)}.`,
      "Any other host needs the user's approval.",
    ]
      .filter(Boolean)
      .join(' ');
  }

  private parseGrant(host: string): Rule[] {
    const rules = this.parsedGrants.get(host) ?? parseRule(host);
    this.parsedGrants.set(host, rules);
    return rules;
  }
}

function deniedBy(rule: Rule): string {
  return `the user has denied ${describeRule(rule)}`;
}
