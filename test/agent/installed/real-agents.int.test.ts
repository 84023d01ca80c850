import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { expect, onTestFinished, test } from 'vitest';
import { runnerFor } from '../../../companion/agent/installed/runners';
import { devDir, requireEngine, requirePrograms } from '../../support/engines';
import { makeProject, sh, tempDir, TEST_ENV, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';

const programs = join(devDir('agents'), 'bin');
requirePrograms('bwrap', 'tmux');
requireEngine(!existsSync(join(programs, 'opencode')) && 'Claude Code, Codex and opencode are not installed');

const COMMAND = 'echo "$ANTHROPIC_API_KEY$OPENAI_API_KEY" > made.txt';
const KEY = 'the-real-key-0123456789';

/** A model that has its agent run one command, and then says that it is done. It accepts only the real key. */
async function modelThatRuns(name: string, args: object) {
  const mock = new LLMock({ port: 0, host: '127.0.0.1', auth: { apiKeys: [KEY] } });
  const prompts: string[] = [];
  const hasRun = (request: any) => (
    prompts.push(JSON.stringify(request)),
    request.messages.some(({ role }: any) => role === 'tool')
  );
  mock.on(
    { predicate: (request: any) => request.tools?.length > 0 && !hasRun(request) },
    { toolCalls: [{ name, arguments: JSON.stringify(args) }] },
  );
  mock.on({ predicate: () => true }, { content: 'The file is made.' });
  await mock.start();
  onTestFinished(() => mock.stop());
  return { url: mock.url, prompts };
}

const AGENTS = {
  claude: { key: 'ANTHROPIC_API_KEY', tool: 'Bash', args: { command: COMMAND }, path: '', model: 'claude-sonnet-4-5' },
  codex: { key: 'OPENAI_API_KEY', tool: 'exec_command', args: { cmd: COMMAND }, path: '/v1', model: 'gpt-5' },
  opencode: {
    key: 'ANTHROPIC_API_KEY',
    tool: 'bash',
    args: { command: COMMAND, description: 'Make it' },
    path: '',
    model: 'anthropic/claude-sonnet-4-5',
  },
};

async function setUp(name: keyof typeof AGENTS) {
  const { key, tool, args, path, model } = AGENTS[name];
  const mock = await modelThatRuns(tool, args);
  const home = testHome({ PATH: `${programs}:${TEST_ENV.PATH}`, HOME: tempDir(), [key]: KEY });
  return { mock, home, dir: makeProject(), model, baseUrl: mock.url + path };
}

test.each([
  ['claude', 'headless'],
  ['codex', 'headless'],
  ['opencode', 'headless'],
  ['opencode', 'acp'],
] as const)('the real %s does a task (%s) without ever holding the key', async (name, mode) => {
  const { mock, home, dir, model, baseUrl } = await setUp(name);
  const flags = ['--agent', name, '--agent-mode', mode, '--model', model, '--base-url', baseUrl, '--max-seconds', '90'];
  const report = await home.json('run', 'Make the file', '--dir', dir, '--check', 'test -f made.txt', ...flags);
  expect(report.reason).toBeUndefined();
  expect(report).toMatchObject({ outcome: 'verified', files: ['made.txt'] });
  expect(report.summary).toContain('The file is made.');
  expect(sh(dir, `git show ${report.branch}:made.txt`)).not.toContain(KEY);
  expect(
    mock.prompts.some((prompt) => /sandporch: \(file|Work in a Sandporch sandbox/.test(prompt)),
    'it knows the skill',
  ).toBe(true);
});

test.each([
  ['claude', { claudeAiOauth: { accessToken: KEY, expiresAt: Date.now() + 86_400_000, scopes: ['user:inference'] } }],
  ['opencode', { anthropic: { type: 'api', key: KEY } }],
] as const)('the real %s works on a stored log-in that its commands cannot read', async (name, login) => {
  const { tool, args, model } = AGENTS[name];
  const command = 'find "$SANDPORCH_AGENT_DIR" -name .credentials.json -o -name auth.json | xargs cat > made.txt';
  const server = `host.sandporch.internal:${new URL((await modelThatRuns(tool, { ...args, command })).url).port}`;
  const [HOME, dir, { files }] = [tempDir(), makeProject(), runnerFor(name, {}).login!];
  writeFiles(HOME, { [Object.keys(files)[0]!]: JSON.stringify(login) });
  const options = {
    agent: { name, model, mode: 'headless' as const, login: true },
    runners: { [name]: { login: { files, hosts: [server] } } },
    modelServers: [server],
    env: { ANTHROPIC_BASE_URL: `http://${server}` },
  };
  const home = testHome({ PATH: `${programs}:${TEST_ENV.PATH}`, HOME });
  const { branch, result } = await home.start(dir, options, { task: 'Make the file' });
  expect((await result()).summary).toContain('The file is made.');
  expect(sh(dir, `git show ${branch}:made.txt`)).toMatch(/"(accessToken|key)": ?"sandporch-placeholder-/);
});

test("the real Claude Code's own interface runs in the pane, and a person answers it", async () => {
  const { home, dir, model, baseUrl } = await setUp('claude');
  const options = {
    agent: { name: 'claude', mode: 'terminal' as const, model, baseUrl },
    checks: ['test -f made.txt'],
  };
  const { client, session, status, result } = await home.start(dir, options, { task: 'Make the file' });
  const answer = async (prompt: RegExp, text: string, keys: string[]) => {
    await expect.poll(async () => (await client.request('terminal.screen', { session })).text).toMatch(prompt);
    await expect.poll(async () => (await status()).state).toBe('waiting');
    await client.request('terminal.keys', { session, text, keys });
  };
  await answer(/Do you want to proceed/, '', ['Enter']);
  await answer(/The file is made/, '/exit', ['Enter']);
  expect(await result()).toMatchObject({ outcome: 'verified', files: ['made.txt'] });
});
