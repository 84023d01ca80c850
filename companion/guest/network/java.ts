// Java reads neither the proxy's variables nor a PEM bundle. Its build tools take options from variables of their own.
// JAVA_TOOL_OPTIONS reaches every Java program, but makes each print a line about it, so it is set only where it helps.
import { readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { GuestContext } from '../context';

const OPTION_NAMES = ['MAVEN_OPTS', 'GRADLE_OPTS'];
const JKS = { magic: 0xfeedfeed, version: 2, trustedEntry: 2, dateBytes: 8 };

/** `bundleFile` holds the authorities to trust, if they differ from the system's. */
export function javaVariables(
  { privateDir, env, ownNetwork }: GuestContext,
  { address, port, credential }: { address: string; port: number; credential?: string },
  bundleFile: string | undefined,
  allowsHosts = false,
): Record<string, string> {
  const [username, password] = credential?.split(':') ?? [];
  const proxy = { Host: address, Port: port, ...(username && { User: username, Password: password }) };
  const options = [
    ...['http', 'https'].flatMap((scheme) =>
      Object.entries(proxy).map(([name, value]) => `-D${scheme}.proxy${name}=${value}`),
    ),
    // From 3.9, Maven reads those properties only if told to.
    '-Daether.connector.http.useSystemProperties=true',
  ];
  if (bundleFile) {
    const storeFile = join(privateDir, 'ca-bundle.jks');
    writeFileSync(storeFile, trustStoreOf(readFileSync(bundleFile, 'utf8')));
    options.push(`-Djavax.net.ssl.trustStore=${storeFile}`, '-Djavax.net.ssl.trustStoreType=JKS');
  }
  const variable = (name: string, ...more: string[]): [string, string] => [
    name,
    [...options, ...more, env[name] ?? ''].join(' ').trim(),
  ];
  // On a shared loopback the proxy wants a password, which a plain Java program cannot give.
  const forAll = ownNetwork && allowsHosts ? [variable('JAVA_TOOL_OPTIONS', `-Dhttp.nonProxyHosts=${hostname()}`)] : [];
  return Object.fromEntries([...OPTION_NAMES.map((name) => variable(name)), ...forAll]);
}

/** Builds a JKS trust store. It omits the final digest, which Java checks only when given a password. */
function trustStoreOf(bundle: string): Buffer {
  const blocks = bundle.split('-----BEGIN CERTIFICATE-----').slice(1);
  // An entry is shorter than its certificate's text.
  const store = Buffer.alloc(bundle.length + 64);
  let at = store.writeUInt32BE(blocks.length, store.writeUInt32BE(JKS.version, store.writeUInt32BE(JKS.magic)));
  const writeCounted = (countBytes: number, text: string, encoding: BufferEncoding): void => {
    const length = store.write(text, at + countBytes, encoding);
    at = store.writeUIntBE(length, at, countBytes) + length;
  };
  for (const [index, block] of blocks.entries()) {
    at = store.writeUInt32BE(JKS.trustedEntry, at);
    writeCounted(2, `ca-${index}`, 'latin1');
    at += JKS.dateBytes;
    writeCounted(2, 'X.509', 'latin1');
    writeCounted(4, block.slice(0, block.indexOf('-')), 'base64');
  }
  return store.subarray(0, at);
}
