import type { Dispatcher } from 'undici';
import { formatTarget } from './target';
import type { Trust } from './trust';
import type { Upstream } from './upstream';

/** An HTTP dispatcher for the companion's own requests to one origin, with the user's proxy and certificate authorities. */
export async function createDispatcher(
  url: URL,
  proxy: Upstream | undefined,
  trust: Trust,
  maxResponseSize?: number,
): Promise<Dispatcher> {
  const { Agent, ProxyAgent } = await import('undici');
  const tls = url.protocol === 'https:' || proxy?.secure ? { secureContext: await trust.secureContext() } : {};
  if (!proxy) return new Agent({ connect: tls, maxResponseSize });
  return new ProxyAgent({
    uri: `${proxy.secure ? 'https' : 'http'}://${formatTarget(proxy)}`,
    token: proxy.authorization,
    requestTls: tls,
    proxyTls: tls,
    maxResponseSize,
  });
}
