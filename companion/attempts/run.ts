import { setMaxListeners } from 'node:events';
import { messageOf, SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import { capabilitiesOf } from '../protocol/sandboxes';
import { reportOf } from '../protocol/status';
import { publishWork } from '../session/delivery';
import { type Opening, openSession } from '../session/lifecycle/opening';
import { branchOf, freeName } from '../session/names';
import type { Session } from '../session/session';
import { unlessAborted } from '../protocol/signals';
import { takenBranches } from '../workspace';
import type { Workspace } from '../workspace/types';
import { choose, exclusionFor } from './choose';
import type { Group } from './group';
import type { Machine } from './machine';
import { Queue } from './queue';
import type { AttemptRecord } from './record';
import { Source } from './source';
import { stalledSince } from './stall';

const STALL_CHECK_MS = 500;

/** `interrupted` leaves the group to be resumed by the next companion. */
type Stop = 'cancelled' | 'interrupted';

/** A group's run in this companion: from the queue, through the attempts, to the choice. */
export class GroupRun {
  readonly done: Promise<void>;
  private readonly source: Source;
  private readonly stopping = new AbortController();
  /** Ends the attempts that are left. It also fires when the group has no more use for them. */
  private readonly dismissal = new AbortController();
  private readonly ownQueue = new Queue();
  /** For each attempt at work, what frees its place in the queues. */
  private readonly places = new Map<number, () => void>();
  /** Until the first attempt is set up, if the others can take what it installs from the cache. */
  private setUp?: Promise<unknown>;
  private stoppedAs?: Stop;
  private dismissedFor?: string;
  private firstProven?: number;

  /** The attempts take `openings` in turn. */
  constructor(
    private readonly group: Group,
    private readonly machine: Machine,
    private readonly openings: Opening[],
    workspace: Workspace,
  ) {
    const { shared } = group.registry;
    const { signal } = this.stopping;
    setMaxListeners(0, signal, this.dismissal.signal);
    this.source = new Source({
      shared,
      machine,
      group: group.id,
      groupDir: group.dir,
      settled: openings[0]!,
      workspace,
      signal,
    });
    group.activity = 'working';
    this.done = this.run();
  }

  async stop(as: Stop): Promise<void> {
    this.stoppedAs ??= as;
    const reason = new SandporchError('cancelled', 'The attempts were stopped.');
    this.dismissal.abort(reason);
    this.stopping.abort(reason);
    await this.done;
  }

  /** It never rejects. */
  private async run(): Promise<void> {
    const { group, source } = this;
    const { record, registry } = group;
    registry.shared.groups.set(group.id, {
      base: source.base,
      baseline: async (checks) => (await this.setUp, source.baseline(checks)),
      queued: (open) => source.queued(open),
    });
    const watch = setInterval(() => this.passStalled(), STALL_CHECK_MS);
    try {
      const sharesSetup = await this.isSetupCached();
      await Promise.all(record.attempts.map((attempt, at) => this.attempt(attempt, at, sharesSetup)));
      clearInterval(watch);
      this.stopping.signal.throwIfAborted();
      await this.decide();
      record.ending = 'done';
      await this.publishWinner();
      await this.shrinkLosers();
    } catch (error) {
      if (this.stoppedAs !== 'interrupted') record.ending ??= this.stoppedAs ?? 'done';
      if (this.stoppedAs === 'cancelled') record.why ??= 'The attempts were stopped before one was chosen.';
      if (!this.stoppedAs) record.why ??= `The attempts could not be compared: ${messageOf(error)}`;
    }
    clearInterval(watch);
    registry.shared.groups.delete(group.id);
    await source.close().catch(console.error);
    await group.save().catch(console.error);
    group.activity = undefined;
    group.announce();
  }

  private async decide(): Promise<void> {
    const { group, firstProven } = this;
    if (firstProven === undefined) {
      group.activity = 'comparing';
      group.announce();
      return choose(group, this.source);
    }
    group.record.chosen = firstProven;
    group.record.why = `${group.record.attempts[firstProven]?.name} was chosen because it was proven first.`;
  }

  /** It never rejects, so one that fails ends nothing else. */
  private async attempt(attempt: AttemptRecord, at: number, sharesSetup: boolean): Promise<void> {
    const { group } = this;
    const { signal } = this.dismissal;
    let session = group.sessionAt(at);
    let isSetUp = (): void => undefined;
    try {
      if (!attempt.isOver && !(session && hasComeToItsEnd(session))) {
        const before = this.setUp;
        if (sharesSetup && !before) this.setUp = new Promise<void>((resolve) => (isSetUp = resolve));
        await unlessAborted(before ?? Promise.resolve(), signal);
        await this.enterQueues(at);
        session = await this.begin(attempt, at);
        session.ready(signal).then(isSetUp, isSetUp);
        await group.save();
        await unlessAborted(session.settled(), signal);
        await session.close(session.journal.state.verification?.accepted ? 'finished' : 'stopped');
      }
      attempt.isOver = true;
    } catch (error) {
      await session?.close('stopped');
      if (!this.stoppedAs) Object.assign(attempt, { isOver: true, reason: this.dismissedFor ?? messageOf(error) });
    }
    isSetUp();
    this.places.get(at)?.();
    const report = session && group.sessionAt(at) && reportOf(session.journal.state);
    if (group.record.request.first && report?.outcome === 'verified' && report.proof?.level === 'proven') {
      this.firstProven ??= at;
      this.dismiss(`It was not needed, since ${attempt.name} was proven first.`);
    }
    await group.save().catch(console.error);
  }

  private async enterQueues(at: number): Promise<void> {
    const { signal } = this.dismissal;
    const leaveOwn = await this.ownQueue.enter(this.group.record.request.parallel ?? Infinity, signal);
    this.places.set(at, leaveOwn);
    const leaveMachine = await this.machine.admit(this.source.needs, signal);
    this.places.set(at, () => (leaveMachine(), leaveOwn()));
  }

  /** Opens the attempt's session, or reopens one that was cut short, and sets its agent to work. */
  private async begin(attempt: AttemptRecord, at: number): Promise<Session> {
    const { group, openings, source } = this;
    const { registry } = group;
    const opening = openings[at % openings.length]!;
    const earlier = group.sessionAt(at);
    if (earlier?.journal.state.startCommit !== undefined) {
      await earlier.resume(opening.env);
      earlier.open.startAgent();
      return earlier;
    }
    // It never became ready, so it has no work to keep.
    attempt.session = undefined;
    if (earlier) await registry.remove(earlier);
    const branches = await takenBranches(opening.project, opening.env);
    this.dismissal.signal.throwIfAborted();
    attempt.name = freeName(attempt.name, (name) => registry.isTaken(name) || branches.has(branchOf(name)));
    const session = openSession(registry, {
      ...opening,
      name: attempt.name,
      group: group.id,
      createWorkspace: (spec) => source.workspace.fork(spec),
    });
    attempt.session = session.id;
    return session;
  }

  /** An attempt that waits for its model lets the next one start. It is given up once it alone delays the choice. */
  private passStalled(): void {
    const { group } = this;
    const left = group.record.attempts.flatMap(({ isOver }, at) => (isOver ? [] : at));
    const waits = left.map((at) => {
      const session = group.sessionAt(at);
      const since = session?.isActive ? stalledSince(session.journal.events, Date.now()) : undefined;
      if (since !== undefined && !this.source.needs.sharesTheHost) this.places.get(at)?.();
      return since === undefined ? 0 : Date.now() - since;
    });
    const areAllStalled = waits.length > 0 && waits.every((ms) => ms > LIMITS.stalledAttemptSeconds * 1000);
    if (areAllStalled && group.sessions.some((session) => !session.isActive && !exclusionFor(session)))
      this.dismiss('It was still waiting for its model when the others had finished.');
  }

  private dismiss(reason: string): void {
    this.dismissedFor ??= reason;
    this.dismissal.abort(new SandporchError('cancelled', reason));
  }

  private async isSetupCached(): Promise<boolean> {
    const { options, sandbox, project } = this.openings[0]!;
    if (!options.setup || options.base !== undefined || !capabilitiesOf(sandbox).sharesCopy) return false;
    const key = this.group.registry.shared.settings.setupCacheKey(project.dir, { ...options, sandbox });
    return key.then(Boolean, () => false);
  }

  /** Most of an attempt's disk is what the setup installed, and few losers are ever resumed. */
  private async shrinkLosers(): Promise<void> {
    const { sessions, chosen } = this.group;
    for (const session of sessions) {
      const { options, startCommit, ended } = session.journal.state;
      if (session === chosen || !options.setup || startCommit === undefined || !ended || ended.unsaved) continue;
      await session
        .withWorkspace('checkpoint', async (workspace) => session.isActive || workspace.discardInstalled())
        .catch(console.error);
    }
  }

  private async publishWinner(): Promise<void> {
    const { chosen } = this.group;
    const { options, env } = this.openings[0]!;
    const target = options.publish;
    if (!chosen || !target || chosen.journal.state.hadDrivers) return;
    await chosen
      .withWorkspace('commit', (work) => publishWork(chosen, work, { target, env, signal: this.stopping.signal }))
      .catch((error: unknown) => chosen.journal.emit({ kind: 'published', published: { errors: [messageOf(error)] } }));
  }
}

/** Whether its agent had stopped by itself before the companion went away. */
function hasComeToItsEnd({ journal: { state }, isActive }: Session): boolean {
  return (
    !isActive && (state.verification?.accepted === true || (state.agentStop?.reason ?? 'cancelled') !== 'cancelled')
  );
}
