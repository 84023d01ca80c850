// The answers of GitHub's API that Gitea copies.
import { z } from 'zod';
import { WebUrl } from '../api';
import type { Release, Repository, RepositoryName } from './types';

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
export const nameOf = ({ owner, name }: z.infer<typeof NameJson>): RepositoryName => ({ owner: owner.login, name });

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

export const PullFields = IssueFields.extend({
  state: z.string(),
  merged_at: z.string().nullish(),
  head: z.object({ ref: z.string(), sha: z.string(), repo: NameJson.extend({ id: z.number() }).nullish() }),
  base: z.object({ ref: z.string() }),
});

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

export const StatusFields = z.object({ id: z.number(), context: z.string(), description: Text, target_url: Text });
