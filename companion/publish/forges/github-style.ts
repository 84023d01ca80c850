// The calls of GitHub's API that Gitea copies.
import { z } from 'zod';
import { type Api, encodePath, unlessStatus } from '../api';
import { type IssueFields, nameOf, PullFields, ReleaseJson, RepositoryJson, type StatusFields } from './github-json';
import type { FailedCheck, Forge, Issue, PullRequest, Repository, RepositoryName, User } from './types';

const AssetJson = z.object({
  id: z.int(),
  name: z.string(),
  size: z.number(),
  state: z.string().default('uploaded'),
});

export function issueOf(json: z.infer<typeof IssueFields>, attachments: string[] = []): Issue {
  const { number, html_url: url, title, body, user: author } = json;
  return { number, url, title, body, author, attachments };
}

export function pullRequestOf(json: z.infer<typeof PullFields>, attachments?: string[]): PullRequest {
  const { ref, sha, repo } = json.head;
  return {
    ...issueOf(json, attachments),
    state: json.state === 'open' ? 'open' : json.merged_at ? 'merged' : 'closed',
    head: { branch: ref, commit: sha, repositoryId: repo?.id, repository: repo ? nameOf(repo) : undefined },
    baseBranch: json.base.ref,
  };
}

export function failedStatus(json: z.infer<typeof StatusFields>): FailedCheck {
  const { id, context: name, description: summary, target_url: url } = json;
  return { id: `status-${id}`, name, summary, url: url || undefined, readLog: () => Promise.resolve(undefined) };
}

export function pathOf({ owner, name }: RepositoryName): string {
  return `repos/${encodePath(owner, name)}`;
}

/** Undefined if the forge does not tell the user. */
export async function mayWrite(api: Api, repository: RepositoryName, { login }: User): Promise<boolean | undefined> {
  const path = `${pathOf(repository)}/collaborators/${encodePath(login)}/permission`;
  const found = await unlessStatus(api.get(path, z.object({ permission: z.string() })), 403, 404);
  return found && ['owner', 'admin', 'write'].includes(found.permission);
}

/** Whether a release has this file already. What a broken upload left under its name is deleted, below `deleteAt`. */
export async function isAttached(
  api: Api,
  { name, size }: { name: string; size: number },
  listAt: string,
  deleteAt: string,
): Promise<boolean> {
  for await (const asset of api.list(listAt, {}, AssetJson)) {
    if (asset.name !== name) continue;
    if (asset.state === 'uploaded' && asset.size === size) return true;
    await api.delete(`${deleteAt}/${asset.id}`);
  }
  return false;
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
