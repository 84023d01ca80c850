import type { GuestLink } from '../protocol/guest';
import type { StoredLogin } from './logins';
import type { ProxyParts } from './proxy/parts';
import type { Reachability } from './reachability';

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
