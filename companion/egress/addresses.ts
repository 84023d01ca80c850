import ipaddr from 'ipaddr.js';
import { HOST_ALIAS } from '../protocol/guest/network';

export type AddressKind = 'public' | 'private' | 'loopback' | 'metadata';

/** Where clouds hand out a machine's credentials. */
const METADATA_RANGES = [
  '169.254.169.0/24',
  '169.254.170.0/24',
  '169.254.0.23/32',
  '169.254.42.42/32',
  '100.100.100.200/32',
  '168.63.129.16/32',
  '192.0.0.192/32',
  'fd00:ec2::/32',
  'fd00:42::42/128',
  'fd00:c1::a9fe:a9fe/128',
  'fd20:ce::254/128',
  'fe80::a9fe:a9fe/128',
].map((range) => ipaddr.parseCIDR(range));

const METADATA_NAMES = ['metadata', 'metadata.google.internal', 'metadata.goog', 'instance-data'];

/** IPv6 ranges that carry an IPv4 address, and the byte at which it starts. */
const IPV4_EMBEDDING_RANGES = (
  [
    ['::ffff:0:0/96', 12],
    ['::ffff:0:0:0/96', 12],
    ['::/96', 12],
    ['64:ff9b::/96', 12],
    ['64:ff9b:1::/48', 12],
    ['2002::/16', 2],
  ] as const
).map(([range, start]) => ({ range: ipaddr.IPv6.parseCIDR(range), start }));

const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** The IPv4 address that an IPv6 one leads to, or else the address itself. */
export function embeddedAddress(address: string): string {
  return unwrap(ipaddr.process(address.replace(/%.*/, ''))).toString();
}

/** `own` are this machine's addresses, which reach its services as loopback does. */
export function kindOfAddress(address: string, own: readonly string[] = []): AddressKind {
  const outer = ipaddr.process(address.replace(/%.*/, ''));
  const inner = unwrap(outer);
  if (METADATA_RANGES.some((range) => within(inner, range))) return 'metadata';
  if (['loopback', 'unspecified'].includes(inner.range())) return 'loopback';
  if (inner.range() !== 'unicast' || own.some((mine) => embeddedAddress(mine) === inner.toString())) return 'private';
  return outer.kind() === 'ipv4' || within(outer, GLOBAL_IPV6) || within(outer, NAT64) ? 'public' : 'private';
}

/** What a host is by its spelling alone. Undefined for a name that has to be looked up. */
export function kindOfHost(host: string): AddressKind | undefined {
  if (host === HOST_ALIAS) return 'loopback';
  if (ipaddr.isValid(host)) return kindOfAddress(host);
  if (METADATA_NAMES.includes(host)) return 'metadata';
  return host === 'localhost' || host.endsWith('.localhost') ? 'loopback' : undefined;
}

function unwrap(address: Address): Address {
  if (['loopback', 'unspecified'].includes(address.range())) return address;
  const start = IPV4_EMBEDDING_RANGES.find(({ range }) => within(address, range))?.start;
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}

function within(address: Address, range: [Address, number]): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}
