import { collect } from './api';
import type { Comment, PullRequest, User } from './forges/types';
import { logExcerpt } from './log-excerpt';
import type { Hosted } from './repository';

export const STATUS_NAME = 'sandporch/proof';
/** The first line of each of our replies. It names the comments that the reply answers. */
const REPLY_MARKER = /^<!-- sandporch:reply ([\w ,-]*) -->/;
const ACCESS_CACHE_MS = 10 * 60_000;
/** When dozens of jobs fail at once, the first few logs show why. */
const MAX_LOGS = 8;

export interface FailedJob {
  id: string;
  name: string;
  summary: string;
  url?: string;
  /** The part of its log that shows the failure. */
  log?: string;
}

export interface Request extends Comment {
  /** What writers, and our own replies, said before it in its thread. */
  earlier: Comment[];
}

/** What a pull request is still waiting for. */
export interface Feedback {
  failed: FailedJob[];
  /** From people with write access. */
  comments: Request[];
  /** From everyone else. */
  untrusted: Request[];
}

export function withReplyMarker(ids: string[], text: string): string {
  return `<!-- sandporch:reply ${ids.join(',')} -->\n\n${text}`;
}

/** Reads a pull request's failed checks and the comments that have had no answer. */
export class FeedbackReader {
  private readonly access = new Map<string, { mayWrite: boolean; at: number }>();
  private self?: User;

  constructor(private readonly hosted: Hosted) {}

  async read(pull: PullRequest, handled: Set<string>): Promise<Feedback> {
    const { forge, repository } = this.hosted;
    const feedback: Feedback = { failed: [], comments: [], untrusted: [] };
    const { all, answered } = await this.readComments(pull.number);
    for (const [at, comment] of all.entries()) {
      const { id, body, thread, location, isSettled, isFromBot } = comment;
      if (handled.has(id) || answered.has(id) || isSettled || REPLY_MARKER.test(body) || !body.trim()) continue;
      // A bot's note on a line is a review. In the conversation it is a report, of coverage or of a preview.
      if (isFromBot && !location) continue;
      const earlier: Comment[] = [];
      for (const other of thread ? all.slice(0, at).filter((one) => one.thread === thread) : [])
        if (other.author.login === this.self?.login || (await this.isFromWriter(other))) earlier.push(other);
      feedback[(await this.isFromWriter(comment)) ? 'comments' : 'untrusted'].push({ ...comment, earlier });
    }
    for (const { readLog, ...check } of await forge.failedChecks(repository, pull)) {
      if (handled.has(check.id) || check.name === STATUS_NAME) continue;
      const log = feedback.failed.length < MAX_LOGS ? await readLog() : undefined;
      feedback.failed.push({ ...check, log: log && logExcerpt(log) });
    }
    return feedback;
  }

  /** Oldest first, with the ids of those that the user's own Sandporch has replied to. */
  async readComments(number: number): Promise<{ all: Comment[]; answered: Set<string> }> {
    const { api, forge, repository } = this.hosted;
    const all = await collect(forge.pullRequestComments(repository, number));
    all.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt));
    const replies = all.filter(({ body }) => REPLY_MARKER.test(body));
    if (replies.length > 0 && api.isLoggedIn) this.self ??= await forge.currentUser();
    const own = replies.filter(({ author }) => author.login === this.self?.login);
    return { all, answered: new Set(own.flatMap(({ body }) => REPLY_MARKER.exec(body)![1]!.split(','))) };
  }

  private async isFromWriter({ author, isFromWriter, isFromBot }: Comment): Promise<boolean> {
    const { api, forge, repository } = this.hosted;
    if (isFromBot) return false;
    if (isFromWriter || !api.isLoggedIn) return isFromWriter ?? false;
    let known = this.access.get(author.login);
    if (!known || Date.now() - known.at > ACCESS_CACHE_MS) {
      known = { mayWrite: await forge.hasWriteAccess(repository, author), at: Date.now() };
      this.access.set(author.login, known);
    }
    return known.mayWrite;
  }
}
