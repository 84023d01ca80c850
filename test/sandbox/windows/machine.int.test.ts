// No Windows takes part. setup.c stands in for its disc, and machine.mjs for the running system.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { PNG } from 'pngjs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { answerFile } from '../../../companion/sandbox/vm/windows/answer-file';
import { INSTALL_SCRIPTS } from '../../../companion/sandbox/vm/windows/scripts';
import { requireEngine } from '../../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../../support/folders';
import { scriptedModel } from '../../support/model';
import { processesNaming } from '../../support/processes';
import { lacksWindowsRig, windowsRig } from './rig';

const LONG = { timeout: 600_000 };
const missing = lacksWindowsRig();
const { defer, cleanUp } = cleanUps();
const options = { sandbox: 'vm', image: 'win' } as const;
let rig: Awaited<ReturnType<typeof windowsRig>>;
let built: { stdout: string; stderr: string };

requireEngine(missing);
beforeAll(async () => {
  if (missing) return;
  rig = await windowsRig(defer);
  built = await rig.home.cli(rig.building('win', 'works'));
  if (!built.stdout.includes('usable')) throw new Error(built.stderr);
  // Nothing may need the ISO afterwards.
  rmSync(join(rig.discs, 'win.iso'));
});
afterAll(cleanUp);

const image = async (...args: string[]) => JSON.parse((await rig.home.cli([...args, '--json'])).stdout);

describe('installing', LONG, () => {
  test('Setup gets its key press and its answers, restarts, and the image is frozen with a snapshot', async () => {
    expect(built.stderr).toMatch(/installing Windows 11 Pro with[^]*setting Windows up[^]*saving the machine/);
    expect(await image('image', 'list')).toMatchObject([
      { name: 'win', windows: 'Windows 11 Pro', desktop: true, snapshot: 'usable' },
    ]);
    const dir = tempDir();
    sh(dir, `qemu-img dd -O raw bs=1M count=9 if='${rig.images}/win/1/disk.qcow2' of=head`);
    expect(readFileSync(join(dir, 'head'), 'latin1').slice(8 << 20)).toMatch(/^<\?xml[^]*INDEX<\/Key>\s*<Value>2</);
  });

  test('a stuck Setup leaves a picture, a disc that does not boot says so, and neither leaves more', async () => {
    const { message } = (await image(...rig.building('stuck', 'stuck'), '--timeout', '0.1')).error;
    const [, picture] = /not done after 0.1 minutes.*saved as (.*)\.$/.exec(message) ?? [message];
    expect(PNG.sync.read(readFileSync(picture!)).width).toBeGreaterThan(0);
    expect((await image(...rig.building('plain'))).error.message).toMatch(/does not boot by UEFI/);
    expect([rig.leftovers(), processesNaming(rig.images)]).toEqual([[], []]);
  });

  test('Ctrl-C ends an installation, during which the name is taken', async () => {
    const args = rig.building('cancelled', 'stuck');
    const building = rig.home.cli(args);
    await expect
      .poll(() =>
        processesNaming('cancelled.iso')
          .map(({ command }) => command)
          .join(),
      )
      .toContain('qemu');
    expect((await image(...args)).error.message).toMatch(/being worked on/);
    building.kill('SIGINT');
    expect((await building).stderr).toContain('Cancelled');
    await expect.poll(() => [rig.leftovers(), processesNaming(rig.images)]).toEqual([[], []]);
  });

  test("the answer file's command finds its disc, and its batch files run, in Wine's cmd.exe", async () => {
    const { env } = rig.wine;
    const disc = tempDir();
    writeFiles(join(disc, 'sandporch'), INSTALL_SCRIPTS);
    symlinkSync(disc, join(env.WINEPREFIX!, 'dosdevices/d:'));
    const edition = { index: 1, language: 'en-US' } as Parameters<typeof answerFile>[0]['edition'];
    const [, command] = /\/c &quot;(.*)&quot;/.exec(await answerFile({ edition, keepsKey: false }))!;
    await once(spawn('wine', ['cmd', '/d', '/c', command!], { env, cwd: disc, stdio: 'ignore' }), 'exit');
    const queries = ['HKLM\\SYSTEM\\CurrentControlSet\\Control\\FileSystem', 'HKLM\\SOFTWARE\\Policies'];
    for (const [at, key] of queries.entries()) {
      await once(spawn('wine', ['reg', 'export', key, `D:\\${at}.reg`], { env, stdio: 'ignore' }), 'exit');
    }
    expect(readFileSync(join(disc, '0.reg'), 'utf16le')).toContain('"LongPathsEnabled"=dword:00000001');
    expect(readFileSync(join(disc, '1.reg'), 'utf16le')).toMatch(/Exclusions\\Paths]\s+"C:"="0"/);
    const task = readFileSync(join(env.WINEPREFIX!, 'drive_c/ProgramData/Sandporch/task.xml'));
    expect(task).toEqual(INSTALL_SCRIPTS['task.xml']);
  });
});

describe('sessions', LONG, () => {
  test('an agent is told of Windows, works in PowerShell, and is proved on a clean clone', async () => {
    const dir = makeProject({
      'sum.js': 'module.exports = (a, b) => a - b;\r\n',
      'check.js': "require('assert').equal(require('./sum')(1, 2), 3); require('fs').readFileSync('/set-up');\n",
      'run.sh': 'echo one\n',
      'aux.txt': 'Windows cannot hold this name.',
    });
    sh(dir, 'chmod +x run.sh; git commit -qam executable');
    const run = (command: string) => ({ calls: [['run', { command }] as [string, object]] });
    const { model, requests } = await scriptedModel([
      { calls: [['plan_tasks', { tasks: ['Fix the sum'] }]] },
      run('Set-Content \\stray x; node -p process.platform'),
      run('Git.exe commit -m mine'),
      run('[IO.File]::AppendAllText("$PWD\\run.sh", "echo two`n")'),
      { calls: [['read_file', { path: 'sum.js' }]] },
      { calls: [['edit_file', { path: 'sum.js', old: 'a - b', new: 'a + b' }]] },
      { calls: [['update_task', { id: 1, status: 'done' }]] },
      { calls: [['finish', { summary: 'Fixed.' }]] },
    ]);
    const session = await rig.home.start(
      dir,
      {
        ...{ ...options, model, setup: 'if (Test-Path \\stray) { exit 9 }; Set-Content \\set-up x' },
        checks: ['node .\\check.js'],
        hooks: { afterEdit: "node -p \"'hooked ' + require('fs').statSync(process.argv[1]).size\" @args" },
      },
      { task: 'Fix the sum.' },
    );
    const report = await session.result();
    const { messages, tools } = requests.at(-1)!;
    expect(JSON.stringify(messages.slice(1))).toMatch(/win32[^]*git_commit verb[^]*hooked 35/);
    expect(messages[0]!.content).toMatch(/Folder: \w:\\tmp\\.*\nSystem: .*Windows.*\nShell: PowerShell 7/);
    expect(tools!.find((tool) => tool.function.name === 'run')!.function.description).toMatch(/^Run a PowerShell/);
    // PowerShell must not call its makers.
    expect(JSON.stringify(messages)).not.toContain('is not on the allow-list');
    expect(report, JSON.stringify(messages.slice(-7))).toMatchObject({
      outcome: 'verified',
      files: ['run.sh', 'sum.js'],
    });
    expect(sh(dir, `git diff --summary main ${session.branch}; git show ${session.branch}:sum.js | od -c`)).toMatch(
      /^0000000 [^]*\\r {2}\\n/,
    );
    expect(JSON.stringify(await session.events())).toMatch(/Resuming win with[^]*aux\.txt/);
  });

  test('services, MCP servers, the desktop and a reboot work, and a limit that does not hold is named', async () => {
    const serving = (port: number) =>
      `node -e "require('net').createServer((peer) => peer.end('up')).listen(${port}, '127.0.0.1')"`;
    const dir = makeProject({ 'server.cjs': MCP_SERVER, 'own.conf': 'B=c\r\n' });
    const server = {
      command: 'node',
      args: ['${workspaceFolder}/server.cjs', "it's"],
      env: { A: '${NONE:-b}' },
      envFile: 'own.conf',
    };
    writeFiles(rig.home.home.configDir, { 'settings.jsonc': JSON.stringify({ mcpServers: { own: server } }) });
    const port = Number(
      sh(
        '/',
        `node -e "const s = net.createServer().listen(0, '127.0.0.1', () => s.close(console.log(s.address().port)))"`,
      ),
    );
    const session = await rig.home.start(dir, {
      ...{ ...options, limits: { memoryMb: 512 } },
      services: [
        { command: serving(port), ready: port },
        { command: 'Set-Content \\ready x', ready: 'Get-Item \\ready' },
      ],
    });
    const ask = `node -e "require('net').connect(${port}, '127.0.0.1').pipe(process.stdout)"`;
    expect((await session.exec(ask)).output).toContain('up');
    expect((await session.call('own__show')).content[0].text).toBe("it's bc");
    rmSync(join(rig.home.home.configDir, 'settings.jsonc'));

    const before = await session.call('screenshot');
    expect(before).toMatchObject({ width: 1280, height: 800 });
    await session.call('click', { x: 5, y: 5 });
    await session.call('type', { text: 'Hello' });
    await expect.poll(async () => (await session.call('screenshot')).base64 === before.base64).toBe(false);
    expect((await session.call('launch_app', { command: 'node -e "setTimeout(() => {}, 6e5)"' })).exitCode).toBe(0);

    await session.exec('Set-Content kept.txt x');
    await session.call('reboot');
    expect((await session.exec(`Test-Path kept.txt; ${ask}`)).output).toMatch(/True\s+up/);
    expect(JSON.stringify(await session.events())).toMatch(
      /PowerShell, not bash[^]*cannot limit memory[^]*was rebooted/,
    );
    expect((await session.stop()).files).toEqual(['kept.txt']);
  });

  test('a check with no such program, and an installed agent, are refused', async () => {
    const dir = makeProject();
    const run = async (...args: string[]) =>
      (await rig.home.cli([...args, '--dir', dir, '--sandbox', 'vm', '--image', 'win'])).stderr;
    expect(await run('run', 'Work.', '--agent', 'codex')).toMatch(/cannot run in Windows/);
    sh(dir, 'echo two >a.txt');
    expect(await run('verify', '--check', 'nodee a.js')).toMatch(/no program named nodee. Did you mean node\?/);
  });

  test('an edit gets its installer, and is saved after a shutdown', async () => {
    const dir = tempDir();
    writeFiles(dir, { 'set up.js': 'process.exit(0)' });
    const args = ['image', 'edit', 'win', '--copy', join(dir, 'set up.js'), '--run', "node 'set up.js'"];
    expect(await image(...args)).toMatchObject({ version: 2, windows: 'Windows 11 Pro', snapshot: 'stale' });
    expect(await image('image', 'snapshot', 'win')).toMatchObject({ snapshot: 'usable' });
  });
});

const MCP_SERVER = `require('readline').createInterface(process.stdin).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: 'own', version: '1' } },
    'tools/list': { tools: [{ name: 'show', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: process.argv[2] + ' ' + process.env.A + process.env.B }] },
  }[method];
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
});`;
