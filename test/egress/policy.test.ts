import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkNetworkOptions } from '../../companion/egress';
import { kindOfAddress } from '../../companion/egress/addresses';
import { allowsPath, deniesPath, normalizePath } from '../../companion/egress/paths';
import { Policy } from '../../companion/egress/policy';
import { canonicalHost, formatTarget, parseTarget } from '../../companion/egress/target';
import { upstreamFor } from '../../companion/egress/upstream';
import type { Options } from '../../companion/protocol/options';

fc.configureGlobal({ seed: 4, numRuns: 300 });

function verdict(options: Options, authority: string, request?: string) {
  const [method = '', path = ''] = request?.split(' ') ?? [];
  return new Policy(options).judge(parseTarget(authority, 443)!, request ? { method, path } : undefined).verdict;
}

describe('rules by host and port', () => {
  test.each([
    ['example.com', 'example.com:8080', 'allow'],
    ['example.com', 'EXAMPLE.com.', 'allow'],
    ['example.com', 'www.example.com', 'unlisted'],
    ['example.com', 'example.com.other.test', 'unlisted'],
    ['example.com:443', 'example.com:443', 'allow'],
    ['example.com:443', 'example.com:22', 'unlisted'],
    ['*.example.com', 'a.b.example.com', 'allow'],
    ['*.example.com', 'example.com', 'unlisted'],
    ['*.example.com', 'notexample.com', 'unlisted'],
    ['bücher.example', 'xn--bcher-kva.example', 'allow'],
    ['[2606:4700::1]:443', '[2606:4700:0:0:0:0:0:1]', 'allow'],
    ['npm', 'registry.npmjs.org', 'allow'],
    ['npm', 'registry.npmjs.org:22', 'unlisted'],
    ['npm', 'pypi.org', 'unlisted'],
    ['public', 'anything.example:8443', 'allow'],
    ['public:443', 'anything.example:22', 'unlisted'],
    ['public', '10.0.0.1', 'deny'],
    ['localhost', 'localhost', 'deny'],
  ])('%s: %s is %s', (rule, authority, expected) => {
    expect(verdict({ allow: [rule] }, authority)).toBe(expected);
  });

  test('an empty list allows nothing, and deny wins over any allow', () => {
    fc.assert(
      fc.property(fc.domain(), fc.integer({ min: 1, max: 65_535 }), (name, port) => {
        fc.pre(canonicalHost(name) !== undefined);
        const authority = `a.${name}:${port}`;
        expect(verdict({ allow: [], allowPrivate: true }, authority)).toBe('unlisted');
        for (const denied of [authority, `A.${name}.`, `*.${name}`, '*']) {
          expect(verdict({ allow: ['*', 'public', authority], deny: [denied] }, authority)).toBe('deny');
        }
      }),
    );
  });

  test('a private address needs a rule beside allowPrivate, and public is not such a rule', () => {
    expect(verdict({ allow: ['10.0.0.1'], allowPrivate: true }, '10.0.0.1')).toBe('allow');
    expect(verdict({ allow: ['public'], allowPrivate: true }, '10.0.0.1')).toBe('unlisted');
  });

  test.each<any>([
    ...['https://example.com', 'example.com/path', 'example.com:0', 'example.com:65536', 'example.com:', 'a b'],
    ...['ex*ample.com', '*.10.0.0.1', 'user@example.com', '.', ' '],
    { host: 'example.com', methods: [] },
    { host: 'example.com', methods: ['GET /'] },
    { host: 'example.com', paths: ['api'] },
  ])('the rule %j is refused by name', (rule) => {
    expect(() => checkNetworkOptions({ deny: [rule] }, {})).toThrow(
      expect.objectContaining({ code: 'usage', message: expect.stringContaining(JSON.stringify(rule.host ?? rule)) }),
    );
  });
});

describe('rules by method and path', () => {
  const options = {
    allow: [{ host: 'api.test', methods: ['get'], paths: ['/repos/*', '/status'] }],
    deny: [{ host: 'api.test', paths: ['/repos/private'] }],
  };

  test.each([
    ['GET /repos/a/b?x=../y', 'allow'],
    ['GET /repos/@scope%2fname', 'allow'],
    ['GET /status', 'allow'],
    ['GET /repos/private-notes', 'allow'],
    ['GET /status/more', 'deny'],
    ['POST /repos/a', 'deny'],
    ...['/../admin', '/%2e%2e/admin', '/%252e%252e/admin', '/..%2fadmin', '/..;/admin', '/..\\admin', '//private']
      .concat('/private', '/PRIVATE/x', '/priv%61te', '/private;x', '/private/', '/./private', '/private%00')
      .map((rest) => [`GET /repos${rest}`, 'deny']),
  ])('%s is %s', (request, expected) => {
    expect(verdict(options, 'api.test', request)).toBe(expected);
  });

  test('a path that passes as plain means the same to a URL parser', () => {
    const piece = fc.constantFrom('/', '/', '.', '..', 'a', 'b', '%2e', '%2f', '%5c', '\\', ';', '%25', '#', '\t');
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 7 }), (pieces) => {
        const path = `/repos/${pieces.join('')}`;
        if (normalizePath(path) !== undefined) expect(new URL(path, 'http://api.test').pathname).toBe(path);
      }),
    );
  });

  test('patterns match as a regular expression would, and a denial covers at least as much', () => {
    const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
    fc.assert(
      fc.property(text('a', 'b', '/', '*'), text('a', 'b', '/'), (pattern, path) => {
        const matches = new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(path);
        expect(allowsPath(`/${pattern}`, `/${path}`)).toBe(matches);
        if (matches) expect(deniesPath(`/${pattern}`, `/${path}`)).toBe(true);
      }),
    );
  });
});

describe('addresses', () => {
  function encodingsOf(address: string) {
    const bytes = address.split('.').map(Number);
    const whole = Buffer.from(bytes).readUInt32BE();
    const hex = `${(whole >>> 16).toString(16)}:${(whole & 0xffff).toString(16)}`;
    return [
      ...[address, `${address}.`, `${whole}`, `0x${whole.toString(16)}`, `0${whole.toString(8)}`],
      ...[`${bytes[0]}.${whole & 0xffffff}`, bytes.map((byte) => `0${byte.toString(8)}`).join('.')],
      address.replaceAll('.', '。'),
      address.replace(/\d/g, (digit) => `%3${digit}`),
      ...[`[::ffff:${address}]`, `[0:0:0:0:0:FFFF:${hex}]`, `[::${address}]`, `[64:ff9b::${hex}]`, `[2002:${hex}::1]`],
    ];
  }
  const byte = fc.nat(255);
  const inRange = (prefix: string) =>
    fc.tuple(byte, byte, byte).map((rest) => [...prefix.split('.'), ...rest].slice(0, 4).join('.'));

  test('private, loopback and link-local addresses are refused in every spelling', () => {
    const ranges = ['10', '127', '0', '172.16', '172.31', '192.168', '169.254', '100.64', '198.18', '224', '255'];
    fc.assert(
      fc.property(fc.constantFrom(...ranges).chain(inRange), (address) => {
        for (const host of encodingsOf(address)) expect(verdict({ allow: ['*', host] }, host), host).toBe('deny');
      }),
      { numRuns: 100 },
    );
  });

  test.each([
    ...['169.254.169.254', '169.254.170.2', '100.100.100.200', '168.63.129.16'].flatMap(encodingsOf),
    ...['[fd00:ec2::254]', 'metadata.google.internal', 'METADATA.google.internal.'],
  ])('the metadata address %s is refused whatever the rules say', (host) => {
    expect(verdict({ allow: ['*', host], allowPrivate: true }, host)).toBe('deny');
  });

  test.each([
    ...['::1', '::', '0.0.0.0'].map((address) => [address, 'loopback']),
    ...['fe80::1%eth0', 'fc00::1', 'fec0::1', 'ff02::1', '2001::1'].map((address) => [address, 'private']),
    ...['1.1.1.1', '172.32.0.1', '2606:4700::1', '64:ff9b::101:101'].map((address) => [address, 'public']),
  ])('%s is %s', (address, kind) => {
    expect(kindOfAddress(address)).toBe(kind);
  });

  test("this machine's own public address counts as private", () => {
    expect(kindOfAddress('::ffff:1.2.3.4', ['1.2.3.4'])).toBe('private');
  });

  test('any text is either no target, or one that reads back as itself', () => {
    const jumble = fc.string({ unit: fc.constantFrom(...'ab1.:[]%x0@/-_ 。', '::', 'ffff') });
    fc.assert(
      fc.property(fc.oneof(jumble, fc.ipV6(), fc.ipV4Extended(), fc.webAuthority()), (text) => {
        const target = parseTarget(text, 80);
        if (target) expect(parseTarget(formatTarget(target))).toEqual(target);
      }),
      { numRuns: 3000 },
    );
  });
});

describe("the user's own proxy", () => {
  const proxyFor = (authority: string, env: Record<string, string>) =>
    upstreamFor(parseTarget(authority, 443)!, true, env);

  test('is read from the environment, with its log-in', () => {
    expect(proxyFor('a.test', { HTTPS_PROXY: 'me:p%40ss@proxy.test:3128' })).toEqual({
      ...{ host: 'proxy.test', port: 3128, secure: false },
      authorization: `Basic ${btoa('me:p@ss')}`,
    });
    expect(proxyFor('a.test', { HTTP_PROXY: 'proxy.test' })).toBeUndefined();
    expect(proxyFor('localhost', { HTTPS_PROXY: 'proxy.test' })).toBeUndefined();
    expect(() => proxyFor('a.test', { ALL_PROXY: 'socks5://proxy.test' })).toThrow(/ALL_PROXY is not an http/);
  });

  test.each([
    ['x.test, .corp.test', 'git.corp.test', true],
    ['corp.test', 'notcorp.test', false],
    ['corp.test:8443', 'corp.test', false],
    ['10.0.0.0/8', '10.1.2.3', true],
    ['*', 'a.test', true],
  ])('NO_PROXY=%s matchesNoProxy %s: %s', (NO_PROXY, host, exempt) => {
    expect(proxyFor(host, { https_proxy: 'proxy.test', NO_PROXY }) === undefined).toBe(exempt);
  });
});
