import { X509Certificate } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import tls, { type SecureContext } from 'node:tls';
import { SYSTEM_BUNDLES } from '../protocol/authorities';
import type { Environment } from '../protocol/shapes';

const FILE_VARIABLES = [
  'NODE_EXTRA_CA_CERTS',
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'REQUESTS_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'PIP_CERT',
  'AWS_CA_BUNDLE',
];
/** Where Debian, Red Hat, Arch and SUSE keep the authorities that an administrator added. */
const ADDED_FOLDERS = [
  '/usr/local/share/ca-certificates',
  '/etc/pki/ca-trust/source/anchors',
  '/etc/ca-certificates/trust-source/anchors',
  '/etc/pki/trust/anchors',
];
/** Skipped, since its hundreds of files only repeat the system's bundle. */
const SYSTEM_FOLDER = /^\/(etc\/ssl|usr\/lib\/ssl|etc\/pki\/tls)\/certs\/?$/;
const LARGEST_FILE_BYTES = 2 * 1024 * 1024;
const PEM = /-----BEGIN CERTIFICATE-----[\sA-Za-z\d+/=]+-----END CERTIFICATE-----/g;

/** The certificate authorities that the user trusts. */
export class Trust {
  private extra?: Promise<string[]>;
  private context?: Promise<SecureContext>;

  constructor(private readonly env: Environment) {}

  /** Those that the user or an administrator added, as PEM. A key in the same file is left behind. */
  userCertificates(): Promise<string[]> {
    return (this.extra ??= readUserCertificates(this.env));
  }

  /** Trusts those, Node's own and the system's. */
  secureContext(): Promise<SecureContext> {
    return (this.context ??= this.makeContext());
  }

  private async makeContext(): Promise<SecureContext> {
    const bundle = SYSTEM_BUNDLES.find((path) => existsSync(path));
    const added = [...(await this.userCertificates()), ...(bundle ? await certificatesIn(bundle) : [])];
    return tls.createSecureContext({ ca: [...tls.rootCertificates, ...unknownToNode(added)] });
  }
}

async function readUserCertificates(env: Environment): Promise<string[]> {
  const named = env.SSL_CERT_DIR?.split(delimiter).filter((folder) => folder && !SYSTEM_FOLDER.test(folder)) ?? [];
  const added = await Promise.all([...ADDED_FOLDERS, ...named].map(filesUnder));
  const paths = new Set([...FILE_VARIABLES.flatMap((name) => env[name] || []), ...added.flat()]);
  return unknownToNode([...(await Promise.all([...paths].map(certificatesIn))).flat(), ...keychainCertificates()]);
}

async function filesUnder(folder: string): Promise<string[]> {
  return (await readdir(folder, { recursive: true }).catch(() => [])).map((name) => join(folder, name));
}

/** Node reads a Mac's Keychain from version 22.15, and leaves out what is not trusted there. */
function keychainCertificates(): string[] {
  const { getCACertificates } = tls as { getCACertificates?(store: 'system'): string[] };
  return (process.platform === 'darwin' && getCACertificates?.('system')) || [];
}

/** From PEM, or from the DER that Windows exports. An unreadable file gives none. */
async function certificatesIn(path: string): Promise<string[]> {
  try {
    const info = await stat(path);
    if (!info.isFile() || info.size > LARGEST_FILE_BYTES) return [];
    const bytes = await readFile(path);
    return bytes.toString().match(PEM) ?? [new X509Certificate(bytes).toString().trim()];
  } catch {
    return [];
  }
}

function unknownToNode(certificates: string[]): string[] {
  if (certificates.length === 0) return [];
  const unwrapped = (pem: string): string => pem.replace(/\s/g, '');
  const distinct = new Map(certificates.map((pem) => [unwrapped(pem), pem]));
  for (const root of tls.rootCertificates) distinct.delete(unwrapped(root));
  return [...distinct.values()];
}
