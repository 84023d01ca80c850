import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasProgram, requirePrograms } from '../support/engines';
import { cleanUps, DIST_DIR, makeProject, sh, writeFiles } from '../support/folders';
import { type CliHome, cliHome } from './support';

describe('a session driven from the command line', () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: CliHome;
  let opened: { session: string; branch: string };
  beforeAll(async () => {
    if (!hasProgram('bwrap') || !hasProgram('tmux')) return;
    porch = await cliHome(defer);
    opened = await porch.json('start', '--dir', makeProject(undefined, defer), '--name', 'shared');
  });
  afterAll(cleanUp);
  const exec = (...words: string[]) => porch.cli(['exec', 'shared', '--', ...words]);

  test('it is found by id, name and prefix', async () => {
    expect(opened.branch).toBe('sandporch/shared');
    for (const given of [opened.session, 'shared', 'sha']) {
      expect(await porch.json('status', given)).toMatchObject({ session: opened.session, state: 'ready', tasks: [] });
    }
    expect((await porch.cli(['list'])).stdout).toMatch(/^NAME {4}STATE.*\nshared {2}ready/);
    expect((await porch.cli(['__complete', '--', 'diff', 'sh'])).stdout).toBe('shared');
  });

  test("exec gives the command's output and status, and with --json exits 0", async () => {
    expect(await exec('echo out; echo err >&2; exit 7')).toMatchObject({ exitCode: 7, stdout: 'out\nerr', stderr: '' });
    const json = await porch.cli(['exec', 'shared', '--json', '--', 'kill -TERM $$']);
    expect(json.exitCode).toBe(0);
    expect(JSON.parse(json.stdout)).toMatchObject({ exitCode: 143, truncated: false, timedOut: false });
  });

  test('exec passes on piped input, and waits for none that is not read', async () => {
    const shell = (script: string) =>
      execa('bash', ['-c', `sp() { node ${DIST_DIR}/cli.cjs exec shared "$@"; }; ${script}`], { env: porch.env });
    const bytes = randomBytes(3 << 20);
    const sum = await porch.cli(['exec', 'shared', '--', 'sha256sum'], { input: bytes });
    expect(sum.stdout).toContain(createHash('sha256').update(bytes).digest('hex'));
    const { stdout } = await shell(
      `(sleep 1; echo late) | sp -- cat; echo again | sp -- 'sleep 0.3; cat /dev/stdin'; true | sp -- wc -c
       yes | sp -- head -1; echo kept | { sp -n -- true; cat; }; sp -- 'ls -d /tmp/tmp.*/in 2>&- | wc -l' </dev/null`,
    );
    expect(stdout.split('\n')).toEqual(['late', 'again', '0', 'y', 'kept', '0']);
  });

  test('diff takes paths and --stat', async () => {
    await exec('mkdir -p lib; echo 1 > lib/x; echo 2 > "lib/[y]"; echo 3 > other');
    const stat = await porch.cli(['diff', 'shared', '--stat', 'lib']);
    expect(stat.stdout).toMatch(/lib\/\[y\] \| 1 \+\n lib\/x +\| 1 \+\n 2 files changed/);
    const { diff, files } = await porch.json('diff', 'shared', 'lib/[y]');
    expect([diff.match(/^diff /gm).length, files]).toEqual([1, [{ path: 'lib/[y]', status: 'added' }]]);
    await exec('rm -r lib other');
  });

  test('help explains a verb, and an empty value gets a sentence', async () => {
    expect((await porch.cli(['help', 'edit_file'])).stdout).toMatch(/call <session> edit_file[^]*path +required/);
    expect((await porch.cli(['start', '--check', ''])).stderr).toContain('--check is empty');
    expect((await porch.cli(['get', 'shared', ''])).stderr).toContain('The path is empty');
  });

  test('an MCP message that is too large is refused, and the next is served', async () => {
    const client = new Client({ name: 'test', version: '1' });
    const args = [join(DIST_DIR, 'cli.cjs'), 'mcp', 'shared'];
    await client.connect(new StdioClientTransport({ command: process.execPath, args, env: porch.env }));
    const huge = { name: 'write_file', arguments: { id: 7, path: 'a', content: 'x'.repeat(12 << 20) } };
    await expect(client.callTool(huge)).rejects.toThrow(/over 10 MB/);
    expect((await client.callTool({ name: 'list_dir' })).isError).toBeUndefined();
    await client.close();
  });

  test('exec keeps several words apart, flags of its own included', async () => {
    const { stdout } = await exec('printf', '%s|', 'a b', "it's", '$HOME', '', '--json', '--', '--timeout');
    expect(stdout).toBe("a b|it's|$HOME||--json|--|--timeout|");
  });

  test.each([200, 70_000, 400_000])('exec carries %i bytes each way', async (size) => {
    const text = `${'é'.repeat(24)}.\n`.repeat(size / 50);
    const input = `cat <<'END'\n${text}END`;
    const ways = [['--', '-'], ['-']].map((words) => porch.cli(['exec', 'shared', ...words], { input }));
    for (const { stdout } of await Promise.all(ways)) expect(`${stdout}\n` === text).toBe(true);
  });

  test('a time-out exits 124 and keeps what was printed', async () => {
    const result = await porch.cli(['exec', 'shared', '--timeout', '2', '--', 'echo begun; sleep 100']);
    expect(result).toMatchObject({ exitCode: 124, stdout: 'begun', stderr: expect.stringContaining('--timeout') });
  });

  test('Ctrl-C ends the command, and the session goes on', async () => {
    const running = porch.cli(['exec', 'shared', '--', 'echo sleeping-$((1+1)); sleep 100']);
    await porch.cli(['watch', 'shared', '--for', 'sleeping-2', '--timeout', '60']);
    running.kill('SIGINT');
    await running;
    expect((await exec('pgrep -x sleep || echo none')).stdout).toBe('none');
  });

  test('put and get keep every byte', async () => {
    const bytes = randomBytes(3_000_000);
    expect((await porch.cli(['put', 'shared', 'deep/er/blob'], { input: bytes })).exitCode).toBe(0);
    const got = await porch.cli(['get', 'shared', 'deep/er/blob'], { encoding: 'buffer', stripFinalNewline: false });
    expect(bytes.equals(got.stdout as unknown as Buffer)).toBe(true);
    await porch.cli(['put', 'shared', 'empty'], { input: '' });
    expect(await porch.json('get', 'shared', 'empty')).toMatchObject({ bytes: 0, content: '' });
    expect(await porch.cli(['get', 'shared', 'absent'])).toMatchObject({ exitCode: 1, stdout: '' });
    expect((await porch.cli(['put', 'shared', '../out'], { input: 'x' })).exitCode).toBe(1);
  });

  test('call runs any verb, and explains a wrong one', async () => {
    expect(JSON.stringify(await porch.json('call', 'shared', 'read_file', '{"path":"a.txt"}'))).toContain('one');
    const unknown = await porch.cli(['call', 'shared', 'fly']);
    expect(unknown).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('read_file') });
    const wrong = await porch.cli(['call', 'shared', 'read_file', '{"size":1}']);
    expect(wrong).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('path') });
  });

  test("keys answer a command's prompt, and watch and screen see it", async () => {
    const asking = exec('read -p "Name $((6*7))? " name; echo "hello $name"');
    expect(await porch.json('watch', 'shared', '--for', 'Name 42', '--timeout', '60')).toEqual({ reason: 'match' });
    await porch.cli(['keys', 'shared', '--text', 'Ada', 'Enter']);
    expect((await asking).stdout).toContain('hello Ada');
    expect((await porch.json('screen', 'shared')).text).toContain('hello Ada');
    expect(await porch.json('watch', 'shared', '--for', 'never', '--timeout', '0.1')).toEqual({ reason: 'timeout' });
  });

  test.each(['control', 'pty'])('attach by %s gives a shell, follows the size, and Ctrl-] leaves', async (kind) => {
    await exec(`echo before-${kind}-$((1+1))`);
    const tty = porch.tty(['attach', 'shared', '--transport', kind]);
    await tty.shows(`before-${kind}-2`);
    tty.resize(91, 25);
    tty.type(`until stty size | grep -q ' 91$'; do sleep 0.1; done; echo ${kind}-$((40+2))\r`);
    await tty.shows(`${kind}-42`);
    tty.type('\x1d');
    expect(await tty.exited()).toBe(0);
    expect((await exec('echo still')).stdout).toBe('still');
  });

  test('events are numbered, and --wait waits for the next', async () => {
    const lines = async (...args: string[]) =>
      (await porch.cli(['events', 'shared', '--json', ...args])).stdout.split('\n').map((line) => JSON.parse(line));
    const all = await lines();
    expect(all.map(({ seq }) => seq)).toEqual(all.map((_, index) => index + 1));
    const next = lines('--since', `${all.length}`, '--wait');
    await exec('true');
    expect((await next)[0]).toEqual(expect.objectContaining({ seq: all.length + 1, time: expect.any(String) }));
  });

  test('forward reaches a server inside', async () => {
    await exec(`node -e 'http.createServer((_, r) => r.end("inside")).listen(4321, () => console.log("up"))' > .up &
      until grep -q up .up; do sleep 0.05; done`);
    const { port } = await porch.json('forward', 'shared', '4321');
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('inside');
  });

  test('from start to remove: rewind, stop, diff, apply, publish, resume', async () => {
    const dir = makeProject();
    sh(dir, 'git init -q --bare ../origin && git remote add origin ../origin');
    await porch.cli(['start', '--name', 'life'], { cwd: dir });
    const following = porch.cli(['events', 'life', '--follow', '--json']);
    await porch.cli(['exec', 'life', '--', 'echo two >> a.txt']);
    const { checkpoint } = await porch.json('checkpoint', 'life');
    await porch.cli(['exec', 'life', '--', 'rm a.txt; touch mistake']);
    expect((await porch.cli(['rewind', 'life', `${checkpoint}`])).stdout).toContain('To undo');
    const report = await porch.json('stop', 'life');
    expect(report).toMatchObject({ outcome: 'stopped', files: ['a.txt'], branch: 'sandporch/life' });
    expect(await porch.json('report', 'life')).toEqual(report);
    expect((await following).stdout.split('\n').at(-1)).toContain('"session.ended"');
    expect(sh(dir, 'git status --porcelain')).toBe('');
    expect((await porch.cli(['diff', 'life'])).stdout).toContain('\n one\n+two');

    writeFiles(dir, { 'a.txt': 'one\nmine\n' });
    expect(await porch.cli(['apply', 'life'])).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('a.txt') });
    sh(dir, 'git checkout -q a.txt');
    expect((await porch.cli(['apply', 'life'])).stdout).toBe(`Changed 1 file in ${dir}:\n  a.txt`);
    expect(readFileSync(join(dir, 'a.txt'), 'utf8')).toBe('one\ntwo\n');
    expect(existsSync(join(dir, 'mistake'))).toBe(false);

    expect((await porch.cli(['publish', 'life'])).exitCode).toBe(0);
    expect(sh(dir, 'git -C ../origin show sandporch/life:a.txt')).toBe('one\ntwo');
    const ended = await porch.cli(['exec', 'life', '--', 'true']);
    expect(ended).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('resume') });
    await porch.cli(['resume', 'life']);
    expect((await porch.cli(['exec', 'life', '--', 'cat a.txt'])).stdout).toBe('one\ntwo');
    expect((await porch.cli(['remove', 'life'])).exitCode).toBe(0);
    expect((await porch.json('list')).map(({ name }: any) => name)).toEqual(['shared']);
  });

  test('host mode is marked wherever the session shows', async () => {
    const started = await porch.cli(['start', '--dir', makeProject(), '--name', 'bare', '--sandbox', 'host']);
    const shown = [started];
    for (const args of [['list'], ['status', 'bare'], ['stop', 'bare']]) shown.push(await porch.cli(args));
    for (const { stdout } of shown) expect(stdout).toContain('host mode: no sandbox');
  });
});
