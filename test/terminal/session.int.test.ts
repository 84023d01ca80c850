// Commands and terminals through the protocol, in a real sandbox.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import cases from '../cases/terminal.json';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject } from '../support/folders';
import { testHome } from '../support/home';
import { descendantsOf, isRunning, processesNaming } from '../support/processes';

requirePrograms('tmux', 'bwrap');
const { defer, cleanUp } = cleanUps();
let session: Awaited<ReturnType<ReturnType<typeof testHome>['start']>>;

beforeAll(async () => {
  const project = makeProject({ 'long.txt': 'a line\n'.repeat(500) }, defer);
  session = await testHome({}, defer).start(project, { sandbox: 'bubblewrap' });
  await session.call('plan_tasks', { tasks: ['Try the terminal'] }, true);
});
afterAll(cleanUp);

const asAgent = (verb: string, args: object) =>
  session.client.request('verb.call', { session: session.session, verb, args, asAgent: true });
const watch = async (request: object) =>
  (await session.client.request('terminal.watch', { session: session.session, timeoutSeconds: 30, ...request })).reason;

describe('the cases', () => {
  test.each(cases)('$name', async ({ steps }) => {
    for (const { run, timeout_s, output, has = [], lacks = [], ...fields } of steps as any[]) {
      const result = await session.exec(run, timeout_s);
      expect(result).toMatchObject(fields);
      if (output !== undefined) expect(result.output.replace(/\n+$/, '')).toBe(output);
      for (const text of has) expect(result.output).toContain(text);
      for (const text of lacks) expect(result.output).not.toContain(text);
    }
  });
});

test.each([
  ['empties the temporary folder', 'rm -rf /tmp/* /tmp/.[!.]*'],
  ['leaves a flood behind', '(timeout 1 yes &)'],
])('the next command works after one that %s', async (_, command) => {
  await session.exec(command);
  for (let round = 0; round < 3; round++)
    expect(await session.exec('echo alive')).toMatchObject({ exitCode: 0, output: 'alive\n' });
});

test('an agent is told of a prompt and answers it', async () => {
  const told = await asAgent('run', { command: 'read -p "Name? " name; echo "hello $name"' });
  expect(told.text).toMatch(/^Name\?\n.*waiting for input.*answer_command/);
  expect(await watch({ in: 'events', pattern: 'needs-input.*Name' })).toBe('match');
  expect((await asAgent('answer_command', { text: 'porch' })).text).toBe('porch\nhello porch\n[exit code 0]');
  expect((await session.status()).state).not.toBe('waiting');
});

test('an answer that ends its own line gets no second Enter', async () => {
  await asAgent('run', { command: 'read -p "First? " a; read -p "Second? " b' });
  expect((await asAgent('answer_command', { text: 'one\n' })).result.prompt).toBe('Second?');
  expect((await asAgent('answer_command', { keys: ['Ctrl+C'] })).result.exitCode).toBe(130);
});

test('timeout keeps its status, its streams apart and its hold on all that it started', async () => {
  const command = `timeout 0.3 sh -c 'echo out; echo err >&2; sleep 77 & wait' 2>/tmp/err; echo $? $(cat /tmp/err)`;
  expect((await session.exec(command)).output).toBe('out\n124 err\n');
  await expect.poll(async () => (await session.exec('pgrep -fc "^sleep 77"')).output).toBe('0\n');
});

test("a held call does not replace the person's work", async () => {
  const named = { session: session.session };
  await session.client.request('session.takeover', named);
  const held = Promise.allSettled([
    asAgent('write_file', { path: './mine.txt', content: 'agent' }),
    asAgent('run', { command: 'cat >"mine.txt" <<END\nagent\nEND' }),
    asAgent('run', { command: 'cat mine.txt >>copy.txt' }),
  ]);
  await session.exec('echo person >mine.txt');
  await session.client.request('session.handback', named);
  const refused = { reason: { message: expect.stringContaining('added mine.txt') } };
  expect(await held).toMatchObject([refused, refused, refused]);
  expect((await session.exec('cat mine.txt; ls copy.*txt 2>/dev/null')).output).toBe('person\n');
  await asAgent('write_file', { path: 'mine.txt', content: 'seen, and replaced' });
});

test('an agent reads and stops a background job', async () => {
  const { text } = await asAgent('run', { command: '(sleep 0.2; echo served; sleep 60) &' });
  const job = Number(/Job (\d+) goes on/.exec(text)![1]);
  await expect.poll(async () => (await asAgent('read_output', { job })).text).toContain('served');
  expect((await asAgent('read_output', { stop: true })).text).toContain(`Job ${job} has ended`);
});

test("watch matches what commands and background jobs print, and not a command's own text", async () => {
  const absent = { pattern: 'PORCH_UP', timeoutSeconds: 0.3 };
  const server = 'until [ -e /tmp/up ]; do sleep 0.05; done\n\techo PORCH_UP; sleep 60';
  await session.exec(`(${server}) &`);
  const keys = (text: string) =>
    session.client.request('terminal.keys', { session: session.session, text, keys: ['Enter'] });
  await keys(': PORCH_UP; echo typed$((1))');
  expect(await watch({ pattern: 'typed1' })).toBe('match');
  expect(await watch(absent)).toBe('timeout');
  const waiting = watch({ pattern: '^PORCH_UP$' });
  await session.exec('touch /tmp/up');
  expect(await waiting).toBe('match');
  expect(await watch({ ...absent, timeoutSeconds: 0 })).toBe('match');
  expect((await asAgent('read_output', { stop: true })).text).toContain('PORCH_UP');
});

test('a terminal on a fork sees the work so far and changes none of it', async () => {
  await session.exec('echo before >forked.txt');
  await asAgent('open_terminal', { name: 'try', fork: true });
  await asAgent('type_terminal', {
    name: 'try',
    text: 'cat forked.txt; echo after >forked.txt; exit 5',
    keys: ['Enter'],
  });
  const { result } = await asAgent('watch_terminal', { name: 'try' });
  expect(result).toMatchObject({ reason: 'exited', exitCode: 5, text: expect.stringMatching(/^before$/m) });
  await asAgent('close_terminal', { name: 'try' });
  expect((await session.exec('cat forked.txt')).output).toBe('before\n');
});

test("an agent cannot type into the people's shell", async () => {
  await expect(asAgent('type_terminal', { name: 'main', text: 'x' })).rejects.toMatchObject({ code: 'refused' });
});

test('a viewer types into the sandbox, and what they ran is reported at handback', async () => {
  const { client } = session;
  const named = { session: session.session };
  const channel = client.openChannel().resume();
  await client.request('terminal.attach', { ...named, channel: channel.id, cols: 90, rows: 20, transport: 'pty' });
  await client.request('terminal.resize', { channel: channel.id, cols: 77, rows: 21 });
  await client.request('session.takeover', named);
  await expect.poll(async () => (await session.exec('stty size')).output).toBe('20 77\n');
  channel.write('stty size | tee size.txt\r');
  expect(await watch({ pattern: '^20 77\\n.*tee size.txt\\n20 77\\n.*[$#] $' })).toBe('match');
  await client.request('session.handback', named);
  expect((await session.events()).findLast(({ kind }) => kind === 'control.returned')).toMatchObject({
    commands: ['stty size | tee size.txt'],
    files: [{ path: 'size.txt', status: 'added' }],
  });
  channel.destroy();
});

test('tmux and its viewers end by themselves when the companion is killed', async () => {
  const porch = testHome();
  const { client, session } = await porch.start(makeProject());
  await client.request('terminal.attach', {
    session,
    channel: client.openChannel().resume().id,
    cols: 80,
    rows: 24,
    transport: 'pty',
  });
  const { pid } = await porch.json('companion', 'status');
  const children = descendantsOf(pid);
  const socket = /tmux -S (\S+)/.exec(children.map(({ command }) => command).join('\n'))![1]!;
  process.kill(pid, 'SIGKILL');
  await expect
    .poll(() => [...processesNaming(socket), ...children.filter((child) => isRunning(child.pid))])
    .toEqual([]);
  // The next companion clears the session's folders away.
  await porch.json('stop', session);
});
