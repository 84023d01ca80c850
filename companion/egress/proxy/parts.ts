import type { Authority } from '../authority';
import type { Dialer } from '../dialer';
import type { RecentFailures } from '../failures';
import type { Gate } from '../gate';
import type { Policy } from '../policy';
import type { HeldSecret } from '../held-secret';

/** What a proxy uses of its session's network. */
export interface ProxyParts {
  policy: Policy;
  gate: Gate;
  dialer: Dialer;
  secrets: HeldSecret[];
  failures: RecentFailures;
  authority(): Promise<Authority>;
}
