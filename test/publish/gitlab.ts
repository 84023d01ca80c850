import { Answer, type Handler, type People, PNG, serveDescribed } from './described';
import { documented, operations as described } from './gitlab-api.json';

const operations = { ...described, ...documented.operations };
type Operation = keyof typeof operations;

const USERS = ['owner', 'writer', 'stranger'];
const userOf = (username: string) => ({ id: USERS.indexOf(username) + 1, username });

/** A stand-in for a GitLab server. `headOf` gives the commit of a repository's branch. */
export async function startGitLab(headOf: (owner: string, branch: string) => string) {
  const [projects, issues, requests, discussions, statuses] = [[], [], [], [], []] as [
    any[],
    any[],
    any[],
    any[],
    any[],
  ];
  const state = { releases: [] as any[], links: [] as any[], files: new Map<string, string>() };
  const replies: ReturnType<People['replies']> = [];
  let [log, pipelineCommit] = ['', ''];
  let ids = 1000;
  const add = (list: any[], item: object) => list[list.push({ id: ++ids, ...item }) - 1];
  const create = (owner: string, more = {}) =>
    add(projects, { path_with_namespace: `${owner}/shop`, visibility: 'private', default_branch: 'main', ...more });
  const projectOf = (id: unknown) => projects.find((one) => [`${one.id}`, one.path_with_namespace].includes(`${id}`));
  const ownerOf = (id: unknown) => projectOf(id).path_with_namespace.replace(/\/shop$/, '');
  const current = (request: any) =>
    request && { ...request, sha: headOf(ownerOf(request.source_project_id), request.source_branch) };
  const note = (thread: any, by: string, body: string, more = {}) =>
    add(thread.notes, { body, author: userOf(by), created_at: new Date(ids).toISOString(), system: false, ...more });
  const newThread = () => add(discussions, { id: `thread${ids}`, notes: [] });

  const handlers: Record<Operation, Handler> = {
    'GET /user': () => userOf('owner'),
    'GET /namespaces/{id}': ([path]) => ({ id: path!.length }),
    'POST /projects': (_, { namespace_id, visibility }) =>
      namespace_id === 'team/sub'.length ? create('team/sub', { visibility }) : undefined,
    'GET /projects/{id}': ([id]) => projectOf(id),
    'GET /projects/{id}/forks': () => projects.filter((one) => one.forked_from_project),
    'POST /projects/{id}/fork': ([id]) =>
      create('owner', { forked_from_project: { path_with_namespace: projectOf(id).path_with_namespace } }),
    'GET /projects/{id}/members/all/{user_id}': ([, id]) => ({
      access_level: USERS[Number(id) - 1] === 'writer' ? 30 : 20,
    }),
    'GET /projects/{id}/uploads/{secret}/{filename}': () => new Answer({ status: 200, bytes: PNG }),
    'GET /projects/{id}/issues': () => issues,
    'GET /projects/{id}/issues/{issue_iid}': ([, iid]) => issues.find((issue) => issue.iid === Number(iid)),
    'GET /projects/{id}/issues/{issue_iid}/discussions': () => discussions,
    'GET /projects/{id}/merge_requests': (_, __, query) =>
      requests.filter((one) => ['all', one.state].includes(query.get('state'))).map(current),
    'POST /projects/{id}/merge_requests': ([id], { target_project_id, ...content }) => {
      const web_url = `${server.url}/${projectOf(target_project_id).path_with_namespace}/-/merge_requests/1`;
      return current(
        add(requests, {
          ...content,
          iid: 1,
          web_url,
          state: 'opened',
          author: userOf('owner'),
          source_project_id: Number(id),
        }),
      );
    },
    'GET /projects/{id}/merge_requests/{merge_request_iid}': ([, iid]) => {
      const request = current(requests[Number(iid) - 1]);
      const head_pipeline = pipelineCommit
        ? { id: 1, project_id: request.source_project_id, sha: pipelineCommit }
        : null;
      return request && { ...request, head_pipeline };
    },
    'PUT /projects/{id}/merge_requests/{merge_request_iid}': (_, changes) =>
      current(Object.assign(requests[0], changes)),
    'GET /projects/{id}/merge_requests/{merge_request_iid}/discussions': () => discussions,
    'POST /projects/{id}/merge_requests/{merge_request_iid}/discussions/{discussion_id}/notes': (
      [, , thread],
      { body },
    ) =>
      replies.push({ thread, body }) &&
      note(
        discussions.find(({ id }) => id === thread),
        'owner',
        body,
      ),
    'GET /projects/{id}/repository/commits/{sha}': () => ({ parent_ids: ['0'.repeat(40)] }),
    'GET /projects/{id}/repository/commits/{sha}/statuses': ([, commit]) =>
      statuses.filter(({ sha }) => sha === commit),
    'POST /projects/{id}/statuses/{sha}': ([, sha], { name, state: status }) => add(statuses, { name, status, sha }),
    'GET /projects/{id}/jobs/{job_id}/trace': () => new Answer({ status: 200, bytes: Buffer.from(log) }),
    'GET /projects/{id}/releases': () => state.releases,
    'POST /projects/{id}/releases': (_, { tag_name, name, description }) =>
      state.releases[state.releases.push({ tag_name, name, description }) - 1],
    'GET /projects/{id}/releases/{tag_name}/assets/links': () => state.links,
    'POST /projects/{id}/releases/{tag_name}/assets/links': (_, link) => add(state.links, link),
    'PUT /projects/{id}/packages/generic/{package_name}/{package_version}/{file_name}': ([, , version, name], bytes) =>
      state.files.set(`${version}/${name}`, String(bytes)) &&
      new Answer({ status: 201, json: { message: '201 Created' } }),
  };

  const server: Awaited<ReturnType<typeof serveDescribed<Operation>>> = await serveDescribed({
    operations,
    handlers,
    root: /^\/api\/v4\//,
    undescribed: new RegExp(`^(${documented.fields.join('|')})$`),
    site: (path) => (path === '/api/v4/version' ? { status: 401, json: { message: '401 Unauthorized' } } : undefined),
  });

  const people: People = {
    addRepository: (owner, canPush) =>
      create(owner, { permissions: { project_access: canPush ? { access_level: 30 } : null, group_access: null } }),
    addIssue: (title) =>
      add(issues, {
        ...{ iid: 7, title, web_url: `${server.url}/team/sub/shop/-/issues/7`, author: userOf('stranger') },
        description: `See the picture ![a](/uploads/${'a'.repeat(32)}/a.png)`,
      }),
    comment(by, body, lines) {
      const [new_path, first, new_line] = lines ?? [];
      const position = lines && { new_path, new_line, line_range: { start: { new_line: first } } };
      note(newThread(), by, body, { position, resolved: false });
    },
    failJob(sha, text) {
      [log, pipelineCommit] = [text, sha];
      note(newThread(), 'writer', 'added 1 commit', { system: true });
      add(statuses, { sha, name: 'unit', status: 'failed', allow_failure: false });
      add(statuses, { sha, name: 'optional', status: 'failed', allow_failure: true });
    },
    merge: () => Object.assign(requests[0], { state: 'merged' }),
    replies: () => replies,
    statuses: () => statuses.filter(({ name }) => name.includes('/')).map(({ name, status }) => `${name} ${status}`),
    body: () => requests[0].description,
  };
  return { ...server, state, people };
}
