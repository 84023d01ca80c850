import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { dispatchTo, type Params } from '../../companion/protocol/link/methods';
import type { ClientMethods } from '../../companion/protocol/methods/client';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel, type Reply } from '../support/model';
import { FINISH, PLAN, run, textOf } from './support';

describe('an agent in a real session', () => {
  requirePrograms('bwrap', 'tmux');
  const { defer, cleanUp } = cleanUps();
  let porch: ReturnType<typeof testHome>;
  beforeAll(() => void (porch = testHome({}, defer)));
  afterAll(cleanUp);

  async function runWith(replies: Reply[], ...flags: string[]) {
    const dir = makeProject({ 'a.txt': 'one\n', 'AGENTS.md': 'Write in lower case.\n' });
    const { model, baseUrl, requests } = await scriptedModel(replies);
    const report = await porch.json(
      'run',
      'Write b',
      '--dir',
      dir,
      '--model',
      model.id,
      '--base-url',
      baseUrl,
      ...flags,
    );
    return { dir, report, requests };
  }

  /** A client that stands where a window does. Once out of replies, it closes with a call sent and its reply unfinished. */
  async function openWindow(replies: Reply[]) {
    const client = await porch.client();
    const chats: Params<ClientMethods, 'editorModel.chat'>[] = [];
    client.serve(
      dispatchTo<ClientMethods>({
        'sessions.changed': () => ({}),
        'editorModel.list': () => [
          { id: 'editor/copilot/big', label: 'Big', source: 'the editor', contextTokens: 64_000 },
        ],
        async 'editorModel.chat'(chat, call) {
          const channel = call.acceptChannel(chat.channel);
          const reply = replies[chats.push(chat) - 1];
          const lines = (reply ?? run('touch half')).calls!.map(([name, args]) =>
            JSON.stringify({ type: 'call', id: name, name, args }),
          );
          await new Promise((resolve) => channel.write(`${lines.join('\n')}\n`, resolve));
          if (reply) channel.end();
          else client.close();
          return {};
        },
      }),
    );
    await client.request('models.offerEditor', {});
    return { client, chats };
  }

  test("with the editor's model, it pauses while there is no window and goes on in the next", async () => {
    const options = { model: { id: 'editor/copilot/big' }, checks: ['test -f b.txt'] };
    const session = await porch.start(makeProject(), options, { task: 'Write b' });
    const pauses = async () => (await session.events()).filter(({ kind }) => kind === 'agent.paused').length;
    expect(await session.status()).toMatchObject({ state: 'paused' });
    await openWindow([PLAN]);
    await expect.poll(pauses).toBe(2);
    const { client, chats } = await openWindow([run('touch b.txt'), FINISH]);
    expect(await session.result()).toMatchObject({ outcome: 'verified', files: ['b.txt'] });
    expect(chats[0]!.messages.map(({ parts }) => parts[0]!.type)).toEqual(['text', 'text', 'call', 'result']);
    client.close();
  });

  test('a session whose key was refused before its sandbox was up can be resumed', async () => {
    const { model, baseUrl } = await scriptedModel([{ error: { status: 401, message: 'bad key' } }]);
    const dir = makeProject({ 'a.txt': 'one\n' });
    const flags = ['--name', 'refused', '--setup', 'sleep 1', '--model', model.id, '--base-url', baseUrl];
    const { stdout, stderr } = await porch.cli(['run', 'Write b', '--dir', dir, ...flags]);
    expect(stdout + stderr).toContain('The key was refused');
    await porch.json('resume', 'refused');
    expect(await porch.json('exec', 'refused', '--', 'cat a.txt')).toMatchObject({ output: 'one\n' });
  });

  test('in plain mode, its work is guarded and verified as ever', async () => {
    const texts = [
      '```plan\n1. Write b\n```\n```sh\nrm -rf .\n```',
      '```sh\necho two > b.txt; uname\n```',
      '```finish\nToo soon.\n```',
      '```tasks\n1 done\n```\n```finish\nWrote it.\ncheck: grep two b.txt\n```',
    ];
    const noTools = { error: { status: 400, message: 'tiny does not support tools' } };
    const { dir, report, requests } = await runWith([noTools, ...texts.map((text) => ({ text }))]);
    expect(report).toMatchObject({ checks: [{ passed: true }], files: ['b.txt'], summary: 'Wrote it.' });
    expect(sh(dir, `git show ${report.branch}:b.txt`)).toBe('two');
    expect(textOf(requests.at(-1)!)).toContain('still open');
    expect(requests.at(-1)!.messages[0]!.content).toMatch(/System: .+[^]*git[^]*Network: [^]*lower case/);
  });

  test('an adviser changes nothing, and needs to read nothing to give its advice', async () => {
    const { report } = await runWith([{ text: 'Use a lock.' }], '--advice-only');
    expect(report).toMatchObject({ outcome: 'unchecked', files: [], summary: 'Use a lock.' });
  });

  test('a question waits across a reload, and the plan and each step can need approval', async () => {
    const ask: Reply = { calls: [['ask_operator', { question: 'Which colour?' }]] };
    const { model, requests } = await scriptedModel([ask, PLAN, run('touch b.txt'), run('touch b.txt c.txt'), FINISH]);
    const window = await porch.client();
    await window.request('session.attend', { all: true });
    const session = await porch.start(
      makeProject(),
      { model, approval: 'all', approvePlan: true },
      { task: 'Write b' },
    );
    const answer = async (about: object, words: string) => {
      await expect.poll(async () => (await session.status()).questions).toMatchObject([about]);
      expect(await porch.cli(['answer', session.session, words])).toMatchObject({ exitCode: 0 });
    };
    window.close();
    await answer({ text: 'Which colour?' }, 'teal');
    await (await porch.client()).request('session.attend', { all: true });
    await answer({ topic: 'plan', subject: '1. [pending] Do it' }, 'yes');
    await answer({ topic: 'command', subject: 'touch b.txt' }, 'yes');
    await answer({ topic: 'command', subject: 'touch b.txt c.txt' }, 'no');
    expect(await session.result()).toMatchObject({ files: ['b.txt'] });
    expect(textOf(requests.at(-1)!)).toContain('teal');
  });
});
