import { messageOf, SandporchError } from '../../protocol/errors';
import type { FollowEnd, PullRequestLink } from '../../protocol/forge-shapes';
import { LIMITS } from '../../protocol/limits';
import type { RunLimits } from '../../protocol/options';
import type { Environment } from '../../protocol/shapes';
import { KeyedMutex } from '../../system/keyed-mutex';
import { applyPresentSettings } from '../conversation/present-settings';
import { requireModel } from '../lifecycle/opening';
import type { Registry } from '../registry';
import type { Session } from '../session';
import { Follower, watch } from './follower';

interface Running {
  follower: Follower;
  controller: AbortController;
  done: Promise<void>;
}

export interface FollowRequest {
  env: Environment;
  maxRounds?: number;
  limits?: RunLimits;
}

/** The pull requests that one home follows. */
export class Followers {
  private readonly running = new Map<string, Running>();
  private readonly mutex = new KeyedMutex();
  private isClosed = false;

  constructor(private readonly registry: Registry) {}

  get isBusy(): boolean {
    return this.running.size > 0;
  }

  /** Goes on with what the last companion followed. Tokens are never stored, so this one's environment has to do. */
  load(env: Environment): void {
    for (const { session: id } of this.registry.list().filter(({ following }) => following)) {
      const session = this.registry.find(id);
      const { pullRequest } = session.journal.state;
      if (pullRequest) this.launch(session, pullRequest, env, true);
    }
  }

  follow(session: Session, { env, maxRounds, limits }: FollowRequest, signal: AbortSignal): Promise<void> {
    return this.mutex.run(session.id, async () => {
      const { journal } = session;
      const { pullRequest: link, name, options } = journal.state;
      if (!link) {
        const way = `Open one with \`sandporch publish ${name} --pull-request\`.`;
        throw new SandporchError('refused', `Session ${name} has no pull request. ${way}`);
      }
      requireModel(options, env);
      const watcher = await watch(session, link, env, signal);
      await watcher.pullRequest().finally(() => watcher.close());
      await applyPresentSettings(session, env, limits);
      const { following } = journal.state;
      journal.emit({ kind: 'follow.started', maxRounds: maxRounds ?? following?.maxRounds ?? LIMITS.followRounds });
      if (!following) journal.notice('info', `Following ${link.url}.`);
      const running = this.running.get(session.id);
      if (running) running.follower.env = env;
      else this.launch(session, link, env, false);
    });
  }

  unfollow(session: Session): Promise<void> {
    return this.mutex.run(session.id, async () => {
      const running = this.running.get(session.id);
      running?.controller.abort();
      await running?.done;
      if (!session.status.following) return;
      if (session.journal.state.following?.round !== undefined) await session.ifOpen?.cancelAgent();
      await running?.follower.rest();
      end(session, { reason: 'stopped', text: 'Following was stopped.' });
    });
  }

  /** Their logs still say that they are followed, so the next companion goes on. */
  closeAll(): void {
    this.isClosed = true;
    for (const { controller } of this.running.values()) controller.abort();
  }

  private launch(session: Session, link: PullRequestLink, env: Environment, isRestart: boolean): void {
    if (this.isClosed) return;
    const controller = new AbortController();
    const { signal } = controller;
    const abort = (): void => controller.abort();
    session.removed.addEventListener('abort', abort);
    const follower = new Follower(session, link, env, signal);

    const run = async (): Promise<void> => {
      const result = await follower.run().catch((error: unknown): FollowEnd | undefined => {
        const lacksKey =
          isRestart &&
          follower.env === env &&
          error instanceof SandporchError &&
          ['setup', 'model'].includes(error.code);
        if (!lacksKey || signal.aborted) return { reason: 'error', text: messageOf(error) };
        const way = `Then run \`sandporch follow ${session.status.name}\`.`;
        session.journal.notice('warning', `Following is paused since the restart. ${error.message} ${way}`);
        return undefined;
      });
      if (signal.aborted) return;
      // This withdraws its questions.
      abort();
      await follower.rest();
      this.running.delete(session.id);
      if (result) end(session, result);
    };
    const done = run()
      .catch(console.error)
      .finally(() => {
        session.removed.removeEventListener('abort', abort);
        if (this.running.get(session.id)?.follower === follower) this.running.delete(session.id);
        return follower.close();
      });
    this.running.set(session.id, { follower, controller, done });
  }
}

function end({ journal }: Session, { reason, text }: FollowEnd): void {
  journal.notice(
    reason === 'error' || reason === 'limit' ? 'warning' : 'info',
    reason === 'stopped' ? text : `Following has ended. ${text}`,
  );
  journal.emit({ kind: 'follow.ended', reason, text });
}
