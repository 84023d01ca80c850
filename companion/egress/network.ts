import { SandporchError } from '../protocol/errors';
import type { Emit } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import type { Channel } from '../protocol/link/channel';
import { connectToLoopback, splice } from '../protocol/link/relay';
import { Approvals } from './approvals';
import { type Authority, createAuthority } from './authority';
import { Connections } from './connections';
import { DecisionLog } from './decisions';
import { Dialer } from './dialer';
import { RecentFailures } from './failures';
import { Gate } from './gate';
import { HeldLogin, type StoredLogin } from './logins';
import { Policy } from './policy';
import { Ports } from './ports';
import type { ProxyParts } from './proxy/parts';
import { ProxyServer } from './proxy/server';
import { probe, type Reachability, targetsToProbe } from './reachability';
import { type Lookup, Resolver } from './resolver';
import type { HeldSecret } from './held-secret';
import { holdSecrets } from './secrets';
import { Trust } from './trust';
import type { EgressConfig } from './config';
import type { Egress, Outbound } from './types';

/** Wires up one session's proxy, rules, secrets and ports. */
export class SessionNetwork implements Egress {
  private readonly parts: ProxyParts;
  private readonly trust: Trust;
  private readonly decisions: DecisionLog;
  private readonly ports: Ports;
  private readonly hostPorts: number[];
  private readonly connections = new Connections();
  /** The secrets from the options. A log-in's tokens are added only to `parts.secrets`, and have no variable. */
  private readonly secrets: HeldSecret[];
  private readonly takesLogin: boolean;
  private closed = false;

  constructor(config: EgressConfig, lookup: Lookup) {
    const { options, clientEnv } = config;
    const emit: Emit = (event) => void (this.closed || config.emit(event));
    const policy = new Policy(options, () => config.grants.list());
    const approvals = new Approvals({ ...config, emit });
    let authority: Promise<Authority> | undefined;
    this.trust = new Trust(clientEnv);
    this.decisions = new DecisionLog(emit);
    this.ports = new Ports(emit);
    this.hostPorts = [...new Set(options.hostPorts)];
    this.secrets = holdSecrets(options.secrets ?? [], clientEnv);
    this.takesLogin = options.agent?.login === true;
    this.parts = {
      policy,
      gate: new Gate(policy, approvals, new Resolver(lookup), this.decisions, clientEnv),
      dialer: new Dialer(this.trust),
      secrets: [...this.secrets],
      failures: new RecentFailures(),
      authority: () => (authority ??= createAuthority()),
    };
  }

  get outbound(): Outbound {
    return this.parts;
  }

  async attach(guest: GuestLink, role: 'main' | 'other'): Promise<void> {
    const { secrets } = this;
    const { policy, authority } = this.parts;
    const opensTls = secrets.length > 0 || this.takesLogin || policy.inspectsAnyRequests;
    const [certificates, own] = await Promise.all([this.trust.userCertificates(), opensTls ? authority() : undefined]);
    if (role === 'main') this.ports.follow(guest);
    const { credential } = await guest.request('network.start', {
      placeholders: Object.fromEntries(secrets.map(({ name, placeholder }) => [name, placeholder])),
      certificates: own ? [...certificates, own.certificate] : certificates,
      allowsHosts: policy.allowed.length > 0,
      hostPorts: this.hostPorts,
      isMain: role === 'main',
    });
    const proxy = new ProxyServer(this.parts, credential);
    guest.handle({
      'network.accept': async ({ channel: id, hostPort }, call) => {
        if (this.closed) throw new SandporchError('ended', 'This session has ended.');
        const channel = this.connections.add(() => call.acceptChannel(id));
        if (hostPort === undefined) proxy.accept(channel);
        else await this.relayToHost(channel, hostPort);
        return {};
      },
    });
  }

  forward(port: number): Promise<number> {
    return this.ports.forward(port);
  }

  holdLogin(login: StoredLogin): string {
    return new HeldLogin(login, this.parts.secrets).mask(login.text);
  }

  replaceSecret(old: string, value: string | undefined): void {
    for (const secret of this.secrets) if (secret.value === old) secret.value = value ?? secret.placeholder;
  }

  get traffic(): number {
    return this.connections.traffic;
  }

  describe(): string {
    const secrets = this.secrets.map(({ name, hosts }) => `$${name} for ${hosts.map(({ text }) => text).join(', ')}`);
    return [
      `The only way out is an HTTP(S) proxy, which is already set up. ${this.parts.policy.describe()}`,
      this.hostPorts.length > 0 && `Ports of the user's machine on localhost: ${this.hostPorts.join(', ')}.`,
      secrets.length > 0 && `Placeholders that the proxy fills in, in headers: ${secrets.join('; ')}.`,
    ]
      .filter(Boolean)
      .join(' ');
  }

  watchRefusals(): () => string | undefined {
    return this.parts.failures.watch();
  }

  async checkReach(address: string | undefined, signal: AbortSignal): Promise<Reachability> {
    const targets = targetsToProbe(this.parts.policy, address);
    return {
      probes: await Promise.all(targets.map((target) => probe(this.parts, target, signal))),
      recentFailures: this.parts.failures.latest(),
      listening: this.ports.listening,
    };
  }

  async close(): Promise<void> {
    this.decisions.flush();
    this.closed = true;
    this.connections.close();
    this.parts.dialer.close();
    await this.ports.close();
  }

  private async relayToHost(channel: Channel, port: number): Promise<void> {
    const target = { host: 'localhost', port };
    try {
      if (!this.hostPorts.includes(port)) throw this.parts.gate.refuse(target, 'it is not one of the host ports');
      this.decisions.record(target, true, 'allowed as a host port');
      splice(channel, await connectToLoopback(port));
    } catch (error) {
      channel.destroy();
      if (!(error instanceof SandporchError))
        this.parts.failures.add(`Nothing listens on port ${port} of the user's machine.`);
      throw error;
    }
  }
}
