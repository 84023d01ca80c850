// The user's MCP servers, with the protocol's reference server over both transports.
import { randomUUID } from 'node:crypto';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FINISH, PLAN, textOf } from '../agent/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, REPO_DIR, sh, tempDir, writeFiles } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel, serve } from '../support/model';

requirePrograms('bwrap', 'tmux');
const { defer, cleanUp } = cleanUps();
const TOKEN = 'token-of-the-user';
const MODULES = realpathSync(join(REPO_DIR, 'node_modules'));
const EVERYTHING = join(MODULES, '@modelcontextprotocol/server-everything/dist');
const STDIO = { command: 'node', args: [join(EVERYTHING, 'index.js'), 'stdio'] };
const readOnly = [MODULES];
const sessions = new Map<string, StreamableHTTPServerTransport>();
let home: ReturnType<typeof testHome>;

beforeAll(async () => {
  const { createServer } = await import(join(EVERYTHING, 'server/index.js'));
  const address = await serve(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return void response.writeHead(401).end();
    const id = request.headers['mcp-session-id'] as string | undefined;
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? void response.writeHead(404).end();
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (fresh) => void sessions.set(fresh, transport),
    });
    await createServer().server.connect(transport);
    await transport.handleRequest(request, response);
  }, defer);
  home = testHome({ OPENAI_API_KEY: 'test-key', REMOTE_TOKEN: TOKEN }, defer);
  const remote = { url: `${address}/mcp`, headers: { Authorization: 'Bearer ${env:REMOTE_TOKEN}' } };
  writeFiles(home.home.configDir, { 'settings.jsonc': JSON.stringify({ mcpServers: { remote } }) });
});
afterAll(cleanUp);

test("a project's servers wait for approval, run in the sandbox, and cost one call when they fail", async () => {
  const local = {
    ...STDIO,
    env: { WHERE: '${workspaceFolder}/a b', PORT: 80 },
    envFile: '${workspaceFolder}/tools.vars',
    timeoutSeconds: 5,
    dev: {},
  };
  const [asks, unfiled] = [{ command: '${input:api-key}' }, { command: 'true', envFile: '.env' }];
  const broken = { command: 'sh', args: ['-c', 'echo no licence >&2; exit 3'] };
  const dir = makeProject({
    '.vscode/mcp.json': `\uFEFF// Ours\r\n${JSON.stringify({ servers: { local, odd: { command: 1 } } })}`,
    'tools.vars': '\uFEFFFIRST=1\r\n# Ours\r\nexport NOTE="a $(b) #c"\r\nPORT=1\r\n',
    '.mcp.json': JSON.stringify({
      mcpServers: { broken, asks, unfiled, keyed: { command: 'true', args: ['${REMOTE_TOKEN}'] } },
    }),
  });
  const before = await home.start(dir, { readOnly });
  await expect(before.call('local__echo', { message: 'a' })).rejects.toMatchObject({ code: 'unknown-verb' });
  expect(JSON.stringify(await before.events())).toMatch(/server odd in .* is left out.*until you approve/);
  await before.stop();
  expect((await home.cli(['approve', '--dir', dir, '--yes'])).exitCode).toBe(0);
  await home.json('resume', before.session);
  const { call, exec, events, session } = before;

  const variables = async () => JSON.parse((await call('local__get-env')).content[0].text);
  expect(await variables()).toMatchObject({ WHERE: `${dir}/a b`, PORT: '80', FIRST: '1', NOTE: 'a $(b) #c' });
  expect(await variables()).not.toHaveProperty('REMOTE_TOKEN');
  expect((await home.cli(['call', session, 'local__get-sum', '{"a": 2, "b": "3"}'])).stdout).toContain('is 5');
  await expect(call('local__echo', { mesage: 'a' })).rejects.toThrow('Did you mean "message"?');
  await expect(call('broken__any')).rejects.toThrow('could not be started. It exited with status 3. no licence');
  await expect(call('asks__any')).rejects.toThrow('Write ${env:API_KEY} in its place');
  await expect(call('unfiled__any')).rejects.toThrow(/envFile .env is not in the sandbox.*"include"/);
  await expect(call('keyed__any')).rejects.toThrow('REMOTE_TOKEN: is not set in the sandbox');

  const signal = (name: string) => exec(`kill -${name} $(pgrep -f '^node .*server-everything')`);
  await signal('STOP');
  await expect(call('local__echo', { message: 'a' })).rejects.toThrow('did not answer in time');
  const slow = call('local__trigger-long-running-operation', { duration: 60, steps: 60 }).catch((error) => error);
  expect((await call('local__echo', { message: 'again' })).content[0].text).toBe('Echo: again');
  await signal('KILL');
  expect((await slow).message).toContain('exited with status 137');
  expect((await events()).filter(({ verb }) => verb === 'local__echo')).toHaveLength(8);
  await before.stop();
});

test("an agent gets an HTTP server's tools, needs approval for those that change things, and never sees the token", async () => {
  const { model, requests } = await scriptedModel([
    { calls: [['remote__echo', { message: `It is ${TOKEN.slice(0, 5)}` }]] },
    { calls: [...PLAN.calls!, ['remote__toggle-simulated-logging']] },
    FINISH,
  ]);
  const { result, call, exec, events, session } = await home.start(
    makeProject(),
    { model },
    { task: 'Go', keepOpen: true },
  );
  await result();
  expect(
    requests[0]!.tools!.find((tool) => tool.function.name === 'remote__get-sum')!.function.parameters,
  ).toMatchObject({
    required: ['a', 'b'],
  });
  expect(textOf(requests[1]!)).toContain('Echo: It is token');
  expect(requests[2]!.messages.at(-1)!.content).toMatch(/approv/i);
  expect((await exec('env')).output).not.toContain(TOKEN);
  expect(readFileSync(join(home.home.stateDir, 'sessions', session, 'events.jsonl'), 'utf8')).not.toContain(TOKEN);
  expect(await events()).toContainEqual(expect.objectContaining({ host: '127.0.0.1', allowed: true }));
  expect((await call('remote__echo', { message: TOKEN })).content[0].text).toBe('Echo: [hidden]');

  // The server restarts, and forgets its sessions.
  sessions.clear();
  await expect(call('remote__echo', { message: 'lost' })).rejects.toThrow('The MCP server remote failed');
  expect((await call('remote__echo', { message: 'back' })).content[0].text).toBe('Echo: back');
});

test('an installed agent gets the tools as an MCP server, and through its `sandporch` command', async () => {
  const tools = tempDir();
  const entryPoints = [join(REPO_DIR, 'test/agent/installed/acp-agent.mjs')];
  buildSync({ entryPoints, bundle: true, platform: 'node', outfile: join(tools, 'agent.cjs') });
  const dir = makeProject();
  const options = { readOnly: [tools], runners: { mine: { acp: `node ${tools}/agent.cjs` } }, agent: { name: 'mine' } };
  const { result, branch } = await home.start(dir, options, { task: 'tools' });
  await result();
  expect(sh(dir, `git show ${branch}:tools.txt`)).toMatch(/remote__get-sum[^]*Echo: over MCP[^]*Echo: by command/);
});
