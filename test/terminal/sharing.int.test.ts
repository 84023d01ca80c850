import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { diagnoseTmux, reapTerminals, requireTmux } from '../../companion/terminal';
import { requirePrograms } from '../support/engines';
import { sh, tempDir, TEST_ENV, writeFiles } from '../support/folders';
import { NEVER, terminalRig } from './rig';

requirePrograms('tmux');

describe("the people's shell", () => {
  test('reports what was run, as edited, but not what was typed with echo off', async () => {
    const rig = await terminalRig();
    await rig.terminals.type('main', { text: 'echo onx', keys: ['BSpace', 'e', 'Enter'] });
    await rig.see('^one\\n.*[$#] $');
    await rig.enter('read -s -p "secret: " word');
    await rig.see('^secret: ');
    await rig.enter('hunter2');
    await expect.poll(() => rig.personCommands).toEqual(['echo one', 'read -s -p "secret: " word']);
  });

  test('comes back after exit, and outlasts stopBackground', async () => {
    const rig = await terminalRig();
    await rig.enter('exit');
    await rig.see('The shell exited.\\]\\n.*[$#] $');
    await rig.enter('kept=yes');
    await rig.terminals.stopBackground();
    await rig.enter('echo kept $kept');
    await rig.see('^kept yes');
  });

  test("a half-typed line and an agent's command never mix", async () => {
    const rig = await terminalRig();
    await rig.terminals.type('main', { text: 'echo half' });
    await rig.see('[$#] echo half');
    const running = rig.run('echo begun; until [ -e go ]; do sleep 0.05; done; read -p "Sure? " a; echo "got $a"');
    await rig.see('^begun');
    await rig.terminals.type('main', { text: ' and' });
    await rig.guest.request('ping', {});
    writeFiles(rig.root, { go: '' });
    await expect.poll(() => rig.kinds()).toContain('terminal.needs-input');
    await rig.enter('yes');
    expect((await running).output).toBe('begun\nSure? yes\ngot yes\n');
    await rig.enter(' whole');
    await rig.see('^got yes\\n.*[$#] echo half and whole\\nhalf and whole');
  });

  test("a person's full-screen program keeps the screen and the keys", async () => {
    const rig = await terminalRig();
    await rig.enter(String.raw`printf '\e[?1049h\e[HEDITING'; read -n1; printf '\e[?1049l'`);
    await rig.see('^EDITING');
    expect((await rig.run('echo unseen')).output).toBe('unseen\n');
    expect(await rig.terminals.screen('main')).toBe('EDITING');
    await rig.terminals.type('main', { text: 'q' });
    await rig.see('^unseen\\n.*[$#] $');
  });

  test('modes that a command left on are undone', async () => {
    const rig = await terminalRig();
    await rig.run(String.raw`printf '\e[?1049h\e[?1002h\e[?25l\e[5;9r\e(0'`);
    await rig.run('echo plain');
    await rig.see('^plain');
    expect(rig.tmux("display -p '#{alternate_on}#{mouse_any_flag}#{cursor_flag}#{scroll_region_upper}'")).toBe('0010');
  });
});

describe.each(['control', 'pty'] as const)('a viewer by %s', (transport) => {
  const statusRows = transport === 'pty' ? 1 : 0;

  test('who joins late sees the screen in colour, types and resizes', async () => {
    const rig = await terminalRig({ terminalTransport: transport });
    await rig.run(String.raw`seq 100; printf '\e[38;2;1;2;3m日本語\e[0m|\n'`);
    const viewer = await rig.attach();
    await expect.poll(viewer.screen).toMatch(/^100\n日本語\|\n.*[$#]$/m);
    const { active } = viewer.emulator.buffer;
    const row = active.getLine(active.baseY + active.cursorY - 1)!;
    expect([row.getCell(0)!.getFgColor(), row.getCell(6)!.getChars()]).toEqual([0x010203, '|']);
    if (transport === 'pty') expect(viewer.screen()).toContain('Sandporch: fix #1 100%');
    else expect(viewer.all()).toContain('\n1\n2\n3\n');
    viewer.resize(70, 20);
    viewer.type('stty size\r');
    await expect.poll(viewer.screen).toContain(`\n${20 - statusRows} 70\n`);
    expect(rig.tmux("display -p '#{pane_width}'")).toBe('70');
  });

  test('of each size fits, and a read-only one changes nothing', async () => {
    const rig = await terminalRig();
    const wide = await rig.attach({ transport, cols: 150, rows: 20 });
    const tall = await rig.attach({ transport, cols: 60, rows: 50 });
    const reader = await rig.attach({ transport, cols: 40, rows: 10, readOnly: true });
    reader.type('touch forbidden\r');
    expect((await rig.run('stty size')).output).toBe(`${20 - statusRows} 60\n`);
    for (const viewer of [wide, tall, reader]) await expect.poll(viewer.screen).toContain(`${20 - statusRows} 60`);
    tall.stream.destroy();
    await expect.poll(async () => (await rig.run('stty size')).output).toBe(`${20 - statusRows} 150\n`);
    expect(existsSync(join(rig.root, 'forbidden'))).toBe(false);
  });

  test("sends Shift-Enter, the mouse, tmux's prefix and a paste of 1 MB", async () => {
    const rig = await terminalRig();
    const viewer = await rig.attach({ transport });
    const keys = `\x1b[13;2u\x1b[<0;3;2M\x02c\x02:\x1b[200~${'paste é\r'.repeat(120_000)}\x1b[201~`;
    const running = rig.run(
      String.raw`stty raw -echo; printf '\e[?1000h\e[?1006h\e[?2004hready'; head -c ${Buffer.byteLength(keys)} >got`,
    );
    await expect.poll(viewer.screen).toMatch(/^ready/m);
    await expect.poll(() => viewer.emulator.modes.bracketedPasteMode).toBe(true);
    viewer.type(keys);
    await running;
    const got = readFileSync(join(rig.root, 'got'), 'utf8');
    expect(got.slice(0, 50)).toBe(keys.slice(0, 50));
    expect(got === keys).toBe(true);
  });

  test('who stops reading holds nobody up, and then sees the present', async () => {
    const rig = await terminalRig();
    const viewer = await rig.attach({ transport });
    viewer.seen.stalled = [];
    expect((await rig.run('seq 400000; echo END')).exitCode).toBe(0);
    expect(viewer.stream.writableLength).toBeLessThan(2_000_000);
    const { stalled } = viewer.seen;
    viewer.seen.stalled = undefined;
    stalled.forEach((done) => done());
    await expect.poll(viewer.screen).toContain('399999\n400000\nEND\n');
  });

  test('gets nothing that acts on the host, and the clipboard only if allowed', async () => {
    const command = String.raw`printf '\e]52;c;c2VjcmV0\a\e]52;c;?\a\e]0;TITLE\a\e]633;A\a\ePtmux;\e\e]52;c;eA==\a\e\\\e[21t\302\23552;c;eQ==\a\nshown\n'`;
    for (const allowClipboard of [false, true]) {
      const rig = await terminalRig({ allowClipboard });
      const viewer = await rig.attach({ transport });
      await expect.poll(viewer.screen).toMatch(/[$#]/);
      await rig.run(command);
      await expect.poll(viewer.screen).toMatch(/^shown/m);
      expect(viewer.seen.bytes).not.toMatch(/\x1b\](?:0;TITLE|633|52;c;\?)|\x1bPtmux|\x1b\[21t|\x9d/);
      expect(viewer.seen.bytes.includes('\x1b]52;')).toBe(allowClipboard);
    }
  });

  test('who joins a full-screen program sees it, and what was under it afterwards', async () => {
    const rig = await terminalRig();
    const running = rig.run(
      String.raw`echo under; printf '\e[?1049h\e[3;5Hover\e[2;2H'; read -sn1; printf '\e[?1049l'`,
    );
    await rig.see('^    over');
    const viewers = [
      await rig.attach({ transport, cols: 120, rows: 32 + statusRows }),
      await rig.attach({ transport, cols: 50, rows: 12, readOnly: true }),
    ];
    for (const viewer of viewers) await expect.poll(viewer.screen).toMatch(/^\n\n {4}over/);
    expect(viewers[0]!.emulator.buffer.active).toMatchObject({ cursorX: 1, cursorY: 1 });
    viewers[0]!.type('q');
    await running;
    for (const viewer of viewers) await expect.poll(viewer.screen).toMatch(/^under$/m);
  });

  test("is not the program's activity when attaching, resizing or typing", async () => {
    const rig = await terminalRig();
    const viewer = await rig.attach({ transport });
    viewer.resize(80, 20);
    viewer.type('echo typed');
    await expect.poll(viewer.screen).toContain('echo typed');
    expect(rig.kinds()).toEqual([]);
    viewer.type('\r');
    await expect.poll(rig.kinds).toEqual(['terminal.busy', 'terminal.idle']);
  });
});

describe('named terminals', () => {
  test('drive a REPL, and keep its last screen and status', async () => {
    const rig = await terminalRig();
    writeFiles(rig.root, { 'sub/a': '' });
    await rig.terminals.open({ name: 'repl', command: process.execPath, dir: 'sub' });
    await rig.see('^> $', 'repl');
    await rig.enter('process.cwd().slice(-4) + 6 * 7', 'repl');
    await rig.see('/sub42', 'repl');
    await rig.enter('process.exit(3)', 'repl');
    expect(await rig.terminals.watch('repl', { pattern: 'never' }, NEVER)).toBe('exited');
    expect(await rig.terminals.screen('repl')).toMatch(/sub42[^]*exited with status 3/);
    expect(rig.events).toContainEqual({ kind: 'terminal.exited', terminal: 'repl', exitCode: 3 });
    await expect(rig.enter('more', 'repl')).rejects.toThrow('exited with status 3');
    await rig.terminals.closeNamed('repl');
    await expect(rig.terminals.screen('repl')).rejects.toThrow('These are open: main.');
  });

  test("start on first attach, with a flag over their own transport over the user's", async () => {
    const rig = await terminalRig({ terminalTransport: 'control' });
    await rig.terminals.open({ name: 'lazy', command: 'stty size; sleep 60', startOnAttach: true, transport: 'pty' });
    expect(rig.terminals.statusOf('lazy').state).toBe('not started');
    const byDefault = await rig.attach({}, 'lazy');
    await expect.poll(byDefault.screen).toMatch(/^23 100[^]*Sandporch: .* \/ lazy/);
    const byFlag = await rig.attach({ transport: 'control' }, 'lazy');
    await expect.poll(byFlag.screen).toBe('23 100');
  });

  test('stay inside the project, and have one name each', async () => {
    const rig = await terminalRig();
    await rig.run('ln -s / out');
    for (const dir of ['..', '/', 'out'])
      await expect(rig.terminals.open({ name: 'a', dir })).rejects.toThrow('outside the project');
    await expect(rig.terminals.open({ name: 'a', dir: 'absent' })).rejects.toThrow('no folder absent');
    const both = await Promise.allSettled([rig.terminals.open({ name: 'a' }), rig.terminals.open({ name: 'a' })]);
    expect(both.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  });
});

describe('watch', () => {
  test('finds what is there, what scrolls by, a quiet spell and a time-out', async () => {
    const rig = await terminalRig();
    const watch = (request: object) => rig.terminals.watch('main', request, NEVER);
    const passing = watch({ pattern: '^50000$' });
    await rig.run('seq 100000');
    expect(await passing).toBe('match');
    expect(await watch({ pattern: '^100000$', timeoutSeconds: 0 })).toBe('match');
    expect(await watch({ pattern: 'absent', idleSeconds: 0.1, timeoutSeconds: 30 })).toBe('idle');
    expect(await watch({ pattern: 'absent', timeoutSeconds: 0.1 })).toBe('timeout');
    await expect(watch({ pattern: '(' })).rejects.toThrow('Invalid regular expression');
    await expect(watch({})).rejects.toThrow('Say what to wait for');
  });

  test('a pattern that takes for ever stalls nothing', async () => {
    const rig = await terminalRig();
    await rig.run(`echo ${'a'.repeat(60)}!`);
    const controller = new AbortController();
    const watching = rig.terminals.watch('main', { pattern: '(a+)+$x' }, controller.signal);
    expect((await rig.run('sleep 0.2; echo alive')).output).toBe('alive\n');
    controller.abort();
    await expect(watching).rejects.toThrow();
  });
});

describe('the tmux server', () => {
  test('has no prefix, and no binding that could run anything', async () => {
    const rig = await terminalRig();
    expect(rig.tmux('show -gv prefix')).toBe('None');
    expect(rig.tmux('list-keys')).not.toMatch(/prompt|menu|run|pipe|new-|split|popup|choose|-T prefix/);
  });

  test("gives later sandboxes no hold on a pane's or a viewer's terminal", async () => {
    const rig = await terminalRig();
    await rig.attach({ transport: 'pty' });
    expect(sh(rig.root, 'ls -l /proc/self/fd')).not.toMatch(/ptmx|\/dev\/pts/);
  });

  test('is reported if it dies, and commands still end', async () => {
    const rig = await terminalRig();
    const running = rig.run('seq 1000000');
    process.kill(Number(rig.tmux("display -p '#{pid}'")), 'SIGKILL');
    await expect.poll(() => rig.deaths).toHaveLength(1);
    expect((await running).exitCode).toBe(0);
  });

  test("is reaped by its folder, and another session's is not", async () => {
    const [dead, live] = [await terminalRig(), await terminalRig()];
    await reapTerminals(dead.socketDir, TEST_ENV);
    await expect.poll(() => dead.deaths).toHaveLength(1);
    expect(existsSync(dead.socketDir)).toBe(false);
    await live.see('[$#] $');
    await live.terminals.close();
    expect([live.deaths, existsSync(live.socketDir)]).toEqual([[], false]);
  });

  test('is named with its fix when it is missing', async () => {
    const env = { PATH: tempDir() };
    expect(() => requireTmux(env)).toThrow(/tmux is not installed.*Install it with/);
    expect([(await diagnoseTmux(env)).status, (await diagnoseTmux(TEST_ENV)).status]).toEqual(['missing', 'ok']);
  });
});
