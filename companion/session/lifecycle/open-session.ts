import { SandporchError, toFailure } from '../../protocol/errors';
import type { EndReason } from '../../protocol/events/session';
import type { Actor, Environment } from '../../protocol/shapes';
import type { Workspace } from '../../workspace/types';
import { AgentRunner } from '../conversation/agent-runner';
import type { Children } from '../children';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import { Questions } from '../conversation/questions';
import { rewind, stateAt } from './rewind';
import { type OpenWorkspace, Runtime } from './runtime';
import { runAllSteps } from './saving';
import type { SessionStorage } from '../log/storage';
import { Takeover } from '../conversation/takeover';
import { VerbRunner } from '../calls/verb-runner';
import { inspectChecks } from '../verification/missing-programs';
import { Verifier } from '../verification/verifier';

/** A session in which nothing has happened for this long is closed. It can be resumed. */
const LONG_IDLE_MS = 8 * 60 * 60 * 1000;

export interface OpenParts {
  shared: SharedResources;
  journal: Journal;
  storage: SessionStorage;
  children: Children;
  env(): Environment;
  /** Without it, the session closes when its agent stops. */
  keepOpen: boolean;
  openWorkspace: OpenWorkspace;
  /** Takes saved work where it should go by itself, such as to a forge. */
  deliver(workspace: Workspace): Promise<void>;
  /** Asks the session's owner to close it. */
  end(reason: EndReason, error?: SandporchError): void;
}

/** A session between its opening and its closing. */
export class OpenSession {
  readonly questions: Questions;
  readonly runtime: Runtime;
  readonly verbs: VerbRunner;
  readonly takeover: Takeover;
  private readonly agent: AgentRunner;
  private readonly verifier: Verifier;
  private readonly stopIdleWatch: () => void;
  /** The agent's run and the saving after it, or a rewind. */
  private work: Promise<unknown> = Promise.resolve();
  private proving: Promise<unknown> = Promise.resolve();
  private rewinding = false;

  constructor(private readonly parts: OpenParts) {
    const { shared, journal } = parts;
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
      onPersonCommand: (command) => {
        this.takeover.noteCommand(command);
        runtime.checkpoint().catch(() => undefined);
      },
    });
    this.questions = questions;
    this.runtime = runtime;
    this.takeover = new Takeover(journal, runtime);
    this.verifier = new Verifier(shared, journal, runtime);
    this.verbs = new VerbRunner({
      shared,
      journal,
      storage: parts.storage,
      delegation: parts.children,
      runtime,
      questions,
      finish: (request, isInReply, signal) => this.verifier.finish(request, isInReply, signal),
    });
    this.agent = new AgentRunner({ ...parts, runtime, questions, verbs: this.verbs });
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
      if (this.rewinding || this.runtime.signal.aborted) return;
      if (!this.parts.keepOpen)
        return this.parts.end(reason === 'finished' || reason === 'cancelled' ? reason : 'stopped');
      const workspace = this.runtime.now?.workspace;
      if (!workspace) return;
      await runAllSteps(this.parts.journal, {
        'commit the work': () => this.runtime.commit(),
        'deliver the work': () => this.parts.deliver(workspace),
      });
    });
  }

  /** Proves the files as they are now, at a person's word. */
  async proveAgain(signal: AbortSignal): Promise<void> {
    if (this.agent.isWorking) {
      throw new SandporchError(
        'refused',
        'The agent is at work, and its files are proven when it finishes. Wait, or stop it.',
      );
    }
    const done = this.settled().then(() => this.verifier.repeat(signal));
    this.proving = done.catch(() => undefined);
    await done;
  }

  /** Called when the user has changed the checks. */
  async takeInChecks(): Promise<void> {
    const { journal } = this.parts;
    await inspectChecks(journal, (await this.runtime.ready()).box.guest, this.runtime.signal);
    this.verifier.startBaseline();
    const checks = (journal.state.options.checks ?? []).map((check) => `\n- ${check}`).join('');
    if (this.agent.isWorking)
      journal.emit({ kind: 'agent.told', text: `The user changed the checks. They are now:${checks || ' none'}` });
  }

  async cancelAgent(): Promise<void> {
    await this.agent.cancel();
    await this.settled();
  }

  /** Resolves once the agent has stopped and its work is saved. */
  async settled(): Promise<void> {
    for (let awaited; awaited !== this.work;) await (awaited = this.work);
  }

  /** A working agent goes on from the earlier point. */
  rewind(to: number, by: Actor): Promise<number> {
    const then = stateAt(this.parts.journal, to);
    if (this.rewinding) throw new SandporchError('refused', 'A rewind is under way. Try again when it is done.');
    const wasWorking = this.agent.isWorking;
    const before = this.work;
    this.rewinding = true;
    const done = this.agent
      .cancel()
      .then(() => before)
      .then(() => rewind(this.parts.journal, this.runtime, then, by))
      .finally(() => {
        this.rewinding = false;
        if (wasWorking) this.startAgent();
      });
    this.work = done.catch(() => undefined);
    return done;
  }

  /** Ends whatever is under way, and commits what is there. Says whether that worked. */
  async close(why: SandporchError): Promise<boolean> {
    this.stopIdleWatch();
    this.runtime.interrupt(why);
    await this.settled();
    await Promise.all([this.proving, this.verbs.drain(), this.verifier.drain(), this.parts.children.stop()]);
    return this.runtime.stop();
  }

  private closeWhenLongIdle(): () => void {
    const { journal, end } = this.parts;
    const timer = setTimeout(() => {
      if (this.agent.isWorking) return void timer.refresh();
      journal.notice('info', 'Nothing has happened for 8 hours, so the session was closed. Resume it to go on.');
      end('stopped');
    }, LONG_IDLE_MS).unref();
    const unlisten = journal.listen(() => timer.refresh());
    return () => {
      unlisten();
      clearTimeout(timer);
    };
  }
}
