import type { Environment } from '../protocol/shapes';
import { SessionNetwork } from './network';
import { Policy } from './policy';
import { type Lookup, systemLookup } from './resolver';
import { holdSecrets } from './secrets';
import type { Egress, EgressConfig } from './types';
import { searchEndpoint } from '../web/search';

export type { Egress } from './types';
export { mayResearch, SOURCE_NAMES } from '../web/research';

/** Throws `usage` for a malformed rule or search address, or a secret with no value. */
export function checkNetworkOptions(options: EgressConfig['options'], env: Environment): void {
  new Policy(options);
  holdSecrets(options.secrets ?? [], env);
  if (options.search) searchEndpoint(options.search);
}

export function createEgress(config: EgressConfig, lookup: Lookup = systemLookup): Egress {
  return new SessionNetwork(config, lookup);
}
export { Trust } from './trust';
