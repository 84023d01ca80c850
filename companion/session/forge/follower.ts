import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, SandporchError } from '../../protocol/errors';
import type { FollowEnd, PullRequestLink } from '../../protocol/forge-shapes';
import { countOf } from '../../protocol/report-text';
import type { Environment } from '../../protocol/shapes';
import type { PullRequestWatcher } from '../../publish';
import { recordedStart } from '../../workspace';
import { applyPresentSettings } from '../conversation/present-settings';
import type { Session } from '../session';
import { unlessAborted } from '../../protocol/signals';
import { CommentApprovals } from './comment-approvals';
import { handledItems, Rounds } from './rounds';
import { projectRequest } from './start';

const MAX_RETRY_PAUSE_MS = 5 * 60_000;
/** A push that is refused this often in a row will not go through by itself. */
const MAX_GIT_FAILURES = 4;

/** Watches one session's pull request. All that it must remember is in the log, so it can start again at any point. */
export class Follower {
  private readonly rounds: Rounds;
  private readonly approvals: CommentApprovals;
  private watcher?: { env: Environment; open: PullRequestWatcher };
  /** A sandbox that was started for a round does not wait for the next. */
  private hasResumed = false;

  constructor(
    private readonly session: Session,
    private readonly link: PullRequestLink,
    /** A later `follow` may bring a new token. */
    public env: Environment,
    private readonly signal: AbortSignal,
  ) {
    const parts = { session, signal, env: () => this.env, resume: () => this.resume() };
    this.rounds = new Rounds(parts);
    this.approvals = new CommentApprovals(parts);
  }

  /** Throws what no waiting would mend, and the signal's reason. */
  async run(): Promise<FollowEnd> {
    const { session, signal } = this;
    const { retryDelayMs } = await import('../../publish');
    let activeAt = Date.now();
    for (let failures = 0, gitFailures = 0; ;) {
      const watcher = await this.currentWatcher();
      let pauseMs = 0;
      try {
        const result = await this.step(watcher);
        failures = gitFailures = 0;
        if (typeof result === 'object') return result;
        if (result === 'worked') activeAt = Date.now();
        else pauseMs = watcher.pauseMs(Date.now() - activeAt);
      } catch (error) {
        signal.throwIfAborted();
        const askedMs = retryDelayMs(error);
        const isFromGit = error instanceof SandporchError && error.code === 'git';
        if (askedMs === undefined || (isFromGit && ++gitFailures >= MAX_GIT_FAILURES)) throw error;
        pauseMs = Math.max(askedMs, Math.min(watcher.pauseMs(0) * 2 ** failures, MAX_RETRY_PAUSE_MS));
        if (failures++ === 0) session.journal.notice('warning', `${messageOf(error)} Following waits, and goes on.`);
      }
      if (pauseMs > 0) await this.rest();
      await sleep(pauseMs, undefined, { signal });
    }
  }

  /** Closes the session if following opened it and nobody is using it. */
  async rest(): Promise<void> {
    const { session } = this;
    const { questions, heldBy } = session.journal.state;
    if (!this.hasResumed || session.ifOpen?.isAgentWorking || questions.length > 0 || heldBy) return;
    this.hasResumed = false;
    await session.close('finished');
  }

  async close(): Promise<void> {
    await this.watcher?.open.close();
  }

  private async step(watcher: PullRequestWatcher): Promise<FollowEnd | 'worked' | 'quiet'> {
    const { session, rounds, link } = this;
    const { journal } = session;
    const pull = await watcher.pullRequest();
    if (pull.state !== 'open') return { reason: pull.state, text: `${link.url} was ${pull.state}.` };
    if (journal.state.hadDrivers)
      return { reason: 'error', text: 'Others have worked in this session, so publishing is left to the owner.' };
    // The user may be working with the agent themselves.
    if (session.ifOpen?.isAgentWorking || journal.state.heldBy || journal.state.verifying) return 'quiet';
    await unlessAborted(session.settled(), this.signal);

    const isAnswered = await rounds.answer(watcher);
    const { rounds: done = 0, maxRounds = 0 } = journal.state.following ?? {};
    if (done >= maxRounds)
      return {
        reason: 'limit',
        text: `The limit of ${countOf(maxRounds, 'round')} is reached. Follow again for more.`,
      };
    if (isAnswered) return 'worked';

    const feedback = await watcher.feedback(pull, handledItems(journal));
    const comments = [...feedback.comments, ...(await this.approvals.allowedAmong(feedback.untrusted))];
    const failed = (await rounds.isOutdated(watcher, pull.head.commit)) ? [] : feedback.failed;
    if (comments.length + failed.length === 0) return 'quiet';
    return (await rounds.work(watcher, { failed, comments })) ?? 'worked';
  }

  private async resume(): Promise<void> {
    const { session } = this;
    if (session.ifOpen) return;
    await applyPresentSettings(session, this.env);
    await session.resume(this.env);
    this.hasResumed = true;
  }

  private async currentWatcher(): Promise<PullRequestWatcher> {
    const { session, env, signal, link } = this;
    if (this.watcher?.env === env) return this.watcher.open;
    await this.close();
    this.watcher = { env, open: await watch(session, link, env, signal) };
    return this.watcher.open;
  }
}

export async function watch(
  session: Session,
  link: PullRequestLink,
  env: Environment,
  signal: AbortSignal,
): Promise<PullRequestWatcher> {
  const { root, options } = session.journal.state;
  const gitDir = recordedStart(session.storage.workspaceDir)?.origin.repository.commonDir;
  const { PullRequestWatcher } = await import('../../publish');
  return new PullRequestWatcher({ ...projectRequest(root, options, env, signal), ...(gitDir && { gitDir }) }, link);
}
