import { createServer } from 'node:net';
import { POD_SOCKET } from '../protocol/guest/pod';
import { LIMITS } from '../protocol/limits';
import { ResumableTransport } from '../protocol/link/resumable';
import { streamTransport, type Transport } from '../protocol/link/transport';

/** The stream to the companion. In a pod the helper outlives each connection, which an `exec` relays to its socket. */
export function streamToHost(isInPod: boolean): Transport {
  if (!isInPod) return streamTransport(process.stdin, process.stdout);
  const transport = new ResumableTransport();
  const orphaned = setTimeout(
    () => transport.isInterrupted && transport.fail('it has gone'),
    LIMITS.podOutageSeconds * 1000,
  );
  transport.onInterrupted = () => orphaned.refresh();
  createServer((socket) => transport.attach(streamTransport(socket, socket))).listen(POD_SOCKET);
  return transport;
}
