import type { Upload } from '../protocol/attachments';
import { SandporchError } from '../protocol/errors';
import type { PullRequestLink } from '../protocol/forge-shapes';
import { ForgeError, isFault } from './api';
import { ProjectClient } from './client';
import type { Destination } from './destination';
import { type Feedback, FeedbackReader, withReplyMarker } from './feedback';
import { kindOfHost } from './forges';
import type { Comment, PullRequest } from './forges/types';
import { targetOf } from './pull-request';
import { picturesOf } from './reading';
import type { Hosted } from './repository';
import { evidenceOf } from './text';
import type { ProjectRequest } from './types';

const MIN_PAUSE_MS = { ownServer: 2000, publicService: 15_000 };
const MAX_PAUSE_MS = 60_000;
/** The pause is this part of the time for which nothing has happened. */
const QUIET_SHARE = 0.1;
/** The rest of the rate limit is left to the user's other tools. */
const QUOTA_SHARE = 0.25;

/** A pull request that is being followed. Close it afterwards. */
export class PullRequestWatcher {
  private readonly client: ProjectClient;
  private destination: Destination;
  private reader?: FeedbackReader;
  private quotaPauseMs = 0;

  constructor(
    request: ProjectRequest,
    private readonly link: PullRequestLink,
  ) {
    this.client = new ProjectClient(request);
    this.destination = this.client.destination(targetOf(link));
  }

  pullRequest(): Promise<PullRequest> {
    return this.call(({ forge, repository }) => forge.pullRequest(repository, this.link.number));
  }

  feedback(pull: PullRequest, handled: Set<string>): Promise<Feedback> {
    return this.call(async ({ api }, reader) => {
      const before = api.countedRequests;
      const feedback = await reader.read(pull, handled);
      const { remaining = Infinity, resetsAt = 0 } = api.quota ?? {};
      const pollsLeft = (remaining * QUOTA_SHARE) / (api.countedRequests - before + 1);
      this.quotaPauseMs = (resetsAt - Date.now()) / Math.max(1, pollsLeft);
      return feedback;
    });
  }

  pictures(comments: Comment[]): Promise<Upload[]> {
    return this.call(async (hosted) => (await picturesOf(hosted, comments)).pictures);
  }

  /** Downloads the branch's commits, and gives its tip. */
  fetchBranch(): Promise<string> {
    return this.call(async () => {
      const { fork, branch, url } = this.link;
      const remote = await (fork ? this.destination.remoteFor(fork) : this.destination.requireRemote());
      const commit = await remote.fetch(`refs/heads/${branch}`);
      if (commit) return commit;
      throw new SandporchError('not-found', `The branch of ${url} has been deleted.`);
    });
  }

  async isAncestor(commit: string, of: string): Promise<boolean> {
    return (await this.client.tools.git(['merge-base', '--is-ancestor', commit, of])).ok;
  }

  /** Answers each thread once, and the comments outside threads together. It repeats no answer that was given. */
  reply(ids: string[], text: string): Promise<void> {
    return this.call(async ({ forge, repository }, reader) => {
      const { all, answered } = await reader.readComments(this.link.number);
      const open = all.filter(({ id }) => ids.includes(id) && !answered.has(id));
      for (const thread of new Set(open.map((comment) => comment.thread))) {
        const comments = open.filter((comment) => comment.thread === thread);
        const body = withReplyMarker(
          comments.map(({ id }) => id),
          evidenceOf(text),
        );
        await forge.reply(repository, this.link.number, comments[0]!, body);
      }
    });
  }

  /** How long to wait before the next look, after this long with nothing new. */
  pauseMs(quietMs: number): number {
    const least = MIN_PAUSE_MS[kindOfHost(new URL(this.link.forgeUrl).host) ? 'publicService' : 'ownServer'];
    return Math.max(least, Math.min(quietMs * QUIET_SHARE, MAX_PAUSE_MS), this.quotaPauseMs);
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private call<T>(work: (hosted: Hosted, reader: FeedbackReader) => Promise<T>): Promise<T> {
    return this.client.redacting(async () => {
      const hosted = await this.destination.forge().catch((error: unknown) => {
        // A destination remembers a failed lookup.
        this.destination = this.client.destination(targetOf(this.link));
        throw error;
      });
      return work(hosted, (this.reader ??= new FeedbackReader(hosted)));
    });
  }
}

/** How long to wait after an error that may pass by itself. Undefined for any other. */
export function retryDelayMs(error: unknown): number | undefined {
  if (error instanceof ForgeError && error.waitSeconds !== undefined) return error.waitSeconds * 1000;
  return isFault(error) || (error instanceof SandporchError && error.code === 'git') ? 0 : undefined;
}
