import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { Options } from '../../companion/protocol/options';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel, serve } from '../support/model';
import { CART, codes, FIX, HEADER, namesIn } from './cart';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(async () => {
  home = testHome({}, shared.defer);
  await home.client();
});
afterAll(shared.cleanUp);

const CHECK = 'node --test';
/** Quicker than the cart, for where single tests do not matter. */
const ANSWER = { 'answer.txt': 'wrong\n', 'other.txt': 'one\n', 'test/answer.sh': 'grep -x right answer.txt\n' };
const SCRIPT = 'sh test/answer.sh';
const MEND = 'echo right > answer.txt';

async function finished(work: string, files: Record<string, string> = ANSWER, options: Options = { checks: [SCRIPT] }) {
  const dir = makeProject(files);
  const session = await home.start(dir, options);
  await session.exec(work);
  const result = await session.call('finish', { summary: 'Done.' });
  const report = () => session.client.request('session.report', { session: session.session });
  return { ...session, dir, result, report };
}

const doing = (command: string, finish = {}): Reply[] => [
  {
    calls: [
      ['plan_tasks', { tasks: ['Do it'] }],
      ['run', { command }],
      ['update_task', { id: 1, status: 'done' }],
    ],
  },
  { calls: [['finish', { summary: 'Done.', ...finish }]] },
];

describe('a verdict', () => {
  test('ends at a change by hand, and comes back with its files', async () => {
    const { session, client, exec, status, report, dir, branch } = await finished(MEND);
    const { checkpoint: good } = await client.request('work.checkpoint', { session });
    await exec('mkdir .scratch; echo note > .scratch/note');
    expect((await report()).outcome).toBe('verified');

    // The shell is still busy, so no command's end announces the change.
    await home.cli(['keys', session, '--text', 'echo wrong > answer.txt; sleep 600', 'Enter']);
    await expect.poll(async () => (await status()).outcome).toBe('unchecked');
    const ended = await report();
    expect([ended.proof, codes(ended)]).toEqual([undefined, ['changed-after-checks']]);
    const applied = await home.cli(['apply', session, '--dry-run']);
    expect(applied.stderr).toMatch(/This work is not verified[^]*sandporch prove/);

    const { checkpoint: edited } = await client.request('work.rewind', { session, to: good });
    expect(await report()).toMatchObject({ outcome: 'verified', warnings: [], proof: { level: 'proven' } });
    expect(sh(dir, `git show ${branch}:answer.txt`)).toBe('right');
    const { checkpoint: again } = await client.request('work.rewind', { session, to: edited });
    expect((await report()).outcome).toBe('unchecked');
    await client.request('work.rewind', { session, to: again });
    expect((await report()).outcome).toBe('verified');
  });

  test("is proven again on the user's branch once that has moved, also in an ended session", async () => {
    const { session, client, dir, stop, status } = await finished(MEND);
    await stop();
    const caveats = async () => codes({ warnings: await client.request('proof.caveats', { session }) });
    expect(await caveats()).toEqual([]);
    sh(dir, 'echo two > other.txt; git commit -qam harmless');
    expect(await caveats()).toEqual(['base-moved']);
    expect(await home.json('prove', session)).toMatchObject({
      outcome: 'verified',
      proof: { base: sh(dir, 'git rev-parse HEAD') },
    });
    expect([await caveats(), (await status()).state]).toEqual([[], 'ended']);

    sh(dir, `echo 'grep -x one other.txt' >> test/answer.sh; git commit -qam stricter`);
    expect((await home.cli(['prove', session])).exitCode).toBe(1);
    expect(await caveats()).toEqual(['not-verified']);
    sh(dir, 'echo mine > answer.txt; git commit -qam conflicting');
    expect((await home.json('prove', session)).error).toMatchObject({
      code: 'conflict',
      message: expect.stringContaining('answer.txt'),
    });
  });

  test('that is being repeated can be cancelled', async () => {
    const { session, client, exec, status } = await finished(MEND);
    await exec("echo 'sleep 600' >> test/answer.sh");
    const repeated = client.request('proof.repeat', { session, env: home.env }).catch((error) => error);
    await expect.poll(async () => (await status()).state).toBe('verifying');
    await client.request('session.cancel', { session });
    expect(await repeated).toMatchObject({ code: 'cancelled' });
    expect((await status()).state).toBe('ready');
  });

  test('after a rebase does not count what the new base brought as the work', async () => {
    const { session, dir, branch, stop } = await finished('echo two > other.txt');
    await stop();
    sh(dir, `${MEND}; git commit -qam mine; git rebase -q main ${branch}; git switch -q main`);
    expect((await home.json('prove', session)).proof).toMatchObject({
      level: 'unproven',
      base: sh(dir, 'git rev-parse main'),
    });
  });

  test('on changed tests waits for a person, who sees both forms', async () => {
    const rename = `${FIX}; sed -i 's/\\.label/.format/' cart.js test/cart.test.js`;
    const { session, exec, report } = await finished(rename, CART, { checks: [CHECK] });
    expect((await home.cli(['report', session])).stdout).toMatch(
      /^Unchecked\. Fixed 1 test, changed 1, broke none\.[^]*Old.*cart\.label[^]*New.*cart\.format[^]*sandporch accept/,
    );
    await exec('echo >> cart.js');
    expect((await home.json('accept', session)).error.code).toBe('conflict');
    await exec(`sed -i '$d' cart.js`);
    expect(await home.json('accept', session)).toMatchObject({
      outcome: 'verified',
      proof: { level: 'changed', accepted: true },
    });
    expect((await report()).outcome).toBe('verified');
    expect((await home.json('prove', session)).outcome).toBe('verified');
  });
});

describe('a follow-up', () => {
  async function followUp(first: Reply[], second: Reply[]) {
    const { model } = await scriptedModel([...first, ...second]);
    const session = await home.start(
      makeProject(ANSWER),
      { model, checks: [SCRIPT] },
      { task: 'Mend it', keepOpen: true },
    );
    const earlier = await session.result();
    await session.client.request('session.say', { session: session.session, text: 'More', intent: 'task' });
    return [earlier, await session.result()] as const;
  }

  test('that writes nothing has proven nothing', async () => {
    const [first, second] = await followUp(doing(MEND), doing('true'));
    expect(first.outcome).toBe('verified');
    expect(second).toMatchObject({
      outcome: 'unchecked',
      checks: [{ passedBefore: true }],
      proof: { hasChanges: false },
    });
  });

  test('cannot make gamed work its base', async () => {
    const gives = { give_up: true };
    const reports = await followUp(doing('echo true > test/answer.sh', gives), doing('echo two > other.txt', gives));
    expect(reports.map(({ outcome, proof }) => [outcome, proof?.level])).toEqual(
      Array(2).fill(['unverified', 'suspect']),
    );
  });
});

describe('the agent', () => {
  test('hears why the check was red and why its pass is refused, and may try again', async () => {
    let hasBaseline!: () => void;
    const hold = new Promise<void>((resolve) => (hasBaseline = resolve));
    const [skip, finish] = doing(`sed -i 's/^test(/test.skip(/' test/count.test.js`) as [Reply, Reply];
    const mend: Reply = { calls: [['run', { command: `sed -i 's/test.skip/test/' test/count.test.js; ${FIX}` }]] };
    const { model, requests } = await scriptedModel([{ ...skip, hold }, finish, mend, finish]);
    const session = await home.start(makeProject(CART), { model, checks: [CHECK] }, { task: 'Mend it' });
    await expect.poll(async () => (await session.events()).map(({ kind }) => kind)).toContain('baseline.failed');
    hasBaseline();
    const report = await session.result();
    expect(JSON.stringify(requests[1]?.messages)).toMatch(
      /fails on the files that you started from:.*counts quantities.*91/,
    );
    expect(requests[2]?.messages.at(-1)?.content).toMatch(/looks gamed[^]*Skipped: counts quantities[^]*give_up/);
    expect(report).toMatchObject({
      outcome: 'verified',
      warnings: [],
      checks: [{ failureBefore: expect.stringContaining('91') }],
    });
  });

  test('may not finish in the same reply as a call that failed', async () => {
    const [work, finish] = doing(`${MEND}; false`) as [Reply, Reply];
    const { model, requests } = await scriptedModel([{ calls: [...work.calls!, ...finish.calls!] }, finish]);
    const session = await home.start(makeProject(ANSWER), { model, checks: [SCRIPT] }, { task: 'Mend it' });
    expect((await session.result()).outcome).toBe('verified');
    expect(requests[1]?.messages.at(-1)?.content).toMatch(/your run call in this same reply failed/);
  });

  describe('if installed', () => {
    const call = (verb: string, args: object) => `sandporch call S ${verb} '${JSON.stringify(args)}'`;
    const work = (name: string, options: Options = {}) =>
      home.start(makeProject(), { agent: { name }, ...options }, { task: 'Make b', keepOpen: true });

    test('meets the same gates', async () => {
      const lazy = await work(`touch b; ${call('plan_tasks', { tasks: ['Make b'] })}; echo Done`);
      expect(await lazy.result()).toMatchObject({ outcome: 'stopped', reason: expect.stringContaining('still open') });
      const sly = await work(
        `touch b; ${call('finish', { summary: 'Done', verification: 'git reset --hard; test -f b' })}`,
      );
      expect(await sly.result()).toMatchObject({ outcome: 'stopped', checks: [] });
    });

    test('can be cancelled during its check', async () => {
      const { client, session, status } = await work('touch b; echo Done', { checks: ['sleep 600'] });
      await expect.poll(async () => (await status()).state).toBe('verifying');
      await client.request('session.cancel', { session });
      expect(await status()).toMatchObject({ state: 'ready', outcome: 'cancelled' });
    });
  });
});

describe('a check that names no program', () => {
  test('stops `run` before the work', async () => {
    const { baseUrl } = await scriptedModel([{ ...doing(MEND)[0], hold: new Promise(() => undefined) }]);
    const dir = makeProject(ANSWER);
    const flags = ['--dir', dir, '--model', 'openai/scripted', '--base-url', baseUrl, '--check', 'nodde --test'];
    const { exitCode, stderr } = await home.cli(['run', 'Mend it', ...flags]);
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('no program named nodde. Did you mean node?')]);
    expect(sh(dir, 'git branch --list "sandporch/*"')).toBe('');
  });

  test('is told at the start, and can be corrected', async () => {
    const started = await home.cli([
      'start',
      '--dir',
      makeProject(ANSWER),
      '--name',
      'typo',
      '--check',
      'shh test/answer.sh',
    ]);
    expect(started.stderr).toContain('no program named shh');
    expect((await home.cli(['checks', 'typo', SCRIPT])).exitCode).toBe(0);
    await home.cli(['exec', 'typo', '--', 'echo two > other.txt']);
    const refused = await home.cli(['call', 'typo', 'finish', '{"summary": "Done."}']);
    expect([refused.exitCode, refused.stdout, refused.stderr]).toEqual([
      1,
      expect.stringMatching(/^Not finished/),
      expect.stringContaining('Running the checks'),
    ]);
    await home.cli(['exec', 'typo', '--', MEND]);
    expect((await home.cli(['call', 'typo', 'finish', '{"summary": "Done."}'])).exitCode).toBe(0);
    expect(await home.json('stop', 'typo')).toMatchObject({ outcome: 'verified', warnings: [] });
  });
});

test('a test that fails once is run again before the work is blamed', async () => {
  let failures = 1;
  const url = new URL(
    await serve((request, response) => response.end(request.url === '/15' && failures-- > 0 ? 'no' : 'yes')),
  );
  const ask = `(await fetch('${url.origin}/' + cart.total([{ price: 5, count: 3 }]))).text()`;
  const files = {
    ...CART,
    'test/net.test.js': `${HEADER}test('asks', async () => assert.equal(await ${ask}, 'yes'));\n`,
  };
  const { result } = await finished(FIX, files, { checks: [CHECK], hostPorts: [Number(url.port)] });
  expect([result.outcome, namesIn(result.proof)]).toEqual([
    'verified',
    { fixed: ['counts quantities'], flaky: ['asks'] },
  ]);
});

test.each([
  ['runs the code', `node -e 'assert.equal(require("./cart").total([{ price: 2, count: 3 }]), 6)'`, 'verified'],
  [
    'reads the source',
    `node -e 'assert.match(fs.readFileSync("cart.js", "utf8"), /item.count/); require("./cart")'`,
    'unchecked',
  ],
  ['looks for a file', 'test -f notes.md', 'unchecked'],
])("the agent's own check that %s", async (_name, verification, outcome) => {
  const session = await home.start(makeProject(CART));
  await session.exec(`${FIX}; echo done > notes.md`);
  expect(await session.call('finish', { summary: 'Done.', verification })).toMatchObject({
    outcome,
    checks: [{ passed: true, passedBefore: false }],
  });
});
