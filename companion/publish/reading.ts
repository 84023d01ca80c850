import type { Upload } from '../protocol/attachments';
import { messageOf, SandporchError } from '../protocol/errors';
import type { PullRequestLink } from '../protocol/forge-shapes';
import type { ForgeKind } from '../protocol/forges';
import { LIMITS } from '../protocol/limits';
import { collect, unlessStatus } from './api';
import { withProjectClient } from './client';
import { type Feedback, FeedbackReader } from './feedback';
import type { Comment, Issue, Post, PullRequest } from './forges/types';
import { locate, mainRepository } from './locate';
import { linkTo } from './pull-request';
import type { Hosted } from './repository';
import type { ProjectRequest } from './types';

const MAX_LISTED = 200;
const MAX_PICTURES = 8;
/** The rest is left for what the user attaches. */
const MAX_TOTAL_BYTES = LIMITS.attachedBytes / 2;
const ENDINGS: Record<string, string> = { '8950': 'png', ffd8: 'jpg', '4749': 'gif', '5249': 'webp' };

interface Pictures {
  pictures: Upload[];
  /** Says what was left out, and why. */
  notes: string[];
}

export interface IssueContent extends Pictures {
  issue: Issue;
  comments: Comment[];
}

export interface PullRequestContent extends Pictures, Feedback {
  pull: PullRequest;
  link: PullRequestLink;
  /** Its head, which has been fetched. */
  commit: string;
  /** The user's ref for the base branch, if they have one. */
  baseRef?: string;
}

export function readIssue(request: ProjectRequest, reference: string): Promise<IssueContent> {
  return withProjectClient(request, async (client) => {
    const { destination, number } = await locate(client, reference, 'issue');
    const hosted = await destination.forge();
    const { api, forge, repository } = hosted;
    const issue = await api.retry(() => unlessStatus(forge.issue(repository, number), 404, 410));
    if (!issue) throw notFound(hosted, `issue ${number}`);
    if (/\/pulls?\/\d+$/.test(issue.url))
      throw new SandporchError('usage', `${issue.url} is a pull request. Pass it with --pr.`);
    const all = await api.retry(() => collect(forge.issueComments(repository, number)));
    const comments = all.filter(({ isFromBot }) => !isFromBot);
    return { issue, comments, ...(await picturesOf(hosted, [issue, ...comments])) };
  });
}

export function readPullRequest(request: ProjectRequest, reference: string): Promise<PullRequestContent> {
  return withProjectClient(request, async (client) => {
    const { destination, number } = await locate(client, reference, 'pull request');
    const hosted = await destination.forge();
    const { api, type, forge, repository } = hosted;
    const pull = await api.retry(() => unlessStatus(forge.pullRequest(repository, number), 404));
    if (!pull) throw notFound(hosted, `pull request ${number}`);
    if (pull.state !== 'open')
      throw new SandporchError('refused', `${pull.url} is ${pull.state}, so it takes no more commits.`);
    const isFork = pull.head.repositoryId !== repository.id;
    const from = isFork ? await unlessStatus(forge.headRepository(pull), 404) : repository;
    if (!from) throw new SandporchError('not-found', `The fork that ${pull.url} comes from is gone, or is private.`);

    const remote = await destination.requireRemote();
    // The forge's own ref may lag behind the branch.
    const commit = await remote.fetch(isFork ? type.pullRequestRef(number) : `refs/heads/${pull.head.branch}`);
    if (!commit) throw new SandporchError('not-found', `The branch of ${pull.url} is gone.`);
    const { tools } = client;
    if (!(await tools.output('merge-base', 'HEAD', commit))) {
      const way = 'Run this in a clone of its repository. In a shallow clone, run `git fetch --unshallow` first.';
      throw new SandporchError('usage', `${pull.url} shares no history with this project. ${way}`);
    }
    const refs = [`refs/remotes/${remote.spec.handle}/${pull.baseBranch}`, `refs/heads/${pull.baseBranch}`];
    const known = await Promise.all(refs.map((ref) => tools.output('rev-parse', '--verify', '-q', ref)));
    const feedback = await api.retry(() => new FeedbackReader(hosted).read(pull, new Set()));
    const link = linkTo(hosted, remote.spec.handle, pull, from);
    const pictures = await picturesOf(hosted, [pull, ...feedback.comments]);
    return { pull, link, commit, baseRef: refs.find((_, at) => known[at]), ...feedback, ...pictures };
  });
}

export function listOpen(request: ProjectRequest, what: 'issues' | 'pullRequests'): Promise<Issue[]> {
  return withProjectClient(request, async (client) => {
    const { api, forge, repository } = await (await mainRepository(client)).forge();
    const list = (): AsyncIterable<Issue> =>
      what === 'issues' ? forge.openIssues(repository) : forge.pullRequests(repository, 'open');
    return api.retry(() => collect(list(), MAX_LISTED));
  });
}

/** The remote that a push would go to, and the kind of forge behind it. It sends no credential. */
export function inspectRemote(
  request: ProjectRequest,
): Promise<{ remote?: string; forge?: ForgeKind; mayBeForge?: boolean }> {
  return withProjectClient(request, async (client) => {
    const destination = client.destination();
    const remote = await destination.namedRemote().catch(() => undefined);
    const site = await destination.site().catch(() => undefined);
    return { remote: remote?.address.shown, forge: site?.kind, mayBeForge: remote?.address.hosted !== undefined };
  });
}

/** The pictures that were uploaded to the forge with these posts. Links to other servers are not followed. */
export async function picturesOf({ api }: Hosted, posts: Post[]): Promise<Pictures> {
  const found: Pictures = { pictures: [], notes: [] };
  let total = 0;
  const addresses = [...new Set(posts.flatMap(({ attachments }) => attachments))];
  for (const address of addresses.slice(0, MAX_PICTURES)) {
    try {
      const bytes = await api.retry(() => api.download(address));
      const ending = ENDINGS[bytes.toString('hex', 0, 2)];
      const name = `picture-${found.pictures.length + 1}.${ending}`;
      if (ending && bytes.length <= LIMITS.pictureBytes && (total += bytes.length) <= MAX_TOTAL_BYTES)
        found.pictures.push({ name, base64: bytes.toString('base64') });
      else found.notes.push('An attachment was left out, since it is no picture or is too large.');
    } catch (error) {
      found.notes.push(`An attachment could not be downloaded. ${messageOf(error)}`);
    }
  }
  if (addresses.length > MAX_PICTURES) found.notes.push(`Only the first ${MAX_PICTURES} attachments were read.`);
  return { ...found, notes: [...new Set(found.notes)] };
}

function notFound({ repository: { owner, name } }: Hosted, what: string): SandporchError {
  return new SandporchError('not-found', `${owner}/${name} has no ${what}. Check the number.`);
}
