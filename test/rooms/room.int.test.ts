import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { LIMITS } from '../../companion/protocol/limits';
import { methods } from '../../companion/protocol/methods';
import type { Options } from '../../companion/protocol/options';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { testHome } from '../support/home';
import { mcpClient } from '../support/mcp';
import { type Reply, scriptedModel } from '../support/model';
import { bareMember, startRelay, wiretap } from './support';

requirePrograms('bwrap', 'tmux', 'openssl');
const shared = cleanUps();
let ownerHome: ReturnType<typeof testHome>;
let memberHome: ReturnType<typeof testHome>;
let relay: Awaited<ReturnType<typeof startRelay>>;
beforeAll(async () => {
  ownerHome = testHome({ OPENAI_API_KEY: 'hosts-key' }, shared.defer);
  memberHome = testHome({ OPENAI_API_KEY: 'guests-key' }, shared.defer);
  relay = await startRelay(undefined, shared.defer);
});
afterAll(shared.cleanUp);

async function room(options: Options = {}, url = relay.url) {
  const dir = makeProject();
  const owner = await ownerHome.start(dir, options);
  const { session, client } = owner;
  const share = async (more = {}) =>
    (await client.request('room.share', { session, relay: url, env: {}, ...more })).invite;
  const invite = await share();
  const grant = (member: string, role: 'viewer' | 'driver', root = false) =>
    client.request('room.grant', { session, member, role, root });
  const chat = async () => (await owner.events()).filter(({ kind }) => kind === 'chat');

  /** A member in the guest's home. */
  async function enter(as: string, role?: 'driver', more = {}) {
    const peer = await memberHome.client();
    const { session } = await peer.request('room.join', { invite, as, env: memberHome.env, ...more });
    if (role) await grant(as, role);
    const request = (method: string, params = {}): Promise<any> => peer.request(method as any, { session, ...params });
    const exec = async (command: string) => (await request('verb.call', { verb: 'run', args: { command } })).result;
    return { peer, session, request, exec, say: (text: string) => request('session.say', { text }) };
  }
  return { ...owner, dir, invite, share, grant, chat, enter };
}

describe('joining', () => {
  test('from the command line: share, join, watch, grant, run and kick', async () => {
    const dir = makeProject();
    await ownerHome.cli(['start', '--dir', dir, '--name', 'pair', '--env', 'PRIVATE=own-value']);
    await ownerHome.cli(['exec', 'pair', '--', 'echo early | tee b.txt']);
    const { invite } = await ownerHome.json('share', 'pair');
    expect(invite).toMatch(/^sandporch\+ws:\/\/127\.0\.0\.1:/);
    await memberHome.json('join', invite, '--as', 'visitor');

    expect(await memberHome.json('list')).toMatchObject([
      { name: 'pair', state: 'ready', room: { you: 'visitor', role: 'viewer' } },
    ]);
    expect((await memberHome.json('screen', 'pair')).text).toContain('early');
    expect((await memberHome.cli(['diff', 'pair'])).stdout).toContain('+early');
    expect((await memberHome.cli(['report', 'pair'])).stdout).toMatch(/^No result yet\. The session is still open/);
    expect((await memberHome.cli(['events', 'pair', '--json'])).stdout).not.toContain('own-value');
    expect(await memberHome.cli(['exec', 'pair', '--', 'true'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('driver'),
    });

    await ownerHome.cli(['grant', 'pair', 'visitor', 'driver']);
    expect(await memberHome.cli(['exec', 'pair', '--', 'echo hi; exit 4'])).toMatchObject({
      exitCode: 4,
      stdout: 'hi',
    });
    await memberHome.cli(['put', 'pair', 'c.txt'], { input: 'x'.repeat(3_000_000) });
    expect((await memberHome.cli(['get', 'pair', 'c.txt'])).stdout).toHaveLength(3_000_000);
    expect((await memberHome.json('apply', 'pair')).error.message).toMatch(/Only the session's owner/);
    expect((await ownerHome.cli(['events', 'pair', '--json'])).stdout).toMatch(/"by":"visitor","verb":"run"/);

    await memberHome.cli(['companion', 'stop']);
    expect((await memberHome.cli(['exec', 'pair', '--', 'echo back'])).stdout).toBe('back');

    await ownerHome.cli(['kick', 'pair', 'visitor']);
    expect((await memberHome.json('screen', 'pair')).error.message).toMatch(/removed you/);
    expect(await memberHome.json('list')).toEqual([]);
    expect((await memberHome.json('join', invite, '--as', 'again')).error.message).toMatch(/withdrawn/);
    expect(sh(dir, 'git status --short')).toBe('');
  });

  test('an invitation expires, can be withdrawn, and is of no use if it is altered', async () => {
    const { share, enter, client, session, invite } = await room();
    await expect(enter('late', undefined, { invite: await share({ expiresSeconds: 0.001 }) })).rejects.toThrow(
      /expired/,
    );
    const fields = invite.split('.');
    for (const [index, message] of [
      [-2, /does not know/],
      [-3, /not the owner/],
      [-4, /room is not at/],
    ] as const) {
      const altered = fields.with(index, 'A'.repeat(22)).join('.');
      await expect(enter('forger', undefined, { invite: altered })).rejects.toThrow(message);
    }
    await expect(enter('cut', undefined, { invite: invite.slice(0, -9) })).rejects.toThrow(/not a whole invitation/);
    expect(await client.request('room.withdraw', { session, invite })).toEqual({ withdrawn: 1 });
    await expect(enter('late')).rejects.toThrow(/withdrawn/);
  });

  test('a password is needed, and guessing at it is slowed', async () => {
    const { share, enter } = await room();
    const invite = await share({ password: 'café au lait' });
    await expect(enter('a', undefined, { invite })).rejects.toThrow(/has a password/);
    await enter('right', undefined, { invite, password: 'cafe\u0301 au lait' });
    for (let guess = 0; guess < LIMITS.passwordGuesses; guess++) {
      await expect(enter('a', undefined, { invite, password: `${guess}` })).rejects.toThrow(/password is wrong/);
    }
    await expect(enter('a', undefined, { invite, password: 'more' })).rejects.toThrow(/Too many wrong/);
  });

  test('nobody can take or imitate a name', async () => {
    const { invite, enter, chat } = await room();
    await enter('reviewer');
    for (const name of ['REVIEWER', 'réviewer', 'owner', 'agent', 'r\u0435viewer', 'a b', 'a\u001b[2J']) {
      await expect(bareMember(invite, name)).rejects.toThrow(/name/);
    }
    const { peer } = await bareMember(invite, 'other');
    await peer.request('session.say', { text: 'hello', by: 'reviewer' } as any);
    expect(await chat()).toMatchObject([{ by: 'other' }]);
  });

  test('through a relay with TLS, whose certificate is checked', async () => {
    const dir = tempDir();
    sh(
      dir,
      'openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=relay -addext subjectAltName=IP:127.0.0.1',
    );
    const { url } = await startRelay(['--port', '0', '--cert', join(dir, 'cert'), '--key', join(dir, 'key')]);
    const { client, session } = await ownerHome.start(makeProject());
    await expect(client.request('room.share', { session, relay: url, env: {} })).rejects.toThrow(/certificate/);
    const env = { NODE_EXTRA_CA_CERTS: join(dir, 'cert') };
    const { invite } = await client.request('room.share', { session, relay: url, env });
    expect(invite).toMatch(/^sandporch\+wss:/);
    expect(await (await memberHome.client()).request('room.join', { invite, as: 'safe', env })).toHaveProperty(
      'session',
    );
  });
});

describe('roles', () => {
  const VIEWER = `session.wait session.status session.report session.events session.follow session.picture session.say verb.list
    work.file work.changes work.diff terminal.screen terminal.watch terminal.attach terminal.resize room.roster room.typing room.reply`;
  const DRIVER = `${VIEWER} session.answer session.cancel session.takeover session.handback verb.call file.put file.get
    work.checkpoint work.rewind terminal.keys desktop.attach`;

  test.each([
    ['viewer', VIEWER],
    ['driver', DRIVER],
  ] as const)('the owner lets a %s call these methods and no other', async (role, allowed) => {
    const { invite, grant, session } = await room();
    const stranger = await ownerHome.start(makeProject());
    const { peer } = await bareMember(invite, 'member');
    await grant('member', role);
    const outcome = (method: string, params: object) =>
      peer.request(method as any, params, AbortSignal.timeout(2000)).then(() => '', String);
    const passed: string[] = [];
    for (const method of [...Object.keys(methods), 'constructor', '__proto__']) {
      if (/Only the session's owner|A viewer may/.test(await outcome(method, { session }))) continue;
      passed.push(method);
      expect(await outcome(method, { session: stranger.session })).toMatch(/one session/);
    }
    expect(passed.sort()).toEqual(allowed.split(/\s+/).sort());
    expect(await outcome('verb.call', { session, verb: 'spawn' })).toMatch(/Only the session's owner/);
  });

  test("a viewer's keys are dropped, and a grant counts at once on the same terminal", async () => {
    const { enter, grant, exec, events } = await room();
    const { peer, request } = await enter('typist');
    const channel = peer.openChannel();
    let seen = '';
    channel.on('data', (bytes) => (seen += bytes));
    await request('terminal.attach', { channel: channel.id, cols: 80, rows: 24, transport: 'pty' });
    const type = async (line: string) => {
      await new Promise((written) => channel.write(line, written));
      await request('room.roster');
    };
    await type('touch as-viewer\r');
    await grant('typist', 'driver');
    await type('touch as-driver; echo $((6 * 7))\r');
    await expect.poll(() => seen).toContain('42');
    await grant('typist', 'viewer');
    await type('touch demoted\r');
    expect((await exec('ls')).output).toMatch(/^a\.txt\s+as-driver\n$/);
    expect(await events()).toContainEqual(
      expect.objectContaining({ kind: 'member.acted', by: 'typist', action: 'typed' }),
    );
  });

  test.each(['grant', 'kick'])('%s ends a call in flight', async (how) => {
    const { enter, grant, exec, client, session, events } = await room();
    const member = await enter('runner', 'driver');
    const running = member.exec('sleep 602').catch(String);
    await expect.poll(async () => JSON.stringify(await events())).toContain('sleep 602');
    await (how === 'grant' ? grant('runner', 'viewer') : client.request('room.kick', { session, member: 'runner' }));
    expect(await running).toMatch(how === 'grant' ? /changed your role/ : /removed you/);
    expect((await exec('pgrep -fc "sleep [6]02"')).output).toBe('0\n');
  });

  test('only the owner approves, root is a grant of its own, and host mode has no drivers', async () => {
    const { enter, call, client, session, status, grant } = await room({ allowRoot: true });
    const member = await enter('driver', 'driver');
    await client.request('session.attend', { session });
    await call('plan_tasks', { tasks: ['Sweep'] });
    const asking = call('run', { command: 'rm -rf .' }, true).catch(String);
    await expect.poll(async () => (await status()).questions).toHaveLength(1);
    await expect(member.request('session.answer', { answer: 'yes' })).rejects.toThrow(/owner may approve/);
    expect((await member.say('yes')).intent).toBe('chat');
    expect((await client.request('session.say', { session, text: 'yes' })).intent).toBe('chat');
    await client.request('session.answer', { session, answer: 'no' });
    expect(await asking).toMatch(/said no/);

    const question = call('ask_operator', { question: 'Which colour?' }, true);
    await expect.poll(async () => (await status()).questions).toHaveLength(1);
    for (const text of ['@bob what do you think?', 'red']) {
      expect((await member.say(text)).intent).toBe('chat');
      expect((await client.request('session.say', { session, text })).intent).toBe('chat');
    }
    await member.request('session.answer', { answer: 'teal' });
    expect(JSON.stringify(await question)).toContain('teal');

    const setup = () => member.request('verb.call', { verb: 'propose_setup', args: { command: 'id', root: true } });
    await expect(setup()).rejects.toThrow(/not use root/);
    await expect(member.request('verb.call', { verb: 'run', args: { command: 'id', root: true } })).rejects.toThrow(
      /not use root/,
    );
    await grant('driver', 'driver', true);
    await setup();
    await expect((await room({ sandbox: 'host' })).enter('driver', 'driver')).rejects.toThrow(/whole machine/);
  });
});

describe('what a member brought', () => {
  test('never has more rights than they do, and goes with them', async () => {
    const { enter, grant, client, session } = await room({ allowRoot: true });
    const roles = async () =>
      (await client.request('room.roster', { session })).members
        .slice(1)
        .map(({ name, role, root }) => `${name} ${root ? 'root' : role}`);
    await enter('bob');
    await enter('eve');
    const agent = await enter('bob-ai', undefined, { agent: true });
    await expect(grant('bob-ai', 'driver')).rejects.toThrow('more rights than bob');
    await grant('bob', 'driver', true);
    await grant('bob-ai', 'driver', true);
    await grant('bob', 'driver');
    expect(await roles()).toEqual(['bob driver', 'eve viewer', 'bob-ai driver']);
    await grant('bob', 'viewer');
    expect(await roles()).toEqual(['bob viewer', 'eve viewer', 'bob-ai viewer']);

    await client.request('room.kick', { session, member: 'bob' });
    expect(await roles()).toEqual(['eve viewer']);
    await expect(agent.say('Still here?')).rejects.toThrow('removed you');
    await expect(agent.request('terminal.screen')).rejects.toThrow('removed you');
  });
});

describe('sharing again', () => {
  test('follows a new relay and password, and says when the relay is unreachable', async () => {
    const { client, session, status } = await ownerHome.start(makeProject());
    const share = (more: object) => client.request('room.share', { session, env: {}, ...more });
    const second = await startRelay();
    await share({ password: 'one' });
    expect(await share({ env: { SANDPORCH_RELAY: second.url } })).toMatchObject({ relay: second.url, password: true });
    await expect(share({ relay: relay.url })).rejects.toThrow('unshare');
    expect(await share({ password: null })).toMatchObject({ relay: second.url, password: false });

    await second.kill();
    await expect.poll(async () => (await status()).room?.connected).toBe(false);
    await expect(share({})).rejects.toThrow('cannot be reached');
    await startRelay(['--port', `${second.port}`]);
    await expect.poll(async () => (await status()).room?.connected).toBe(true);
    expect(await share({ relay: relay.url, move: true })).toMatchObject({ relay: relay.url });
  });
});

describe('chat and agents', () => {
  const task = (command: string): Reply => ({
    calls: [
      ['plan_tasks', { tasks: ['Do it'] }],
      ['run', { command }],
      ['update_task', { id: 1, status: 'done' }],
      ['finish', { summary: 'It is done.' }],
    ],
  });

  test('a late joiner has the history, with their own mentions marked, and sees who is typing', async () => {
    const { enter, client, session } = await room();
    const [first, second] = [await enter('first'), await enter('second')];
    await first.say('Look, @Second and @owner.');
    const third = await enter('third');
    const marks = async (member: typeof first) =>
      (await member.request('session.events')).events.find(({ kind }: any) => kind === 'chat');
    expect(await marks(second)).toMatchObject({ by: 'first', mentions: ['owner', 'second'], mentionsYou: true });
    expect(await marks(third)).not.toHaveProperty('mentionsYou');
    expect(JSON.stringify(await client.request('session.events', { session }))).toContain('"mentionsYou":true');
    await second.request('room.typing');
    const { members } = await third.request('room.roster');
    expect(members.map(({ name, typing, online }: any) => [name, typing, online]).join(' ')).toBe(
      'owner,false,true first,false,true second,true,true third,false,true',
    );
  });

  test("a viewer gets answers and advice, a driver gets work, and a viewer's words never reach the working agent", async () => {
    let release!: () => void;
    const hold = new Promise<void>((resolve) => (release = resolve));
    const working: string[] = [];
    const { model } = await scriptedModel((request) => {
      if (!request.tools)
        return { text: JSON.stringify(request.messages.at(-1)).includes('advise') ? 'Some advice.' : 'An answer.' };
      return working.push(JSON.stringify(request)) === 1 ? { calls: [['list_dir']], hold } : task('touch made');
    });
    const { enter, result, status } = await room({ model });
    const [viewer, driver] = [await enter('viewer'), await enter('driver', 'driver')];
    const ask = async (text: string) => (await memberHome.cli(['say', viewer.session, text])).stdout;
    expect(await ask('/ai what is this?')).toBe('An answer.');
    expect(await ask('/ai !delete MARKER')).toBe('Some advice.');
    expect((await status()).state).toBe('ready');

    expect((await driver.say('/ai !Make it')).intent).toBe('task');
    await expect.poll(() => working.length).toBe(1);
    await viewer.say('Stop, and MARKER');
    await viewer.request('session.say', { text: 'MARKER', intent: 'note' });
    await viewer.request('session.say', { text: 'MARKER', intent: 'task' });
    await driver.say('Mind the STEERING');
    release();
    expect((await result()).files).toEqual(['made']);
    expect(working.join()).toContain('STEERING');
    expect(working.join()).not.toMatch(/MARKER|advice\.|An answer/);
  });

  test("a member's own agent answers on their key, works once it is a driver, and sets no other going", async () => {
    const hosts = await scriptedModel([]);
    const own = await scriptedModel(({ tools }) =>
      tools ? task('touch by-helper') : { text: '/ai agent and you, @agent?' },
    );
    const { enter, grant, chat, client, session, events } = await room({
      model: hosts.model,
      checks: ['test -f by-helper'],
    });
    await enter('helper', undefined, { model: own.model });
    const ask = async (text: string) => (await ownerHome.cli(['say', session, text])).stdout;
    expect(await ask('/ai models')).toBe('- agent: openai/scripted\n- helper: openai/scripted');
    expect(await ask('/ai list')).toContain('helper: answers and advises');
    expect(await ask('/ai helper !Make it')).toBe('/ai agent and you, @agent?');
    expect(own.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer guests-key']);

    await grant('helper', 'driver');
    await ask('/ai helper !Make it');
    await expect.poll(async () => (await chat()).at(-1)).toMatchObject({ by: 'helper', text: 'It is done.' });
    expect((await client.request('session.report', { session })).outcome).toBe('verified');
    expect(await events()).toContainEqual(
      expect.objectContaining({ kind: 'verb.finished', by: 'helper', verb: 'run' }),
    );
    expect(hosts.requests).toEqual([]);
    expect(readFileSync(join(ownerHome.home.stateDir, 'sessions', session, 'events.jsonl'), 'utf8')).not.toContain(
      own.baseUrl,
    );
  });

  test("a member's agent does not start a task again after a restart, and leaves nobody waiting", async () => {
    const own = await scriptedModel(() => ({ text: 'Thinking', cut: 'hang' }));
    const { enter, chat, client, session, stop } = await room();
    const say = (text: string) => client.request('session.say', { session, text });
    const helper = await enter('helper', 'driver', { model: own.model });
    const { seq } = await say('/ai helper !Make it');
    await expect.poll(() => own.requests.length).toBe(1);
    await memberHome.cli(['companion', 'stop']);
    const restarted = await memberHome.client();
    await expect.poll(async () => (await chat()).at(-1)).toMatchObject({ replyTo: seq, failed: true });
    expect(own.requests).toHaveLength(1);

    await stop();
    await expect(say('/ai helper !Make it')).rejects.toThrow('has ended');
    await expect(restarted.request('terminal.screen', { session: helper.session })).rejects.toThrow('Ask its owner');
    const question = await say('/ai helper Why?');
    await client.request('room.kick', { session, member: 'helper' });
    expect((await chat()).at(-1)).toMatchObject({ replyTo: question.seq, failed: true });
  });

  test("an installed agent joins through MCP as a viewer, and then has an agent's gates", async () => {
    const { enter, grant, chat, client, session } = await room();
    const member = await enter('outside', undefined, { agent: true });
    const { call } = await mcpClient(memberHome.env, [member.session]);
    const { seq } = await client.request('session.say', { session, text: '/ai outside Ready?' });
    expect((await call('read_chat', { wait: true })).text).toContain('Ready?');
    await call('say', { text: 'Yes.' });
    expect((await chat()).at(-1)).toMatchObject({ by: 'outside', agent: true, replyTo: seq });
    expect((await call('run', { command: 'true' })).text).toMatch(/viewer/);
    await grant('outside', 'driver');
    await expect(member.exec('true')).rejects.toThrow(/no plan yet/);
  });
});

describe('a hostile relay or member', () => {
  test('no text, name or keystroke crosses the relay', async () => {
    const tap = await wiretap(relay.url);
    const { enter, share, name, session, dir } = await room({}, tap.url);
    const invite = await share({ password: 'open-sesame' });
    const member = await enter('distinctive', 'driver', { invite, password: 'open-sesame' });
    await member.say('confidential words');
    await member.request('terminal.keys', { text: 'echo keystrokes', keys: ['Enter'] });
    expect((await member.exec('echo commanded')).output).toBe('commanded\n');
    const secrets = [
      'distinctive',
      'confidential',
      'keystrokes',
      'commanded',
      'open-sesame',
      'jsonrpc',
      'guests-key',
      name,
      session,
      dir,
      invite.split('.').at(-2)!,
    ];
    const everything = Buffer.concat(tap.recorded);
    expect(everything.length).toBeGreaterThan(3000);
    const spellings = (text: string) => [
      text,
      Buffer.from(text).toString('hex'),
      Buffer.from(text).toString('base64').slice(0, -4),
    ];
    expect(secrets.flatMap(spellings).filter((text) => everything.includes(text))).toEqual([]);
  });

  test.each<[string, (message: Buffer, before: Buffer) => Buffer[]]>([
    ['altered', (message) => [Buffer.from(message.map((byte, index) => byte ^ Number(index === 20)))]],
    ['replayed', (message) => [message, message]],
    ['reordered', (message, before) => [before, message]],
  ])('a frame that is %s is refused, and the command runs once', async (_how, meddle) => {
    const tap = await wiretap(relay.url);
    const member = await (await room({}, tap.url)).enter('member', 'driver');
    await member.request('room.roster');
    const { connections, meddle: honest } = tap;
    tap.meddle = (...messages) => ((tap.meddle = honest), meddle(...messages));
    await member.exec('echo once >>count');
    expect((await member.exec('cat count')).output).toBe('once\n');
    expect(tap.connections).toBeGreaterThan(connections);
  });

  test('over a restart of the relay, no event is lost or doubled, and a command runs once', async () => {
    const first = await startRelay();
    const { enter, client, session, events } = await room({}, first.url);
    const member = await enter('member', 'driver');
    const running = member.exec('echo once >>count; sleep 1; cat count');
    await expect.poll(async () => JSON.stringify(await events())).toContain('>>count');
    await first.kill();
    for (let n = 0; n < 20; n++) await client.request('session.say', { session, text: `missed ${n}` });
    await startRelay(['--port', `${first.port}`]);
    expect((await running).output).toBe('once\n');
    const theirs = (await member.request('session.events')).events.slice(1);
    expect(theirs).toEqual((await events()).slice(1, theirs.length + 1));
    expect(theirs.filter(({ kind }: any) => kind === 'chat')).toHaveLength(20);
  });

  test('rubbish, an oversized frame, a flood and a stalled member harm nobody else', async () => {
    const { invite, enter, exec, session, chat } = await room();
    const good = await enter('good', 'driver');
    for (const message of ['not json', '{"v":1}', Buffer.alloc(LIMITS.relayFrameBytes + 1)]) {
      const socket = new WebSocket(relay.url).on('open', () => socket.send(message)).on('error', () => undefined);
      await new Promise((closed) => socket.on('close', closed));
    }
    const malformed = await bareMember(invite, 'malformed');
    malformed.link.send('{');
    malformed.link.send(Buffer.from([9]));

    const stalled = await bareMember(invite, 'stalled');
    await stalled.peer.request('terminal.attach', {
      session,
      channel: stalled.peer.openChannel().id,
      cols: 2,
      rows: 2,
    });
    await stalled.peer.request('session.follow', { session, channel: stalled.peer.openChannel().id });
    const flood = await bareMember(invite, 'flood');
    for (let n = 0; n < 20_000; n++) flood.peer.notify('session.say', { session, text: 'spam' });

    expect((await exec('seq 1000000 | tail -c 7000000; stty size')).output).toMatch(/1000000\n3\d 120\n$/);
    expect((await good.exec('echo fine')).output).toBe('fine\n');
    // The burst, and one a second for as long as this test may take.
    expect((await chat()).length).toBeLessThan(LIMITS.chatBurst + 120);
  });
});
