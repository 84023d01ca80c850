import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { z } from 'zod';
import { type Api, basicLogin, collect, encodePath, hasStatus, TagTakenError, unlessStatus } from '../api';
import type { Download } from '../downloads';
import type { Outgoing } from '../http';
import { IssueFields, PullFields, ReleaseJson, RepositoryJson, StatusFields, Text, UserJson } from './github-json';
import { failedStatus, isAttached, issueOf, mayWrite, pathOf, pullRequestOf, sharedMethods } from './github-style';
import type { Comment, Forge, ForgeType, PullRequest, Repository } from './types';

const Assets = z.object({ body: Text, assets: z.array(z.object({ uuid: z.string() })).nullish() });
const CommentFields = Assets.extend({ id: z.number(), user: UserJson, created_at: Text });
const ReviewJson = CommentFields.extend({
  state: z.string(),
  submitted_at: Text,
  official: z.boolean(),
  dismissed: z.boolean(),
  comments_count: z.int(),
});
const LineCommentJson = CommentFields.extend({
  path: z.string(),
  diff_hunk: Text,
  /** Lines of the new and the old file. The one that does not apply is 0. */
  position: z.int(),
  original_position: z.int(),
  resolver: z.unknown().optional(),
});
const PullJson = PullFields.and(Assets).and(z.object({ head: z.object({ label: z.string() }) }));
const RunJson = z.object({ id: z.number() });
const JobJson = z.object({ id: z.number(), html_url: z.string() });

/** Gitea, and its fork Forgejo. */
export const gitea: ForgeType = {
  knownHosts: /^(codeberg\.org|gitea\.com)$/,
  hasNestedOwners: false,
  async detect(get) {
    // It answers this one even where everything else needs a log-in.
    const { json } = await get('/api/healthz');
    return z.object({ status: z.string(), description: z.string() }).safeParse(json).success;
  },
  apiRoot: (url) => `${url}/api/v1`,
  headers: {},
  // It takes a password or a token in the first form, and a credential helper may hold either.
  authorization: (login) => (login.username ? `Basic ${basicLogin(login)}` : `token ${login.secret}`),
  pageSize: { limit: '50' },
  tokenVariables: () => ({ names: ['GITEA_TOKEN', 'FORGEJO_TOKEN'], hostVariables: ['GITEA_SERVER_URL'] }),
  branchPath: 'src/branch',
  pullRequestRef: (number) => `refs/pull/${number}/head`,
  templatePaths: ['', '.forgejo/', '.gitea/', '.github/', 'docs/'].map((dir) => `${dir}pull_request_template.md`),
  // For some seconds after a first push, a pull request gets 404 and a release 422.
  isCatchingUp: (error) => hasStatus(error, 404) || (hasStatus(error, 422) && /repo is empty/i.test(error.message)),
  connect,
};

function connect(api: Api): Forge {
  const shared = sharedMethods(api);

  function attachmentsOf({ body, assets }: z.infer<typeof Assets>): string[] {
    const inline = body.match(/(?<=\battachments\/)[\da-f-]{36}/g) ?? [];
    const ids = new Set([...inline, ...(assets ?? []).map(({ uuid }) => uuid)]);
    return [...ids].map((id) => `${api.siteUrl}/attachments/${encodePath(id)}`);
  }

  function commentOf(kind: string, json: z.infer<typeof CommentFields>): Comment {
    const { id, user: author, body, created_at: createdAt } = json;
    const isFromBot = /^(gitea|forgejo)-actions$/.test(author.login);
    return { id: `${kind}-${id}`, author, body, createdAt, isFromBot, attachments: attachmentsOf(json) };
  }

  /** `head.ref` becomes `refs/pull/N/head` once the branch is deleted, and `label` keeps its name. */
  function pullOf(json: z.infer<typeof PullJson>): PullRequest {
    return pullRequestOf({ ...json, head: { ...json.head, ref: json.head.label } }, attachmentsOf(json));
  }

  async function* issueComments(repository: Repository, number: number): AsyncGenerator<Comment> {
    for await (const json of api.list(`${pathOf(repository)}/issues/${number}/comments`, {}, CommentFields))
      yield commentOf('comment', json);
  }

  /** A status that Gitea Actions set links to its job's page. Forgejo and older versions have no API for logs. */
  async function readJobLog(repository: Repository, commit: string, page = ''): Promise<string | undefined> {
    if (!page.includes('/actions/runs/')) return undefined;
    const path = `${pathOf(repository)}/actions`;
    const runs = api.list(`${path}/runs`, { head_sha: commit }, RunJson, { field: 'workflow_runs' });
    for (const run of (await unlessStatus(collect(runs), 403, 404)) ?? []) {
      const jobs = collect(api.list(`${path}/runs/${run.id}/jobs`, {}, JobJson, { field: 'jobs' }));
      const job = (await unlessStatus(jobs, 403, 404))?.find(({ html_url: url }) => url.endsWith(page));
      if (job) return api.readLog(`${path}/jobs/${job.id}/logs`);
    }
    return undefined;
  }

  return {
    ...shared,
    async fork(repository) {
      const path = `${pathOf(repository)}/forks`;
      try {
        return await api.write('POST', path, {}, RepositoryJson);
      } catch (error) {
        if (!hasStatus(error, 409)) throw error;
        const { login } = await shared.currentUser();
        for await (const fork of api.list(path, {}, RepositoryJson)) if (fork.owner === login) return fork;
        throw error;
      }
    },
    async hasWriteAccess(repository, { login }) {
      const told = await mayWrite(api, repository, { login });
      if (told !== undefined) return told;
      // Only an admin is told that. A person's repository has its writers as assignees; an organisation's, readers too.
      if (await unlessStatus(api.get(`orgs/${encodePath(repository.owner)}`, z.object({})), 404)) return false;
      const assignees = await unlessStatus(api.get(`${pathOf(repository)}/assignees`, z.array(UserJson)), 403, 404);
      return assignees?.some((user) => user.login === login) ?? false;
    },

    async issue(repository, number) {
      const json = await api.get(`${pathOf(repository)}/issues/${number}`, IssueFields.and(Assets));
      return issueOf(json, attachmentsOf(json));
    },
    async *openIssues(repository) {
      for await (const json of api.list(`${pathOf(repository)}/issues`, { state: 'open', type: 'issues' }, IssueFields))
        yield issueOf(json);
    },
    issueComments,

    pullRequest: async (repository, number) => pullOf(await api.get(`${pathOf(repository)}/pulls/${number}`, PullJson)),
    async *pullRequests(repository, state) {
      for await (const json of api.list(`${pathOf(repository)}/pulls`, { state, sort: 'recentupdate' }, PullJson))
        yield pullOf(json);
    },
    async *pullRequestComments(repository, number) {
      yield* issueComments(repository, number);
      const path = `${pathOf(repository)}/pulls/${number}/reviews`;
      for await (const review of api.list(path, {}, ReviewJson)) {
        if (review.state === 'PENDING') continue;
        const { official: isFromWriter, dismissed, submitted_at: createdAt } = review;
        const isSettled = dismissed || review.state === 'APPROVED';
        if (review.body.trim()) yield { ...commentOf('review', review), createdAt, isFromWriter, isSettled };
        if (review.comments_count === 0) continue;
        for (const json of await api.get(`${path}/${review.id}/comments`, z.array(LineCommentJson))) {
          const side = json.position ? 'new' : 'old';
          const line = json.position || json.original_position;
          yield {
            ...commentOf('line', json),
            thread: `${side}:${line}:${json.path}`,
            location: { path: json.path, side, line, hunk: json.diff_hunk },
            isSettled: dismissed || Boolean(json.resolver),
            isFromWriter: isFromWriter && json.user.login === review.user.login,
          };
        }
      }
    },
    reply(repository, number, comment, body) {
      const at = comment.location;
      if (!at) return api.change('POST', `${pathOf(repository)}/issues/${number}/comments`, { body });
      // There is no call to reply. Comments on the same line form a thread.
      const comments = [{ path: at.path, body, [`${at.side}_position`]: at.line }];
      return api.change('POST', `${pathOf(repository)}/pulls/${number}/reviews`, { event: 'COMMENT', comments });
    },

    async failedChecks(repository, { head: { commit } }) {
      const shape = StatusFields.extend({ status: z.string() });
      const all = await collect(api.list(`${pathOf(repository)}/statuses/${commit}`, { sort: 'leastindex' }, shape));
      const latest = new Map(all.sort((a, b) => a.id - b.id).map((status) => [status.context, status]));
      return [...latest.values()]
        .filter(({ status }) => ['failure', 'error'].includes(status))
        .map(failedStatus)
        .map((check) => ({ ...check, readLog: () => readJobLog(repository, commit, check.url) }));
    },

    createRelease(repository, { tag, commit, name, body }) {
      const content = { tag_name: tag, target_commitish: commit, name, body, prerelease: true };
      return api.write('POST', `${pathOf(repository)}/releases`, content, ReleaseJson).catch((error: unknown) => {
        throw hasStatus(error, 409) ? new TagTakenError(error) : error;
      });
    },
    async attach(repository, release, download) {
      const assets = `${pathOf(repository)}/releases/${release.id}/assets`;
      if (await isAttached(api, download, assets, assets)) return;
      await api.send(`${api.root}/${assets}?name=${download.name}`, formUpload(download));
    },
  };
}

/** A one-file form that streams, with a known length. A download's name is plain ASCII. */
function formUpload({ name, file, size }: Download): Outgoing {
  const boundary = randomUUID();
  const before = `--${boundary}\r\nContent-Disposition: form-data; name="attachment"; filename="${name}"\r\n\r\n`;
  const after = `\r\n--${boundary}--\r\n`;
  async function* content(): AsyncGenerator<Buffer> {
    yield Buffer.from(before);
    yield* createReadStream(file);
    yield Buffer.from(after);
  }
  const length = String(before.length + size + after.length);
  return {
    method: 'POST',
    headers: { 'content-type': `multipart/form-data; boundary=${boundary}`, 'content-length': length },
    body: Readable.from(content(), { objectMode: false }),
  };
}
