import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, sh, tempDir, writeFiles } from '../support/folders';
import { listen, type Network, type Site, startNetwork, startSite } from './support';

requirePrograms('bwrap', 'curl', 'git', 'npm', 'python3', 'pip3', 'mvn', 'javac');

/** Past a version manager's shim, which would try to write to its own folder. */
const PIP = `"$(python3 -c 'import sys; print(sys.executable)')" -m pip`;
const WHEEL = 'porch-1.0-py3-none-any.whl';
const PARENT = '<groupId>porch</groupId><artifactId>parent</artifactId><version>1</version>';
const pomWith = (content: string) => `<project><modelVersion>4.0.0</modelVersion>${content}</project>`;
const { defer, cleanUp } = cleanUps();
let site: Site;
let network: Network;

beforeAll(async () => {
  const dir = tempDir(defer);
  writeFiles(dir, {
    hello: 'hello',
    'package/package.json': '{"name":"porch","version":"1.0.0"}',
    'package/index.js': 'console.log("from npm")',
    'porch.py': 'print("from pip")',
    'porch-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: porch\nVersion: 1.0\n',
    'porch-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'porch-1.0.dist-info/RECORD': '',
    'repo/file': 'from git',
    'porch/parent/1/parent-1.pom': pomWith(`${PARENT}<packaging>pom</packaging><name>from Maven</name>`),
  });
  sh(dir, `tar czf porch.tgz package; python3 -m zipfile -c ${WHEEL} porch.py porch-1.0.dist-info`);
  sh(join(dir, 'repo'), 'git init -q; git add -A; git commit -qm one; git update-server-info');
  site = await startSite(({ url = '', headers, socket }, response) => {
    const tarball = `${'encrypted' in socket ? 'https' : 'http'}://${headers.host}/porch.tgz`;
    const versions = { '1.0.0': { name: 'porch', version: '1.0.0', dist: { tarball } } };
    if (url === '/porch') return response.end(JSON.stringify({ name: 'porch', 'dist-tags': {}, versions }));
    if (url === '/simple/porch/')
      return response.setHeader('content-type', 'text/html').end(`<a href="/${WHEEL}"></a>`);
    try {
      response.end(readFileSync(join(dir, url.replace(/\?.*/, ''))));
    } catch {
      response.writeHead(404).end();
    }
  }, defer);
  network = await startNetwork(
    { allow: ['whole.test', { host: 'read.test', methods: ['GET'] }], allowPrivate: true, clientEnv: site.env },
    defer,
  );
  writeFiles(network.root, {
    'Get.java': `import java.net.*; import java.net.http.*;
      class Get { public static void main(String[] args) throws Exception {
        var uri = URI.create(args[0]);
        var reply = HttpClient.newHttpClient().send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString());
        System.out.print(reply.body() + " " + new String(uri.toURL().openStream().readAllBytes()));
      } }`,
  });
  sh(network.root, 'javac Get.java');
});
afterAll(cleanUp);

const CLIENTS: [name: string, command: (url: string) => string, output: string][] = [
  ['curl', (url) => `curl -sS ${url}/hello`, 'hello'],
  ['fetch', (url) => `node -e 'fetch("${url}/hello").then((r) => r.text()).then(console.log)'`, 'hello'],
  [
    "Node's http, imported, with an agent of its own",
    (url) =>
      `node --input-type=module -e 'import { get, Agent } from "node:${url.split(':')[0]}";
        get("${url}/hello", { agent: new Agent({ keepAlive: true }) }, (r) => r.pipe(process.stdout))'`,
    'hello',
  ],
  ['Java', (url) => `java -cp ${network.root} Get ${url}/hello 2>/dev/null`, 'hello hello'],
  ['git', (url) => `git clone -q ${url}/repo/.git r && cat r/file`, 'from git'],
  [
    'npm',
    (url) =>
      `npm i --prefix . --cache c --no-audit --no-fund --no-update-notifier --no-progress --registry ${url} porch >/dev/null && ` +
      'node node_modules/porch',
    'from npm',
  ],
  [
    'pip',
    (url) =>
      `${PIP} install -qq --no-cache-dir --disable-pip-version-check --retries 0 -t . -i ${url}/simple ` +
      `${url.startsWith('http:') ? '--trusted-host whole.test' : ''} porch && python3 -m porch`,
    'from pip',
  ],
  [
    'Maven',
    (url) => {
      const repository = `<repositories><repository><id>central</id><url>${url}</url></repository></repositories>`;
      const pom = pomWith(`<parent>${PARENT}</parent><artifactId>child</artifactId>${repository}`);
      // Its stock settings refuse plain HTTP.
      return `echo '${pom}' >pom.xml; echo '<settings/>' >s.xml; mvn -B -gs s.xml -Dmaven.repo.local=r validate >log 2>&1 &&
        grep -o 'from Maven' r/porch/parent/1/parent-1.pom`;
    },
    'from Maven',
  ],
];

describe.each(CLIENTS)('%s', (_name, command, output) => {
  const run = (url: string) => network.run(`cd "$(mktemp -d)" && ${command(url)}`);

  test('works over plain HTTP', async () => expect(await run(site.http('whole.test'))).toBe(output));
  test('works through a tunnel', async () => expect(await run(site.https('whole.test'))).toBe(output));
  test('works where TLS is opened', async () => expect(await run(site.https('read.test'))).toBe(output));

  test('is refused an unlisted host, and the agent learns why', async () => {
    const refusals = network.egress.watchRefusals();
    expect(await run(site.https('other.test'))).toMatch(/\[exit \d+\]$/);
    expect(refusals()).toContain(`ask the user to add --allow other.test:${site.tlsPort}`);
    expect(site.requests.filter(({ headers }) => headers.host?.startsWith('other'))).toEqual([]);
  });
});

test('where no host is allowed, Java prints no line about its options', async () => {
  expect(await (await startNetwork({})).run('java -version')).not.toContain('Picked up');
});

describe("Node's sockets", () => {
  const node = (script: string) => network.run(`node -e '${script}'`);

  test('a refusal is the error of a host that is out of reach, with the reason', async () => {
    const script = `http.get("${site.http('other.test')}").on("error", (e) => console.log(e.code, e.message))`;
    expect(await node(script)).toMatch(/^ENOTFOUND 403 Sandporch refused other\.test/);
  });

  test('a server that speaks first is heard, megabytes pass each way, and a closed socket connects again', async () => {
    const echo = createServer({ allowHalfOpen: true }, (socket) => (socket.write('hi'), socket.pipe(socket)));
    const script = `const socket = new net.Socket(), go = () => socket.connect(${await listen(echo as any)}, "whole.test", () => socket.end(Buffer.alloc(5e6)));
      let bytes = 0, rounds = 0;
      go().on("data", (chunk) => (bytes += chunk.length)).on("close", () => ++rounds < 2 ? go() : console.log(String(bytes)))`;
    expect(await node(script)).toBe('10000004');
  });

  test('without isolation, http and https take the proxy, and other sockets do not', async () => {
    const open = await startNetwork({
      sandbox: 'host',
      allow: ['whole.test'],
      allowPrivate: true,
      clientEnv: site.env,
    });
    const get = (module: 'http' | 'https') =>
      `node -e '${module}.get("${site[module]('whole.test')}/hello", (r) => r.pipe(process.stdout))'`;
    expect(await open.run(`${get('http')}; ${get('https')}`)).toBe('hellohello');
    const raw = `net.connect(${site.port}, "127.0.0.2").on("error", (e) => console.log(e.syscall))`;
    expect(await open.run(`node -e '${raw}'`)).toBe('connect');
  });

  test.each(['"127.0.0.7"', 'os.hostname()', '"localhost"'])(
    "the sandbox's own server at %s is reached",
    async (host) => {
      const script = `const server = http.createServer((q, r) => r.end("own")).unref().listen(0, () =>
      http.get({ host: ${host}, port: server.address().port, agent: false }, (r) => r.pipe(process.stdout)))`;
      expect(await node(script)).toBe('own');
    },
  );
});
