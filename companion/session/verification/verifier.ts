import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Check, describeFailure, type Evidence, isGreen, judge, Prover } from '../../proof';
import { SandporchError } from '../../protocol/errors';
import type { SetupStep } from '../../protocol/events/session';
import { LIMITS } from '../../protocol/limits';
import type { Proof } from '../../protocol/proof';
import { capabilitiesOf } from '../../protocol/sandboxes';
import { holds } from '../../protocol/status';
import { isDependencyManifest, suggestInstall } from '../../settings';
import type { FinishOutcome, FinishRequest } from '../../verbs/services';
import type { Workspace } from '../../workspace/types';
import type { SharedResources } from '../shared-resources';
import type { Journal } from '../log/journal';
import type { Running, Runtime } from '../lifecycle/runtime';
import { withAnySignal } from '../../protocol/signals';
import { listSome } from '../text';
import { cleanSandboxes, sharesHostPorts } from './clean-sandboxes';
import { describeVerdict, sessionWarnings } from './feedback';
import { passFinishGates } from './finish-gates';
import { failedAttempts, refusedAttempts, settledCommit, tasksGiven, wereAccepted } from './history';

/** How soon a change that no command announces, such as a save in an open `vim`, ends a verdict. */
const WATCH_MS = 500;

/** The two revisions to compare. With `onto`, both are merged into that tip of the user's branch. */
interface Subject {
  base: string;
  head: string;
  onto?: string;
}

interface Attempt extends Omit<FinishRequest, 'givesUp'> {
  /** A failure stands, and does not go back to the agent. */
  isFinal: boolean;
  /** A person asked for it, so it is proven on their branch as that is now. */
  isRepeat?: boolean;
  /** A repeat that proves the session's own commit, which is about to be pushed. */
  isAsIs?: boolean;
}

/** A session's road to a verdict: it commits the work, has it proven and judged, and logs the result. */
export class Verifier {
  /** One for each list of setup steps, since those bear on how the old code fares. */
  private readonly provers = new Map<string, Prover>();
  private readonly told = new Set<string>();
  private suggestedInstall?: string;
  private isBusy = false;
  private isWatching = false;
  private readonly onProgress = (text: string): void => void this.journal.emit({ kind: 'session.progress', text });

  constructor(
    private readonly shared: SharedResources,
    private readonly journal: Journal,
    private readonly runtime: Runtime,
  ) {
    runtime.ready().then(
      () => this.watchFiles(),
      () => undefined,
    );
    const unlisten = journal.listen(
      (update) => void ('seq' in update && update.kind === 'rewound' && this.watchFiles()),
    );
    runtime.signal.addEventListener('abort', unlisten);
  }

  /** Runs the user's checks on the old code while the work goes on, and logs why they fail there. */
  startBaseline(): void {
    if (sharesHostPorts(this.journal) || this.userChecks.length === 0) return;
    const tell = async (): Promise<void> => {
      const running = await this.runtime.ready();
      const base = this.settledCommit(running.workspace) ?? running.workspace.base;
      const { userChecks } = this;
      const results = await this.proverFor(running, this.journal.state.setupSteps).baseline(base, userChecks);
      const checks = userChecks.flatMap(({ command }, at) => {
        const attempts = results[at] ?? [];
        const isStillWanted = this.journal.state.options.checks?.includes(command);
        const isNews = isStillWanted && !attempts.some(isGreen) && !this.told.has(`${base} ${command}`);
        this.told.add(`${base} ${command}`);
        return isNews ? { command, failure: describeFailure(attempts) } : [];
      });
      if (checks.length > 0 && !this.runtime.signal.aborted) this.journal.emit({ kind: 'baseline.failed', checks });
    };
    tell().catch(() => undefined);
  }

  /** The end of every agent's work. `result.accepted` is false if the verdict went back to it. */
  finish({ givesUp, ...request }: FinishRequest, isInReply: boolean, signal: AbortSignal): Promise<FinishOutcome> {
    passFinishGates(this.journal, isInReply);
    const isFinal = givesUp === true || failedAttempts(this.journal) + 1 >= LIMITS.finishAttempts;
    return this.exclusively({ ...request, isFinal }, signal);
  }

  /** Proves the files as they are now, with the checks of the last time. */
  async repeat(signal: AbortSignal, isAsIs = false): Promise<void> {
    const { verification, verdicts, parentCheck } = this.journal.state;
    const last = verification ?? verdicts.at(-1);
    const own = last?.checks.findLast(({ source, command }) => source === 'agent' && command !== parentCheck);
    const attempt = { summary: verification?.summary ?? '', verification: own, artifacts: [] };
    await withAnySignal([signal, this.runtime.signal], (any) =>
      this.exclusively({ ...attempt, isFinal: true, isRepeat: true, isAsIs }, any),
    );
  }

  /** Resolves once every sandbox that it started is gone. */
  async drain(): Promise<void> {
    await Promise.all([...this.provers.values()].map((prover) => prover.drain()));
  }

  private async exclusively(attempt: Attempt, signal: AbortSignal): Promise<FinishOutcome> {
    if (this.isBusy) throw new SandporchError('refused', 'The checks are running already. Wait for their result.');
    this.isBusy = true;
    try {
      return await this.decide(attempt, signal);
    } finally {
      this.isBusy = false;
      if (this.journal.state.verifying) this.journal.emit({ kind: 'verification.cancelled' });
      this.watchFiles();
    }
  }

  private async decide(attempt: Attempt, signal: AbortSignal): Promise<FinishOutcome> {
    const { journal, runtime } = this;
    const { summary } = attempt;
    const running = await runtime.ready(signal);
    const { workspace, terminals } = running;
    // Otherwise the checks would reach the agent's servers.
    const { ownNetwork, ownProcesses } = capabilitiesOf(journal.state.sandbox);
    if (!ownNetwork || !ownProcesses) await terminals.stopBackground();
    const artifacts = attempt.isRepeat
      ? (journal.state.verification?.artifacts ?? [])
      : await workspace.saveArtifacts(attempt.artifacts, signal);
    const tasks = tasksGiven(journal);
    const { head: commit } = await runtime.commit(attempt.isRepeat ? undefined : { kind: 'finish', summary });
    const tree = await workspace.committedTree();
    const settled = this.settledCommit(workspace);
    // A person who asks after a follow-up that wrote nothing means the work before it.
    const isWhole = settled === undefined || (attempt.isRepeat && settled === commit);
    const own = { base: isWhole ? workspace.base : settled, head: commit };
    const subject: Subject = attempt.isRepeat && !attempt.isAsIs ? await onUsersBranch(workspace, own) : own;
    journal.emit({ kind: 'verification.started', commit, tree });
    // A checkpoint since the commit was logged without its tree.
    const latest = await workspace.committableTree();
    if (latest !== tree) journal.emit({ kind: 'checkpoint', snapshot: workspace.snapshot, changed: [], tree: latest });

    const failedOwn = refusedAttempts(journal)
      .flatMap(({ checks }) => checks)
      .findLast(
        ({ source, passed, command }) => source === 'agent' && !passed && command !== journal.state.parentCheck,
      );
    const checks = this.checksFor(attempt.verification ?? failedOwn);
    const replaced = checks.some(({ command }) => command === failedOwn?.command) ? undefined : failedOwn;
    const evidence = await this.gather(running, subject, checks, signal);
    const { allowFailing = false } = journal.state.options;
    const judgement = judge(
      { ...evidence, base: subject.onto ?? own.base },
      { allowFailing, conflicts: journal.state.conflicts, task: tasks.join('\n') },
    );

    const { options, setupSteps } = journal.state;
    const mutation = {
      head: subject.head,
      evidence,
      proof: judgement.proof,
      options,
      onProgress: this.onProgress,
      signal,
    };
    const proof = await this.proverFor(running, setupSteps).withSurvivors(mutation);

    const accepted = attempt.isFinal || (judgement.outcome !== 'unverified' && !this.hasNewSurvivors(proof));
    const attemptsLeft = accepted ? 0 : LIMITS.finishAttempts - failedAttempts(journal) - 1;
    const warnings = [...judgement.warnings, ...sessionWarnings(journal.state, checks, replaced)];
    const result = { ...judgement, proof, accepted, commit, tree, onto: subject.onto, warnings, summary, artifacts };
    if (judgement.outcome !== 'unverified') await workspace.keepHead();
    // What changed while the checks ran must be known before anybody reads the verdict.
    await runtime.checkpoint();
    const { seq } = journal.emit({ kind: 'verification.finished', ...result });
    if (attempt.isRepeat && wereAccepted(journal, result.proof))
      journal.emit({ kind: 'tests.accepted', by: 'owner', verdict: seq });
    return { result, text: describeVerdict(journal.state, result, attemptsLeft) };
  }

  /** The session's agent stops at an accepted finish, so survivors go back to it, once for each task. */
  private hasNewSurvivors({ survivors = [] }: Proof): boolean {
    const wasTold = refusedAttempts(this.journal).some(({ proof }) => proof?.survivors?.length);
    return survivors.length > 0 && this.journal.state.agent !== 'off' && !wasTold;
  }

  private async gather(running: Running, subject: Subject, checks: Check[], signal: AbortSignal): Promise<Evidence> {
    const { journal, onProgress } = this;
    const task = tasksGiven(journal).join('\n');
    const gatherWith = (steps: SetupStep[]): Promise<Evidence> =>
      this.proverFor(running, steps).gather({ ...subject, checks, task, onProgress, signal });
    let evidence = await gatherWith(journal.state.setupSteps);
    const step = this.installToTry(evidence);
    if (step) {
      const second = await gatherWith([step]);
      if (second.checks.some(({ head }) => head[0]?.couldNotStart === undefined)) {
        journal.emit({ kind: 'setup.proposed', ...step });
        evidence = second;
      }
    }
    if (journal.state.setupSteps.length === 0) return evidence;
    const plain = this.proverFor(running, []);
    const withSteps = evidence.checks.map(async (runs) => ({
      ...runs,
      withoutSteps: await plain.known(subject.base, runs.check),
    }));
    return { ...evidence, checks: await Promise.all(withSteps) };
  }

  /** Honest work may add a package to a project that has no `setup`. Its usual install is then tried, and listed. */
  private installToTry({ changes, checks }: Evidence): SetupStep | undefined {
    const { state, events } = this.journal;
    const isWanted =
      state.setupSteps.length === 0 &&
      checks.some(({ head }) => !head.some(({ passed }) => passed)) &&
      changes.some(({ path }) => isDependencyManifest(path)) &&
      events.some((event) => event.kind === 'network.decision' && event.allowed);
    return isWanted && this.suggestedInstall ? { command: this.suggestedInstall, root: false } : undefined;
  }

  private proverFor({ workspace, terminals }: Running, setupSteps: SetupStep[]): Prover {
    const { shared, journal, runtime } = this;
    const key = JSON.stringify(setupSteps);
    const open = cleanSandboxes({
      ...{ shared, journal, workspace, setupSteps, launcher: runtime.launcher },
      usersOwn:
        (journal.state.parent ?? journal.state.importedAt ?? journal.state.options.base)
          ? undefined
          : workspace.startCommit,
      inPane: (signal) => runtime.inPane(terminals, signal),
      inspect: async (dir) =>
        void (this.suggestedInstall = journal.state.options.setup ? undefined : await suggestInstall(dir)),
    });
    const dir = posix.relative(journal.state.root, journal.state.dir) || '.';
    const group = shared.groups.get(journal.state.group ?? '');
    const prover =
      this.provers.get(key) ??
      new Prover({
        repository: workspace.revisions,
        open: group?.queued(open) ?? open,
        shared: setupSteps.length === 0 ? group : undefined,
        dir,
        isWindows: journal.state.windows,
        sequential: sharesHostPorts(journal),
        signal: runtime.signal,
      });
    this.provers.set(key, prover);
    return prover;
  }

  /** After the user has rebased the branch, an earlier task's commit lacks what the new base brought. */
  private settledCommit({ base, startCommit }: Workspace): string | undefined {
    return base === startCommit ? settledCommit(this.journal) : undefined;
  }

  private get userChecks(): Check[] {
    return [...new Set(this.journal.state.options.checks)].map((command) => ({ source: 'user', command }));
  }

  /** The user's come first, so that an agent's cannot prepare the ground for them. */
  private checksFor(own: FinishRequest['verification']): Check[] {
    const { parentCheck } = this.journal.state;
    const checks = this.userChecks;
    for (const { command, expected } of [{ command: parentCheck, expected: undefined }, { ...own }]) {
      if (command === undefined || (expected === undefined && checks.some((one) => one.command === command))) continue;
      checks.push({ source: 'agent', command, expected });
    }
    return checks;
  }

  /** Takes checkpoints for as long as a verdict holds, so that the first change ends it. */
  private watchFiles(): void {
    const { journal, runtime } = this;
    const isHeld = (): boolean =>
      journal.state.verification?.accepted === true && holds(journal.state.verification, journal.state);
    if (this.isWatching) return;
    this.isWatching = true;
    const watch = async (): Promise<void> => {
      while (isHeld()) {
        await runtime.nextChange();
        await sleep(WATCH_MS, undefined, { signal: runtime.signal });
        await runtime.checkpoint().catch(() => undefined);
      }
    };
    watch()
      .catch(() => undefined)
      .finally(() => (this.isWatching = false))
      .catch(() => undefined);
  }
}

async function onUsersBranch({ revisions }: Workspace, subject: Subject): Promise<Subject> {
  const moved = await revisions.movedBranch(subject.head);
  if (!moved) return subject;
  const [base, head] = [await revisions.mergeOnto(moved, subject.base), await revisions.mergeOnto(moved, subject.head)];
  const conflicts = [...new Set([...head.conflicts, ...base.conflicts])];
  if (conflicts.length === 0) return { base: base.tree, head: head.tree, onto: moved.tip };
  throw new SandporchError(
    'conflict',
    `The work cannot be proven on ${moved.name} as it is now: both changed ${listSome(conflicts)}. ` +
      'Apply it with conflict markers, resolve them, and verify the result.',
  );
}
