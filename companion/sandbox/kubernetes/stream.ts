import { PassThrough, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { POD_SOCKET } from '../../protocol/guest/pod';
import { LIMITS } from '../../protocol/limits';
import { ResumableTransport } from '../../protocol/link/resumable';
import { streamTransport, type Transport } from '../../protocol/link/transport';
import { NODE_FLAGS } from '../helper-process';
import { RUNTIME_NODE } from '../runtime';
import type { Cluster } from './cluster';
import { CONTAINER } from './manifests';
import { withTimeout } from './errors';

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 3000;
const STDIN = Buffer.from([0]);

/** Joins the exec's streams to the helper's socket. Its title keeps it from an agent's `pkill node`. */
const RELAY = `process.title = 'porch-relay';
const socket = require('net').connect(${JSON.stringify(POD_SOCKET)}).on('error', () => undefined).on('close', () => process.exit());
process.stdin.pipe(socket).pipe(process.stdout);`;

async function exec({ config, namespace }: Cluster, pod: string): Promise<Transport> {
  const { Exec } = await import('@kubernetes/client-node');
  const output = new PassThrough();
  const command = [RUNTIME_NODE, ...NODE_FLAGS, '-e', RELAY];
  // The client would send each write as a message of its own. Its stream for input only asks for that channel.
  const opening = new Exec(config).exec(namespace, pod, CONTAINER, command, output, null, new PassThrough(), false);
  const socket = (await withTimeout(opening).catch((error: unknown) => {
    opening.then(
      (late) => late.terminate(),
      () => undefined,
    );
    throw error;
  })) as WebSocket;
  socket.on('close', () => output.destroy()).on('error', () => output.destroy());
  const input = new Writable({
    writev: (chunks, done) => socket.send(Buffer.concat([STDIN, ...chunks.map(({ chunk }) => chunk as Buffer)]), done),
  });
  const transport = streamTransport(output, input);
  return { ...transport, close: () => socket.terminate() };
}

/** A stream to a pod's helper that reconnects when it drops. `whyEnded` tells a dead pod from a lost connection. */
export async function streamToPod(
  cluster: Cluster,
  pod: string,
  whyEnded: () => Promise<string | undefined>,
): Promise<Transport> {
  const transport = new ResumableTransport();
  let waitedMs = 0;
  const attach = async (): Promise<void> => transport.attach(await exec(cluster, pod));
  const reconnect = async (wasLive: boolean): Promise<void> => {
    if (wasLive) waitedMs = 0;
    while (transport.isOpen) {
      const ended = await whyEnded();
      if (ended) return transport.fail(ended);
      if (waitedMs > LIMITS.podOutageSeconds * 1000)
        return transport.fail('its cluster has been out of reach for too long');
      const pauseMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS + waitedMs / 4);
      const since = performance.now();
      await sleep(pauseMs);
      const isBack = await attach().then(
        () => true,
        () => false,
      );
      waitedMs += performance.now() - since;
      if (isBack) return;
    }
  };
  transport.onInterrupted = (wasLive) => void reconnect(wasLive);
  await attach();
  return transport;
}
