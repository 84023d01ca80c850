import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';

/** A session's own certificate authority. Its key cannot be exported and never leaves this process. */
export interface Authority {
  /** PEM. */
  certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const MAX_CACHED_HOSTS = 200;

export async function createAuthority(): Promise<Authority> {
  const x509 = await import('@peculiar/x509');
  const makeKeys = (extractable: boolean): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(ALGORITHM, extractable, ['sign', 'verify']);
  const [own, server] = await Promise.all([makeKeys(false), makeKeys(true)]);
  const issuer = `CN=Sandporch session ${randomBytes(4).toString('hex')}`;

  const issue = async (
    subject: string,
    publicKey: webcrypto.CryptoKey,
    extensions: InstanceType<typeof x509.Extension>[],
  ): Promise<string> => {
    const certificate = await x509.X509CertificateGenerator.create({
      serialNumber: `01${randomBytes(15).toString('hex')}`,
      subject,
      issuer,
      // A guest's clock may lag.
      notBefore: new Date(Date.now() - DAY_MS),
      notAfter: new Date(Date.now() + 365 * DAY_MS),
      signingAlgorithm: ALGORITHM,
      signingKey: own.privateKey,
      publicKey,
      // Python 3.13 and later refuse a chain without key identifiers.
      extensions: [
        ...extensions,
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
        await x509.AuthorityKeyIdentifierExtension.create(own.publicKey),
      ],
    });
    return certificate.toString('pem');
  };

  const key = KeyObject.from(server.privateKey).export({ type: 'pkcs8', format: 'pem' });
  const serve = async (host: string): Promise<SecureContext> => {
    const cert = await issue('O=Sandporch', server.publicKey, [
      new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ]);
    return createSecureContext({ key, cert });
  };

  const contexts = new Map<string, Promise<SecureContext>>();
  return {
    certificate: await issue(issuer, own.publicKey, [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
    ]),
    contextFor(host) {
      if (contexts.size >= MAX_CACHED_HOSTS) contexts.clear();
      const context = contexts.get(host) ?? serve(host);
      contexts.set(host, context);
      return context;
    },
  };
}
