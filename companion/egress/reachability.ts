import { setTimeout as delay } from 'node:timers/promises';
import { messageOf, SandporchError } from '../protocol/errors';
import type { Policy } from './policy';
import type { ProxyParts } from './proxy/parts';
import { PUBLIC } from './rules';
import { defaultPort, formatTarget, parseTarget, type Target } from './target';

export interface Probe extends Target {
  reachable: boolean;
  /** A sentence for the agent. */
  detail: string;
}

export interface Reachability {
  probes: Probe[];
  recentFailures: string[];
  /** The sandbox's own listening ports. */
  listening: number[];
}

const OWN_LOOPBACK = /^(localhost|127\.0\.0\.1|::1)$/;
const ONLY_BY_PROXY =
  ' only by the proxy, as with curl --noproxy "", since the sandbox has a loopback of its own. The user can list the port in hostPorts';
const MAX_PROBES = 8;
const PROBE_TIMEOUT_MS = 5000;

/** The host or URL that was asked about, or else one host for each of the first rules that name one. */
export function targetsToProbe(policy: Policy, address: string | undefined): Target[] {
  if (address !== undefined) {
    const url = /^https?:\/\//i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
    const target = parseTarget(url?.host ?? address, defaultPort(url?.protocol !== 'http:'));
    if (target) return [target];
    throw new SandporchError(
      'invalid-arguments',
      'That is not a host. Pass one such as example.com or example.com:8080.',
    );
  }
  const named = policy.allowed.filter(({ host }) => host !== PUBLIC && !host.includes('*'));
  return named
    .filter((rule, index) => named.findIndex(({ text }) => text === rule.text) === index)
    .slice(0, MAX_PROBES)
    .map(({ host, ports }) => ({ host, port: ports?.[0] ?? defaultPort(true) }));
}

/** Connects if the rules allow it, and sends nothing. The user is not asked. */
export async function probe({ gate, dialer }: ProxyParts, target: Target, signal: AbortSignal): Promise<Probe> {
  const name = formatTarget(target);
  const connect = async (): Promise<Probe> => {
    (await dialer.tunnel(await gate.admit({ target, secure: target.port !== defaultPort(false) }))).destroy();
    return {
      ...target,
      reachable: true,
      detail: `${name} is reachable${OWN_LOOPBACK.test(target.host) ? ONLY_BY_PROXY : ''}.`,
    };
  };
  const silent = {
    ...target,
    reachable: false,
    detail: `${name} did not answer in ${PROBE_TIMEOUT_MS / 1000} seconds.`,
  };
  return Promise.race([
    connect().catch((error: unknown) => ({ ...target, reachable: false, detail: messageOf(error) })),
    delay(PROBE_TIMEOUT_MS, silent, { signal, ref: false }),
  ]);
}
