import * as vscode from 'vscode';
import { reportOf } from '../companion/protocol/status';
import type { Comments } from './comments';
import { type Feeds, LeaseSet } from './feeds';
import { DisposableOwner } from './disposable-owner';
import { fileOf } from './session-files';

/** Shows a reviewing model's findings as comments in a session's files, until the next review replaces them. */
export class ReviewFindings extends DisposableOwner {
  /** The sessions that have a file in sight. */
  private readonly leases: LeaseSet;
  /** By session: the review's event, and the threads of each file that has been in sight since. */
  private readonly shown = new Map<string, { seq: number; threads: Map<string, vscode.CommentThread[]> }>();

  constructor(
    feeds: Feeds,
    private readonly comments: Comments,
  ) {
    super();
    this.leases = this.own(
      new LeaseSet(feeds, (feed, updates) => feed.caughtUp && updates.some((one) => 'kind' in one) && this.show()),
    );
    this.own(vscode.window.onDidChangeVisibleTextEditors(() => this.follow()));
    this.follow();
  }

  private follow(): void {
    this.leases.keepOnly(
      vscode.window.visibleTextEditors.flatMap(({ document }) => fileOf(document.uri)?.session ?? []),
    );
    this.show();
  }

  private show(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      const file = fileOf(document.uri);
      const feed = file?.side === 'latest' ? this.leases.feedOf(file.session) : undefined;
      const state = feed?.caughtUp ? feed.state : undefined;
      // Its line numbers are right only for the files that it saw. Threads that exist move with their lines.
      const review = state && reportOf(state).review;
      if (!file || !state?.review || !review) continue;
      const threads = this.threadsFor(file.session, state.review.seq);
      if (threads.has(file.path)) continue;
      const findings = review.findings.filter(({ path }) => path === file.path);
      threads.set(
        file.path,
        findings.map(({ line = 1, text }) => this.comments.addFinding(document, line, review.model, text)),
      );
    }
  }

  private threadsFor(session: string, seq: number): Map<string, vscode.CommentThread[]> {
    const earlier = this.shown.get(session);
    if (earlier?.seq === seq) return earlier.threads;
    for (const thread of [...(earlier?.threads.values() ?? [])].flat()) this.comments.removeUnanswered(thread);
    const threads = new Map<string, vscode.CommentThread[]>();
    this.shown.set(session, { seq, threads });
    return threads;
  }
}
