import { SandporchError, toFailure } from '../../protocol/errors';
import type { EndReason } from '../../protocol/events/session';
import type { Review } from '../../protocol/review';
import type { Actor, ModelChoice } from '../../protocol/shapes';
import type { Delegation } from '../../verbs/delegation-types';
import { AgentRunner } from '../conversation/agent-runner';
import { hostGrantsOf } from '../host-grants';
import type { Journal } from '../log/journal';
import { Questions } from '../conversation/questions';
import type { SessionRecord } from '../record';
import type { Lifecycle } from './lifecycle';
import type { OpenWorkspace } from './resources';
import { rewind, stateAt } from './rewind';
import { Runtime } from './runtime';
import { save } from './save';
import { Authorship } from '../conversation/authorship';
import { Takeover } from '../conversation/takeover';
import { VerbRunner } from '../calls/verb-runner';
import { inspectChecks } from '../verification/missing-programs';
import { withAnySignal } from '../../protocol/signals';
import { reviewSession } from '../verification/review';
import { Verifier } from '../verification/verifier';

/** A session in which nothing has happened for this long is closed. It can be resumed. */
const LONG_IDLE_MS = 8 * 60 * 60 * 1000;

export interface ChildSessions extends Delegation {
  stop(): Promise<void>;
}

export interface OpenParts {
  session: SessionRecord;
  lifecycle: Lifecycle<object>;
  /** Fires when the session is asked to close. */
  signal: AbortSignal;
  children: ChildSessions;
  /** Without it, the session closes when its agent stops. */
  keepOpen: boolean;
  openWorkspace: OpenWorkspace;
  /** Asks the session's owner to close it. */
  end(reason: EndReason, error?: SandporchError): void;
}

/** A session between its opening and its closing. */
export class OpenSession {
  readonly questions: Questions;
  readonly runtime: Runtime;
  readonly verbs: VerbRunner;
  readonly takeover: Takeover;
  private readonly journal: Journal;
  private readonly agent: AgentRunner;
  private readonly verifier: Verifier;
  private readonly stopIdleWatch: () => void;
  /** The agent's latest run, and the saving after it. */
  private work: Promise<unknown> = Promise.resolve();
  /** The proofs and reviews that people have asked for, each with what cancels it. */
  private readonly inspections = new Map<Promise<unknown>, AbortController>();

  constructor(private readonly parts: OpenParts) {
    const { session } = parts;
    const { shared, journal, storage } = session;
    this.journal = journal;
    const questions = new Questions(journal, () => shared.isAttended(journal.state.session));
    const runtime = new Runtime({
      ...parts,
      questions,
      beforeReady: async ({ box }) => {
        const error = await inspectChecks(journal, box.guest, runtime.signal);
        // Nobody can correct a check in a session that closes with its agent.
        if (error && !parts.keepOpen) throw error;
        if (error) void this.agent.cancel({ reason: 'error', text: error.message, error: toFailure(error) });
      },
      onFailure: (error) => parts.end('failed', error),
      onPersonCommand: (command) => authorship.noteCommand(command),
    });
    this.questions = questions;
    this.runtime = runtime;
    const authorship: Authorship = new Authorship(journal, runtime);
    this.takeover = new Takeover(journal, runtime, authorship);
    this.verifier = new Verifier(shared, journal, runtime);
    this.verbs = new VerbRunner({
      shared,
      journal,
      storage,
      grants: hostGrantsOf(session),
      delegation: parts.children,
      authorship,
      env: () => session.env,
      runtime,
      questions,
      finish: async (request, isInReply, signal) => {
        const outcome = await this.verifier.finish(request, isInReply, signal);
        const { options, files, parent } = journal.state;
        // A child's work is reviewed as part of its parent's.
        if (options.reviewModel && outcome.result.accepted && files.length > 0 && parent === undefined)
          await reviewSession(session, runtime, options.reviewModel, signal);
        return outcome;
      },
    });
    this.agent = new AgentRunner({ shared, journal, env: () => session.env, runtime, questions, verbs: this.verbs });
    this.stopIdleWatch = this.closeWhenLongIdle();
    // Whoever drives a new session from outside needs it too.
    if (journal.state.startCommit === undefined) this.verifier.startBaseline();
  }

  get isAgentWorking(): boolean {
    return this.agent.isWorking;
  }

  /** Sets the agent to work on the conversation as it stands. */
  startAgent(): void {
    if (this.agent.isWorking || this.runtime.signal.aborted) return;
    this.verifier.startBaseline();
    this.work = this.agent.start().then(async ({ reason }) => {
      await this.parts.children.stop();
      // A session that closes before it is ready has no files, and could not be resumed with a mended key.
      if (reason !== 'cancelled') await this.runtime.ready().catch(() => undefined);
      if (this.isRewinding || this.runtime.signal.aborted) return;
      if (!this.parts.keepOpen)
        return this.parts.end(reason === 'finished' || reason === 'cancelled' ? reason : 'stopped');
      const running = this.runtime.now && (await this.runtime.ready().catch(() => undefined));
      if (running) await save(this.parts.session, running.workspace, 'sandbox');
    });
  }

  /** Proves the files as they are now, at a person's word. */
  async proveAgain(signal: AbortSignal, { isAsIs = false } = {}): Promise<void> {
    if (this.agent.isWorking) {
      throw new SandporchError(
        'refused',
        'The agent is at work, and its files are proven when it finishes. Wait, or stop it.',
      );
    }
    await this.inspect(signal, (any) => this.verifier.repeat(any, isAsIs));
  }

  /** Has a second model review the files as they are now, at a person's word. */
  async review(model: ModelChoice, signal: AbortSignal): Promise<Review> {
    if (this.agent.isWorking) throw new SandporchError('refused', 'The agent is at work. Wait for it, or stop it.');
    const { runtime } = this;
    return this.inspect(signal, async (any) => {
      await runtime.commit();
      return reviewSession(this.parts.session, runtime, model, any);
    });
  }

  /** Called when the user has changed the checks. */
  async takeInChecks(): Promise<void> {
    const { journal } = this;
    await inspectChecks(journal, (await this.runtime.ready()).box.guest, this.runtime.signal);
    this.verifier.startBaseline();
    const checks = (journal.state.options.checks ?? []).map((check) => `\n- ${check}`).join('');
    if (this.agent.isWorking)
      journal.emit({ kind: 'agent.told', text: `The user changed the checks. They are now:${checks || ' none'}` });
  }

  /** Also ends a proof or a review that a person asked for. */
  async cancelAgent(): Promise<void> {
    for (const inspection of this.inspections.values()) inspection.abort();
    // A rewind starts the agent again.
    await this.parts.lifecycle.until(() => !this.isRewinding);
    await this.agent.cancel();
    await Promise.allSettled([this.work, ...this.inspections.keys()]);
  }

  /** Resolves once the agent has stopped and its work is saved. */
  async settled(): Promise<void> {
    for (let awaited; awaited !== this.work;) {
      await (awaited = this.work);
      await this.parts.lifecycle.until(() => !this.isRewinding);
    }
  }

  /** From `running` to `rewinding` and back. A working agent goes on from the earlier point. */
  rewind(to: number, by: Actor): Promise<number> {
    const { lifecycle } = this.parts;
    const then = stateAt(this.journal, to);
    return lifecycle.transition(async () => {
      const running = this.runtime.requireRunning();
      const wasWorking = this.agent.isWorking;
      lifecycle.advance({ phase: 'rewinding', running });
      try {
        await this.agent.cancel();
        await this.work;
        return await rewind(this.journal, this.runtime, then, by);
      } finally {
        lifecycle.advance({ phase: 'running', running });
        if (wasWorking) this.startAgent();
      }
    });
  }

  /** Waits for what was interrupted, then stops the runtime. Says whether the work is saved. */
  async close(): Promise<boolean> {
    this.stopIdleWatch();
    await Promise.allSettled([this.settled()]);
    await Promise.allSettled([
      ...this.inspections.keys(),
      this.verbs.close(),
      this.verifier.drain(),
      this.parts.children.stop(),
    ]);
    return this.runtime.stop();
  }

  /** Looks at the work once it is saved. A cancel or a close ends that. */
  private inspect<T>(signal: AbortSignal, look: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const cancelling = new AbortController();
    const signals = [signal, cancelling.signal, this.runtime.signal];
    const done = withAnySignal(signals, (any) => this.settled().then(() => look(any)));
    this.inspections.set(done, cancelling);
    return done.finally(() => this.inspections.delete(done));
  }

  private get isRewinding(): boolean {
    return this.parts.lifecycle.stageOf(this.runtime.signal)?.phase === 'rewinding';
  }

  private closeWhenLongIdle(): () => void {
    const { journal } = this;
    const timer = setTimeout(() => {
      if (this.agent.isWorking) return void timer.refresh();
      journal.notice('info', 'Nothing has happened for 8 hours, so the session was closed. Resume it to go on.');
      this.parts.end('stopped');
    }, LONG_IDLE_MS).unref();
    const unlisten = journal.listen(() => timer.refresh());
    return () => {
      unlisten();
      clearTimeout(timer);
    };
  }
}
