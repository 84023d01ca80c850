import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { createAuthority } from '../../companion/egress/authority';
import { Trust } from '../../companion/egress/trust';
import { startSite } from '../egress/support';
import { cannotBe } from '../support/accounts';
import { requireEngine, requirePrograms } from '../support/engines';
import { sh, tempDir, writeFiles } from '../support/folders';
import { runSample } from './support';

const EXTRACTED = 'pki/ca-trust/extracted/pem';

/** Gives the words that run Node where /etc and OpenSSL's defaults are laid out as on Fedora, with one authority. */
function onFedora(version: 43 | 44, certificate: string) {
  const dir = tempDir();
  writeFiles(dir, {
    [`etc/${EXTRACTED}/tls-ca-bundle.pem`]: certificate,
    [`etc/${EXTRACTED}/directory-hash/Root.pem`]: certificate,
    'etc/pki/tls/certs/server.pem': `${certificate}\n-----BEGIN PRIVATE KEY-----\n`,
  });
  const links =
    version === 44
      ? `ln -s /etc/${EXTRACTED}/directory-hash/Root.pem pki/tls/certs/$(openssl x509 -hash -noout -in ${EXTRACTED}/tls-ca-bundle.pem).0`
      : `for name in cert.pem certs/ca-bundle.crt; do ln -s /etc/${EXTRACTED}/tls-ca-bundle.pem pki/tls/$name; done
         mkdir ssl; ln -s ../pki/tls/certs ssl/certs`;
  sh(`${dir}/etc`, `cp -a /etc/{passwd,group,hosts,alternatives,ld.so.cache} .; ${links}`);
  // Debian's OpenSSL looks in /usr/lib/ssl for what Fedora's finds in /etc/pki/tls.
  sh(dir, 'mkdir openssl && ln -s /etc/pki/tls/{certs,cert.pem} openssl/');
  // An authority that this machine added would have the sandbox use a bundle instead of OpenSSL's defaults.
  const mounts = `mount -t tmpfs none /usr/local/share/ca-certificates
    mount --bind "$0/openssl" /usr/lib/ssl && mount --bind "$0/etc" /etc && exec "$@"`;
  return ['unshare', '--mount', 'sh', '-c', mounts, dir, process.execPath];
}

describe("with Fedora's certificate layout", () => {
  requirePrograms('bwrap', 'tmux', 'openssl', '/usr/bin/python3');
  requireEngine(cannotBe('root'));

  test.each([43, 44] as const)(
    "of release %i, OpenSSL trusts the system's authorities, and no key shows",
    async (version) => {
      const site = await startSite((_request, response) => response.end());
      const url = site.https('localhost');
      const { report } = await runSample({
        node: onFedora(version, site.certificate),
        flags: [
          ...['--allow', `localhost:${site.tlsPort}`, '--allow-private'],
          ...['--check', `NO_PROXY= no_proxy= /usr/bin/python3 -c 'import urllib.request as r; r.urlopen("${url}")'`],
          ...['--check', '! grep -rs "PRIVATE KEY" /etc/pki/ /etc/ssl/certs/ | grep .'],
        ],
      });
      expect(report).toMatchObject({ outcome: 'verified' });
      expect(site.requests).not.toEqual([]);
    },
  );
});

test('an authority is read from PEM with CRLF and a BOM, from DER, and from a folder within SSL_CERT_DIR', async () => {
  const [first, second, third] = await Promise.all([1, 2, 3].map(async () => (await createAuthority()).certificate));
  const dir = tempDir();
  writeFiles(dir, {
    'windows.pem': `\uFEFF${first!.replaceAll('\n', '\r\n')}`,
    'windows.cer': new X509Certificate(second!).raw,
    'folder/company/root.crt': third!,
    'folder/README': 'No certificate.',
  });
  const env = { PIP_CERT: `${dir}/windows.pem`, SSL_CERT_FILE: `${dir}/windows.cer`, SSL_CERT_DIR: `${dir}/folder` };
  const prints = (pems: string[]) => pems.map((pem) => new X509Certificate(pem).fingerprint256);
  expect(prints(await new Trust(env).userCertificates())).toEqual(
    expect.arrayContaining(prints([first!, second!, third!])),
  );
});
