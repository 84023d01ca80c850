import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cleanUps, DIST_DIR, makeProject, REPO_DIR, tempDir } from '../support/folders';
import { scriptedModel } from '../support/model';
import { requirePrograms } from '../support/engines';
import { type CliHome, cliHome, pathWith } from './support';

const { defer, cleanUp } = cleanUps();
let porch: CliHome;
beforeAll(async () => void (porch = await cliHome(defer)));
afterAll(cleanUp);

const STACK_TRACE = /\n\s+at .*:\d+/;

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync(join(REPO_DIR, 'package.json'), 'utf8'));
  expect((await porch.cli(['--version'])).stdout).toBe(version);
});

test('help has colour on a terminal, unless NO_COLOR is set', async () => {
  const [coloured, plain] = [porch.tty(['--help']), porch.tty(['--help'], { NO_COLOR: '1' })];
  expect([await coloured.exited(), await plain.exited()]).toEqual([0, 0]);
  expect(coloured.raw()).toContain('\x1b[');
  expect(plain.raw()).toBe(coloured.text().replaceAll('\n', '\r\n'));
  expect((await porch.cli(['help', 'run'])).stdout).toMatch(/Examples:\n {2}sandporch run/);
});

test.each([
  [['lsit'], 'Did you mean list?'],
  [['start', '--sandbx', 'host'], 'Did you mean --sandbox?'],
  [['start', '--sandbox', 'jail'], 'Allowed choices are bubblewrap, '],
  [['exec', 's', '--timeout', 'soon', '--', 'true'], 'Give a number'],
  [['exec', 's', '--'], "Missing required argument 'command'"],
  [['run', ' '], 'The task is empty'],
  [['call', 's', 'run', '{command}'], 'not JSON'],
  [['forward', 's', '70000'], 'from 1 to 65535'],
  [['keys', 's'], 'nothing to type'],
  [['attach', 's'], 'needs a terminal'],
  [['companion'], 'Name a command'],
])('%j is wrong usage', async ([command, ...args], words) => {
  const [people, json] = await Promise.all([porch.cli([command!, ...args]), porch.cli([command!, '--json', ...args])]);
  expect(people).toMatchObject({ exitCode: 2, stdout: '', stderr: expect.stringContaining(words) });
  expect(json.exitCode).toBe(2);
  expect(JSON.parse(json.stdout)).toEqual({ error: { code: 'usage', message: expect.stringContaining(words) } });
});

test('bash completes commands, flags and choices, and starts no companion', async () => {
  const fresh = await cliHome();
  const script = `sandporch() { "$NODE" "$CLI" "$@"; }; eval "$(sandporch completion bash)"
    complete_() { COMP_WORDS=(sandporch "$@"); COMP_CWORD=$#; _sandporch; echo "\${COMPREPLY[*]}"; }
    complete_ sta; complete_ run --max-st; complete_ start --sandbox b; complete_ companion sto; complete_ diff ''`;
  const env = { ...fresh.env, NODE: process.execPath, CLI: join(DIST_DIR, 'cli.cjs') };
  const { stdout } = await execa('bash', ['-c', script], { env, extendEnv: false });
  expect(stdout).toBe('start status\n--max-steps\nbubblewrap\nstop\n');
  expect(await fresh.json('companion', 'status')).toEqual({ running: false, pid: null });
});

test('ten clients at once start one companion, under a long home, and it can be stopped', async () => {
  const env = { SANDPORCH_HOME: join(tempDir(), 'long'.repeat(40)) };
  const json = async (...args: string[]) => JSON.parse((await porch.cli([...args, '--json'], { env })).stdout);
  const lists = await Promise.all(Array.from({ length: 10 }, () => json('list')));
  const status = await json('companion', 'status');
  const stopped = await json('companion', 'stop');
  expect(lists).toEqual(Array(10).fill([]));
  expect(status).toMatchObject({ running: true, pid: expect.any(Number) });
  expect(stopped).toEqual({ running: false, pid: status.pid });
  expect(await json('companion', 'status')).toMatchObject({ running: false });
});

test('a home that cannot be made names the way out', async () => {
  const file = join(tempDir(), 'file');
  writeFileSync(file, '');
  const result = await porch.cli(['exec', 's', '--', 'true'], { env: { SANDPORCH_HOME: join(file, 'home') } });
  expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Set SANDPORCH_HOME') });
});

test('an unknown session is a failure, also when exec has to start the companion', async () => {
  const result = await (await cliHome()).cli(['exec', 'nobody', '--json', '--', 'true']);
  expect(result.exitCode).toBe(1);
  expect(JSON.parse(result.stdout).error).toMatchObject({
    code: 'not-found',
    message: expect.stringContaining('nobody'),
  });
});

describe('a machine that lacks something', () => {
  requirePrograms('bwrap', 'tmux');

  async function expectRefusal(PATH: string, words: RegExp) {
    const fresh = await cliHome();
    const started = await fresh.cli(['start', '--dir', makeProject()], { env: { PATH } });
    expect(started).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(words) });
    expect(started.stderr).not.toMatch(STACK_TRACE);
    const doctor = await fresh.cli(['doctor'], { env: { PATH } });
    expect(doctor).toMatchObject({ exitCode: 2, stdout: expect.stringMatching(words) });
    expect((await fresh.json('list')).filter(({ state }: any) => state !== 'ended')).toEqual([]);
  }

  test('no engine', () => expectRefusal(pathWith('git', 'tmux', 'sh', 'cp'), /(install|add|-S) bubblewrap/));
  test('no tmux', () => expectRefusal(pathWith('git', 'bwrap', 'sh', 'cp'), /(install|add|-S) tmux/));
  test('no git', () => expectRefusal(pathWith('tmux', 'bwrap', 'sh', 'cp'), /(install|add|-S) git/));

  test('a broken engine is quoted, and nothing runs on the host instead', async () => {
    const PATH = pathWith('git', 'tmux', 'sh', 'cp');
    writeFileSync(join(PATH, 'bwrap'), '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1');
    chmodSync(join(PATH, 'bwrap'), 0o755);
    await expectRefusal(PATH, /uid map/);
  });

  test('no model', async () => {
    const result = await porch.cli(['run', 'Do it', '--dir', makeProject()]);
    expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('--model PROVIDER/NAME') });
  });

  test.each([
    ['a refused key', { status: 401, message: 'Incorrect API key' }, /OPENAI_API_KEY/],
    ['a model that does not exist', { status: 404, message: 'The model does not exist' }, /not found.*openai\/nothing/],
  ])('%s', async (_name, error, words) => {
    const { baseUrl, requests } = await scriptedModel(() => ({ error }));
    const args = ['run', 'Do it', '--dir', makeProject(), '--model', 'openai/nothing', '--base-url', baseUrl];
    const result = await porch.cli(args, { all: true, env: { OPENAI_API_KEY: 'sk-wrong' } });
    expect(result).toMatchObject({ exitCode: 1, all: expect.stringMatching(words) });
    expect(result.all).not.toMatch(STACK_TRACE);
    expect(result.all).not.toContain('sk-wrong');
    expect(requests).toHaveLength(1);
  });
});
