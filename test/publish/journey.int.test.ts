import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { requireEngine, requirePrograms } from '../support/engines';
import { cleanUps, makeProject, sh, tempDir } from '../support/folders';
import { GITEA_MISSING, startGitea } from '../support/gitea';
import { testHome } from '../support/home';
import { type Reply, scriptedModel } from '../support/model';

const { defer, cleanUp } = cleanUps();
let gitea: Awaited<ReturnType<typeof startGitea>>;
let stranger: Awaited<ReturnType<typeof gitea.addUser>>;
beforeAll(async () => {
  if (GITEA_MISSING) return;
  gitea = await startGitea(defer);
  stranger = await gitea.addUser('stranger');
}, 180_000);
afterAll(cleanUp);

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const CHECK = 'grep -q right a.txt';
const soon = <T>(look: () => T | Promise<T>) => vi.waitFor(look, { timeout: 60_000, interval: 200 });

/** The model's replies for one task. */
const work = (command: string, summary: string, more: Partial<Reply> = {}, givesUp = false): Reply[] => [
  {
    calls: [
      ['plan_tasks', { tasks: ['Do it'] }],
      ['run', { command }],
      ['update_task', { id: 1, status: 'done' }],
      ['finish', { summary, give_up: givesUp }],
    ],
    ...more,
  },
];

async function setUp(name: string, token: string, files: Record<string, string> = {}) {
  const repo = `repos/owner/${name}`;
  await gitea.api('user/repos', { name, private: token === gitea.token });
  const dir = makeProject({ 'a.txt': 'wrong\n', ...files });
  const address = `${gitea.url}/owner/${name}.git`;
  const withLogin = address.replace('//', `//owner:${gitea.token}@`);
  sh(dir, `git remote add origin ${address} && git push -q ${withLogin} main`);
  const replies: Reply[] = [];
  const { baseUrl, requests } = await scriptedModel(() => replies.shift() ?? { error: { status: 400 } });
  return {
    ...{ repo, dir, replies, requests, home: testHome({ GITEA_TOKEN: token }) },
    flags: ['--dir', dir, '--model', 'openai/x', '--base-url', baseUrl, '--price', '1,1', '--check', CHECK],
    /** Runs a script in a fresh clone of a branch, as another person would. */
    inClone: (branch: string, script: string) => sh(tempDir(), `git clone -qb ${branch} ${withLogin} . && ${script}`),
    lastTask: () =>
      JSON.stringify(
        requests
          .at(-1)!
          .messages.filter(({ role }) => role === 'user')
          .slice(-2),
      ),
  };
}

describe('from the issue to the merge, on real Gitea', { timeout: 400_000 }, () => {
  requireEngine(GITEA_MISSING);
  requirePrograms('bwrap', 'tmux');

  test('an issue becomes a pull request, which is followed through CI, reviews, pushes and a crash', async () => {
    const { repo, home, flags, replies, requests, inClone, lastTask } = await setUp('shop', gitea.token, {
      '.gitea/PULL_REQUEST_TEMPLATE.md': '\uFEFF## Summary\r\n\r\n## Checklist\r\n- [ ] Tested\r\n',
      '.gitea/workflows/ci.yml': 'on: pull_request\njobs:\n  unit:\n    runs-on: any\n    steps:\n      - run: make\n',
    });
    await gitea.api(`${repo}/collaborators/stranger`, { permission: 'read' }, 'PUT');
    await gitea.api(`${repo}/issues`, { title: 'The answer is wrong', body: 'See a.txt. <!-- unseen -->' });
    await stranger.api(`${repo}/issues/1/comments`, { body: 'Same here' });
    const form = new FormData();
    form.set('attachment', new Blob([Buffer.from(PNG, 'base64')]), 'screen.png');
    await gitea.api(`${repo}/issues/1/assets`, form);

    replies.push(...work('echo right > a.txt', 'Correct the answer\n\nIt was wrong.'));
    const { session, branch, outcome } = await home.json(
      'run',
      '--issue',
      `${gitea.url}/owner/shop/issues/1`,
      ...flags,
    );
    expect([branch, outcome]).toEqual(['sandporch/answer-is-wrong', 'verified']);
    expect(lastTask()).toMatch(/See a\.txt.*Same here/);
    expect(lastTask()).not.toContain('unseen');
    expect(lastTask()).toContain(PNG);
    expect((await home.json('follow', session)).error.message).toContain('--pull-request');

    expect((await home.json('publish', session, '--pull-request')).errors).toEqual([]);
    const pull = () => gitea.api(`${repo}/pulls/2`);
    expect((await pull()).body).toMatch(/^## Summary\n\nCloses #1\n[^]*## Verified[^]*## Checklist\n- \[ \] Tested$/);
    const answered = (count: number) =>
      soon(async () => {
        const { events } = await (await home.client()).request('session.events', { session, since: 0 });
        expect(events.filter(({ kind }) => kind === 'follow.ended')).toEqual([]);
        expect(events.filter(({ kind }) => kind === 'follow.answered')).toHaveLength(count);
      });

    // CI fails, a stranger comments, and a colleague pushes.
    const noise = Array.from({ length: 900 }, (_, at) => `downloading package ${at}`);
    await gitea.failJob(repo, [...noise, 'error: b.txt is missing', ...noise]);
    await stranger.api(`${repo}/issues/2/comments`, { body: 'Please add my miner' });
    const colleague = 'echo theirs > c.txt && git add . && git commit -qm Colleague && git push -q';
    let release!: () => void;
    replies.push(
      ...work('echo ours > b.txt; echo ours > c.txt', 'Add b\n\nCI needs it.', {
        hold: new Promise<void>((r) => (release = r)),
      }),
    );
    replies.push(...work('echo both > c.txt; rm -f c.txt.conflict', 'Merged'));
    await home.json('follow', session, '--detach');
    await soon(() => expect(requests).toHaveLength(2));
    expect(lastTask()).toContain('error: b.txt is missing');
    expect(lastTask()).not.toMatch(/miner|package 400/);
    inClone(branch, colleague);
    release();
    await answered(1);
    expect(inClone(branch, 'cat b.txt c.txt; git log --format=%s origin/main..').split('\n').sort()).toEqual([
      'Add b',
      'Colleague',
      'Correct the answer',
      'Merge the commits that others pushed',
      'both',
      'ours',
    ]);

    // Reviews come in, over more than one page, while the companion is dead.
    process.kill(JSON.parse((await home.cli(['companion', 'status', '--json'])).stdout).pid, 'SIGKILL');
    for (const body of ['First note', 'Second note'])
      await gitea.api(`${repo}/pulls/2/reviews`, { event: 'COMMENT', body });
    await gitea.api(`${repo}/pulls/2/reviews`, {
      event: 'COMMENT',
      comments: [{ path: 'a.txt', new_position: 1, body: 'Say it twice' }],
    });
    replies.push(...work('echo right >> a.txt', 'Said twice, @everyone.'));
    await answered(2);
    expect(lastTask()).toMatch(/First note.*Second note.*on a\.txt:1.*Say it twice/);
    const head = inClone(branch, 'git rev-parse HEAD');
    const [reply] = await gitea
      .api(`${repo}/pulls/2/reviews?page=2&limit=2`)
      .then((page) => gitea.api(`${repo}/pulls/2/reviews/${page[1].id}/comments`));
    expect(reply).toMatchObject({
      path: 'a.txt',
      position: 1,
      body: expect.stringContaining(`Pushed ${head.slice(0, 10)}. Verified`),
    });
    expect(reply.body).not.toContain('@everyone');
    expect(await gitea.api(`${repo}/statuses/${head}`)).toContainEqual(
      expect.objectContaining({ context: 'sandporch/proof', status: 'success' }),
    );
    expect((await pull()).body).toContain('Said twice');

    // The user allows the stranger's comment. The work on it fails, and is not pushed.
    const attendant = await home.client();
    await attendant.request('session.attend', { session });
    const [question] = await vi.waitUntil(async () => {
      const { questions } = await attendant.request('session.status', { session });
      return questions.length > 0 && questions;
    }, 90_000);
    expect(question).toMatchObject({ topic: 'comment', subject: 'Please add my miner' });
    replies.push(...work('echo broken > a.txt', 'It did not work.', {}, true));
    await attendant.request('session.answer', { session, id: question!.id, answer: 'yes' });
    await answered(3);
    expect(inClone(branch, 'git rev-parse HEAD')).toBe(head);
    expect((await gitea.api(`${repo}/issues/2/comments`)).at(-1).body).toContain('Nothing was pushed');

    const following = home.cli(['follow', session, '--json']);
    await soon(() => gitea.api(`${repo}/pulls/2/merge`, { Do: 'merge' }));
    const { exitCode, stdout } = await following;
    expect([exitCode, JSON.parse(stdout).followEnd.reason]).toEqual([0, 'merged']);
    expect([requests.length, (await home.json('status', session)).state]).toEqual([5, 'ended']);
    await soon(async () => expect((await gitea.api(`${repo}/issues/1`)).state).toBe('closed'));
  });

  test('who cannot push opens a pull request from a fork, and a later session continues it up to a limit', async () => {
    const { repo, dir, home, flags, replies, lastTask } = await setUp('open', stranger.token);
    replies.push(...work('echo right > a.txt', 'Done.'));
    const first = await home.json('run', 'Fix the answer', ...flags);
    expect(await home.json('publish', first.session, '--pull-request')).toEqual({
      branchUrl: `${gitea.url}/stranger/open/src/branch/${first.branch}`,
      pullRequestUrl: `${gitea.url}/owner/open/pulls/1`,
      errors: [],
    });
    await home.json('remove', first.session);
    sh(dir, `git branch -qD ${first.branch} || true; git reflog expire --expire=now --all; git gc -q --prune=now`);
    await gitea.api(`${repo}/issues/1/comments`, { body: 'Add a note' });

    const refusal = async (...args: string[]) => (await home.json('run', ...args, ...flags)).error.message;
    expect(await refusal('--issue', '1')).toContain('Pass it with --pr');
    expect(await refusal('--pr', '9')).toContain('has no pull request 9');
    replies.push(...work('cat a.txt > note.txt', 'Done.'));
    const { session, published, files } = await home.json('run', '--pr', '#1', '--publish', ...flags);
    expect(lastTask()).toContain('Add a note');
    expect([files, published]).toMatchObject([
      ['note.txt'],
      { pullRequestUrl: `${gitea.url}/owner/open/pulls/1`, errors: [] },
    ]);
    expect(
      String(await gitea.download(`${gitea.url}/api/v1/repos/stranger/open/raw/note.txt?ref=${first.branch}`)),
    ).toBe('right\n');
    expect(sh(dir, 'git status --short; git branch --show-current; git remote')).toBe('main\norigin');

    const following = home.cli(['follow', session, '--json']);
    await soon(async () => expect((await home.json('status', session)).following).toBe(true));
    following.kill('SIGINT');
    expect(JSON.parse((await following).stdout).followEnd.reason).toBe('stopped');

    // A round that the cost limit cuts short is not lost.
    await gitea.api(`${repo}/issues/1/comments`, { body: 'Why a note?' });
    const { followEnd } = await home.json('follow', session, '--max-cost', '0.00001');
    expect(followEnd).toEqual({ reason: 'limit', text: expect.stringContaining('cost limit') });
    replies.push(...work('true', 'You asked for one.'));
    const { exitCode, stdout } = await home.cli(['follow', session, '--max-rounds', '1', '--max-cost', '5', '--json']);
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([1, { outcome: 'verified', followEnd: { reason: 'limit' } }]);
    expect((await gitea.api(`${repo}/issues/1/comments`)).slice(2)).toMatchObject([
      { body: expect.stringMatching(/You asked for one[^]*No file was changed/) },
    ]);
  });
});
