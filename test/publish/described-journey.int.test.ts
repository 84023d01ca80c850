import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { PullRequestLink } from '../../companion/protocol/forge-shapes';
import {
  inspectRemote,
  listOpen,
  PullRequestWatcher,
  readIssue,
  readPullRequest,
  retryDelayMs,
} from '../../companion/publish';
import { requirePrograms } from '../support/engines';
import { afterThisTest, sh, writeFiles } from '../support/folders';
import { TOKEN } from './described';
import { startGitHub } from './github';
import { startGitLab } from './gitlab';
import { BRANCH, makeWork } from './work';

requirePrograms('openssl');

const FORGES = {
  github: { start: startGitHub, team: 'team', template: '.github/pull_request_template.md', ref: 'pull', page: 'pull' },
  gitlab: {
    start: startGitLab,
    team: 'team/sub',
    template: '.gitlab/merge_request_templates/Default.md',
    ref: 'merge-requests',
    page: '-/merge_requests',
  },
};

/** The repositories are local ones behind a stand-in for ssh. The user's is there for a fork to use. */
async function setUp<Kind extends keyof typeof FORGES>(kind: Kind) {
  const { start, team, template } = FORGES[kind];
  const work = makeWork({ origin: `git@127.0.0.1:${team}/shop.git` });
  const headOf = (owner: string, branch: string) => sh(work.outside, `git -C ${owner}/shop.git rev-parse ${branch}`);
  const forge = (await start(headOf)) as Awaited<ReturnType<(typeof FORGES)[Kind]['start']>>;
  writeFiles(work.outside, { ssh: '#!/bin/sh\ncd && exec sh -c "$2"\n' });
  writeFiles(work.root, { [template]: '## What changes\n<!-- Say it here -->\n\n- [ ] Tested\n' });
  sh(work.root, 'git add -A && git commit -qm template');
  sh(
    work.outside,
    `chmod +x ssh && for owner in ${team} owner; do git clone -q --bare --single-branch project $owner/shop.git; done`,
  );
  const tokens = { GH_ENTERPRISE_TOKEN: TOKEN, GITLAB_TOKEN: TOKEN };
  Object.assign(work.request.env, tokens, {
    GIT_SSH: join(work.outside, 'ssh'),
    GIT_SSH_VARIANT: 'simple',
    NODE_EXTRA_CA_CERTS: forge.certificate,
  });
  Object.assign(work.request, { startCommit: sh(work.root, 'git rev-parse main'), target: { forgeUrl: forge.url } });
  return { forge, work, headOf };
}

describe.each(['github', 'gitlab'] as const)('%s, as its description has it', (kind) => {
  const { team, ref, page } = FORGES[kind];

  test('an issue is read, and its pull request is opened, watched, answered and seen to be merged', async () => {
    const { forge, work } = await setUp(kind);
    const { people, url, statuses } = forge;
    const { request } = work;
    people.addRepository(team, true);
    people.addIssue('The sum is wrong');
    expect(await inspectRemote(request)).toMatchObject({ forge: kind });
    const [listed] = await listOpen(request, 'issues');
    const { issue, pictures, notes } = await readIssue({ ...request, target: {} }, `${listed!.url}#note_1`);
    expect([issue.title, pictures.length, notes]).toEqual(['The sum is wrong', 1, []]);

    let link!: PullRequestLink;
    const more = {
      issue,
      onLinked: (made: PullRequestLink) => (link = made),
      proof: { state: 'success' as const, description: 'Verified' },
    };
    const published = await work.publish({ ...request.target, pullRequest: true }, more);
    expect(published).toMatchObject({ pullRequestUrl: `${url}/${team}/shop/${page}/1`, errors: [] });
    expect(people.body()).toMatch(
      /^## What changes\n<!-- Say it here -->\n\nCloses #7\n[^]*Verified[^]*- \[ \] Tested$/,
    );
    expect(people.statuses()).toEqual(['sandporch/proof success']);

    for (let count = 0; count < 120; count++) people.comment('stranger', `Noise ${count}`);
    people.comment('writer', 'Rename this', ['b.txt', 2, 4]);
    if ('resolveLastThread' in forge) {
      people.comment('writer', 'Never mind', ['b.txt', 1, 1]);
      forge.resolveLastThread();
    }
    people.failJob(work.head, '2026-01-01T00:00:00.0Z \x1b[31mFAIL\x1b[0m sum.test.js\n');
    const watcher = new PullRequestWatcher(request, link);
    afterThisTest(() => watcher.close());
    const poll = async (handled: string[] = []) => watcher.feedback(await watcher.pullRequest(), new Set(handled));
    const { failed, comments, untrusted } = await poll();
    expect(failed).toMatchObject([{ name: 'unit', log: 'FAIL sum.test.js' }]);
    expect(comments).toMatchObject([{ body: 'Rename this', location: { path: 'b.txt', startLine: 2, line: 4 } }]);
    expect(untrusted).toHaveLength(120);
    const faults: Record<string, object[]> = forge.faults;
    // As for a fine-grained token.
    faults['GET /repos/{owner}/{repo}/commits/{ref}/check-runs'] = [{ status: 403 }];
    expect((await poll()).failed).toEqual(failed);

    for (let times = 0; times < 2; times++) await watcher.reply([comments[0]!.id], 'Renamed.\n/merge');
    expect(people.replies()).toEqual([{ thread: comments[0]!.thread, body: expect.stringContaining('Renamed.') }]);
    expect(/^\/merge/m.test(people.replies()[0]!.body)).toBe(kind !== 'gitlab');
    expect(await poll([failed[0]!.id])).toMatchObject({ failed: [], comments: [] });
    statuses.length = 0;
    await poll([failed[0]!.id]);
    // Only the one full page is downloaded again, and GitHub's two pages of threads, which have no tags.
    expect(statuses.filter((status) => status !== 304)).toEqual(kind === 'gitlab' ? [200] : [200, 200, 200]);

    const head = work.commit();
    const failure = { state: 'failure' as const, description: 'x'.repeat(500) };
    expect(await work.publish({}, { link, body: 'Renewed', proof: failure })).toEqual(published);
    expect([await watcher.fetchBranch(), people.body()]).toEqual([head, expect.stringContaining('Renewed')]);
    expect((await poll()).failed).toEqual([]);

    const read =
      kind === 'github'
        ? 'GET /repos/{owner}/{repo}/pulls/{pull_number}'
        : 'GET /projects/{id}/merge_requests/{merge_request_iid}';
    faults[read] = [{ status: 429, headers: { 'retry-after': '600' } }];
    expect(await watcher.pullRequest().catch(retryDelayMs)).toBe(600_000);
    const reset = String(Math.round(Date.now() / 1000) + 3600);
    const prefix = kind === 'github' ? 'x-ratelimit' : 'ratelimit';
    faults[read] = [{ status: 502, headers: { [`${prefix}-remaining`]: '40', [`${prefix}-reset`]: reset } }];
    expect(await watcher.pullRequest().catch(retryDelayMs)).toBe(0);
    await poll();
    expect(watcher.pauseMs(0)).toBeGreaterThan(3_600_000 / 40);

    people.merge();
    expect((await watcher.pullRequest()).state).toBe('merged');
  });

  test('who cannot push gets a pull request from a fork, which can be continued', async () => {
    const { forge, work, headOf } = await setUp(kind);
    const { request, outside } = work;
    forge.people.addRepository(team, false);
    sh(
      outside,
      `cd ${team}/shop.git && mkdir -p hooks && printf '#!/bin/sh\\nexit 1\\n' > hooks/pre-receive && chmod +x hooks/pre-receive`,
    );
    const target = { ...request.target, pullRequest: true };
    const published = await work.publish(target);
    expect(published).toMatchObject({ branchUrl: expect.stringContaining('/owner/shop/'), errors: [] });
    expect(await work.publish(target)).toEqual(published);

    sh(outside, `git -C ${team}/shop.git fetch -q "$PWD/owner/shop.git" ${BRANCH}:refs/${ref}/1/head`);
    const { link, commit } = await readPullRequest(request, published.pullRequestUrl!);
    expect([link.fork, commit]).toEqual([{ owner: 'owner', name: 'shop' }, work.head]);
    sh(work.root, `git branch sandporch/next ${commit}`);
    const head = work.commit('sandporch/next');
    expect(await work.publish({}, { link, branch: 'sandporch/next' })).toEqual(published);
    expect(headOf('owner', BRANCH)).toBe(head);
  });

  test("a link to a server that the project does not use gets no token of the environment's", async () => {
    const { forge, work } = await setUp(kind);
    sh(work.root, 'git remote remove origin');
    const reading = readIssue({ ...work.request, target: {} }, `${forge.url}/${team}/shop/issues/7`);
    await expect(reading).rejects.toThrow(/no token/);
    expect(forge.called.size).toBe(0);
  });
});

test('GitLab makes a project in a subgroup, and a release that links to its files, each once', async () => {
  const { forge, work } = await setUp('gitlab');
  work.saveArtifacts({ 'game.zip': 'bytes' });
  const target = { forgeUrl: forge.url, createRepository: true, release: true };
  for (let times = 0; times < 2; times++)
    expect(await work.publish(target)).toMatchObject({
      releaseUrl: `${forge.url}/team/sub/shop/-/releases/sandporch-1`,
      errors: [],
    });
  expect(forge.state).toMatchObject({
    releases: [{}],
    links: [{ name: 'game.zip' }],
    files: new Map([['sandporch-1/game.zip', 'bytes']]),
  });
});
