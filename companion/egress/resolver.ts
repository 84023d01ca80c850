import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { kindOfHost } from './addresses';

/** Gives a name's addresses. */
export type Lookup = (name: string) => Promise<string[]>;

const LOOKUP_TIMEOUT_MS = 10_000;
const CACHE_MS = 30_000;
const MAX_CACHED_NAMES = 500;

export const systemLookup: Lookup = async (name) => (await lookup(name, { all: true })).map(({ address }) => address);

/** Caches DNS lookups. An empty list means that the name has no address, or that the lookup timed out. */
export class Resolver {
  private readonly known = new Map<string, { addresses: Promise<string[]>; until: number }>();

  constructor(private readonly lookup: Lookup) {}

  async resolve(host: string): Promise<string[]> {
    if (isIP(host)) return [host];
    if (kindOfHost(host) === 'loopback') return ['127.0.0.1', '::1'];
    const known = this.known.get(host);
    if (known && known.until > Date.now()) return known.addresses;
    if (this.known.size >= MAX_CACHED_NAMES) this.known.clear();
    const addresses = new Promise<string[]>((resolve) => {
      const timer = setTimeout(resolve, LOOKUP_TIMEOUT_MS, []).unref();
      void this.lookup(host)
        .then(resolve, () => resolve([]))
        .finally(() => clearTimeout(timer));
    });
    this.known.set(host, { addresses, until: Date.now() + CACHE_MS });
    if ((await addresses).length === 0) this.known.delete(host);
    return addresses;
  }
}
