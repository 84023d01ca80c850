import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { type Reply, scriptedModel, type ScriptedReply } from '../support/model';
import { type CliHome, cliHome, finishing, PLAN, WRITE } from './support';

describe('run', () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: CliHome;
  beforeAll(async () => void (porch = await cliHome(defer)));
  afterAll(cleanUp);

  async function prepare(name: string, replies: ScriptedReply[], ...flags: string[]) {
    const dir = makeProject();
    const { model, baseUrl, requests } = await scriptedModel(replies);
    const args = ['run', 'Write b', '--dir', dir, '--name', name, '--model', model.id, '--base-url', baseUrl, ...flags];
    return { dir, args, requests, heard: () => JSON.stringify(requests.at(-1)?.messages) };
  }
  const WIPE: Reply = { calls: [['run', { command: 'rm -rf . 2>/dev/null; echo wiped-$((1+1))' }]] };

  test('in a pipe: plain lines of progress, then the report with its evidence first', async () => {
    const talk = { ...WRITE, text: 'Writing \x1b]0;title\x07\x1b[31mit.' };
    const { dir, args } = await prepare('piped', [PLAN, talk, finishing()], '--check', 'test -f b.txt');
    const { exitCode, stdout, stderr } = await porch.cli(args);
    expect(exitCode).toBe(0);
    expect(stderr).toContain('○ 1. Do it\n│ Writing it.\nwrite_file b.txt');
    expect(stdout).toMatch(
      /^\nVerified\. Fixed 1 test, broke none\.\n[^]*failed before, passes now\n[^]*own words.*\n.*Wrote b\.txt/,
    );
    expect(stdout + stderr).not.toMatch(/[\x1b\r]/);
    expect(sh(dir, 'git status --porcelain; git show sandporch/piped:b.txt')).toBe('two');
    expect((await porch.cli(['report', 'piped', '--markdown'])).stdout).toMatch(/^## Verified/);
  });

  test.each([
    ['unchecked', 3, []],
    ['unverified', 1, ['--check', 'false']],
    ['stopped', 1, ['--max-steps', '2']],
  ])('%s exits %i, and --json prints only the report', async (outcome, status, flags) => {
    const { args } = await prepare(outcome, [PLAN, WRITE, finishing(), finishing(), finishing()], '--json', ...flags);
    const { exitCode, stdout } = await porch.cli(args);
    expect(JSON.parse(stdout)).toMatchObject({ outcome, files: ['b.txt'], published: { errors: [] } });
    expect(exitCode).toBe(status);
  });

  test('on a terminal: live progress, and a Ctrl-C that saves the work', async () => {
    const { dir, args } = await prepare('cut', [PLAN, WRITE, { text: 'Thinking it over', cut: 'hang' }]);
    const tty = porch.tty(args);
    await tty.shows(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] Thinking it over/);
    tty.type('\x03');
    expect(await tty.exited()).toBe(1);
    expect(tty.text()).toContain('Cancelled.');
    expect(sh(dir, 'git show sandporch/cut:b.txt')).toBe('two');
  });

  test('a person at the terminal is asked, and sees the exact command', async () => {
    const ask: Reply = { calls: [['ask_operator', { question: 'Which colour?' }]] };
    const { args, heard } = await prepare('asked', [PLAN, ask, WIPE, WRITE, finishing()]);
    const tty = porch.tty(args);
    await tty.shows(/Which colour\? \(id \d+\)\nYour answer: /);
    // The second line is typed ahead, and must not answer the approval.
    tty.type('ochre\r');
    tty.type('n\r');
    await tty.shows(/│ rm -rf \. 2>[^]*Choose 1-2: /);
    tty.type('y\r');
    expect(await tty.exited()).toBe(3);
    expect(heard()).toMatch(/ochre.*wiped-2/);
  });

  test('with nobody there, an approval is refused at once', async () => {
    const { args, heard } = await prepare('alone', [PLAN, WIPE, WRITE, finishing()], '--json');
    expect(JSON.parse((await porch.cli(args)).stdout).files).toEqual(['b.txt']);
    expect(heard()).not.toContain('wiped-2');
  });

  test('from another shell: answer, say, takeover, model and handback', async () => {
    const ask: Reply = { calls: [['ask_operator', { question: 'Which colour?' }]] };
    const first = await prepare('steered', [PLAN, ask, WRITE]);
    const second = await scriptedModel([WRITE, finishing()]);
    const tty = porch.tty(first.args);
    await tty.shows('Your answer: ');
    expect((await porch.cli(['status', 'steered'])).stdout).toContain('Which colour?');
    await porch.cli(['takeover', 'steered']);
    await porch.cli(['answer', 'steered', 'burnt', 'umber']);
    await expect.poll(() => first.requests.length).toBe(3);
    expect(await porch.json('status', 'steered')).toMatchObject({ state: 'held' });
    await porch.cli(['say', 'steered', 'Keep it short']);
    await porch.cli(['model', 'steered', second.model.id, '--base-url', second.baseUrl]);
    await porch.cli(['handback', 'steered']);
    expect(await tty.exited()).toBe(3);
    expect(JSON.stringify(second.requests[0]!.messages)).toMatch(/burnt umber.*Keep it short/);
  });

  test('say prints the answer to a question', async () => {
    const { model, baseUrl } = await scriptedModel([{ text: 'It holds one line. '.repeat(5) }]);
    await porch.cli(['start', '--dir', makeProject(), '--name', 'chat', '--model', model.id, '--base-url', baseUrl]);
    const { stdout } = await porch.cli(['say', 'chat', 'What is in a.txt?']);
    expect(stdout.trim()).toBe('It holds one line. '.repeat(5).trim());
  });

  test('with no folder, download saves the artifacts', async () => {
    const { model, baseUrl } = await scriptedModel([PLAN, WRITE, finishing({ artifacts: ['b.txt'] })]);
    const flags = ['--project', 'game', '--name', 'game', '--model', model.id, '--base-url', baseUrl];
    expect((await porch.cli(['run', '-', ...flags], { input: 'Build a game' })).stdout).toContain('download game');
    const to = tempDir();
    await porch.cli(['download', 'game', '--to', 'new'], { cwd: to });
    expect(readFileSync(join(to, 'new/b.txt'), 'utf8')).toBe('two\n');
  });

  test('if the companion is killed, the work is recovered and reported', async () => {
    const own = await cliHome();
    const { dir, args, requests } = await prepare('killed', [PLAN, WRITE, { cut: 'hang' }], '--json');
    const running = own.cli(args);
    await expect.poll(() => requests.length).toBe(3);
    process.kill((await own.json('companion', 'status')).pid, 'SIGKILL');
    expect(JSON.parse((await running).stdout)).toMatchObject({ outcome: 'stopped', files: ['b.txt'] });
    expect(sh(dir, 'git show sandporch/killed:b.txt')).toBe('two');
  });
});
