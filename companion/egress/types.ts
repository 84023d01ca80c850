import type { Emit } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import type { HostGrant, Options } from '../protocol/options';
import type { Environment, Question } from '../protocol/shapes';
import type { StoredLogin } from './logins';
import type { ProxyParts } from './proxy/parts';
import type { Reachability } from './reachability';

/** The hosts that the user allowed when asked. The list is read for every request, so a withdrawal counts at once. */
export interface HostGrants {
  list(): readonly HostGrant[];
  /** A `session` grant holds even if this rejects. */
  add(grant: HostGrant, scope: 'session' | 'project'): Promise<void>;
}

export interface EgressConfig {
  options: Pick<
    Options,
    'allow' | 'deny' | 'allowPrivate' | 'secrets' | 'hostPorts' | 'search' | 'modelServers' | 'agent'
  >;
  /** Holds the secrets' values, and the user's upstream proxy and certificates. */
  clientEnv: Environment;
  /** Resolves with the chosen id, or with undefined if nobody is there. */
  ask(question: Omit<Question, 'id'>, signal: AbortSignal): Promise<string | undefined>;
  grants: HostGrants;
  emit: Emit;
}

/** What a session needs of its network. */
export interface SessionEgress {
  /**
   * Gives a guest its proxy, placeholders and host ports, until its link closes. Called before its first command.
   * The `main` guest's listening ports are offered and can be forwarded.
   */
  attach(guest: GuestLink, role: 'main' | 'other'): Promise<void>;
  /** Gives the port on the host's loopback. */
  forward(port: number): Promise<number>;
  /** Keeps a log-in's tokens, and gives its text with placeholders. Only for a session whose agent has `login`. */
  holdLogin(login: StoredLogin): string;
  /** From now on the proxy fills in `value` where it filled in `old`. With none, it leaves the placeholder. */
  replaceSecret(old: string, value: string | undefined): void;
  /** The rules in a sentence or two, for the agent's prompt. */
  describe(): string;
  /**
   * Call before a command. The function that it returns gives what the sandbox was refused since then, in words for
   * the agent. Most programs show only "403" when a proxy refuses them.
   */
  watchRefusals(): () => string | undefined;
  /** Grows whenever bytes pass on any of the sandbox's connections. */
  readonly traffic: number;
  close(): Promise<void>;
}

/** What the verbs need beside that. */
export interface Egress extends SessionEgress {
  /** Tries one host or URL, or else the allowed hosts. */
  checkReach(address: string | undefined, signal: AbortSignal): Promise<Reachability>;
  readonly outbound: Outbound;
}

/** How the companion itself connects under a session's rules. */
export type Outbound = Pick<ProxyParts, 'gate' | 'dialer'>;
