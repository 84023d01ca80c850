import { beforeEach, describe, expect, test } from 'vitest';
import { Policy } from '../../companion/egress/policy';
import { requirePrograms } from '../support/engines';
import { type NetworkSetup, type Site, startNetwork, startSite, startUpstream } from './support';

const GRADLE = 'https://github.com/gradle/gradle-distributions/releases/download/v8.14.3/gradle-8.14.3-bin.zip';
/** The redirects of the real services, less their signatures. */
const REDIRECTS: Record<string, string> = {
  'https://proxy.golang.org/google.golang.org/api/@v/v0.162.0.zip':
    'https://storage.googleapis.com/proxy-golang-org-prod/8e29db8988b1fa75-google.golang.org:api-v0.162.0.zip?Signature=a%2F%2Fb',
  'https://services.gradle.org/distributions/gradle-8.14.3-bin.zip': GRADLE,
  [GRADLE]: 'https://release-assets.githubusercontent.com/github-production-release-asset/696192900/af13de0a?sp=r',
  'https://api.github.com/repos/php-fig/log/zipball/f16e1d58':
    'https://codeload.github.com/php-fig/log/legacy.zip/f16e1d58',
};

describe('through the proxy', () => {
  requirePrograms('bwrap', 'curl');
  let site: Site;
  /** Every name leads to the local site, by way of an upstream proxy. */
  const start = async (setup: NetworkSetup) =>
    startNetwork({ ...setup, clientEnv: { ...site.env, HTTPS_PROXY: (await startUpstream(site)).address } });
  beforeEach(async () => {
    site = await startSite(({ headers, url }, response) => {
      const location = REDIRECTS[`https://${headers.host}${url}`];
      if (location) response.writeHead(302, { location }).end();
      else response.end(`from ${headers.host}`);
    });
  });

  test.each([
    ['go', 'proxy.golang.org', 'storage.googleapis.com'],
    ['maven', 'services.gradle.org', 'release-assets.githubusercontent.com'],
    ['packagist', 'api.github.com', 'codeload.github.com'],
  ])('%s follows a download from %s to %s', async (preset, first, last) => {
    const { run } = await start({ allow: [preset] });
    expect(await run(`curl -sSL ${Object.keys(REDIRECTS).find((url) => url.includes(first))}`)).toBe(`from ${last}`);
  });

  test('nothing else reaches those hosts', async () => {
    const { run } = await start({ allow: ['go', 'maven'] });
    for (const request of [
      'https://storage.googleapis.com/another-bucket/file',
      '--path-as-is https://storage.googleapis.com/proxy-golang-org-prod/../another-bucket/file',
      '-X PUT -d text https://storage.googleapis.com/proxy-golang-org-prod/file',
      '-H "X-HTTP-Method-Override: PUT" https://storage.googleapis.com/proxy-golang-org-prod/file',
      'https://github.com/someone/else',
    ]) {
      expect(await run(`curl -sS ${request}`)).toMatch(/^Sandporch refused/);
    }
    expect(site.requests).toEqual([]);
  });

  test('the user is still asked about the rest of such a host', async () => {
    const asked: string[] = [];
    const { run } = await start({ allow: ['maven'], ask: async ({ text }) => (asked.push(text), 'session') });
    for (const path of ['a', 'b']) expect(await run(`curl -sS https://github.com/${path}`)).toBe('from github.com');
    expect(asked).toEqual(['Allow a connection to github.com:443?']);
  });
});

test('a host that is allowed whole is not read, and a narrowed or denied preset brings no downloads', () => {
  const github = { host: 'github.com', port: 443 };
  for (const whole of ['github', 'public'])
    expect(new Policy({ allow: ['maven', whole] }).inspectsAnyRequests).toBe(false);
  expect(new Policy({ allow: [{ host: 'maven', paths: ['/maven2/*'] }] }).judge(github).verdict).toBe('unlisted');
  expect(new Policy({ allow: ['maven'], deny: ['github'] }).judge(github).verdict).toBe('deny');
  expect(new Policy({ allow: ['github'], deny: ['maven'] }).inspectsRequestsTo(github)).toBe(false);
});
