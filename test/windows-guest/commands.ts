import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, it } from 'vitest';
import { PROMPT_MARK } from '../../companion/protocol/guest/prompt-mark';
import { withNamedPipe } from '../../companion/terminal/named-pipe';
import { IS_WINE, type Windows, windowsPath } from '../support/windows';
import { openRig, type Rig } from './rig';

const CTRL_C = 'python ctrl-c.py';
const FILES = {
  // Wine's console ends when the key itself is typed.
  'ctrl-c.py': 'import ctypes, time; ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0); time.sleep(600)',
  'sub/empty': '',
  'lines.js': `console.log('x'.repeat(300)); for (let n = 1; n <= 400; n++) console.log('line', n); process.stdout.write('end')`,
  // It listens, so that a test can tell whether it is alive.
  'daemon.js': `const server = require('net').createServer((s) => s.end('alive')).listen(0, '127.0.0.1', () =>
    require('fs').writeFileSync(process.argv[2], String(server.address().port)));`,
  'orphan.js': `require('child_process').spawn(process.execPath, ['daemon.js', process.argv[2]], { detached: true, stdio: 'ignore' }).unref();`,
  'later.js': `setInterval(() => require('fs').existsSync('go') && (console.log('later'), process.exit()), 50);`,
};

/** `shell` is the PowerShell that the helper should find with this PATH. */
export function describeCommands(windows: () => Windows, shell: 'pwsh' | 'powershell', env: Record<string, string>) {
  describe(`commands in ${shell}`, () => {
    let rig: Rig;
    beforeAll(async () => {
      const prelude = 'Set-Content (Join-Path $env:PROJECT prelude.txt) ready';
      const root = join(windows().tempDir(), "Zoë's app");
      rig = await openRig(windows(), FILES, { root, env: { ...env, PROJECT: windowsPath(root) }, prelude });
    });

    const portIn = async (name: string) => {
      await expect
        .poll(() => existsSync(join(rig.root, name)) && readFileSync(join(rig.root, name), 'utf8'))
        .toBeTruthy();
      return Number(readFileSync(join(rig.root, name), 'utf8'));
    };
    const isAlive = (port: number) => {
      const channel = rig.guest.openChannel();
      const dialed = rig.guest.request('network.dial', { channel: channel.id, port });
      return dialed
        .then(
          async () => (await text(channel)) === 'alive',
          () => false,
        )
        .finally(() => channel.destroy());
    };

    it('says that it is Windows', () => {
      expect(rig.facts).toMatchObject({
        system: expect.stringContaining('Windows'),
        windows: { shell, dir: windowsPath(rig.root) },
      });
      expect(rig.facts.tools).toEqual(expect.arrayContaining(['node', 'npm', 'python']));
    });

    it('passes any text, of any length, after the prelude and in the folder asked for', async () => {
      const odd = `"a" 'b' ‘c’ \`d $e %PATH% ^&|<> \\" é Ж`;
      const command = `# ${'x'.repeat(200_000)}\r\n@'\n${odd}\n'@\nGet-Content ../prelude.txt; Split-Path -Leaf $PWD
        node -p "[process.stdin.isTTY, process.stdout.isTTY, process.stdout.columns, 'ü'].join()"; node -p "'ñ'" | % { $_.Length }`;
      expect(await rig.run(command, { dir: 'SUB' })).toEqual({
        exitCode: 0,
        background: false,
        output: `${odd}\nready\nsub\ntrue,true,120,ü\n1\n`,
      });
      await expect(rig.run('ls', { dir: 'sub\\..\\..' })).rejects.toThrow('outside the project');
    });

    it.each([
      ['a program', 'node -e "process.exit(7)"', 7, ''],
      ['a program in a pipeline', 'node -e "process.exit(300)" | Select-Object -Last 1', 300, ''],
      ['a failure before the last statement', 'node -e "process.exit(7)"; echo next # a comment', 0, 'next'],
      ['a program that only writes to stderr', 'node -e "console.error(1234)" 2>&1', 0, '1234'],
      ['exit, after a table', '[pscustomobject]@{ Size = 1234 }; exit 5', 5, '1234'],
      ['exit 0, after a failure', 'node -e "process.exit(7)"; exit 0', 0, ''],
      ['a cmdlet', 'Get-Item nowhere', 1, 'nowhere'],
      ['an unknown command', 'no-such-program', 1, 'no-such-program'],
      ['a throw', 'throw "gave up"; echo next', 1, 'gave up'],
      ['a syntax error', 'echo first; $value =', 1, 'ParserError'],
    ])('gives the exit code of %s', async (_, command, exitCode, said) => {
      expect(await rig.run(command)).toMatchObject({ exitCode, output: expect.stringContaining(said) });
    });

    it('gives all the output, with long lines unbroken', async () => {
      const lines = Array.from({ length: 400 }, (_, index) => `line ${index + 1}\n`);
      expect((await rig.run('node lines.js')).output).toBe(`${'x'.repeat(300)}\n${lines.join('')}end`);
    });

    it('takes an answer to a prompt, and is interrupted by Ctrl-C', async () => {
      const { program, text } = rig.start(
        `$name = Read-Host Name; node -e "console.log('hi $name'); setInterval(Date, 99)"; echo next`,
      );
      await expect.poll(text).toMatch(/^Name: ?$/);
      program.resize({ cols: 50, rows: 10 });
      program.type('Ada\n');
      await expect.poll(text).toContain('hi Ada');
      program.type('\x03');
      const { exitCode } = await program.ended;
      expect([exitCode, text()]).toEqual([130, expect.stringMatching(/^Name: Ada\nhi Ada\n(\^C)?\s*$/)]);
    });

    it('never gives 0 for a command that was cut short', async () => {
      const { exitCode, output } = await rig.run(`${CTRL_C}; echo "went on"`);
      expect(output).not.toContain('went on');
      expect(exitCode).not.toBe(0);
    });

    it('reads a stream, or nothing, in place of the console', async () => {
      const count = `node -p "require('fs').readFileSync(0).toString('hex') + '.'"`;
      const input = new PassThrough().end(Buffer.from([0, 10, 26, 255]));
      expect((await withNamedPipe(rig.guest, input, (inputFile) => rig.run(count, { inputFile }))).output).toBe(
        '000a1aff.\n',
      );
      expect(await rig.run(`${count}; Read-Host Name`, { inputFile: '/dev/null' })).toMatchObject({
        exitCode: 1,
        output: expect.stringMatching(/^\.\n/),
      });
    });

    it('ends a whole tree, with a detached orphan', async () => {
      const { program } = rig.start('node orphan.js orphan.port; node daemon.js child.port');
      const ports = [await portIn('orphan.port'), await portIn('child.port')];
      expect(await Promise.all(ports.map(isAlive))).toEqual([true, true]);
      await program.kill();
      expect(await Promise.all(ports.map(isAlive))).toEqual([false, false]);
    });

    it('ends a command that has hardly started', async () => {
      const { program } = rig.start('Start-Sleep 600');
      await program.kill();
      expect((await program.ended).exitCode).toBe(143);
    });

    it('lets programs outlive their command, keeps their output, and stops them all', async () => {
      const { program } = rig.start('Start-Process -NoNewWindow node later.js; node orphan.js kept.port');
      expect(await program.ended).toEqual({ exitCode: 0, background: true });
      const port = await portIn('kept.port');
      await rig.guest.request('file.write', { path: 'go', content: '', append: false });
      await expect.poll(async () => (await program.peekLaterOutput(0)).output).toContain('later');
      expect(await isAlive(port)).toBe(true);
      await rig.guest.request('process.stopAll', {});
      expect(await isAlive(port)).toBe(false);
      await expect.poll(async () => (await program.laterOutput()).running).toBe(false);
    });

    it("runs a person's shell, which reports each command, follows its size, and outlasts stopAll and Ctrl-C", async () => {
      const { program, raw, text } = rig.start(undefined, { interactive: true, lasting: true });
      await expect.poll(raw).toContain(`${PROMPT_MARK};\x07`);
      await rig.guest.request('process.stopAll', {});
      program.resize({ cols: 91, rows: 20 });
      program.type('node -p process.stdout.columns*2\r');
      await expect.poll(raw).toContain(`${PROMPT_MARK};node -p process.stdout.columns*2\x07`);
      // Wine cannot resize a console.
      expect(text()).toMatch(IS_WINE ? /^240$/m : /^182$/m);
      program.type(`${CTRL_C}\r`);
      await expect.poll(raw).toContain(`${CTRL_C}\x07`);
      program.type('exit 4\r');
      expect((await program.ended).exitCode).toBe(4);
    });

    it('ends a shell whose exit was typed before its prompt', async () => {
      const { program } = rig.start(undefined, { interactive: true });
      program.type('exit\r');
      expect(await program.ended).toEqual({ exitCode: 0, background: false });
    });

    it('pipes bytes to and from a program, and ends its tree with the channel', async () => {
      const channel = rig.guest.openChannel();
      const command = 'node orphan.js piped.port; node -e "process.stdin.pipe(process.stdout); process.exitCode = 9"';
      const ended = rig.guest.request('process.pipe', { command, channel: channel.id });
      const bytes = Buffer.from([0, 10, 13, 200, 255]);
      channel.write(bytes);
      expect((await once(channel, 'data'))[0]).toEqual(bytes);
      const port = await portIn('piped.port');
      channel.end();
      expect(await ended).toEqual({ exitCode: 9, errors: '' });
      expect(await isAlive(port)).toBe(true);
      channel.destroy();
      await expect.poll(() => isAlive(port)).toBe(false);
    });
  });
}
