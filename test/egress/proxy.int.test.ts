import { createHash, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { networkVerbs } from '../../companion/verbs/network';
import { requirePrograms } from '../support/engines';
import { cleanUps, writeFiles } from '../support/folders';
import { closed, listen, type Network, type Site, startNetwork, startSite, startUpstream } from './support';

requirePrograms('bwrap', 'curl');

const TOKEN = 'real-value/7f3a';
const BIG = Buffer.alloc(8 << 20, 'sandporch');
const md5 = (bytes: Buffer) => createHash('md5').update(bytes).digest('hex');
const { defer, cleanUp } = cleanUps();
let site: Site;
let network: Network;
let endless: ServerResponse | undefined;

const handler: RequestListener = async (request, response) => {
  const { url, headers } = request;
  if (url === '/big') return response.end(BIG);
  if (url === '/sum') return response.end(md5(await buffer(request)));
  if (url === '/endless') return (endless = response).write('first\n');
  if (url === '/cut') return response.write('part', () => response.destroy());
  if (url === '/drop') return response.destroy();
  if (url === '/early') return response.writeHead(413).end('too large');
  if (url === '/moved') return response.writeHead(302, { location: `${site.https('whole.test')}/` }).end();
  if (url === '/echo') {
    response.writeHead(200, { 'content-encoding': 'gzip', 'x-echo': headers.authorization });
    return response.end(gzipSync(JSON.stringify(headers)));
  }
  response.end('ok');
};

beforeAll(async () => {
  site = await startSite(handler, defer);
  for (const server of site.servers) {
    new WebSocketServer({ server }).on('connection', (socket) => socket.on('message', (data) => socket.send(data)));
  }
  network = await startNetwork(
    {
      allow: ['whole.test', 'also.test', 'key.test', { host: 'read.test', methods: ['GET', 'PUT'] }, '127.0.0.1'],
      deny: [{ host: 'read.test', paths: ['/admin'] }],
      secrets: [{ name: 'TOKEN', hosts: ['key.test'] }],
      allowPrivate: true,
      clientEnv: { ...site.env, TOKEN },
    },
    defer,
  );
});
afterAll(cleanUp);

const curl = (args: string, where = network) => where.run(`curl -sS ${args}`);
const last = () => site.requests.at(-1)!;

/** Runs curl, and asserts that the site heard nothing of it. Gives the proxy's words. */
async function refused(args: string, where = network) {
  const [heard, refusals] = [site.requests.length, where.egress.watchRefusals()];
  await curl(args, where);
  expect(site.requests).toHaveLength(heard);
  return refusals();
}

describe.each([
  ['plain HTTP', () => site.http('whole.test')],
  ['a tunnel', () => site.https('whole.test')],
  ['opened TLS', () => site.https('read.test')],
  ['opened TLS with a secret', () => site.https('key.test')],
])('over %s', (_way, origin) => {
  test('large bodies arrive whole in both directions, on a connection that is kept', async () => {
    const output = await network.run(
      `curl -sS -o big ${origin()}/big -o /dev/null ${origin()}/ -w '%{num_connects} '
       curl -sS -T big ${origin()}/sum; echo; curl -sS -T - ${origin()}/sum <big`,
    );
    expect(output).toBe(`1 0 ${md5(BIG)}\n${md5(BIG)}`);
    expect(site.requests.at(-3)!.socket === site.requests.at(-4)!.socket).toBe(true);
  });

  test('an answer streams, and ends at the server when its reader goes', async () => {
    const script = `fetch("${origin()}/endless").then((r) => r.body.getReader().read())
      .then(({ value }) => process.stdout.write(value, () => process.exit()))`;
    expect(await network.run(`node -e '${script}'`)).toBe('first');
    await expect.poll(() => (endless!.write('more'), endless!.destroyed)).toBe(true);
  });

  test('an answer that is cut short does not pass for a whole one', async () => {
    expect(await curl(`-f ${origin()}/cut`)).toMatch(/\[exit (18|22|52|56)\]$/);
    expect(await curl(`-f ${origin()}/drop`)).toMatch(/\[exit (22|52|56)\]$/);
  });

  test('an answer that comes before the end of an upload arrives', async () => {
    expect(await network.run(`head -c 3000000 /dev/zero | curl -sS -T - ${origin()}/early`)).toBe('too large');
  });

  test('fifty requests at once are all answered', async () => {
    expect(await curl(`--no-progress-meter -Z --parallel-immediate '${origin()}/[1-50]'`)).toBe('ok'.repeat(50));
  });

  test('WebSockets work', async () => {
    const script = `const socket = new WebSocket("${origin().replace('http', 'ws')}");
      socket.onopen = () => socket.send("ping");
      socket.onmessage = async ({ data }) => (console.log(await data.text()), socket.close())`;
    expect(await network.run(`node --no-warnings --experimental-websocket -e '${script}'`)).toBe('ping');
  });
});

describe('rules', () => {
  test('a refusal says what to do, in the body and in an event', async () => {
    expect(await curl(`-w '%{http_code}' ${site.http('other.test')}`)).toMatch(/--allow other.test:\d+\.\n403$/);
    expect(network.events).toContainEqual(
      expect.objectContaining({ kind: 'network.decision', host: 'other.test', port: site.port, allowed: false }),
    );
  });

  test.each([
    ['-X POST URL/', 'only these requests are allowed: read.test (GET/PUT)'],
    ['-H "X-HTTP-Method-Override: DELETE" URL/', 'only these requests'],
    ['URL/admin/users', 'denied read.test (/admin)'],
    ['--path-as-is URL/a/../admin', 'ambiguous'],
    ['--http2 URL/admin', 'denied'],
    ['-H "Host: other.test" -p URL/', 'another host'],
  ])('curl %s is refused', async (args, words) => {
    for (const origin of [site.http('read.test'), site.https('read.test')]) {
      expect(await refused(args.replace('URL', origin))).toContain(words);
      expect(await refused(`-p ${args.replace('URL', origin)}`)).toContain(words);
    }
  });

  test('a tunnel to one host cannot ask its server for an unlisted one', async () => {
    const via = `--connect-to ::whole.test:${site.tlsPort}`;
    expect(await refused(`${via} https://other.test/`)).toContain('names another host, other.test');
    expect(await curl(`${via} https://also.test/`)).toBe('ok');
  });

  test('an offer of HTTP/2 is dropped, and the request goes on', async () => {
    expect(await curl(`--http2 -d x ${site.http('whole.test')}/sum`)).toBe(md5(Buffer.from('x')));
  });

  test("loopback is the sandbox's own, even where the host's is allowed", async () => {
    expect(await curl(site.http('127.0.0.1'))).toMatch(/\[exit 7\]$/);
    expect(await curl(`--noproxy '' ${site.http('127.0.0.1')}`)).toBe('ok');
  });

  test('without allowPrivate, neither a name nor an address leads to loopback', async () => {
    const strict = await startNetwork({ allow: ['whole.test', '127.0.0.1', 'public'] });
    for (const url of [site.http('whole.test'), site.https('whole.test'), site.http('127.0.0.1')]) {
      expect(await refused(`--noproxy '' ${url}`, strict)).toContain('--allow-private');
    }
  });

  test('nonsense gets a 400, and the proxy goes on', async () => {
    const send = (bytes: string) =>
      network.run(`exec 3<>/dev/tcp/127.0.0.1/\${HTTP_PROXY##*:}; printf '${bytes}' >&3; head -c 12 <&3`);
    for (const bytes of ['\\x05\\x01\\x00', 'GET / HTTP/1.1\\r\\n\\r\\n', 'CONNECT whole.test HTTP/1.1\\r\\n\\r\\n']) {
      expect(await send(bytes)).toBe('HTTP/1.1 400');
    }
    expect(await curl(site.http('whole.test'))).toBe('ok');
  });

  test('check_internet tells what is reachable, and why ping is not', async () => {
    const context: any = { egress: network.egress, state: () => ({ sandbox: 'bubblewrap' }) };
    const check = async (host: string) => (await networkVerbs[0]!.handler({ host }, context)).text;
    expect(await check(site.https('whole.test'))).toMatch(/Allowed hosts: whole.test.*\d is reachable.*\bping\b/s);
    expect(await check('other.test')).toContain('refused other.test:443');
  });
});

describe('secrets', () => {
  const bearer = '-H "Authorization: Bearer $TOKEN"';

  test('the value reaches its host, and is nowhere in the sandbox or the log', async () => {
    const output = await curl(`-i ${bearer} ${site.https('key.test')}/echo | cat - /proc/*/environ`);
    expect(last().headers.authorization).toBe(`Bearer ${TOKEN}`);
    expect(output).toMatch(/x-echo: Bearer sandporch-placeholder-.*"authorization":"Bearer sandporch-placeholder-/s);
    expect(output + JSON.stringify(network.events)).not.toContain(TOKEN);
  });

  test('it goes into Basic credentials, as git sends them, and those come back without it', async () => {
    const output = await curl(`-u "me:$TOKEN" ${site.https('key.test')}/echo`);
    expect(last().headers.authorization).toBe(`Basic ${btoa(`me:${TOKEN}`)}`);
    expect(atob(JSON.parse(output).authorization.slice(6))).toMatch(/^me:sandporch-placeholder-/);
  });

  test('any other host gets the placeholder, also after a redirect', async () => {
    for (const url of [site.https('read.test'), site.http('whole.test'), `${site.https('key.test')}/moved`]) {
      expect(await curl(`--location-trusted ${bearer} ${url}`)).toBe('ok');
      expect(last().headers.authorization).toContain('placeholder');
    }
  });

  test('TLS is opened only for the hosts that need it', async () => {
    const issuer = (host: string) => network.run(`curl -sv ${site.https(host)} 2>&1 | grep issuer:`);
    const real = new X509Certificate(site.certificate).subject;
    expect(await issuer('whole.test')).toContain(real);
    expect(await issuer('key.test')).toMatch(/CN=Sandporch session/);
    expect(await issuer('key.test')).not.toContain(real);
  });

  test('a server whose certificate is not trusted gets nothing', async () => {
    const impostor = await startSite(handler);
    expect(await curl(`${bearer} ${impostor.https('key.test')}`)).toContain('certificate could not be verified');
    expect(impostor.requests).toEqual([]);
  });
});

describe("the user's own proxy", () => {
  test('carries what is allowed, with its log-in, and nothing else', async () => {
    const { address, seen } = await startUpstream(site, 'me:p@ss');
    const url = `http://me:p%40ss@${address}`;
    const behind = await startNetwork({
      ...{ allow: ['*.invalid', 'near.test'], secrets: [{ name: 'TOKEN', hosts: ['key.invalid'] }] },
      allowPrivate: true,
      clientEnv: { ...site.env, TOKEN, HTTPS_PROXY: url, http_proxy: url, NO_PROXY: 'near.test' },
    });
    expect(await curl('https://far.invalid/', behind)).toBe('ok');
    expect(await curl('http://far.invalid/a', behind)).toBe('upstream');
    expect(await curl('"https://key.invalid/?k=$TOKEN"', behind)).toBe('ok');
    expect(last().url).toBe(`/?k=${encodeURIComponent(TOKEN)}`);
    expect(await curl(site.https('near.test'), behind)).toBe('ok');
    expect(await refused('https://other.test/', behind)).toContain('allow-list');
    expect(await refused('"http://key.invalid/?k=$TOKEN"', behind)).toContain('only over TLS');
    expect(seen).toEqual(['CONNECT far.invalid:443', 'GET http://far.invalid/a', 'CONNECT key.invalid:443']);
    expect(await behind.run('env')).not.toContain('p%40ss');
  });

  test('is named when it refuses', async () => {
    const { address } = await startUpstream(site, 'me:pass');
    const behind = await startNetwork({ allow: ['far.invalid'], clientEnv: { ALL_PROXY: address } });
    expect(await refused('https://far.invalid/', behind)).toContain("the user's own proxy answered 407");
    expect(await refused('http://far.invalid/', behind)).toContain("the user's own proxy answered 407");
  });
});

describe('asking', () => {
  test('a program waits for the answer, and its question is withdrawn if it goes', async () => {
    const ask = vi.fn(async ({ subject }, signal) =>
      subject.startsWith('yes') ? 'once' : once(signal, 'abort').then(() => undefined),
    );
    const asking = await startNetwork({ ask, allowPrivate: true, clientEnv: site.env });
    for (const origin of [site.http, site.https]) {
      ask.mockClear();
      expect(await curl(origin('yes.test'), asking)).toBe('ok');
      await asking.run(`set -m; curl -s ${origin('slow.test')} & echo $! >pid`);
      await expect.poll(() => ask.mock.calls.length).toBe(2);
      expect(ask.mock.calls[1]![1].aborted).toBe(false);
      await asking.run('kill $(cat pid)');
      await expect.poll(() => ask.mock.calls[1]![1].aborted).toBe(true);
    }
  });
});

describe('ports', () => {
  test('a host port is on the loopback of the sandbox, and no other is', async () => {
    const relayed = await startNetwork({ hostPorts: [site.port] });
    expect(await relayed.run(`curl -sS ${site.http('localhost')}/big | md5sum`)).toBe(`${md5(BIG)}  -`);
    expect(await curl(site.https('localhost'), relayed)).toMatch(/\[exit 7\]$/);
  });

  test('a host port where nothing listens is explained', async () => {
    const server = createServer();
    const port = await listen(server);
    const relayed = await startNetwork({ hostPorts: [port] });
    await closed(server.close());
    expect(await refused(`http://localhost:${port}`, relayed)).toContain(`Nothing listens on port ${port}`);
  });

  test.each(['bubblewrap', 'host'] as const)('in %s, a server is noticed and forwarded', async (sandbox) => {
    const { run, root, egress, events } = await startNetwork({ sandbox });
    const contents = `const server = require('http').createServer((_, response) => response.end('inside'));
      new (require('ws').WebSocketServer)({ server }).on('connection', (ws) => ws.on('message', (m) => ws.send(m)));
      server.listen(0, 'localhost', () => require('fs').writeFileSync('port', String(server.address().port)));`;
    const built = buildSync({ stdin: { contents, resolveDir: '.' }, bundle: true, platform: 'node', write: false });
    writeFiles(root, { 'server.cjs': built.outputFiles[0]!.text });
    const port = Number(await run('node server.cjs & echo $! >pid; until [ -s port ]; do sleep .05; done; cat port'));
    await expect.poll(() => events).toEqual([{ kind: 'port.opened', port }]);
    expect(await run(`node -e 'fetch("http://localhost:${port}").then((r) => r.text()).then(console.log)'`)).toBe(
      'inside',
    );

    const hostPort = await egress.forward(port);
    expect(await egress.forward(port)).toBe(hostPort);
    expect(await (await fetch(`http://127.0.0.1:${hostPort}`)).text()).toBe('inside');
    const socket = new WebSocket(`ws://127.0.0.1:${hostPort}`).on('open', () => socket.send(BIG));
    expect(md5((await once(socket, 'message'))[0])).toBe(md5(BIG));

    await Promise.all([closed(socket), run('kill $(cat pid)')]);
    await expect
      .poll(() => events.slice(1))
      .toEqual([
        { kind: 'port.forwarded', port, hostPort },
        { kind: 'port.closed', port },
      ]);
    await expect(fetch(`http://127.0.0.1:${hostPort}`)).rejects.toThrow();
    await egress.close();
    await expect(fetch(`http://127.0.0.1:${hostPort}`)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
  });
});

test('on the host, the proxy serves only those who were given its password', async () => {
  const open = await startNetwork({ sandbox: 'host', allow: ['whole.test'], allowPrivate: true });
  const url = site.http('whole.test');
  expect(await curl(url, open)).toBe('ok');
  expect(await open.run(`node -e 'fetch("${url}").then((r) => r.text()).then(console.log)'`)).toBe('ok');
  expect(await curl(`-w '%{http_code}' -x "\${HTTP_PROXY##*@}" ${url}`, open)).toBe('407');
});

test('past the limit of connections, one more is refused in words, and there is room again afterwards', async () => {
  const crowded = await startNetwork({ allow: ['whole.test'], allowPrivate: true });
  const url = site.http('whole.test');
  const fill = 'for _ in $(seq 512); do exec {fd}<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; done';
  expect(await crowded.run(`${fill}; curl -sS ${url}`)).toContain('allows 512 open connections');
  await expect.poll(() => curl(url, crowded)).toBe('ok');
});
