// A second model's review.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { finishing, PLAN, WRITE } from '../cli/support';
import { requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh } from '../support/folders';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

requirePrograms('bwrap', 'tmux');
const shared = cleanUps();
let home: ReturnType<typeof testHome>;
beforeAll(() => void (home = testHome({}, shared.defer)));
afterAll(shared.cleanUp);

const submit = (summary: string, ...findings: object[]): Reply => ({
  calls: [['submit_review', { summary, findings }]],
});

test('the reviewer reads but cannot write, its findings go back on request, and it never moves the outcome', async () => {
  const dir = makeProject({ 'a.txt': 'one\n', 'sub/keep': '' });
  const { baseUrl, requests } = await scriptedModel([
    ...[PLAN, WRITE, finishing()],
    {
      calls: [
        ['write_file', { path: 'a.txt', content: 'x' }],
        ['run', { command: 'rm a.txt' }],
        ['read_file', { path: 'a.txt' }],
      ],
    },
    submit('It is proven.', { path: 'b/sub/b.txt', line: 1, text: 'Should be three. Ask @all' }),
    { calls: [['write_file', { path: 'b.txt', content: 'three\n' }]] },
    finishing(),
    { text: 'Looks right now.' },
  ]);
  const flags = ['--dir', `${dir}/sub`, '--model', 'openai/worker', '--review', 'openai/critic', '--base-url', baseUrl];
  const report = await home.json('run', 'Count on', ...flags);
  expect(report).toMatchObject({
    ...{ outcome: 'unchecked', files: ['sub/b.txt'], steps: 3, usage: { inputTokens: 500 } },
    review: { model: 'openai/critic', findings: [{ path: 'sub/b.txt', line: 1 }] },
  });
  const asked = JSON.stringify(requests[3]?.messages);
  expect([requests[3]?.model, asked]).toEqual(['critic', expect.stringMatching(/Count on.*Unchecked.*\+two/)]);
  expect(asked).not.toContain('Wrote b.txt.');
  const refused = expect.stringContaining('can only read');
  expect(requests[4]?.messages.slice(-3).map(({ content }) => content)).toEqual([refused, refused, '1|one']);
  expect((await home.cli(['report', report.session, '--markdown'])).stdout).toContain(
    '`sub/b.txt:1`: Should be three. Ask @&#8203;all',
  );

  const fixed = await home.cli(['review', report.session, '--fix']);
  expect(JSON.stringify(requests[5]?.messages)).toContain('sub/b.txt:1: Should be three');
  expect([fixed.exitCode, fixed.stdout]).toEqual([3, expect.stringContaining('Looks right now.')]);
  expect(sh(dir, `git show ${report.branch}:sub/b.txt ${report.branch}:a.txt`)).toBe('three\none');
});

test('a reviewer that fails or is stopped leaves the verdict, and a change ends a review', async () => {
  const { model, requests } = await scriptedModel([{ error: { status: 401 } }, submit('Fine.'), { cut: 'hang' }]);
  const { session, call, exec, stop } = await home.start(makeProject(), { reviewModel: model, checks: ['true'] });
  await exec('echo two > a.txt');
  await call('finish', { summary: 'Done.' });
  expect(await home.json('report', session)).toMatchObject({
    outcome: 'verified',
    review: { error: expect.any(String) },
  });
  expect(await home.json('review', session)).toEqual({ model: model.id, summary: 'Fine.', findings: [] });
  await exec('echo three > a.txt');
  expect((await home.json('report', session)).review).toBeUndefined();
  const finished = call('finish', { summary: 'Done.' }).catch(() => undefined);
  await expect.poll(() => requests.length, { timeout: 30_000 }).toBe(3);
  expect(await stop()).toMatchObject({ outcome: 'verified', review: { error: 'It was cancelled.' } });
  await finished;
});
