import { once } from 'node:events';
import { type AddressInfo, connect, type Server, Socket } from 'node:net';
import type { Duplex } from 'node:stream';

/** Joins two streams. Each direction ends by itself, and a break on one side is a break on the other. */
export function splice(a: Duplex, b: Duplex): void {
  carry(a, b);
  carry(b, a);
}

/** One direction of `splice`. */
export function carry(from: Duplex, to: Duplex): void {
  const closed = (): void => {
    if (!from.readableEnded) abortStream(to);
    else if (to.writableFinished) to.destroy();
    else to.end(() => to.destroy());
  };
  from.allowHalfOpen = true;
  from.on('error', () => undefined);
  if (from.destroyed) closed();
  else from.once('close', closed).pipe(to);
}

/** A reset tells the other end that the stream was cut short. A plain close would pass for its end. */
function abortStream(stream: Duplex): void {
  const canReset = stream instanceof Socket && !('encrypted' in stream) && stream.writable;
  if (canReset) stream.resetAndDestroy();
  else stream.destroy();
}

/** Servers listen on either of the two loopback addresses. */
export async function connectToLoopback(port: number): Promise<Socket> {
  const attempt = async (host: string): Promise<Socket> => {
    const socket = connect({ host, port, noDelay: true, allowHalfOpen: true });
    await once(socket, 'connect');
    return socket;
  };
  return attempt('127.0.0.1').catch(() => attempt('::1'));
}

/** Gives the port, which the system picks if `port` is 0. */
export async function listenOnLoopback(server: Server, port: number, host = '127.0.0.1'): Promise<number> {
  await once(server.listen(port, host), 'listening');
  // A failed accept, such as for want of descriptors, costs that one connection.
  server.on('error', () => undefined);
  return (server.address() as AddressInfo).port;
}
