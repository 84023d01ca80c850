import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { carry } from '../../protocol/link/relay';
import { secretsFor } from '../secrets';
import { canonicalHost, type Target } from '../target';
import { parseClientHello, startsLikeTls } from './client-hello';
import type { ProxyParts } from './parts';

const SSH_PORT = 22;
const HTTP_PORT = 80;

/** Whether the proxy must read the requests in a tunnel. On the port of plain HTTP, a Host header picks the site. */
export function mustIntercept({ policy, secrets }: ProxyParts, target: Target): boolean {
  const hasSecret = target.port !== SSH_PORT && secretsFor(secrets, target).length > 0;
  return hasSecret || target.port === HTTP_PORT || policy.inspectsRequestsTo(target);
}

/** Gives the plain text of a tunnel, by answering its TLS with the session's own certificate. */
export async function terminateTls(
  parts: ProxyParts,
  client: Duplex,
  target: Target,
): Promise<{ stream: Duplex; secure: boolean }> {
  const first = await peek(client, () => true);
  if (!startsLikeTls(first)) return { stream: client, secure: false };
  const secureContext = await (await parts.authority()).contextFor(target.host);
  const stream = new TLSSocket(client, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] });
  stream.on('error', () => stream.destroy()).once('close', () => client.destroy());
  return { stream, secure: true };
}

/** Carries bytes unread, once sure that a TLS hello does not ask a shared address for some other site. */
export async function passThrough(parts: ProxyParts, client: Duplex, server: Socket, target: Target): Promise<void> {
  // In SSH and mail the server speaks first.
  carry(server, client);
  try {
    const greeting = parseClientHello(await peek(client, (bytes) => parseClientHello(bytes) !== 'incomplete'));
    if (typeof greeting === 'string') throw parts.gate.refuse(target, 'its TLS hello is malformed');
    const foreign = greeting.names
      .map(canonicalHost)
      .filter((host) => !host || !isServerNameAllowed(parts, target, host));
    if (foreign.length > 0)
      throw parts.gate.refuse(target, `its TLS hello names another host, ${foreign[0] ?? 'in a malformed way'}`);
  } catch (error) {
    server.destroy();
    throw error;
  }
  carry(client, server);
}

function isServerNameAllowed({ policy }: ProxyParts, target: Target, host: string): boolean {
  const named = { ...target, host };
  return host === target.host || (policy.judge(named).verdict === 'allow' && !policy.inspectsRequestsTo(named));
}

/** Reads until `enough`, or the stream's end, and puts the bytes back. */
function peek(stream: Duplex, enough: (bytes: Buffer) => boolean): Promise<Buffer> {
  return new Promise((resolve) => {
    let bytes = Buffer.alloc(0);
    const finish = (): void => {
      stream.off('readable', read).off('end', finish).off('close', finish);
      if (stream.readable) stream.unshift(bytes);
      // The stream leaves its `readable` mode on the next tick.
      process.nextTick(resolve, bytes);
    };
    const read = (): void => {
      for (let chunk: Buffer | null; (chunk = stream.read() as Buffer | null);) {
        bytes = Buffer.concat([bytes, chunk]);
        if (enough(bytes)) return finish();
      }
    };
    if (stream.readable) stream.on('readable', read).on('end', finish).on('close', finish);
    else resolve(bytes);
  });
}
