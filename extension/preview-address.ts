/**
 * Where the browser should fetch a sandbox's page, given the address at which the editor offers that port.
 * code-server offers ports under a path of its own origin, where the page's scripts could act as the editor. On
 * loopback it uses the port directly, under the other name for loopback, since cookies ignore ports.
 */
export function previewAddress(offered: string, port: number): { address: string; sharesOrigin: boolean } {
  const { pathname, hostname } = new URL(offered);
  if (pathname === '/') return { address: offered, sharesOrigin: false };
  const other = { localhost: '127.0.0.1', '127.0.0.1': 'localhost' }[hostname];
  return other
    ? { address: `http://${other}:${port}/`, sharesOrigin: false }
    : { address: offered, sharesOrigin: true };
}
