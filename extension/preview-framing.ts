import { get, type IncomingMessage } from 'node:http';

const PROBE_MS = 3000;
const MOST_REDIRECTS = 5;

/** Whether the page on this loopback port forbids other sites to show it in a frame. */
export async function refusesFraming(port: number): Promise<boolean> {
  const signal = AbortSignal.timeout(PROBE_MS);
  let address = new URL(`http://127.0.0.1:${port}/`);
  const { origin } = address;
  try {
    // The sandbox chooses where a redirect leads, so none is followed away from its own port.
    for (let redirects = 0; redirects <= MOST_REDIRECTS && address.origin === origin; redirects++) {
      const { headers, headersDistinct } = await headOf(address, signal);
      if (!headers.location) return forbidsFrames(headersDistinct);
      address = new URL(headers.location, address);
    }
    return false;
  } catch {
    // The preview shows what is wrong with a page that does not load.
    return false;
  }
}

function headOf(address: URL, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    get(address, { signal, agent: false, headers: { accept: 'text/html' } }, (response) =>
      resolve(response.destroy()),
    ).on('error', reject);
  });
}

/** Any `frame-ancestors` policy counts, since even `*` leaves out the desktop editor's own scheme. */
function forbidsFrames(headers: IncomingMessage['headersDistinct']): boolean {
  const hasPolicy = headers['content-security-policy']?.some((policy) => /(^|[;,])\s*frame-ancestors\b/i.test(policy));
  return Boolean(hasPolicy || headers['x-frame-options']?.some((value) => /deny|sameorigin/i.test(value)));
}
