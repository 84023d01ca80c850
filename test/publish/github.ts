import { Answer, type Handler, type People, PNG, serveDescribed } from './described';
import { operations } from './github-api.json';

type Operation = keyof typeof operations;

/** A stand-in for a GitHub Enterprise server. `headOf` gives the commit of a repository's branch. */
export async function startGitHub(headOf = (_owner: string, _branch: string) => '') {
  const state = { repositories: [] as any[], pulls: [] as any[], releases: [] as any[], assets: [] as any[] };
  const [issues, comments, lineComments, runs, statuses] = [[], [], [], [], []] as [any[], any[], any[], any[], any[]];
  const replies: ReturnType<People['replies']> = [];
  const resolved = new Set<number>();
  let log = '';
  let ids = 1000;
  const add = (list: any[], item: object) => list[list.push({ id: ++ids, ...item }) - 1];
  const create = (login: string, body: any) =>
    add(state.repositories, { ...body, owner: { login }, default_branch: 'main' });
  const repositoryOf = (login?: string) => state.repositories.find(({ owner }) => owner.login === login);
  const releaseOf = (id?: string) => state.releases.find((release) => release.id === Number(id));
  const post = (list: any[], login: string, body: string, more = {}) =>
    add(list, {
      user: { login, type: 'User' },
      body,
      author_association: 'MEMBER',
      created_at: new Date(ids).toISOString(),
      ...more,
    });
  const current = (pull: any) =>
    pull && { ...pull, head: { ...pull.head, sha: headOf(pull.head.repo.owner.login, pull.head.ref) } };
  /** Another origin, as its storage has. */
  const storage = () => server.url.replace('127.0.0.1', 'localhost');

  const handlers: Record<Operation, Handler> = {
    'GET /user': () => ({ login: 'owner' }),
    'POST /user/repos': (_, body) => create('owner', body),
    'POST /orgs/{org}/repos': ([org], body) => create(org!, body),
    'GET /repos/{owner}/{repo}': ([owner]) => repositoryOf(owner),
    'POST /repos/{owner}/{repo}/forks': ([, name]) =>
      repositoryOf('owner') ?? create('owner', { name, private: false }),
    'GET /repos/{owner}/{repo}/collaborators/{username}/permission': ([, , login]) => ({
      permission: login === 'writer' ? 'write' : 'read',
    }),
    'GET /repos/{owner}/{repo}/issues': () => [
      ...issues,
      ...state.pulls.map(({ number, html_url }) => ({ number, html_url, pull_request: { html_url } })),
    ],
    'GET /repos/{owner}/{repo}/issues/{issue_number}': ([, , number]) =>
      issues.find((issue) => issue.number === Number(number)),
    'GET /repos/{owner}/{repo}/issues/{issue_number}/comments': () => comments,
    'POST /repos/{owner}/{repo}/issues/{issue_number}/comments': (_, { body }) =>
      replies.push({ body }) && post(comments, 'owner', body),
    'GET /repos/{owner}/{repo}/pulls': (_, __, query) =>
      state.pulls
        .filter(
          ({ state: now, head }) =>
            now === query.get('state') && [null, `${head.repo.owner.login}:${head.ref}`].includes(query.get('head')),
        )
        .map(current),
    'POST /repos/{owner}/{repo}/pulls': ([login], { head, base, body }) => {
      const number = state.pulls.length + 1;
      const [from, ref] = head.includes(':') ? head.split(':') : [login, head];
      const { id, name, owner } = repositoryOf(from);
      const html_url = `${server.url}/${login}/${name}/pull/${number}`;
      return current(
        add(state.pulls, {
          number,
          html_url,
          body,
          state: 'open',
          head: { ref, repo: { id, name, owner } },
          base: { ref: base },
        }),
      );
    },
    'GET /repos/{owner}/{repo}/pulls/{pull_number}': ([, , number]) => current(state.pulls[+number! - 1]),
    'PATCH /repos/{owner}/{repo}/pulls/{pull_number}': ([, , number], body) =>
      current(Object.assign(state.pulls[+number! - 1], body)),
    'GET /repos/{owner}/{repo}/pulls/{pull_number}/reviews': () => [
      {
        id: 1,
        user: { login: 'writer' },
        body: 'Looks good',
        state: 'APPROVED',
        submitted_at: new Date(0).toISOString(),
      },
    ],
    'GET /repos/{owner}/{repo}/pulls/{pull_number}/comments': () => lineComments,
    'POST /repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies': ([, , , thread], { body }) => {
      const { id, path } = lineComments.find((comment) => comment.id === Number(thread));
      return replies.push({ thread, body }) && post(lineComments, 'owner', body, { path, in_reply_to_id: id });
    },
    'GET /repos/{owner}/{repo}/commits/{ref}/check-runs': ([, , commit]) => {
      const check_runs = runs.filter((run) => run.head_sha === commit);
      return { total_count: check_runs.length, check_runs };
    },
    'GET /repos/{owner}/{repo}/actions/runs': () => ({ total_count: 1, workflow_runs: [{ id: 1 }] }),
    'GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs': () => ({
      total_count: runs.length,
      jobs: runs.map(({ id, name, conclusion }) => ({ id, name, conclusion })),
    }),
    'GET /repos/{owner}/{repo}/commits/{ref}/status': () => ({ total_count: statuses.length, statuses }),
    'POST /repos/{owner}/{repo}/statuses/{sha}': (_, status) => add(statuses, status),
    'GET /repos/{owner}/{repo}/actions/jobs/{job_id}/logs': () =>
      new Answer({ status: 302, headers: { location: `${storage()}/log` } }),
    'GET /repos/{owner}/{repo}/releases': () => state.releases,
    'POST /repos/{owner}/{repo}/releases': ([owner, name], { tag_name, body, draft = false }) => {
      const upload_url = `${server.url}/api/uploads/repos/${owner}/${name}/releases/${ids + 1}/assets{?name,label}`;
      const html_url = `${server.url}/releases/${draft ? 'untagged-1a2b' : tag_name}`;
      return add(state.releases, { tag_name, body, draft, html_url, upload_url });
    },
    'PATCH /repos/{owner}/{repo}/releases/{release_id}': ([, , id], changes) => {
      const release = Object.assign(releaseOf(id), changes);
      return Object.assign(release, { html_url: `${server.url}/releases/${release.tag_name}` });
    },
    'GET /repos/{owner}/{repo}/releases/{release_id}/assets': () => state.assets,
    // As with immutable releases turned on.
    'POST /repos/{owner}/{repo}/releases/{release_id}/assets': ([, , id], bytes, query) =>
      releaseOf(id).draft
        ? add(state.assets, { name: query.get('name'), size: bytes.length, state: 'uploaded' })
        : new Answer({ status: 422, json: { message: 'Cannot upload assets to an immutable release' } }),
    'DELETE /repos/{owner}/{repo}/releases/assets/{asset_id}': ([, , id]) => {
      state.assets = state.assets.filter((asset) => asset.id !== +id!);
      return null;
    },
  };

  /** One thread a page. */
  function threadsAfter(body: Buffer) {
    const at = Number(JSON.parse(body.toString()).variables.after ?? 0);
    const firsts = lineComments.filter((comment) => !comment.in_reply_to_id);
    const { id } = firsts[at];
    const reviewThreads = {
      pageInfo: { hasNextPage: at + 1 < firsts.length, endCursor: `${at + 1}` },
      nodes: [{ isResolved: resolved.has(id), comments: { nodes: [{ fullDatabaseId: `${id}` }] } }],
    };
    return { data: { repository: { pullRequest: { reviewThreads } } } };
  }

  const server: Awaited<ReturnType<typeof serveDescribed<Operation>>> = await serveDescribed({
    operations,
    handlers,
    root: /^\/api\/(v3|uploads)\//,
    site(path, { authorization }, body) {
      if (path === '/api/graphql') return authorization ? { status: 200, json: threadsAfter(body) } : { status: 401 };
      if (path === '/api/v3/meta') return { status: 401, headers: { 'x-github-enterprise-version': '3.17.0' } };
      const bytes = { '/log': Buffer.from(log), '/picture': PNG }[path];
      return bytes && (authorization ? { status: 400 } : { status: 200, bytes });
    },
    check(name, path, headers) {
      const isUpload = name.startsWith('POST') && name.endsWith('/assets');
      const needed = ['user-agent', 'x-github-api-version', ...(isUpload ? ['content-length', 'content-type'] : [])];
      const lacking = needed.filter((header) => !headers[header]).map((header) => `${name}: no ${header}`);
      return isUpload === path.startsWith('/api/uploads') ? lacking : [`${name}: wrong server`];
    },
  });

  const people: People = {
    addRepository: (owner, push) => create(owner, { name: 'shop', private: false, permissions: { push } }),
    addIssue: (title) =>
      add(issues, {
        ...{
          number: 7,
          title,
          html_url: `${server.url}/team/shop/issues/7`,
          body: 'See the picture',
          user: { login: 'stranger' },
        },
        body_html: `<img src="${storage()}/picture?jwt=a&amp;b"><img src="${storage()}/other" data-canonical-src="x">`,
      }),
    comment(by, body, lines) {
      if (!lines) return post(comments, by, body);
      const [path, start_line, line] = lines;
      post(lineComments, by, body, { path, start_line, line, side: 'RIGHT', diff_hunk: '@@ -1 +1 @@' });
    },
    failJob(head_sha, text) {
      log = text;
      for (const [name, conclusion] of Object.entries({ lint: 'success', unit: 'failure', old: 'cancelled' }))
        add(runs, { name, conclusion, head_sha, app: { slug: 'github-actions' }, output: { title: null } });
    },
    merge: () => Object.assign(state.pulls[0], { state: 'closed', merged_at: new Date().toISOString() }),
    replies: () => replies,
    statuses: () => statuses.map((status) => `${status.context} ${status.state}`),
    body: () => state.pulls[0].body,
  };
  return { ...server, state, people, resolveLastThread: () => resolved.add(lineComments.at(-1).id) };
}
