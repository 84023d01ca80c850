import { createServer, type Server, type Socket } from 'node:net';
import { SandporchError } from '../protocol/errors';
import type { Emit } from '../protocol/events';
import type { GuestLink } from '../protocol/guest';
import { LIMITS } from '../protocol/limits';
import { listenOnLoopback, splice } from '../protocol/link/relay';
import { Connections } from './connections';

/** Each event delays the next report by this much, beyond a first burst. That bounds what a sandbox can log. */
const MS_PER_EVENT = 500;
const BURST_MS = 100 * MS_PER_EVENT;

/** The main sandbox's listening ports, and those that were brought to the host. */
export class Ports {
  private guest?: GuestLink;
  private readonly connections = new Connections();
  private readonly forwards = new Map<number, { server: Server; listening: Promise<number>; hostPort?: number }>();
  private announced: number[] = [];
  private reported: number[] = [];
  private paidUntil = 0;
  private delayed?: NodeJS.Timeout;

  constructor(private readonly emit: Emit) {}

  get listening(): number[] {
    return this.announced;
  }

  /** Forwarded ports survive a sandbox's restart, and then lead to the new guest. */
  follow(guest: GuestLink): void {
    this.guest = guest;
    const report = (ports: number[]): void => {
      if (this.guest !== guest) return;
      this.reported = [...new Set(ports)];
      if (!this.delayed) this.announce();
    };
    guest.handle({ 'network.listening': ({ ports }) => (report(ports), {}) });
    report([]);
    void guest.closed.then(() => report([]));
  }

  async forward(port: number): Promise<number> {
    if (!this.guest) throw new SandporchError('ended', 'This session has no sandbox running. Resume it first.');
    const known = this.forwards.get(port);
    if (known) return known.listening;
    if (this.forwards.size >= LIMITS.forwardedPorts)
      throw new SandporchError('too-large', `A session can forward at most ${LIMITS.forwardedPorts} ports.`);
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => void this.relay(socket, port));
    const listening = listenOnLoopback(server, 0);
    this.forwards.set(port, { server, listening });
    try {
      const hostPort = await listening;
      this.forwards.set(port, { server, listening, hostPort });
      this.emit({ kind: 'port.forwarded', port, hostPort });
      return hostPort;
    } catch (error) {
      this.forwards.delete(port);
      throw error;
    }
  }

  async close(): Promise<void> {
    this.guest = undefined;
    clearTimeout(this.delayed);
    this.connections.close();
    await Promise.allSettled(
      [...this.forwards.values()].map(({ server, listening }) => listening.then(() => server.close())),
    );
  }

  private async relay(socket: Socket, port: number): Promise<void> {
    const { guest } = this;
    socket.on('error', () => undefined);
    if (!guest) return void socket.destroy();
    try {
      const channel = this.connections.add(() => guest.openChannel());
      splice(socket, channel);
      await guest.request('network.dial', { channel: channel.id, port });
    } catch {
      socket.destroy();
    }
  }

  private announce(): void {
    const now = Date.now();
    const wait = this.paidUntil - now - BURST_MS;
    this.delayed = wait > 0 ? setTimeout(() => this.announce(), wait).unref() : undefined;
    if (this.delayed) return;
    const gone = this.announced.filter((port) => !this.reported.includes(port));
    const fresh = this.reported.filter((port) => !this.announced.includes(port));
    this.announced = this.reported;
    this.paidUntil = Math.max(now, this.paidUntil) + (gone.length + fresh.length) * MS_PER_EVENT;
    for (const port of gone) this.emit({ kind: 'port.closed', port });
    for (const port of fresh) {
      // A server that restarts is still forwarded, and is announced as such.
      const hostPort = this.forwards.get(port)?.hostPort;
      this.emit({ kind: 'port.opened', port });
      if (hostPort) this.emit({ kind: 'port.forwarded', port, hostPort });
    }
  }
}
