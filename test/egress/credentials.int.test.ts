import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { loginFiles } from '../../companion/agent/installed/login';
import { runnerFor } from '../../companion/agent/installed/runners';
import { requirePrograms } from '../support/engines';
import { tempDir, writeFiles } from '../support/folders';
import { startEgress, startNetwork, startSite } from './support';

requirePrograms('bwrap', 'curl');

test('a WebSocket that repeats a secret, whole, in fragments or compressed, shows the placeholder', async () => {
  const site = await startSite(() => {});
  new WebSocketServer({ server: site.servers[1], perMessageDeflate: { threshold: 0 } }).on(
    'connection',
    (ws, { url }) => {
      const key = url!.split('=')[1]!;
      ws.send(`${key === 'real-value'} ${key}`, { compress: true });
      ws.send(key.slice(0, 4), { fin: false });
      ws.send(key.slice(4));
      ws.send(`${'x'.repeat(1 << 20)}${key}`);
      ws.close(1000, key);
    },
  );
  const { run } = await startNetwork({
    ...{ allow: ['key.test'], allowPrivate: true, secrets: [{ name: 'KEY', hosts: ['key.test'] }] },
    clientEnv: { ...site.env, KEY: 'real-value' },
  });
  const script = `const socket = new WebSocket("wss://key.test:${site.tlsPort}/?key=" + process.env.KEY);
    const show = (text) => console.log(text.replace(process.env.KEY, "KEY").slice(-10));
    socket.onmessage = ({ data }) => show(data);
    socket.onclose = ({ code, reason }) => show(code + " " + reason)`;
  expect(await run(`node --no-warnings --experimental-websocket -e '${script}'`)).toBe(
    'true KEY\nKEY\nxxxxxxxKEY\n1000 KEY',
  );
});

const CLAIMS = 'eyJhbGciOiJub25lIn0.eyJleHAiOjF9.';
const LOGINS = {
  claude: {
    claudeAiOauth: { accessToken: 'sk-ant-oat01-REAL', refreshToken: 'sk-ant-ort01-REAL', expiresAt: 1790000000 },
  },
  codex: { OPENAI_API_KEY: null, tokens: { id_token: `${CLAIMS}REAL-1`, access_token: `${CLAIMS}REAL-2` } },
  gemini: { access_token: 'ya29.REAL', refresh_token: '1//0REAL', token_type: 'Bearer', scope: 'https://a.test/b' },
  opencode: {
    a: { type: 'oauth', access: 'REAL-access', refresh: 'REAL-refresh' },
    b: { type: 'api', key: 'REAL-key' },
  },
};

test.each(Object.entries(LOGINS))('the log-in of %s keeps its form and loses its tokens', async (name, login) => {
  const [runner, HOME, { egress }] = [runnerFor(name, {}), tempDir(), startEgress({})];
  writeFiles(HOME, { [Object.keys(runner.login!.files)[0]!]: JSON.stringify(login) });
  const host = { env: () => ({ HOME }), emit: expect.fail as never, holdLogin: egress.holdLogin.bind(egress) };
  const [given] = Object.values(await loginFiles(host, runner, 'linux'));
  expect(given!.replace(/sandporch-placeholder-\w+/g, '#')).toBe(
    JSON.stringify(login)
      .replace(/(?<=OjF9\.)REAL-\d/g, '#')
      .replace(/[^"]*REAL[^"]*/g, '#'),
  );
});

test.each(['REAL-token\n', 'host:\n  oauth_token: REAL-token\n', 'api_key = "REAL-token"', 'MY_KEY=REAL-token\r\n'])(
  'a token is found in %j',
  (text) => {
    const given = startEgress({}).egress.holdLogin({ text, hosts: ['a.test'] });
    expect(given.replace(/sandporch-placeholder-\w+/, 'REAL-token')).toBe(text);
    expect(given).not.toContain('REAL');
  },
);

test("on a Mac, Claude's log-in is asked of the Keychain, and a refusal names the way out", async () => {
  const [HOME, { egress }] = [tempDir(), startEgress({})];
  const host = { env: () => ({ HOME, PATH: HOME }), emit() {}, holdLogin: egress.holdLogin.bind(egress) };
  const withKeychain = (script: string) => {
    writeFiles(HOME, { security: `#!/bin/sh\n${script}` });
    chmodSync(join(HOME, 'security'), 0o755);
    return loginFiles(host as never, runnerFor('claude', {}), 'darwin');
  };
  const files = await withKeychain(`[ "$3" = "Claude Code-credentials" ] && echo '${JSON.stringify(LOGINS.claude)}'`);
  expect(JSON.parse(files['.credentials.json']!).claudeAiOauth.accessToken).toMatch(/^sandporch-placeholder/);
  await expect(withKeychain('exit 44')).rejects.toThrow('claude setup-token');
});

test.each(['json', 'form'])('a log-in works and is renewed by %s, and the sandbox sees no token', async (form) => {
  const heard: string[] = [];
  const site = await startSite(async (request, response) => {
    const body = await text(request);
    heard.push(`${request.headers.authorization ?? ''}${decodeURIComponent(body)}`);
    const tokens = '{"access_token":"REAL-access-2","refresh_token":"REAL\\/refresh-2","expires_in":3600}';
    response.end(request.url === '/oauth/token' ? tokens : `${request.headers.authorization}`);
  });
  const allow = ['login.test', 'other.test'];
  const agent = { name: 'mine', login: true };
  const { egress, run } = await startNetwork({ allow, allowPrivate: true, agent, clientEnv: site.env });
  const HOME = tempDir();
  writeFiles(HOME, { login: '{"access":"REAL-access-1","refresh":"REAL/refresh-1"}' });
  const host = { env: () => ({ HOME }), emit: expect.fail as never, holdLogin: egress.holdLogin.bind(egress) };
  const { login } = await loginFiles(host, { login: { files: { login: 'login' }, hosts: ['login.test'] } });
  const { access, refresh } = JSON.parse(login!);
  const use = (token: string, name = 'login.test') => run(`curl -s -H 'Authorization: ${token}' ${site.https(name)}`);

  expect([await use(access), await use(access, 'other.test')]).toEqual([access, access]);
  expect(heard).toEqual(['REAL-access-1', access]);
  const fields = { grant_type: 'refresh_token', refresh_token: refresh, extra: refresh };
  const data = form === 'json' ? `--json '${JSON.stringify(fields)}'` : `-d '${new URLSearchParams(fields)}'`;
  await run(`curl -s ${data} ${site.https('login.test')}/notes`);
  expect(heard.at(-1)).not.toContain('REAL');
  const renewed = await run(`curl -s ${data} ${site.https('login.test')}/oauth/token`);
  expect(heard.at(-1)).toMatch(/refresh_token\W+REAL\/refresh-1\W*$/);
  expect(renewed).not.toContain('REAL');
  await use(JSON.parse(renewed).access_token);
  expect(heard.at(-1)).toBe('REAL-access-2');
  expect(JSON.parse(readFileSync(join(HOME, 'login'), 'utf8')).refresh).toBe('REAL/refresh-2');
});
