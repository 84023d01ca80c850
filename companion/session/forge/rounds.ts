import type { Upload } from '../../protocol/attachments';
import { SandporchError } from '../../protocol/errors';
import type { FollowEnd } from '../../protocol/forge-shapes';
import { countOf, headingOf, quote } from '../../protocol/report-text';
import type { Environment } from '../../protocol/shapes';
import type { Verdict } from '../../protocol/proof-state';
import { holds, reportOf } from '../../protocol/status';
import type { PullRequestWatcher } from '../../publish';
import { say } from '../conversation/messages';
import { publishWork } from '../delivery';
import { followBranch } from '../lifecycle/checkpoints';
import type { Journal } from '../log/journal';
import type { Session } from '../session';
import { unlessAborted } from '../../protocol/signals';
import { listSome } from '../text';
import { roundTask, type Work } from './tasks';

export interface FollowParts {
  session: Session;
  signal: AbortSignal;
  env(): Environment;
  /** Opens the session if it has ended. */
  resume(): Promise<void>;
}

/** The comments and failed checks that the agent has already dealt with. */
export function handledItems({ events }: Journal): Set<string> {
  return new Set(
    events.flatMap((event) =>
      event.kind === 'follow.answered' ? event.items : event.kind === 'forge.linked' ? (event.seen ?? []) : [],
    ),
  );
}

/** A round has two halves, so that a restart between them repeats no work: `work` runs the agent, `answer` delivers. */
export class Rounds {
  private readonly journal: Journal;

  constructor(private readonly parts: FollowParts) {
    this.journal = parts.session.journal;
  }

  /** Gives the agent one task for all of it. Says why following ends, if the agent did not finish. */
  async work(watcher: PullRequestWatcher, work: Work): Promise<FollowEnd | undefined> {
    const { journal } = this;
    const { failed, comments } = work;
    const pictures = await watcher.pictures(comments);
    const conflicts = await this.takePushedCommits(watcher);
    await this.parts.resume();
    const { seq } = journal.emit({ kind: 'follow.round', items: [...failed, ...comments].map(({ id }) => id) });
    const what = [
      failed.length && countOf(failed.length, 'failed check'),
      comments.length && countOf(comments.length, 'comment'),
    ];
    journal.notice('info', `The pull request has ${what.filter(Boolean).join(' and ')} for the agent.`);
    await this.runAgent(
      [roundTask(work), ...(conflicts.length > 0 ? [conflictTask(conflicts)] : [])].join('\n\n'),
      pictures,
    );
    if (this.verdictsAfter(seq).length > 0) return undefined;
    const { reason, text = 'The agent was stopped.' } = journal.state.agentStop ?? {};
    return {
      reason: reason === 'limit' ? 'limit' : reason === 'error' || reason === 'stalled' ? 'error' : 'stopped',
      text,
    };
  }

  /** Pushes and replies, if a round has been worked on. It can be repeated after a failure at any point. */
  async answer(watcher: PullRequestWatcher): Promise<boolean> {
    const { journal } = this;
    const round = journal.events[(journal.state.following?.round ?? 0) - 1];
    const [own] = round ? this.verdictsAfter(round.seq) : [];
    if (round?.kind !== 'follow.round' || !own) return false;
    const result = await this.deliver(watcher, own);
    await watcher.reply(
      round.items,
      [own.summary && quote(own.summary), `${result} (Sandporch)`].filter(Boolean).join('\n\n'),
    );
    journal.emit({ kind: 'follow.answered', round: round.seq, items: round.items });
    journal.notice(reportOf(journal.state).outcome === 'unverified' ? 'warning' : 'info', result);
    return true;
  }

  /** Whether the forge still shows a commit from before the last push. */
  async isOutdated(watcher: PullRequestWatcher, commit: string): Promise<boolean> {
    const pushed = this.lastPushed();
    return pushed !== undefined && commit !== pushed && watcher.isAncestor(commit, pushed);
  }

  /** Says in a sentence what became of the work. */
  private async deliver(watcher: PullRequestWatcher, own: Verdict): Promise<string> {
    const { journal } = this;
    const { session, signal, env } = this.parts;
    if (own.outcome !== 'unverified') {
      const conflicts = await this.takePushedCommits(watcher);
      if (conflicts.length > 0) await this.runAgent(conflictTask(conflicts));
      const { verification } = journal.state;
      // A round that changed nothing has no proof of its own, and would hide that of the earlier work.
      if (!verification?.accepted || !holds(verification, journal.state) || verification.proof?.hasChanges === false) {
        await this.parts.resume();
        await session.open.proveAgain(signal, { isAsIs: true });
      }
    }
    const { label, text } = headingOf(reportOf(journal.state));
    const { verification } = journal.state;
    if (verification?.outcome === 'unverified') return `Nothing was pushed, since the work is not verified. ${text}`;

    const { errors } = await session.withWorkspace('commit', async (workspace) => {
      if (!verification || !holds(verification, journal.state))
        throw new SandporchError('git', 'The files changed after they were proven.');
      return publishWork(session, workspace, {
        target: { pullRequest: undefined, release: false },
        env: env(),
        signal,
      });
    });
    if (errors.length > 0) throw new SandporchError('git', errors.join(' '));
    if (own.proof?.hasChanges === false) return 'No file was changed.';
    return `Pushed ${verification?.commit.slice(0, 10)}. ${label}: ${text}`;
  }

  /** Merges what others have pushed to the branch. Gives the files that conflict. */
  private async takePushedCommits(watcher: PullRequestWatcher): Promise<string[]> {
    const { journal } = this;
    const tip = await watcher.fetchBranch();
    return this.parts.session.withWorkspace('commit', async (workspace) => {
      const [{ head }, pushed] = [await workspace.summary(), this.lastPushed()];
      // A merge would bring back the commits that they took out.
      if (pushed && !(await watcher.isAncestor(pushed, tip)) && (await watcher.isAncestor(pushed, head))) {
        const way = `To go on from their version: sandporch run --pr ${journal.state.pullRequest?.url}`;
        throw new SandporchError('conflict', `Someone has rewritten the pull request's branch. ${way}`);
      }
      await workspace.mergePushed(tip);
      await followBranch(journal, workspace);
      return workspace.unresolvedConflicts();
    });
  }

  private async runAgent(text: string, attachments?: Upload[]): Promise<void> {
    const { session, signal, env } = this.parts;
    await this.parts.resume();
    signal.throwIfAborted();
    await say(session, 'sandporch', { text, intent: 'task', env: env(), attachments });
    await unlessAborted(session.settled(), signal);
  }

  private verdictsAfter(seq: number): Verdict[] {
    return this.journal.state.verdicts.filter((verdict) => verdict.seq > seq && verdict.accepted);
  }

  private lastPushed(): string | undefined {
    const { events, state } = this.journal;
    const last = events.findLast((event) => event.kind === 'published' && event.commit !== undefined);
    return last?.kind === 'published' ? last.commit : state.options.pr && state.startCommit;
  }
}

function conflictTask(files: string[]): string {
  return (
    `Merge the commits that others pushed\n\nThey conflict with your work in: ${listSome(files, 100)}. Keep the intent of ` +
    'both sides, and remove every marker. Where a file cannot hold markers, FILE.conflict explains: delete it when done.'
  );
}
