import type { Server } from 'node:net';

type Listen = (this: Server, address: string | null, port: number, family: number, ...rest: unknown[]) => void;

/**
 * A server that asks for any free port gets one from the system, which a sandbox without its own loopback may not
 * use. This gives it one of the sandbox's. Its text is preloaded into every Node program, so it can use nothing
 * outside itself. Every way to listen ends in `_listen2`, which Node keeps for code that wraps it.
 */
export function listenOnOwnPorts(load: NodeJS.Require, first: number, last: number): void {
  const { Server } = load('net') as typeof import('node:net');
  const prototype = Server.prototype as Server & { _listen2: Listen };
  const listen = prototype._listen2;

  function canListen(address: string | null, port: number, family: number): boolean {
    const trial = new Server().on('error', () => undefined);
    listen.call(trial, address, port, family);
    const { listening } = trial;
    if (listening) trial.close();
    return listening;
  }

  prototype._listen2 = function (address, port, family, ...rest) {
    const count = last - first + 1;
    const start = Math.floor(Math.random() * count);
    for (let step = 0; port === 0 && step < count; step++) {
      const next = first + ((start + step) % count);
      // macOS lets one server take a port on every address while another has it on one.
      if (canListen('127.0.0.1', next, 4) && canListen(null, next, 4) && canListen(address, next, family)) port = next;
    }
    listen.call(this, address, port, family, ...rest);
  };
}
