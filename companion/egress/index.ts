import type { Environment } from '../protocol/shapes';
import { SessionNetwork } from './network';
import { Policy } from './policy';
import { type Lookup, systemLookup } from './resolver';
import { holdSecrets } from './secrets';
import type { EgressConfig } from './config';
import type { Egress } from './types';

export type { Egress } from './types';

/** Throws `usage` for a malformed rule, or a secret with no value. */
export function checkNetworkOptions(options: EgressConfig['options'], env: Environment): void {
  new Policy(options);
  holdSecrets(options.secrets ?? [], env);
}

export function createEgress(config: EgressConfig, lookup: Lookup = systemLookup): Egress {
  return new SessionNetwork(config, lookup);
}
export { Trust } from './trust';
