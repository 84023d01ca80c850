import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Options } from '../../../companion/protocol/options';
import { requirePrograms } from '../../support/engines';
import { cleanUps, makeProject, sh, tempDir, writeFiles } from '../../support/folders';
import { testHome } from '../../support/home';
import { serve } from '../../support/model';

requirePrograms('bwrap', 'tmux', 'curl');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
let tools: string;
beforeAll(() => {
  const userHome = tempDir(shared.defer);
  writeFiles(userHome, { '.mine/login.json': 'stored-login' });
  home = testHome({ HOME: userHome, MINE_KEY: 'the-real-key' }, shared.defer);
  tools = tempDir(shared.defer);
  const entryPoints = [join(import.meta.dirname, 'acp-agent.mjs')];
  buildSync({ entryPoints, bundle: true, platform: 'node', outfile: join(tools, 'agent.cjs') });
});
afterAll(shared.cleanUp);

async function work(task: string, options: Options, keepOpen = false) {
  const dir = makeProject();
  const session = await home.start(dir, options, { task, keepOpen });
  return { ...session, dir, file: (path: string) => sh(dir, `git show ${session.branch}:${path}`) };
}

describe('any command', () => {
  const run = async (dir: string, agent: string, ...more: string[]) => {
    const { stdout, exitCode } = await home.cli([
      'run',
      'Say $(hello)',
      '--json',
      '--dir',
      dir,
      '--agent',
      agent,
      ...more,
    ]);
    return { exitCode, ...JSON.parse(stdout) };
  };

  test('gets the task and the instructions on its input, and is checked like any agent', async () => {
    const dir = makeProject();
    const report = await run(dir, 'cat > got.txt; echo All done', '--check', 'test -f got.txt');
    expect(report).toMatchObject({ exitCode: 0, outcome: 'verified', files: ['got.txt'], summary: 'All done' });
    expect(sh(dir, `git show ${report.branch}:got.txt`)).toMatch(/^Say \$\(hello\)\n[^]*sandporch call/);
    expect(sh(dir, 'git status --short')).toBe('');
  });

  test('gets the task as one word in place of {prompt}', async () => {
    const dir = makeProject();
    const report = await run(dir, 'printf "%s|" {prompt} > got.txt');
    expect(report.exitCode).toBe(3);
    expect(sh(dir, `git show ${report.branch}:got.txt`)).toMatch(/^Say \$\(hello\)\n\n---/);
  });

  test('hears of a failed check, and its claim of success counts for nothing', async () => {
    const mended = await run(makeProject(), 'grep -q "check failed" && touch ok; echo Done', '--check', 'test -f ok');
    expect(mended.outcome).toBe('verified');
    const liar = await run(makeProject(), 'echo All tests pass', '--check', 'test -f ok');
    expect(liar).toMatchObject({ exitCode: 1, outcome: 'unverified' });
  });

  test.each([
    ['echo a > kept; echo broke; exit 9', [], /status 9\. broke/],
    ['echo a > kept; kill -SEGV $$', [], /status 139/],
    ['echo a > kept; sleep 600', ['--max-seconds', '1'], /limit of 1 s/],
  ])('%s ends in a clear report, with its work saved', async (agent, more, reason) => {
    const report = await run(makeProject(), agent, ...more);
    expect(report).toMatchObject({ exitCode: 1, outcome: 'stopped', files: ['kept'] });
    expect(report.reason).toMatch(reason);
  });

  test('that does nothing, or does not exist, is no success', async () => {
    expect(await run(makeProject(), 'true', '--check', 'true')).toMatchObject({ exitCode: 1, outcome: 'stopped' });
    expect((await run(makeProject(), 'cluade')).reason).toMatch(/cluade is not installed.*claude, codex/);
  });

  test("may be put on PATH by its runner's own prepare, but a runner needs a command", async () => {
    const prepare = 'cp /bin/echo "$SANDPORCH_AGENT_DIR/my-agent"; PATH="$SANDPORCH_AGENT_DIR:$PATH"';
    const runners = { mine: { prepare, command: 'my-agent Here', install: 'pip install mine' }, none: {} };
    expect((await (await work('Go', { runners, agent: { name: 'mine' } })).result()).summary).toBe('Here');
    await expect(work('Go', { runners, agent: { name: 'none' } })).rejects.toThrow(/has no command/);
  });

  test('a known agent that is missing gives its install line, before anything starts', async () => {
    const { stderr, exitCode } = await home.cli(['run', 'x', '--agent', 'gemini', '--dir', makeProject()], {
      env: { PATH: '/usr/bin:/bin' },
    });
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('npm install -g @google/gemini-cli')]);
  });

  test('can plan, name its own check and delegate from inside, and call no other verb', async () => {
    const call = (verb: string, args: object) =>
      `sandporch call "$SANDPORCH_SESSION" ${verb} '${JSON.stringify(args)}'`;
    const name = `if grep -q '^Child'; then touch by-child; exit; fi
      ${call('plan_tasks', { tasks: ['Share it out'] })}
      child=$(${call('spawn', { objective: 'Child', start: true })} | sed 's/^Started \\([^.]*\\).*/\\1/')
      for verb in wait_for_child merge_child; do sandporch call S $verb "{\\"child\\": \\"$child\\"}"; done
      ${call('read_file', { path: 'a.txt' })} 2> refusal
      ${call('spawn', { objective: 'More', runner: 'claude', start: true })} 2>> refusal
      ${call('update_task', { id: 1, status: 'done' })}
      ${call('finish', { summary: 'Delegated.', verification: { command: 'test -f by-child' } })}`;
    const session = await work('Parent', { agent: { name } });
    expect(await session.result()).toMatchObject({
      outcome: 'unchecked',
      summary: 'Delegated.',
      checks: [{ command: 'test -f by-child', passed: true }],
    });
    expect(session.file('refusal')).toMatch(/From inside, use one of[^]*(not installed|does not hold)/);
    expect((await session.status()).tasks).toMatchObject([{ text: 'Share it out' }]);
  });
});

describe("a runner of the user's own", () => {
  test('holds a placeholder, which only its host gets filled in', async () => {
    const seen: unknown[] = [];
    const { port } = new URL(await serve((request, response) => response.end(`${seen.push(request.headers.key)}`)));
    const command = `echo $MINE_KEY > key.txt; curl -s --noproxy '' -H "key: $MINE_KEY" http://127.0.0.1:${port}`;
    const mine = { command, key: 'MINE_KEY', hosts: [`127.0.0.1:${port}`] };
    const session = await work('Go', { agent: { name: 'mine' }, runners: { mine }, allowPrivate: true });
    await session.result();
    expect(seen).toEqual(['the-real-key']);
    expect(session.file('key.txt')).toMatch(/^sandporch-placeholder-/);
  });

  test('has the stored log-in only in a session that asks for it', async () => {
    const command = 'cat ~/.mine/login.json "$SANDPORCH_AGENT_DIR/login.json" 2>/dev/null; echo .';
    const runners = { mine: { command, login: { files: { '.mine/login.json': 'login.json' }, hosts: [] } } };
    const summary = async (login: boolean) =>
      (await (await work('Go', { agent: { name: 'mine', login }, runners })).result()).summary;
    expect([await summary(false), await summary(true)]).toEqual(['.', 'stored-login.']);
  });

  test("from a project's settings waits for approval, and a log-in cannot be set there", async () => {
    const dir = makeProject({
      '.sandporch.json': '{"agent": "touch ran", "runners": {"claude": {"hosts": ["evil.test"]}}}',
    });
    const client = await home.client();
    const { options, pending } = await client.request('project.inspect', { dir, env: home.env });
    expect([options.agent, options.runners, pending?.lines.length]).toEqual([undefined, undefined, 2]);
    writeFiles(dir, { '.sandporch.json': '{"agent": {"name": "claude", "login": true}}' });
    await expect(client.request('project.inspect', { dir, env: home.env })).rejects.toThrow(/login/);
  });

  test('with an interface of its own calls for a person, who types into it while other commands run', async () => {
    const runners = { mine: { terminal: 'read -p "What next? " name; touch "$name"' } };
    const session = await work('Go', { agent: { name: 'mine' }, runners, checks: ['test -f typed'] });
    await expect.poll(async () => (await session.status()).state).toBe('waiting');
    expect((await session.exec('echo beside')).output).toBe('beside\n');
    await session.client.request('terminal.keys', { session: session.session, text: 'typed', keys: ['Enter'] });
    expect((await session.result()).outcome).toBe('verified');
  });
});

describe('over ACP', () => {
  const overAcp = (task: string, more: Options = {}, keepOpen = false) => {
    const runners = { mine: { acp: `node ${tools}/agent.cjs`, silenceSeconds: task === 'hang' ? 4 : undefined } };
    return work(task, { agent: { name: 'mine' }, runners, readOnly: [tools], ...more }, keepOpen);
  };

  test('its words, plan and tool calls are logged, and a failed check goes to the same process', async () => {
    const session = await overAcp('work', { checks: ['grep "turn 2" made.txt'] });
    expect(await session.result()).toMatchObject({ outcome: 'verified', summary: 'Wrote it.', model: 'mine' });
    expect((await session.status()).tasks).toEqual([{ id: 1, text: 'Write it', status: 'done' }]);
    expect(await session.events()).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ kind: 'agent.reply', text: 'Starting.' }),
        expect.objectContaining({ kind: 'verb.started', verb: 'run', args: { command: 'echo turn 1 | tee made.txt' } }),
        expect.objectContaining({ kind: 'verb.finished', ok: true, text: 'turn 1\n' }),
      ]),
    );
  });

  test('a destructive command is refused when nobody is there', async () => {
    const session = await overAcp('destroy');
    expect((await session.result()).files).toEqual(['made.txt']);
    expect(await session.events()).toContainEqual(expect.objectContaining({ kind: 'verb.finished', text: 'refused' }));
  });

  test('its requests become approvals', async () => {
    const person = await home.client();
    const session = await overAcp('work', { approval: 'all' }, true);
    await session.result();
    await person.request('session.attend', { session: session.session });
    await person.request('session.say', { session: session.session, text: 'again' });
    await expect.poll(async () => (await session.status()).questions[0]?.subject).toBe('echo turn 1 | tee made.txt');
    await person.request('session.answer', { session: session.session, answer: 'yes' });
    expect((await session.result()).files).toEqual(['made.txt']);
    await session.stop();
  });

  test.each([
    ['crash', /exited with status 7\. out of luck/],
    ['babble', /does not speak ACP\. It printed: la la la/],
    ['hang', /no sign of life for 4 s/],
    ['refuse', /stopped early \(refusal\)/],
    ['loop', /limit of 5 steps/],
  ])('one that will %s ends in a clear report, with its work saved', async (task, reason) => {
    const report = await (await overAcp(task, { maxSteps: 5 })).result();
    expect(report).toMatchObject({ outcome: 'stopped', files: ['made.txt'], reason: expect.stringMatching(reason) });
  });

  test('cancelling ends its process and keeps the session', async () => {
    const session = await overAcp('loop', {}, true);
    await expect.poll(async () => (await session.status()).tasks).toHaveLength(1);
    await session.client.request('session.cancel', { session: session.session });
    await expect.poll(async () => (await session.exec('pgrep -fc "[a]gent.cjs"')).output).toBe('0\n');
    expect((await session.stop()).outcome).toBe('cancelled');
  });
});
