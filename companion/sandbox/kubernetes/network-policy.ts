import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1LabelSelector, V1NetworkPolicy } from '@kubernetes/client-node';
import { SandporchError } from '../../protocol/errors';
import type { GuestLink } from '../../protocol/guest';
import type { SandboxHost, SandboxSpec } from '../types';
import type { Cluster } from './cluster';
import { CANARY_PORT, canaryPod, DENY_ALL } from './manifests';
import type { Pods } from './pods';
import { withTimeout, explainRefusal, statusOf } from './errors';

/** Some network plugins apply a policy only a few seconds after a pod has started. */
const TRIES = 16;
const RETRY_MS = 500;
const OPEN_NETWORK_HINT =
  'Pass --accept-open-network to run there all the same: the agent can then reach whatever the cluster can.';

/** Ensures that a deny-all policy covers pods with these labels, and that no other policy allows their traffic. */
export async function requirePolicy(cluster: Cluster, labels: Record<string, string>): Promise<void> {
  const { policies, namespace } = cluster;
  const refuse = (error: unknown): never => {
    throw explainRefusal(error, cluster);
  };
  const { items } = await withTimeout(policies.listNamespacedNetworkPolicy({ namespace })).catch(refuse);
  const covering = items.filter(({ spec }) => selects(spec?.podSelector, labels));
  const opening = covering.find(({ spec }) => spec?.egress?.length);
  if (opening) {
    const what = `The network policy ${opening.metadata?.name} in ${namespace} lets Sandporch's pods out.`;
    throw new SandporchError('setup', `${what} Narrow its selector, or use another namespace. ${OPEN_NETWORK_HINT}`);
  }
  const shutsBothWays = ({ spec }: V1NetworkPolicy): boolean => spec?.policyTypes?.length === 2;
  if (covering.some(shutsBothWays)) return;
  await withTimeout(policies.createNamespacedNetworkPolicy({ namespace, body: DENY_ALL })).catch(
    (error: unknown) => statusOf(error) === 409 || refuse(error),
  );
}

function selects(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector = {},
  labels: Record<string, string>,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const holds = Object.hasOwn(labels, key) && (/Exist/.test(operator) || values.includes(labels[key]!));
      return holds !== /Not/.test(operator);
    })
  );
}

export interface Canary {
  /** Throws if this guest can connect to the canary pod. */
  requireBlocked(guest: GuestLink): Promise<void>;
  release(): Promise<void>;
}

/** Shares one canary pod among all the pods that are starting in a namespace, and removes it after the last. */
export class Canaries {
  private readonly shared = new Map<
    string,
    { name: string; address: Promise<string>; users: number; cancel: AbortController }
  >();

  constructor(
    private readonly host: SandboxHost,
    private readonly pods: Pods,
  ) {}

  borrow(cluster: Cluster, spec: SandboxSpec): Canary {
    const key = JSON.stringify([cluster.server, cluster.namespace, spec.options.kubernetes]);
    const canary = this.shared.get(key) ?? this.start(cluster, spec);
    this.shared.set(key, canary);
    canary.users++;
    let released: Promise<void> | undefined;
    const release = async (): Promise<void> => {
      if (--canary.users > 0) return;
      this.shared.delete(key);
      canary.cancel.abort();
      await canary.address.then(
        () => this.pods.remove(cluster, canary.name),
        () => undefined,
      );
    };
    return {
      release: () => (released ??= release()),
      async requireBlocked(guest) {
        const target = { host: await canary.address, port: CANARY_PORT };
        for (let tries = 0; tries < TRIES; tries++) {
          if (!(await guest.request('network.probe', target, spec.signal)).reached) return;
          await sleep(RETRY_MS, undefined, { signal: spec.signal });
        }
        const what = 'This cluster accepts network policies but does not enforce them: a fenced pod reached another.';
        throw new SandporchError(
          'setup',
          `${what} Use a network plugin that does, such as Calico or Cilium. ${OPEN_NETWORK_HINT}`,
        );
      },
    };
  }

  private start(cluster: Cluster, spec: SandboxSpec): NonNullable<ReturnType<Canaries['shared']['get']>> {
    const name = `sandporch-canary-${randomBytes(6).toString('hex')}`;
    const cancel = new AbortController();
    const watch = { options: spec.options, signal: cancel.signal, onProgress: () => undefined };
    const address = this.pods
      .start(cluster, canaryPod(this.host, name, spec), watch)
      .then(({ status }) => status!.podIP!);
    address.catch(() => undefined);
    return { name, address, users: 0, cancel };
  }
}
