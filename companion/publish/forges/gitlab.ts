import { createReadStream } from 'node:fs';
import { z } from 'zod';
import { type Api, collect, encodePath, hasStatus, TagTakenError, unlessStatus, WebUrl } from '../api';
import type {
  Comment,
  FailedCheck,
  Forge,
  ForgeType,
  Issue,
  PullRequest,
  Release,
  Repository,
  RepositoryName,
  User,
} from './types';

/** The lowest role that may push. */
const DEVELOPER = 30;
/** GitLab has no pre-releases. The latest release is the one with the latest date, so this one never is. */
const LONG_AGO = '2000-01-01T00:00:00Z';

/** A pending status would keep the commit's pipeline from ever ending. */
const STATES = { success: 'success', failure: 'failed', neutral: 'skipped' };

const Text = z
  .string()
  .nullish()
  .transform((text) => text ?? '');
const UserJson = z
  .object({ id: z.number(), username: z.string() })
  .transform(({ id, username }): User => ({ id, login: username }));
const Access = z.object({ access_level: z.coerce.number() });
const NameJson = z.object({ path_with_namespace: z.string() });
const ProjectJson = NameJson.extend({
  id: z.number(),
  visibility: Text,
  description: Text,
  default_branch: Text,
  permissions: z.object({ project_access: Access.nullish(), group_access: Access.nullish() }).nullish(),
  forked_from_project: NameJson.nullish(),
}).transform((json): Repository => {
  const level = Math.max(...Object.values(json.permissions ?? {}).map((access) => access?.access_level ?? 0));
  return {
    ...nameOf(json),
    id: json.id,
    isPrivate: json.visibility === 'private',
    description: json.description,
    defaultBranch: json.default_branch || 'main',
    canPush: json.permissions ? level >= DEVELOPER : undefined,
    parent: json.forked_from_project ? nameOf(json.forked_from_project) : undefined,
  };
});
const IssueJson = z.object({ iid: z.int(), web_url: WebUrl, title: Text, description: Text, author: UserJson });
const MergeRequestJson = IssueJson.extend({
  state: z.string(),
  sha: Text,
  source_branch: z.string(),
  target_branch: z.string(),
  source_project_id: z.coerce.number().nullish(),
});
const Line = z.int().nullish();
const NoteJson = z.object({
  id: z.number(),
  body: Text,
  author: UserJson,
  created_at: z.string(),
  system: z.boolean(),
  internal: z.boolean().nullish(),
  resolved: z.boolean().nullish(),
  position: z
    .object({
      new_path: Text,
      old_path: Text,
      new_line: Line,
      old_line: Line,
      line_range: z.object({ start: z.object({ new_line: Line, old_line: Line }) }).nullish(),
    })
    .nullish(),
});
const DiscussionJson = z.object({ id: z.string(), notes: z.array(NoteJson) });
const PipelineJson = z.object({ id: z.number(), project_id: z.number() });
const StatusJson = z.object({
  id: z.number(),
  name: z.string(),
  status: z.string(),
  allow_failure: z.boolean().nullish(),
  description: Text,
  target_url: Text,
});
const ReleaseJson = z.object({ tag_name: z.string(), name: Text, description: Text });

export const gitlab: ForgeType = {
  knownHosts: /^gitlab\.com$/,
  hasNestedOwners: true,
  async detect(get) {
    const { status, json } = await get('/api/v4/version');
    return status === 401 && z.object({ message: z.literal('401 Unauthorized') }).safeParse(json).success;
  },
  apiRoot: (url) => `${url}/api/v4`,
  headers: {},
  authorization: ({ secret }) => `Bearer ${secret}`,
  pageSize: { per_page: '100' },
  tokenVariables: () => ({
    names: ['GITLAB_TOKEN', 'GITLAB_ACCESS_TOKEN'],
    hostVariables: ['GITLAB_HOST', 'GITLAB_URI'],
  }),
  branchPath: '-/tree',
  pullRequestRef: (number) => `refs/merge-requests/${number}/head`,
  templatePaths: ['.gitlab/merge_request_templates/default.md'],
  isCatchingUp: (error) => hasStatus(error, 400, 422) && /branch.* does not exist/i.test(error.message),
  connect,
};

function connect(api: Api): Forge {
  const currentUser = (): Promise<User> => api.get('user', UserJson);

  function uploadsIn(repository: Repository, text: string): string[] {
    const uploads = new Set(text.match(/(?<=[("']|\d)\/uploads\/[\da-f]{32}\/[^\s)"'/?#]+/g));
    return [...uploads].map((path) => `${api.root}/${pathOf(repository)}${path}`);
  }

  function issueOf(repository: Repository, json: z.infer<typeof IssueJson>): Issue {
    const { iid: number, web_url: url, title, description: body, author } = json;
    return { number, url, title, body, author, attachments: uploadsIn(repository, body) };
  }

  function pullRequestOf(repository: Repository, json: z.infer<typeof MergeRequestJson>): PullRequest {
    return {
      ...issueOf(repository, json),
      // It is `locked` for the moment that a merge takes.
      state: json.state === 'merged' || json.state === 'closed' ? json.state : 'open',
      head: { branch: json.source_branch, commit: json.sha, repositoryId: json.source_project_id ?? undefined },
      baseBranch: json.target_branch,
    };
  }

  async function* comments(repository: Repository, path: string): AsyncGenerator<Comment> {
    for await (const { id: thread, notes } of api.list(
      `${pathOf(repository)}/${path}/discussions`,
      {},
      DiscussionJson,
    )) {
      for (const note of notes) {
        // What is said in an internal note could come out in a public commit or answer.
        if (note.system || note.internal) continue;
        const { id, author, body, created_at: createdAt } = note;
        yield {
          ...{ id: `note-${id}`, author, body, createdAt, thread, location: locationOf(note) },
          attachments: uploadsIn(repository, body),
          isSettled: note.resolved ?? false,
          isFromBot: /^(project|group)_\d+_bot/.test(author.login),
        };
      }
    }
  }

  function failedCheck(project: number, json: z.infer<typeof StatusJson>): FailedCheck {
    const { id, name, description: summary, target_url: url } = json;
    const readLog = (): Promise<string | undefined> => api.readLog(`projects/${project}/jobs/${id}/trace`);
    return { id: `job-${id}`, name, summary, url: url || undefined, readLog };
  }

  function releaseOf({ owner, name }: Repository, json: z.infer<typeof ReleaseJson>): Release {
    const url = `${api.siteUrl}/${owner}/${name}/-/releases/${encodePath(json.tag_name)}`;
    return { id: json.tag_name, tag: json.tag_name, name: json.name, body: json.description, url, isDraft: false };
  }

  return {
    currentUser,
    repository: ({ owner, name }) => api.get(`projects/${encodePath(`${owner}/${name}`)}`, ProjectJson),
    async createRepository({ owner, name }, description) {
      const { id } = await api.get(`namespaces/${encodePath(owner)}`, z.object({ id: z.number() }));
      const content = { path: name, namespace_id: id, visibility: 'private', description };
      return api.write('POST', 'projects', content, ProjectJson);
    },
    async fork(repository) {
      const { login } = await currentUser();
      for await (const fork of api.list(`${pathOf(repository)}/forks`, { owned: 'true' }, ProjectJson))
        if (fork.owner === login) return fork;
      return api.write('POST', `${pathOf(repository)}/fork`, {}, ProjectJson);
    },
    async hasWriteAccess(repository, { id }) {
      const member = await unlessStatus(api.get(`${pathOf(repository)}/members/all/${id}`, Access), 403, 404);
      return (member?.access_level ?? 0) >= DEVELOPER;
    },

    issue: async (repository, number) =>
      issueOf(repository, await api.get(`${pathOf(repository)}/issues/${number}`, IssueJson)),
    async *openIssues(repository) {
      const query = { state: 'opened', order_by: 'updated_at' };
      for await (const json of api.list(`${pathOf(repository)}/issues`, query, IssueJson))
        yield issueOf(repository, json);
    },
    issueComments: (repository, number) => comments(repository, `issues/${number}`),

    pullRequest: async (repository, number) =>
      pullRequestOf(repository, await api.get(`${pathOf(repository)}/merge_requests/${number}`, MergeRequestJson)),
    async *pullRequests(repository, state, head) {
      const filter = head && { source_branch: head.branch };
      const query = { state: state === 'open' ? 'opened' : 'all', order_by: 'updated_at', ...filter };
      for await (const json of api.list(`${pathOf(repository)}/merge_requests`, query, MergeRequestJson)) {
        const pull = pullRequestOf(repository, json);
        if ((pull.state === 'open') === (state === 'open')) yield pull;
      }
    },
    headRepository: async ({ head: { repositoryId: id } }) => (id ? api.get(`projects/${id}`, ProjectJson) : undefined),
    async createPullRequest(repository, { head, baseBranch, title, body }) {
      const content = {
        ...{ source_branch: head.branch, target_branch: baseBranch, target_project_id: repository.id },
        ...{ title, description: withoutQuickActions(body) },
      };
      const path = `${pathOf(head.repository)}/merge_requests`;
      return pullRequestOf(repository, await api.write('POST', path, content, MergeRequestJson));
    },
    setPullRequestBody: (repository, number, body) =>
      api.change('PUT', `${pathOf(repository)}/merge_requests/${number}`, { description: withoutQuickActions(body) }),
    pullRequestComments: (repository, number) => comments(repository, `merge_requests/${number}`),
    // Every note is in a thread, if only its own.
    reply(repository, number, { thread = '' }, body) {
      const path = `${pathOf(repository)}/merge_requests/${number}/discussions/${encodePath(thread)}/notes`;
      return api.change('POST', path, { body: withoutQuickActions(body) });
    },

    async failedChecks(repository, { number, head }) {
      // The pipeline may run in the fork, and on a commit that merges the head into the base.
      const shape = z.object({ sha: Text, head_pipeline: PipelineJson.extend({ sha: z.string() }).nullish() });
      const { sha, head_pipeline: pipeline } = await api.get(`${pathOf(repository)}/merge_requests/${number}`, shape);
      if (!pipeline || sha !== head.commit) return [];
      const commitPath = `projects/${pipeline.project_id}/repository/commits/${pipeline.sha}`;
      if (pipeline.sha !== sha) {
        const { parent_ids: parents } = await api.get(commitPath, z.object({ parent_ids: z.array(z.string()) }));
        if (!parents.includes(sha) || parents.length < 2) return [];
      }
      const statuses = await collect(api.list(`${commitPath}/statuses`, {}, StatusJson));
      return statuses
        .filter((status) => status.status === 'failed' && !status.allow_failure)
        .map((status) => failedCheck(pipeline.project_id, status));
    },
    setStatus: (repository, commit, { name, state, description }) =>
      api.change('POST', `${pathOf(repository)}/statuses/${commit}`, { name, state: STATES[state], description }),

    async *releases(repository) {
      for await (const json of api.list(`${pathOf(repository)}/releases`, {}, ReleaseJson))
        yield releaseOf(repository, json);
    },
    async createRelease(repository, { tag, commit, name, body }) {
      const content = { tag_name: tag, ref: commit, name, description: body, released_at: LONG_AGO };
      const json = await api
        .write('POST', `${pathOf(repository)}/releases`, content, ReleaseJson)
        .catch((error: unknown) => {
          throw hasStatus(error, 409) ? new TagTakenError(error) : error;
        });
      return releaseOf(repository, json);
    },
    // A release holds only links. The files go into the project's package registry.
    async attach(repository, { tag }, { name, file, size }) {
      const links = `${pathOf(repository)}/releases/${encodePath(tag)}/assets/links`;
      for await (const link of api.list(links, {}, z.object({ name: z.string() }))) if (link.name === name) return;
      const url = `${api.root}/${pathOf(repository)}/packages/generic/sandporch/${encodePath(tag, name)}`;
      const headers = { 'content-type': 'application/octet-stream', 'content-length': String(size) };
      await api.send(url, { method: 'PUT', headers, body: createReadStream(file) });
      await api.change('POST', links, { name, url });
    },
  };
}

function pathOf({ id }: Repository): string {
  return `projects/${id}`;
}

function nameOf({ path_with_namespace: path }: z.infer<typeof NameJson>): RepositoryName {
  const slash = path.lastIndexOf('/');
  return { owner: path.slice(0, slash), name: path.slice(slash + 1) };
}

function locationOf({ position }: z.infer<typeof NoteJson>): Comment['location'] {
  if (!position) return undefined;
  const side = position.old_line && !position.new_line ? 'old' : 'new';
  const startLine = position.line_range?.start[`${side}_line`] ?? undefined;
  return { path: position[`${side}_path`], side, startLine, line: position[`${side}_line`] ?? undefined };
}

/** GitLab runs a line such as `/merge` or `/approve` as a command, with the user's rights. */
function withoutQuickActions(text: string): string {
  return text.replace(/^(?=\/[a-z_]+(\s|$))/gim, ' ');
}
