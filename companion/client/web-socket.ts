import { once } from 'node:events';
import { createConnection, type Socket } from 'node:net';
import { LIMITS } from '../protocol/limits';
import { socketTransport } from '../protocol/link/socket-transport';
import type { Transport } from '../protocol/link/transport';

export async function openWebSocket(path: string, timeoutMs: number): Promise<Transport> {
  // Loaded late, since most windows that activate the extension never connect.
  const { WebSocket } = await import('ws');
  let stream: Socket;
  // VS Code sends every request that names no unix socket through its own agent, over TCP. The real path is given
  // apart from the address, which cannot hold a space or a colon.
  const socket = new WebSocket('ws+unix:/dev/null:/', {
    createConnection: () => (stream = createConnection(path)),
    perMessageDeflate: false,
    maxPayload: LIMITS.messageBytes,
  });
  const timer = setTimeout(() => stream.destroy(new Error('it does not answer')), timeoutMs);
  await once(socket, 'open').finally(() => clearTimeout(timer));
  return socketTransport(socket);
}
