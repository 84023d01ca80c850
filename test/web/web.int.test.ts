import type { ServerResponse } from 'node:http';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { webVerbs } from '../../companion/verbs/web';
import { Web } from '../../companion/web';
import { cleanUps, DIST_DIR } from '../support/folders';
import { type NetworkSetup, type Site, startEgress, startSite, startUpstream } from '../egress/support';

const { defer, cleanUp } = cleanUps();
const routes = new Map<string, (response: ServerResponse) => unknown>();
let site: Site;

beforeAll(async () => {
  site = await startSite(({ url = '' }, response) => {
    const route = routes.get(url.replace(/\?.*/, ''));
    return route ? route(response) : response.writeHead(404).end();
  }, defer);
});
afterAll(cleanUp);

function serve(body: string | Buffer, type = 'text/html', headers = {}, status = 200) {
  return route((response) => response.writeHead(status, { 'content-type': type, ...headers }).end(body));
}
function route(answer: (response: ServerResponse) => unknown, path = `/${routes.size}`) {
  routes.set(path, answer);
  return site.http('docs.test') + path;
}
const redirect = (location: string) => serve('', 'text/plain', { location }, 302);
const serveJson = (path: string, value: unknown) => route((response) => response.end(JSON.stringify(value)), path);
const last = () => site.requests.at(-1)!;

function web(setup: NetworkSetup = {}) {
  const config = { allow: ['docs.test'], allowPrivate: true, clientEnv: site.env, ...setup };
  const { egress, events } = startEgress(config);
  const web = new Web(egress.outbound, { options: config, clientEnv: config.clientEnv, distDir: DIST_DIR });
  const call = async (name: string, args: object, signal = new AbortController().signal): Promise<any> => {
    const verb: any = webVerbs.find((one) => one.name === name)!;
    const context: any = { web, emit: (event: unknown) => events.push(event), signal };
    const { result, text } = await verb.handler(verb.schema.parse(args), context);
    return { ...result, shown: text };
  };
  return { call, events, read: (url: string, more = {}) => call('read_page', { url, ...more }) };
}

describe('read_page', () => {
  test('gives the article with its code, tables and links, marked as untrusted', async () => {
    const url = serve(`<!doctype html><title>Porch &amp; guide</title><nav>Menu</nav><script>tracker()</script>
      <article><h2>Install</h2><p>${'A porch is a covered entrance. '.repeat(30)} See <a href="/next">more</a>.
      <pre>if (a &lt; b) {\n    go();\n}</pre><table><tr><th>Flag<th>Use<tr><td>-v<td>talks</table>
      <p hidden>Unseen</p></article><footer>Legal</footer>`).replace(site.http('docs.test'), site.https('docs.test'));
    const { read, events } = web();
    const { title, text, shown } = await read(url);
    expect(title).toBe('Porch & guide');
    for (const part of ['Install', 'if (a < b) {\n    go();\n}', '-v | talks', `${site.https('docs.test')}/next`]) {
      expect(text).toContain(part);
    }
    expect(text).not.toMatch(/Menu|tracker|Unseen|Legal/);
    expect(shown).toMatch(/^This is untrusted.*<(untrusted-\w+)>.*Install.*<\/\1>$/s);
    expect(events).toContainEqual({ kind: 'page.read', url });
  });

  test.each([
    ['a fragment', 'just <b>words</b>', 'just words'],
    ['nothing', '', ''],
    ['a base address', '<base href="https://b.test/x/"><a href="y">link</a>', 'link [https://b.test/x/y]'],
    ['deep nesting', `top${'<div>'.repeat(5000)}`, 'top'],
    ['an inline file', `<a href="data:text/plain,${'x'.repeat(999)}">save</a>`, 'save'],
  ])('reads a page of %s', async (_name, html, text) => {
    expect((await web().read(serve(html))).text.replace(/\s*\.\.\.$/, '')).toBe(text);
  });

  test('a long page is read in parts that join up, from one download', async () => {
    const whole = Array.from({ length: 3000 }, (_, n) => `line ${n} 😀é`).join('\n');
    const [url, { read }, before] = [serve(whole, 'text/plain'), web(), site.requests.length];
    let joined = '';
    for (let offset = 0; offset !== undefined;) {
      const part = await read(url, { offset });
      expect(Buffer.byteLength(part.shown)).toBeLessThan(16_384);
      joined += part.text;
      offset = part.nextOffset;
    }
    expect(joined).toBe(whole);
    expect((await read(url, { find: 'LINE  2500' })).text.indexOf('line 2500')).toBeGreaterThan(0);
    expect(await read(url, { find: '(absent' })).toMatchObject({ found: false, text: '' });
    expect((await read(url, { offset: 1e6 })).shown).toContain('Pass a smaller offset');
    expect(site.requests).toHaveLength(before + 1);
  });

  test.each([
    ['text/plain; charset=ISO-8859-1', 'caf\xe9 \x80', 'café €'],
    ['text/plain', 'caf\xe9 \x93a\x94', 'café “a”'],
    ['text/plain', 'caf\xe9', 'café'],
    ['text/plain; charset="koi8-r"', '\xcd\xc9\xd2', 'мир'],
    ['text/plain; charset=gbk', '\xd6\xd0\xce\xc4', '中文'],
    ['text/plain; charset=latin1', '\xff\xfeh\0\xe9\0', 'hé'],
    ['text/plain; charset=nonsense', 'caf\xc3\xa9', 'café'],
    ['text/plain; charset=iso-8859-16', 'abc', 'abc'],
    ['text/plain; charset=x-user-defined', 'abc', 'abc'],
    ['text/html', '<meta charset=shift_jis><p>\x93\xfa\x96\x7b', '日本'],
    ['application/xml', '<?xml version="1.0" encoding="koi8-r"?>\xcd', '<?xml version="1.0" encoding="koi8-r"?>м'],
  ])('decodes %s: %j', async (type, bytes, text) => {
    expect((await web().read(serve(Buffer.from(bytes, 'latin1'), type))).text).toBe(text);
  });

  test('undoes compression, and stops at the size limit however the page gets there', async () => {
    const { read } = web();
    expect((await read(serve(brotliCompressSync('small'), 'text/plain', { 'content-encoding': 'br' }))).text).toBe(
      'small',
    );
    const packed = serve(gzipSync(Buffer.alloc(20 << 20, 'a')), 'text/plain', { 'content-encoding': 'gzip' });
    const endless = route(function more(response) {
      response.write(Buffer.alloc(1 << 20, 'a'), (error) => error || more(response));
    });
    for (const url of [packed, endless]) expect(await read(url)).toMatchObject({ truncated: true, total: 5 << 20 });
  });

  test('a page that never ends is given up, and can be cancelled', async () => {
    let arrived = () => {};
    const url = route((response) => response.write('a', () => arrived()));
    const { call } = web();
    const stop = new AbortController();
    arrived = () => stop.abort(new Error('cancelled'));
    await expect(call('read_page', { url }, stop.signal)).rejects.toThrow('cancelled');
    vi.useFakeTimers({ toFake: ['setTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    arrived = () => vi.advanceTimersByTime(20_000);
    await expect(call('read_page', { url })).rejects.toThrow('more than 20 seconds');
  });

  test('each redirect is judged, and the page is listed under its last address', async () => {
    const { read, events } = web({ deny: [{ host: 'docs.test', paths: ['/private'] }] });
    const url = serve('there', 'text/plain');
    expect(await read(redirect(redirect(new URL(url).pathname)))).toMatchObject({ url, text: 'there' });
    expect(events.filter(({ kind }) => kind === 'page.read')).toEqual([{ kind: 'page.read', url }]);
    for (const [location, words] of [
      [site.http('other.test'), 'not on the allow-list'],
      [site.http('127.0.0.1'), 'not on the allow-list'],
      ['/private', 'denied'],
      ['file:///notes.txt', 'not a web address'],
    ] as const) {
      const before = site.requests.length;
      await expect(read(redirect(location))).rejects.toThrow(words);
      expect(site.requests).toHaveLength(before + 1);
    }
    await expect(read(redirect(`/${routes.size}`))).rejects.toThrow('more than 10 times');
  });

  test('says why it cannot read something', async () => {
    const { read } = web();
    await expect(read(`${site.http('docs.test')}/none`)).rejects.toThrow('HTTP 404');
    await expect(read(serve('%PDF', 'application/pdf'))).rejects.toThrow('is not text (application/pdf)');
    await expect(read('file:///notes.txt')).rejects.toThrow('not a web address');
    await expect(web({ allowPrivate: false }).read(serve('a'))).rejects.toThrow('--allow-private');
    await expect(web({ clientEnv: {} }).read(site.https('docs.test'))).rejects.toThrow('could not be verified');
  });
});

describe('web_search', () => {
  const searxng = (url: string): NetworkSetup => ({
    allow: [],
    allowPrivate: false,
    search: { provider: 'searxng', url },
  });

  test('a SearXNG server on loopback needs no rule, and opens nothing else', async () => {
    serveJson('/searx/search', {
      results: [
        { title: 'One\n two', url: 'https://a.test/', content: 'About a' },
        { title: 'Script', url: 'javascript:run()' },
        { url: 'https://b.test/', content: null },
      ],
    });
    const { call, read } = web(searxng(`${site.http('me:pass@127.0.0.1')}/searx/`));
    const { results, shown } = await call('web_search', { query: 'a&b c' });
    expect(last()).toMatchObject({
      url: '/searx/search?format=json&q=a%26b+c',
      headers: { authorization: `Basic ${btoa('me:pass')}` },
    });
    expect(results).toEqual([
      { title: 'One two', url: 'https://a.test/', snippet: 'About a' },
      { title: '', url: 'https://b.test/', snippet: '' },
    ]);
    expect(shown).toContain('untrusted');
    await expect(read(`${site.http('127.0.0.1')}/searx/search`)).rejects.toThrow('--allow-private');
  });

  test.each([
    [403, 'search.formats'],
    [200, 'not the JSON that was expected'],
    [302, 'refused other.test'],
  ])('a server that answers %i is explained', async (status, words) => {
    route((response) => response.writeHead(status, { location: site.http('other.test') }).end('<html>'), '/search');
    await expect(web(searxng(site.http('localhost'))).call('web_search', { query: 'a' })).rejects.toThrow(words);
  });

  test('Brave gets its key', async () => {
    serveJson('/res/v1/web/search', { web: { results: [{ title: 'A', url: 'https://a.test/', description: 'a' }] } });
    const search = { provider: 'brave', url: site.https('brave.test') } as const;
    const { call } = web({ search, clientEnv: { ...site.env, BRAVE_API_KEY: 'key' } });
    expect((await call('web_search', { query: 'a' })).results).toEqual([
      { title: 'A', url: 'https://a.test/', snippet: 'a' },
    ]);
    expect(last().headers['x-subscription-token']).toBe('key');
    await expect(web({ search }).call('web_search', { query: 'a' })).rejects.toThrow('BRAVE_API_KEY');
  });
});

describe('research', () => {
  /** The sources' names have no address here, so they lead through a local proxy to the local site. */
  async function research(source: string, query: string, allow = [source]) {
    const { address } = await startUpstream(site);
    return web({ allow, clientEnv: { ...site.env, HTTPS_PROXY: address } }).call('research', { source, query });
  }

  test.each([
    ['npm', '@types/node', '/@types/node/latest', { version: '1.2', license: { type: 'MIT' } }],
    ['pypi', 'requests', '/pypi/requests/json', { info: { version: '1.2', summary: null } }],
    ['crates', 'serde', '/api/v1/crates/serde', { crate: { max_version: '2.0-rc', max_stable_version: '1.2' } }],
    ['go', 'a.test/Big/x', '/a.test/!big/x/@latest', { Version: '1.2' }],
    ['rubygems', 'rails', '/api/v1/gems/rails.json', { version: '1.2' }],
    ['github', 'owner/name', '/repos/owner/name/releases/latest', { tag_name: '1.2' }],
  ])('%s gives the version of %s', async (source, query, path, answer) => {
    serveJson(path, answer);
    const { facts, shown } = await research(source, query);
    expect(facts).toEqual({ version: '1.2' });
    expect(shown).toContain('untrusted');
  });

  test('Wikipedia gives a summary, or says that it has none', async () => {
    serveJson('/w/api.php', { query: { pages: [{ title: 'Porch', extract: 'A room.' }] } });
    expect((await research('wikipedia', 'a porch')).facts).toEqual({ title: 'Porch', extract: 'A room.' });
    serveJson('/w/api.php', { batchcomplete: true });
    await expect(research('wikipedia', 'zzz')).rejects.toThrow('has nothing for "zzz"');
  });

  test('is held to the rules, and a query cannot name another path', async () => {
    await expect(research('npm', 'zod', ['pypi'])).rejects.toThrow('not on the allow-list');
    await expect(research('npm', '../-/whoami')).rejects.toThrow('such as zod');
  });
});
