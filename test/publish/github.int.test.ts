import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { describe, expect, test } from 'vitest';
import type { PublishRequest } from '../../companion/publish/types';
import { requirePrograms } from '../support/engines';
import { afterThisTest, sh, writeFiles } from '../support/folders';
import { TOKEN } from './described';
import { startGitHub } from './github';
import { BRANCH, makeWork } from './work';

const UPLOAD = 'POST /repos/{owner}/{repo}/releases/{release_id}/assets';
const OPEN_PULL = 'POST /repos/{owner}/{repo}/pulls';
const PUBLISH_DRAFT = 'PATCH /repos/{owner}/{repo}/releases/{release_id}';
const MAKE_RELEASE = 'POST /repos/{owner}/{repo}/releases';

/** The remote is a local repository behind a stand-in for ssh. */
async function setUp(owner = 'owner') {
  const github = await startGitHub();
  const work = makeWork({ origin: `git@localhost:${owner}/shop.git` });
  writeFiles(work.outside, { ssh: '#!/bin/sh\ncd && exec sh -c "$2"\n' });
  sh(work.outside, `chmod +x ssh && git init -q --bare ${owner}/shop.git`);
  Object.assign(work.request.env, {
    GIT_SSH: join(work.outside, 'ssh'),
    GIT_SSH_VARIANT: 'simple',
    GH_ENTERPRISE_TOKEN: TOKEN,
    NODE_EXTRA_CA_CERTS: github.certificate,
  });
  work.saveArtifacts({ 'game.zip': 'bytes' });
  const target = { forgeUrl: github.url, createRepository: true, pullRequest: true, release: true };
  return { ...github, publish: (more: Partial<PublishRequest> = {}) => work.publish(target, more) };
}

describe("GitHub's API, as its description has it", () => {
  requirePrograms('openssl');

  test.each(['owner', 'team'])('a repository of %s is made and filled once, however long the lists', async (owner) => {
    const { url, state, publish } = await setUp(owner);
    state.releases = Array.from({ length: 230 }, (_, id) => ({ id, tag_name: `sandporch-${id}`, html_url: url }));
    const links = {
      branchUrl: `${url}/${owner}/shop/tree/${BRANCH}`,
      pullRequestUrl: `${url}/${owner}/shop/pull/1`,
      releaseUrl: `${url}/releases/sandporch-230`,
      errors: [],
    };
    expect(await publish({ body: '😀'.repeat(100_000) })).toEqual(links);
    expect(await publish({ body: 'Renewed' })).toEqual(links);
    expect(state).toMatchObject({
      repositories: [{ name: 'shop', private: true, owner: { login: owner } }],
      pulls: [{ body: expect.stringContaining('Renewed') }],
      assets: [{ name: 'game.zip', size: 5, state: 'uploaded' }],
    });
  });

  test('a write whose answer is lost is not made twice', async () => {
    const { state, faults, publish } = await setUp();
    for (const name of ['POST /user/repos', OPEN_PULL, MAKE_RELEASE, UPLOAD, PUBLISH_DRAFT] as const)
      faults[name] = [{ status: 502, after: true }];
    expect((await publish()).errors).toEqual([]);
    expect(Object.values(state).map((list) => list.length)).toEqual([1, 1, 1, 1]);
  });

  test('a release stays a draft until it has every file whole, and takes the next number if its own has gone', async () => {
    const { url, state, faults, publish } = await setUp();
    faults[UPLOAD] = [{ status: 400, after: true }];
    expect((await publish()).errors).toEqual([
      expect.stringMatching(/^Release file/),
      expect.stringMatching(/stays a draft/),
    ]);
    expect(state.releases).toMatchObject([{ draft: true }]);
    state.assets[0].state = 'starter';
    const errors = [{ code: 'custom', field: 'tag_name', message: 'tag_name was used by an immutable release' }];
    faults[PUBLISH_DRAFT] = [{ status: 422, json: { message: 'Validation Failed', errors } }];
    expect(await publish()).toMatchObject({ errors: [], releaseUrl: `${url}/releases/sandporch-2` });
    expect(state).toMatchObject({ releases: [{ draft: false }], assets: [{ state: 'uploaded' }] });
  });

  test('a short rate limit and a taken number are waited out, and a long limit fails one step only', async () => {
    const { faults, publish } = await setUp();
    const reset = String(Math.round(Date.now() / 1000) + 3000);
    faults[OPEN_PULL] = [{ status: 403, headers: { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset } }];
    faults[MAKE_RELEASE] = [
      { status: 429, headers: { 'retry-after': '1' } },
      { status: 422, json: { message: 'Validation Failed', errors: [{ code: 'already_exists', field: 'tag_name' }] } },
    ];
    expect(await publish()).toMatchObject({
      releaseUrl: expect.any(String),
      errors: [expect.stringMatching(/^Pull request: .*403.*Try again in \d\d min/)],
    });
    expect((await publish()).errors).toEqual([]);
  });

  test("a refusal carries the forge's reason, and never the token", async () => {
    const { faults, publish } = await setUp();
    const errors = [{ code: 'custom', message: 'No commits between main and fix' }];
    faults[OPEN_PULL] = [{ status: 422, json: { message: 'Validation Failed', errors } }];
    expect((await publish()).errors).toEqual([expect.stringContaining('Validation Failed: No commits between')]);
    const refused = await publish({ env: { GH_ENTERPRISE_TOKEN: 'ghp_expired' } });
    expect(refused.errors[0]).toContain('Bearer ***');
    expect(JSON.stringify(refused)).not.toContain('ghp_expired');
  });

  test("github.com's token goes to no other server, and an unknown authority gets none", async () => {
    const { called, publish } = await setUp();
    expect((await publish({ env: { GH_ENTERPRISE_TOKEN: '', GH_TOKEN: TOKEN } })).errors[0]).toContain('no token');
    expect((await publish({ env: { NODE_EXTRA_CA_CERTS: '' } })).errors[0]).toContain('NODE_EXTRA_CA_CERTS');
    expect(called.size).toBe(0);
  });

  test("the user's proxy is used", async () => {
    const { url, publish } = await setUp();
    const tunnels = new Set<string>();
    const proxy = createServer().on('connect', (request, socket) => {
      tunnels.add(`${request.url} ${request.headers['proxy-authorization']}`);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(Number(new URL(url).port), '127.0.0.1'), socket, () => undefined);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    afterThisTest(() => proxy.close());
    const HTTPS_PROXY = `http://me:pass@127.0.0.1:${(proxy.address() as AddressInfo).port}`;
    expect((await publish({ env: { HTTPS_PROXY } })).errors).toEqual([]);
    expect([...tunnels]).toEqual([`${new URL(url).host} Basic ${btoa('me:pass')}`]);
  });
});
