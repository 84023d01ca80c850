import type { Emit } from '../protocol/events';
import type { HostGrant, Options } from '../protocol/options';
import type { Environment, Question } from '../protocol/shapes';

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
