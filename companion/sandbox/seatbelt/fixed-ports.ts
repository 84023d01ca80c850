import { EventEmitter, once } from 'node:events';
import type { SandboxSpec } from '../types';
import { portsInUse } from './ports';

export interface PortLease {
  open: number[];
  /** Those that something else listens on. The sandbox must not get them: its check would test that server. */
  closed: number[];
  release(): void;
}

/** Hands out the ports of the `ports` setting. Sessions whose checks need the same one take turns. */
export class FixedPorts {
  private readonly checks = new Set<{ session: string; ports: number[] }>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  async lease(spec: Pick<SandboxSpec, 'session' | 'role' | 'options' | 'signal'>): Promise<PortLease> {
    const { session, role, options, signal } = spec;
    const ports = [...new Set(options.ports)];
    const holder = { session, ports };
    const release = (): void => void (this.checks.delete(holder) && this.changes.emit('released'));
    if (role !== 'main') {
      // A session orders its own checks, and would otherwise wait for itself.
      const isInTheWay = (other: typeof holder): boolean =>
        other.session !== session && other.ports.some((port) => ports.includes(port));
      while ([...this.checks].some(isInTheWay)) await once(this.changes, 'released', { signal });
      this.checks.add(holder);
    }
    const closed = ports.length > 0 ? await portsInUse(ports) : [];
    return { open: ports.filter((port) => !closed.includes(port)), closed, release };
  }
}
