import { expect, test } from 'vitest';
import { PROTOCOL_VERSION } from '../../companion/protocol/version';
import { IS_ROOT } from '../support/accounts';
import { requirePrograms } from '../support/engines';
import { smallMachine } from './machine';

requirePrograms('bwrap', 'tmux', 'unshare', 'nsenter');

const STEPS = {
  'a written file': (say: Say) =>
    say('verb.call', { verb: 'write_file', args: { path: 'new/b.txt', content: 'two\n' } }),
  'a command': (say: Say) => say('verb.call', { verb: 'run', args: { command: 'mkdir new; echo two > new/b.txt' } }),
  'many files': (say: Say) =>
    say('verb.call', { verb: 'run', args: { command: 'mkdir new; echo two | tee new/{1..99} > new/b.txt' } }),
  'a commit': async (say: Say) => {
    await STEPS['a command'](say);
    await say('verb.call', { verb: 'git_commit', args: { message: 'Two' } });
  },
  'a stop': async (say: Say) => {
    await STEPS['a command'](say);
    await say('session.stop', {});
  },
};
type Say = (method: string, params: object) => Promise<unknown>;

// Only root can mount a loop device, so `npm run soak` runs this and `npm test` does not.
test.runIf(IS_ROOT && process.env.SOAK_FAULTS).each(Object.entries(STEPS))(
  'on ext4, %s survives a power cut that follows its answer',
  async (_name, step) => {
    const machine = await smallMachine('ext4');
    const { project: dir, env } = machine;
    await machine.sh('git init -q -b main . && echo one > a.txt && git add . && git commit -qm first && sync -f .');
    let { client } = await machine.connect();
    const { session, branch } = await client.request('session.start', { dir, env });
    const say: Say = (method, params) => client.request(method as never, { session, ...params } as never);
    const { pid } = await client.request('hello', { protocol: PROTOCOL_VERSION });
    await say('verb.call', { verb: 'plan_tasks', args: { tasks: ['Write'] } });
    await step(say);
    process.kill(pid, 'SIGKILL');
    await client.closed;
    await machine.cutPower();

    ({ client } = await machine.connect());
    await say('session.resume', { env });
    const command = 'cat a.txt new/b.txt; git log --format=%s | tail -n 1';
    expect(await say('verb.call', { verb: 'run', args: { command } })).toMatchObject({
      result: { output: 'one\ntwo\nfirst\n' },
    });
    expect(await say('session.status', {})).toMatchObject({ tasks: [{ text: 'Write' }] });
    expect(await say('session.stop', {})).toMatchObject({ warnings: [] });
    expect(await machine.sh(`git fsck --no-dangling 2>&1; git show ${branch}:{a,new/b}.txt`)).toBe('one\ntwo');
  },
);
