// The part of GitHub's API that Gitea copies.
import { z } from 'zod';
import { type Api, encodePath, WebUrl } from '../api';
import type { FailedCheck, Forge, Issue, PullRequest, Release, Repository, RepositoryName, User } from './types';

/** A deleted account is null. */
export const UserJson = z
  .object({ login: z.string(), type: z.string().optional() })
  .nullish()
  .transform((user) => ({ login: user?.login ?? 'ghost', isBot: user?.type === 'Bot' }));

export const Text = z
  .string()
  .nullish()
  .transform((text) => text ?? '');

const NameJson = z.object({ name: z.string(), owner: UserJson });
const nameOf = ({ owner, name }: z.infer<typeof NameJson>): RepositoryName => ({ owner: owner.login, name });

export const RepositoryJson = NameJson.extend({
  id: z.number(),
  private: z.boolean(),
  description: Text,
  default_branch: z.string(),
  permissions: z.object({ push: z.boolean() }).nullish(),
  parent: NameJson.nullish(),
}).transform((json): Repository => ({
  ...nameOf(json),
  id: json.id,
  isPrivate: json.private,
  description: json.description,
  defaultBranch: json.default_branch,
  canPush: json.permissions?.push,
  parent: json.parent ? nameOf(json.parent) : undefined,
}));

export const IssueFields = z.object({ number: z.int(), html_url: WebUrl, title: Text, body: Text, user: UserJson });

export function issueOf(json: z.infer<typeof IssueFields>, attachments: string[] = []): Issue {
  const { number, html_url: url, title, body, user: author } = json;
  return { number, url, title, body, author, attachments };
}

export const PullFields = IssueFields.extend({
  state: z.string(),
  merged_at: z.string().nullish(),
  head: z.object({ ref: z.string(), sha: z.string(), repo: NameJson.extend({ id: z.number() }).nullish() }),
  base: z.object({ ref: z.string() }),
});

export function pullRequestOf(json: z.infer<typeof PullFields>, attachments?: string[]): PullRequest {
  const { ref, sha, repo } = json.head;
  return {
    ...issueOf(json, attachments),
    state: json.state === 'open' ? 'open' : json.merged_at ? 'merged' : 'closed',
    head: { branch: ref, commit: sha, repositoryId: repo?.id, repository: repo ? nameOf(repo) : undefined },
    baseBranch: json.base.ref,
  };
}

export const ReleaseJson = z
  .object({
    id: z.int(),
    tag_name: z.string(),
    name: Text,
    body: Text,
    html_url: WebUrl,
    upload_url: z.string().optional(),
    draft: z.boolean().default(false),
  })
  .transform((json): Release => ({
    id: String(json.id),
    tag: json.tag_name,
    name: json.name,
    body: json.body,
    url: json.html_url,
    isDraft: json.draft,
    uploadUrl: json.upload_url?.replace(/\{.*/, ''),
  }));

export const AssetJson = z.object({
  id: z.int(),
  name: z.string(),
  size: z.number(),
  state: z.string().default('uploaded'),
});

export const StatusFields = z.object({ id: z.number(), context: z.string(), description: Text, target_url: Text });

export function failedStatus(json: z.infer<typeof StatusFields>): FailedCheck {
  const { id, context: name, description: summary, target_url: url } = json;
  return { id: `status-${id}`, name, summary, url: url || undefined, readLog: () => Promise.resolve(undefined) };
}

export function pathOf({ owner, name }: RepositoryName): string {
  return `repos/${encodePath(owner, name)}`;
}

type Shared =
  | 'currentUser'
  | 'repository'
  | 'createRepository'
  | 'headRepository'
  | 'createPullRequest'
  | 'setPullRequestBody'
  | 'setStatus'
  | 'releases';

export function sharedMethods(api: Api): Pick<Forge, Shared> {
  const currentUser = (): Promise<User> => api.get('user', z.object({ login: z.string() }));
  const repository = (name: RepositoryName): Promise<Repository> => api.get(pathOf(name), RepositoryJson);
  return {
    currentUser,
    repository,
    async createRepository({ owner, name }, description) {
      const { login } = await currentUser();
      const path = login.toLowerCase() === owner.toLowerCase() ? 'user/repos' : `orgs/${encodePath(owner)}/repos`;
      return api.write('POST', path, { name, private: true, description }, RepositoryJson);
    },
    headRepository: async ({ head }) => head.repository && (await repository(head.repository)),
    async createPullRequest(base, { head: { repository: from, branch }, baseBranch, title, body }) {
      const head = from.id === base.id ? branch : `${from.owner}:${branch}`;
      const content = { head, base: baseBranch, title, body };
      return pullRequestOf(await api.write('POST', `${pathOf(base)}/pulls`, content, PullFields));
    },
    setPullRequestBody: (base, number, body) => api.change('PATCH', `${pathOf(base)}/pulls/${number}`, { body }),
    // A status cannot be neutral here, and success would claim too much.
    setStatus: (base, commit, { name, state, description }) =>
      api.change('POST', `${pathOf(base)}/statuses/${commit}`, {
        context: name,
        state: state === 'neutral' ? 'pending' : state,
        description,
      }),
    releases: (base) => api.list(`${pathOf(base)}/releases`, {}, ReleaseJson),
  };
}
