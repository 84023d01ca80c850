import { createReadStream } from 'node:fs';
import { z } from 'zod';
import { type Api, collect, hasStatus, TagTakenError, unlessStatus } from '../api';
import { IssueFields, PullFields, ReleaseJson, RepositoryJson, StatusFields, Text, UserJson } from './github-json';
import { failedStatus, isAttached, issueOf, mayWrite, pathOf, pullRequestOf, sharedMethods } from './github-style';
import { resolvedThreads } from './github-threads';
import type { Comment, FailedCheck, Forge, ForgeType, Repository } from './types';

const HOSTED = /^(github\.com|[\w-]+\.ghe\.com)$/;
const isHosted = (siteUrl: string): boolean => HOSTED.test(new URL(siteUrl).host);
/** Adds `body_html`, the only place with addresses from which a private repository's pictures can be downloaded. */
const WITH_HTML = { accept: 'application/vnd.github.full+json' };
const ACTIONS = 'github-actions';
const FAILED = ['failure', 'timed_out', 'startup_failure', 'error'];

const Html = z.object({ body_html: Text });
const CommentFields = Html.extend({
  id: z.number(),
  body: Text,
  user: UserJson,
  author_association: Text,
  created_at: Text,
});
const Line = z.int().nullish();
const LineCommentJson = CommentFields.extend({
  in_reply_to_id: z.number().nullish(),
  path: z.string(),
  side: Text,
  diff_hunk: Text,
  line: Line,
  start_line: Line,
  original_line: Line,
  original_start_line: Line,
});
const ReviewJson = CommentFields.extend({ state: z.string(), submitted_at: Text });
const JobJson = z.object({ id: z.number(), name: z.string(), conclusion: Text, html_url: Text });
const CheckRunJson = JobJson.extend({
  app: z.object({ slug: Text }).nullish(),
  output: z.object({ title: Text, summary: Text, text: Text }),
});

export const github: ForgeType = {
  knownHosts: HOSTED,
  hasNestedOwners: false,
  detect: async (get) => Boolean((await get('/api/v3/meta')).headers['x-github-enterprise-version']),
  apiRoot: (url) => (isHosted(url) ? `https://api.${new URL(url).host}` : `${url}/api/v3`),
  uploadOrigin: (url) => `https://uploads.${new URL(url).host}`,
  headers: { accept: 'application/vnd.github+json', 'x-github-api-version': '2022-11-28' },
  authorization: ({ secret }) => `Bearer ${secret}`,
  pageSize: { per_page: '100' },
  tokenVariables: (url) =>
    isHosted(url)
      ? { names: ['GH_TOKEN', 'GITHUB_TOKEN'], hostVariables: [] }
      : { names: ['GH_ENTERPRISE_TOKEN', 'GITHUB_ENTERPRISE_TOKEN'], hostVariables: ['GH_HOST'] },
  tokenCommand: (host) => ({
    program: 'gh',
    args: ['auth', 'token', '--hostname', host],
    // gh would hand back an enterprise token that `GH_HOST` ties to another server.
    env: { GH_ENTERPRISE_TOKEN: '', GITHUB_ENTERPRISE_TOKEN: '' },
  }),
  branchPath: 'tree',
  pullRequestRef: (number) => `refs/pull/${number}/head`,
  templatePaths: ['.github/', '', 'docs/'].flatMap((dir) =>
    ['.md', '.txt', ''].map((ending) => `${dir}pull_request_template${ending}`),
  ),
  connect,
};

function connect(api: Api): Forge {
  async function* issueComments(repository: Repository, number: number): AsyncGenerator<Comment> {
    const path = `${pathOf(repository)}/issues/${number}/comments`;
    for await (const json of api.list(path, {}, CommentFields, { headers: WITH_HTML }))
      yield commentOf('comment', json);
  }

  /** A fine-grained token may not read a private repository's checks, and may read its Actions. */
  async function actionsJobs(repository: Repository, commit: string): Promise<z.infer<typeof CheckRunJson>[]> {
    const path = `${pathOf(repository)}/actions/runs`;
    const jobs: z.infer<typeof JobJson>[] = [];
    for await (const run of api.list(path, { head_sha: commit }, JobJson.pick({ id: true }), {
      field: 'workflow_runs',
    }))
      jobs.push(
        ...(await collect(api.list(`${path}/${run.id}/jobs`, { filter: 'latest' }, JobJson, { field: 'jobs' }))),
      );
    return jobs.map((job) => ({ ...job, app: { slug: ACTIONS }, output: { title: '', summary: '', text: '' } }));
  }

  return {
    ...sharedMethods(api),
    // If the user has a fork already, GitHub answers with that one.
    fork: (repository) => api.write('POST', `${pathOf(repository)}/forks`, {}, RepositoryJson),
    hasWriteAccess: async (repository, user) => (await mayWrite(api, repository, user)) ?? false,

    async issue(repository, number) {
      const json = await api.get(`${pathOf(repository)}/issues/${number}`, IssueFields.and(Html), WITH_HTML);
      return issueOf(json, picturesIn(json));
    },
    async *openIssues(repository) {
      const shape = IssueFields.extend({ pull_request: z.unknown().optional() });
      for await (const json of api.list(`${pathOf(repository)}/issues`, { state: 'open', sort: 'updated' }, shape))
        if (!json.pull_request) yield issueOf(json);
    },
    issueComments,

    async pullRequest(repository, number) {
      const json = await api.get(`${pathOf(repository)}/pulls/${number}`, PullFields.and(Html), WITH_HTML);
      return pullRequestOf(json, picturesIn(json));
    },
    async *pullRequests(repository, state, head) {
      const filter = head && { head: `${head.repository.owner}:${head.branch}` };
      const query = { state, sort: 'updated', direction: 'desc', ...filter };
      for await (const json of api.list(`${pathOf(repository)}/pulls`, query, PullFields)) yield pullRequestOf(json);
    },
    async *pullRequestComments(repository, number) {
      const path = `${pathOf(repository)}/pulls/${number}`;
      yield* issueComments(repository, number);
      for await (const json of api.list(`${path}/reviews`, {}, ReviewJson)) {
        if (json.state === 'PENDING' || !json.body.trim()) continue;
        const isSettled = ['APPROVED', 'DISMISSED'].includes(json.state);
        yield { ...commentOf('review', json), createdAt: json.submitted_at, isSettled };
      }
      const onLines = (await collect(api.list(`${path}/comments`, {}, LineCommentJson))).map(lineCommentOf);
      const resolved = onLines.length > 0 ? await resolvedThreads(api, repository, number) : undefined;
      for (const comment of onLines) yield { ...comment, isSettled: resolved?.has(comment.thread ?? '') };
    },
    reply(repository, number, comment, body) {
      const path = comment.thread ? `pulls/${number}/comments/${comment.thread}/replies` : `issues/${number}/comments`;
      return api.change('POST', `${pathOf(repository)}/${path}`, { body });
    },

    async failedChecks(repository, { head }) {
      const path = `${pathOf(repository)}/commits/${head.commit}`;
      const checkRuns = api.list(`${path}/check-runs`, { filter: 'latest' }, CheckRunJson, { field: 'check_runs' });
      const runs = (await unlessStatus(collect(checkRuns), 403)) ?? (await actionsJobs(repository, head.commit));
      const statuses = await collect(
        api.list(`${path}/status`, {}, StatusFields.extend({ state: z.string() }), { field: 'statuses' }),
      );
      return [
        ...runs.filter((run) => FAILED.includes(run.conclusion)).map((run) => failedRun(api, repository, run)),
        ...statuses.filter(({ state }) => FAILED.includes(state)).map(failedStatus),
      ];
    },

    createRelease(repository, { tag, commit, name, body }) {
      // A published release may be immutable and take no files. A pre-release never becomes the project's "latest".
      const content = { tag_name: tag, target_commitish: commit, name, body, prerelease: true, draft: true };
      return api.write('POST', `${pathOf(repository)}/releases`, content, ReleaseJson).catch(explainTag);
    },
    publishDraft(repository, { id, tag, name }) {
      const content = { draft: false, tag_name: tag, name };
      return api.write('PATCH', `${pathOf(repository)}/releases/${id}`, content, ReleaseJson).catch(explainTag);
    },
    async attach(repository, release, { name, file, size }) {
      const releases = `${pathOf(repository)}/releases`;
      const assets = `${releases}/${release.id}/assets`;
      if (await isAttached(api, { name, size }, assets, `${releases}/assets`)) return;
      await api.send(`${release.uploadUrl ?? `${api.root}/${assets}`}?name=${name}`, {
        method: 'POST',
        headers: { 'content-type': 'application/octet-stream', 'content-length': String(size) },
        body: createReadStream(file),
      });
    },
  };
}

function commentOf(kind: string, json: z.infer<typeof CommentFields>): Comment {
  return {
    id: `${kind}-${json.id}`,
    author: json.user,
    body: json.body,
    attachments: picturesIn(json),
    createdAt: json.created_at,
    isFromBot: json.user.isBot,
    // A member or a collaborator may have read access only.
    isFromWriter: json.author_association === 'OWNER',
  };
}

function lineCommentOf(json: z.infer<typeof LineCommentJson>): Comment {
  // `line` is null once the lines have changed.
  const [startLine, line] = json.line ? [json.start_line, json.line] : [json.original_start_line, json.original_line];
  const side = json.side === 'LEFT' ? 'old' : 'new';
  return {
    ...commentOf('line', json),
    thread: String(json.in_reply_to_id ?? json.id),
    location: {
      path: json.path,
      side,
      startLine: startLine ?? undefined,
      line: line ?? undefined,
      hunk: json.diff_hunk,
    },
  };
}

/** GitHub serves a picture from elsewhere through its proxy, and marks it with `data-canonical-src`. */
function picturesIn({ body_html: html }: z.infer<typeof Html>): string[] {
  const tags = (html.match(/<img\s[^>]*>/g) ?? []).filter((tag) => !/data-canonical-src|class="emoji/.test(tag));
  return tags.flatMap((tag) => /\ssrc="(https:[^"]+)"/.exec(tag)?.[1]?.replaceAll('&amp;', '&') ?? []);
}

function failedRun(api: Api, repository: Repository, run: z.infer<typeof CheckRunJson>): FailedCheck {
  const { id, name, output, app } = run;
  return {
    id: `run-${id}`,
    name,
    summary: [output.title, output.summary].filter(Boolean).join('\n') || run.conclusion,
    url: run.html_url || undefined,
    // A check run of GitHub Actions has the same number as its job.
    readLog: async () =>
      app?.slug === ACTIONS ? api.readLog(`${pathOf(repository)}/actions/jobs/${id}/logs`) : output.text || undefined,
  };
}

/** The tag of an immutable release cannot be used again, even after that release was deleted. */
function explainTag(error: unknown): never {
  const isTaken = hasStatus(error, 422) && /already_exists|tag_name was used/.test(error.message);
  throw isTaken ? new TagTakenError(error) : error;
}
