import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { SYSTEM_BUNDLES } from '../../protocol/authorities';
import type { GuestContext } from '../context';
import { connectThroughProxy } from './node-preload';
import { listenOnOwnPorts } from './port-preload';

const PROXY_NAMES = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'http_proxy', 'https_proxy', 'all_proxy'];
const YARN_PROXY_NAMES = ['YARN_HTTP_PROXY', 'YARN_HTTPS_PROXY'];
const OWN_LOOPBACK = 'localhost,127.0.0.1,::1,0.0.0.0';
/** The first ports of a block are kept for servers that are told which to use. */
const NAMED_PORTS = 10;

/** Each of these replaces a program's built-in list of certificate authorities. */
const BUNDLE_NAMES = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'REQUESTS_CA_BUNDLE',
  'PIP_CERT',
  'CARGO_HTTP_CAINFO',
  'AWS_CA_BUNDLE',
  'DENO_CERT',
];

export function proxyVariables(context: GuestContext, proxyUrl: string): Record<string, string> {
  const { privateDir, env, isolated, ownNetwork, ports } = context;
  const preload = join(privateDir, 'proxy.cjs');
  const anyPort = ports
    ? `(${listenOnOwnPorts.toString()})(require, ${ports.first + NAMED_PORTS}, ${ports.last});\n`
    : '';
  writeFileSync(preload, `${anyPort}(${connectThroughProxy.toString()})(require, ${isolated});\n`);
  return {
    ...allSetTo([...PROXY_NAMES, ...YARN_PROXY_NAMES], proxyUrl),
    ...allSetTo(['NO_PROXY', 'no_proxy'], ownNetwork ? `${OWN_LOOPBACK},${hostname()}` : OWN_LOOPBACK),
    NODE_OPTIONS: `--require ${JSON.stringify(preload)} ${env.NODE_OPTIONS ?? ''}`.trim(),
    // In each fresh home npm would look for its own update, and the user would be asked about that request.
    npm_config_update_notifier: 'false',
  };
}

/** Sets nothing where there is nothing more to trust: NODE_EXTRA_CA_CERTS slows the start of every Node program. */
export function trustVariables({ privateDir }: GuestContext, certificates: string[]): Record<string, string> {
  if (certificates.length === 0) return {};
  const [extraFile, bundleFile] = [join(privateDir, 'extra-ca.pem'), join(privateDir, 'ca-bundle.pem')];
  const extra = `${certificates.join('\n')}\n`;
  writeFileSync(extraFile, extra);
  writeFileSync(bundleFile, `${systemCertificates()}\n${extra}`);
  return { ...allSetTo(BUNDLE_NAMES, bundleFile), NODE_EXTRA_CA_CERTS: extraFile };
}

function systemCertificates(): string {
  const bundle = SYSTEM_BUNDLES.find((path) => existsSync(path));
  if (bundle) return readFileSync(bundle, 'utf8');
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- few images need it, and loading it slows a start
  return (require('node:tls') as typeof import('node:tls')).rootCertificates.join('\n');
}

function allSetTo(names: string[], value: string): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, value]));
}
