import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PROTOCOL_VERSION } from '../../companion/protocol/version';
import { POOL_SHELL_NAME } from '../../companion/system/shell-pool';
import { requirePrograms } from '../support/engines';
import { cleanUps, type Defer, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { scriptedModel } from '../support/model';
import { descendantsOf, isRunning, processesNaming } from '../support/processes';

requirePrograms('bwrap', 'tmux');

const ACTIONS = ['start', 'write', 'task', 'cancel', 'rewind', 'crash', 'stop', 'resume'] as const;
type Action = (typeof ACTIONS)[number];

/** With a pause, the next action comes that soon, whether or not this one has been answered. */
const steps = fc.array(
  fc.record({
    action: fc.constantFrom<Action>(...ACTIONS, 'write', 'resume'),
    pauseMs: fc.option(fc.constantFrom(0, 0, 5, 30, 120), { freq: 3 }),
  }),
  { minLength: 14, maxLength: 14 },
);

/** What a request may be told when another got there first. Anything else is a fault. */
const EXPECTED = ['ended', 'cancelled', 'refused', 'disconnected'];

async function world(defer: Defer) {
  const { env, home, client: connect } = testHome({}, defer);
  const dir = makeProject(undefined, defer);
  const { model } = await scriptedModel(
    () => ({
      calls: [
        ['plan_tasks', { tasks: ['wait'] }],
        ['run', { command: 'sleep 600' }],
      ],
    }),
    defer,
  );
  let client = await connect();
  const companion = async () => (await client.request('hello', { protocol: PROTOCOL_VERSION })).pid;
  const processes = async () => {
    const pid = await companion();
    return [...descendantsOf(pid), ...processesNaming(home.runDir), ...processesNaming(home.stateDir)].filter(
      (one) => one.pid !== pid && !one.command.includes(POOL_SHELL_NAME),
    );
  };
  const sessions: { session: string; branch: string; files: string[] }[] = [];
  const orphans: Awaited<ReturnType<typeof processes>> = [];
  const rewinds: Promise<unknown>[] = [];
  const latest = () => ({ session: sessions.at(-1)!.session });

  const actions: Record<Action, () => Promise<unknown>> = {
    async start() {
      const { session, branch } = await client.request('session.start', { dir, env, options: { model } });
      sessions.push({ session, branch, files: [] });
    },
    async write() {
      // A rewind is meant to take back what is written after its point.
      await Promise.allSettled(rewinds);
      const { session, files } = sessions.at(-1)!;
      const path = `file-${files.length}-${rewinds.length}.txt`;
      await client.request('verb.call', { session, verb: 'write_file', args: { path, content: path } });
      files.push(path);
    },
    task: () => client.request('session.say', { ...latest(), text: 'Wait.', intent: 'task', env }),
    cancel: () => client.request('session.cancel', latest()),
    rewind() {
      const target = latest();
      const done = client
        .request('session.events', target)
        .then(({ lastSeq }) => client.request('work.rewind', { ...target, to: lastSeq }));
      rewinds.push(done);
      return done;
    },
    async crash() {
      const pid = await companion();
      orphans.push(...(await processes()));
      process.kill(pid, 'SIGKILL');
      await client.closed;
      client = await connect();
    },
    stop: () => client.request('session.stop', latest()),
    resume: () => client.request('session.resume', { ...latest(), env }),
  };

  /** Every session that ever became ready can be opened, used and stopped, and has all that it acknowledged. */
  async function check() {
    for (const { session, branch, files } of sessions) {
      await client.request('session.stop', { session });
      const { events } = await client.request('session.events', { session });
      const kinds = events.map(({ kind }) => kind);
      expect(events.filter((event) => event.kind === 'notice' && event.level === 'error')).toEqual([]);
      expect(kinds.filter((kind) => kind === 'session.ended')).toHaveLength(
        kinds.filter((kind) => kind === 'session.created' || kind === 'session.resumed').length,
      );
      if (!kinds.includes('session.ready')) {
        expect(sh(dir, `git branch --list ${branch}`)).toBe('');
        continue;
      }
      for (const path of files) expect(sh(dir, `git show ${branch}:${path}`)).toBe(path);
      await client.request('session.resume', { session, env });
      const { result } = await client.request('verb.call', { session, verb: 'run', args: { command: 'ls' } });
      for (const path of files) expect(result.output).toContain(path);
      await client.request('session.stop', { session });
    }
    await expect.poll(async () => [...(await processes()), ...orphans.filter(({ pid }) => isRunning(pid))]).toEqual([]);
    expect(sh(dir, 'git status --short')).toBe('');
    return sessions.flatMap(({ files }) => files).length;
  }
  return { actions, check };
}

test('actions in any order leave no stuck session, lost work or process', { timeout: 3_600_000 }, async () => {
  let written = 0;
  const property = fc.asyncProperty(steps, async (sequence) => {
    const { defer, cleanUp } = cleanUps();
    try {
      const { actions, check } = await world(defer);
      await actions.start();
      const answers: Promise<unknown>[] = [];
      for (const { action, pauseMs } of sequence) {
        const answer = actions[action]().then(
          () => undefined,
          (error) => (EXPECTED.includes(error.code) ? undefined : `${action}: ${error.code}: ${error.message}`),
        );
        answers.push(answer);
        const mustWait = pauseMs === null || action === 'crash' || action === 'write';
        await (mustWait ? answer : sleep(pauseMs));
      }
      expect((await Promise.all(answers)).filter(Boolean)).toEqual([]);
      written += await check();
    } finally {
      await cleanUp();
    }
  });
  await fc.assert(property, {
    seed: Number(process.env.LIFECYCLE_SEED ?? 18),
    numRuns: Number(process.env.LIFECYCLE_RUNS ?? 6),
    // A request that is never answered ends here, with its sequence shown.
    timeout: 100_000,
    endOnFailure: true,
  });
  expect(written).toBeGreaterThan(0);
});
