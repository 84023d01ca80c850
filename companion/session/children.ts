import { checkAgentAccess, listRunners } from '../agent';
import { delegatedSince, type Spent } from '../protocol/budget';
import { SandporchError } from '../protocol/errors';
import { LIMITS } from '../protocol/limits';
import type { Options } from '../protocol/options';
import type { Report } from '../protocol/report';
import { BUILT_IN } from '../protocol/agent-choice';
import { reportOf } from '../protocol/status';
import type { Delegation, SpawnPlan, SpawnRequest } from '../verbs/delegation-types';
import { createChildWorkspace, findProject, takenBranches } from '../workspace';
import type { Applied } from '../workspace/types';
import { branchOf, freeName } from './names';
import type { Registry } from './registry';
import { logCheckpoint } from './lifecycle/checkpoints';
import type { Session } from './session';
import { withAnySignal } from '../protocol/signals';
import { openSession, requireModel } from './lifecycle/opening';
import { listSome } from './text';

const DEFAULT_CHILD_STEPS = 30;

/** One session's children. Their steps and tokens count against its limits, so all together stay within the top session's. */
export class Children implements Delegation {
  constructor(
    private readonly parent: Session,
    private readonly registry: Registry,
  ) {}

  plan({ objective, stopConditions, check, maxSteps, maxSeconds, ...request }: SpawnRequest): SpawnPlan {
    const { options, depth } = this.parent.journal.state;
    const own = options.agent?.name ?? BUILT_IN;
    const { runner = own } = request;
    this.enforceDelegationLimits();
    // Only named runners: any other name would run as a command, with no guard or approval.
    const known = [...new Set([BUILT_IN, ...listRunners(options, {}).map(({ name }) => name)])];
    if (runner !== own && !known.includes(runner)) {
      throw new SandporchError(
        'usage',
        `There is no runner ${runner}. Leave it out, or name one of ${known.join(', ')}.`,
      );
    }
    if (runner !== own && runner !== BUILT_IN && options.maxCostUsd !== undefined) {
      throw new SandporchError('refused', `What ${runner} spends cannot be held to the cost limit. Leave runner out.`);
    }
    const left = this.budgetLeft();
    // The parent keeps a step to read the report with.
    const steps = maxSteps ?? Math.min(DEFAULT_CHILD_STEPS, Math.floor(left.steps / 2));
    if (steps < 1 || steps >= left.steps || left.tokens < 2) {
      const tokens = Number.isFinite(left.tokens) ? ` and ${left.tokens} tokens` : '';
      throw new SandporchError(
        'refused',
        `This session has only ${left.steps} steps${tokens} left to share. Ask for fewer, or do the work here.`,
      );
    }
    const seconds = Math.min(maxSeconds ?? Infinity, options.maxSeconds ?? Infinity);
    const stops = stopConditions.map((condition) => `\n- ${condition}`).join('');
    return {
      task: stops ? `${objective}\n\nStop and finish as soon as any of these holds:${stops}` : objective,
      runner,
      depth: depth + 1,
      maxSteps: steps,
      maxTokens: Number.isFinite(left.tokens) ? Math.ceil((left.tokens * steps) / left.steps) : undefined,
      maxSeconds: Number.isFinite(seconds) ? seconds : undefined,
      checks: [...new Set([...(options.checks ?? []), ...(check === undefined ? [] : [check])])],
    };
  }

  async spawn(request: SpawnRequest): ReturnType<Delegation['spawn']> {
    const { parent, registry } = this;
    const { journal, env } = parent;
    const { runtime } = parent.open;
    const { workspace } = await runtime.ready();
    await runtime.checkpoint(true);
    const project = await findProject(journal.state.dir, env);
    const branches = await takenBranches(project, env);
    const { sandbox } = journal.state;
    const copyDependencies = await parent.shared.sandboxes.runsHostBinaries(
      sandbox,
      project.root,
      parent.journal.state.options.image,
    );

    // Nothing is awaited from the budget's check to its entry in the log, so calls side by side cannot overspend.
    runtime.signal.throwIfAborted();
    const plan = this.plan(request);
    const options = childOptions(journal.state.options, plan);
    if (journal.state.steeredWithoutRoot) options.allowRoot = false;
    requireModel(options, env);
    checkAgentAccess(options, sandbox, env);
    const wanted = `${[...journal.state.name].slice(0, 50).join('')}-child`;
    const name = freeName(wanted, (one) => registry.isTaken(one) || branches.has(branchOf(one)));
    const child = openSession(registry, {
      ...{ name, project, sandbox, options, env, copyDependencies },
      family: { parent: parent.id, depth: plan.depth, parentCheck: request.check },
      task: { by: 'parent', text: plan.task },
      keepOpen: false,
      createWorkspace: (spec) => createChildWorkspace(spec, workspace),
    });
    const { objective } = request;
    journal.emit({
      kind: 'child.spawned',
      child: child.id,
      name,
      objective,
      branch: branchOf(name),
      steps: plan.maxSteps,
      tokens: plan.maxTokens ?? 0,
    });
    const childJournal = child.journal;
    const unlisten = childJournal.listen(() => {
      const { state } = childJournal;
      if (!state.ended) return;
      unlisten();
      const below = delegatedSince(state, 0);
      const used = {
        steps: state.steps + below.steps,
        tokens: state.usage.inputTokens + state.usage.outputTokens + below.tokens,
      };
      const isEmpty = state.files.length === 0 && !state.ended.unsaved;
      journal.emit({ kind: 'child.ended', child: child.id, outcome: reportOf(state).outcome, isEmpty, ...used });
    });
    // The child copies the parent's present files, so the parent's next step waits for that copy.
    await child.ready(runtime.signal).catch((error: unknown) => {
      if (!(error instanceof SandporchError && error.code === 'ended')) throw error;
    });
    return { plan, session: child.id, name, branch: branchOf(name) };
  }

  async report(wanted: string, seconds: number, signal: AbortSignal): Promise<Report | undefined> {
    const { journal } = this.find(wanted);
    const timeUp = new AbortController();
    const timer = setTimeout(() => timeUp.abort(), seconds * 1000);
    try {
      await withAnySignal([signal, timeUp.signal], (any) => journal.until(({ ended }) => ended !== undefined, any));
      return reportOf(journal.state);
    } catch {
      signal.throwIfAborted();
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  async merge(wanted: string, markers: boolean): Promise<Applied> {
    const child = this.find(wanted);
    if (child.isActive) throw new SandporchError('refused', `${wanted} is still at work. Call wait_for_child first.`);
    const { runtime } = this.parent.open;
    const { workspace } = await runtime.ready();
    await runtime.checkpoint(true);
    const before = workspace.snapshot;
    const merged = await child.withWorkspace('commit', (theirs) => workspace.merge(theirs, { markers }));
    const isMerged = markers || merged.conflicts.length === 0;
    if (isMerged) this.parent.journal.emit({ kind: 'child.merged', child: child.id });
    const { snapshot } = workspace;
    if (snapshot !== before)
      await logCheckpoint(this.parent.journal, workspace, {
        snapshot,
        changed: await workspace.changes(before, snapshot),
      });
    if (isMerged) return merged;
    throw new SandporchError(
      'conflict',
      `Nothing was merged: you both changed ${listSome(merged.conflicts)}. Pass "markers": true to resolve it by hand.`,
    );
  }

  /** Stops those that are at work. Each saves what it has. */
  async stop(): Promise<void> {
    const children = this.childrenOf(this.parent);
    for (const { isActive, status } of children) {
      if (!isActive) continue;
      const where = `It is stopped, and what it did is on ${status.branch}, unmerged.`;
      this.parent.journal.notice('warning', `The child ${status.name} was still at work. ${where}`);
    }
    await Promise.all(children.map((child) => child.close('stopped')));
  }

  private enforceDelegationLimits(): void {
    const { options, depth } = this.parent.journal.state;
    const most = {
      depth: LIMITS.childDepth,
      atOnce: LIMITS.childrenAtOnce,
      total: LIMITS.childrenInAll,
      ...options.delegation,
    };
    const refusal = (why: string): SandporchError => new SandporchError('refused', `No child was started: ${why}`);
    if (depth >= most.depth) throw refusal(`children may go ${most.depth} deep, and no deeper. Do the work here.`);
    if (this.childrenOf(this.parent).filter(({ isActive }) => isActive).length >= most.atOnce) {
      throw refusal(`${most.atOnce} are at work already. Wait for one with wait_for_child.`);
    }
    if (this.descendants(this.rootOf(this.parent)) >= most.total) {
      throw refusal(`this task has had its ${most.total} children. Do the work here.`);
    }
  }

  /** As for the agent itself, the limits count from when it was last set to work. */
  private budgetLeft(): Spent {
    const { events, state } = this.parent.journal;
    const since = events.findLast(({ kind }) => kind === 'agent.started')?.seq ?? 0;
    const replies = events.slice(since).filter((event) => event.kind === 'agent.reply');
    const tokens = replies.reduce((sum, { usage }) => sum + (usage ? usage.inputTokens + usage.outputTokens : 0), 0);
    const delegated = delegatedSince(state, since);
    return {
      steps: Math.max(0, (state.options.maxSteps ?? LIMITS.defaultSteps) - replies.length - delegated.steps),
      tokens: Math.max(0, (state.options.maxTokens ?? Infinity) - tokens - delegated.tokens),
    };
  }

  private find(wanted: string): Session {
    const { children } = this.parent.journal.state;
    const entry = children.find(({ session, name }) => session === wanted || name === wanted);
    if (entry) return this.registry.find(entry.session);
    const names = listSome(children.map(({ name }) => name)) || 'none';
    throw new SandporchError(
      'not-found',
      `This session has no child ${JSON.stringify(wanted)}. Its children: ${names}.`,
    );
  }

  private childrenOf({ journal }: Session): Session[] {
    return journal.state.children.flatMap(({ session }) => this.registry.get(session) ?? []);
  }

  private descendants(session: Session): number {
    return this.childrenOf(session).reduce(
      (sum, child) => sum + this.descendants(child),
      session.journal.state.children.length,
    );
  }

  private rootOf(session: Session): Session {
    const { parent } = session.journal.state;
    const above = parent === undefined ? undefined : this.registry.get(parent);
    return above ? this.rootOf(above) : session;
  }
}

/** A child's options are its parent's, less publishing, with a part of the budget. */
function childOptions({ publish, ...inherited }: Options, plan: SpawnPlan): Options {
  const { runner: name, maxSteps, maxTokens, maxSeconds } = plan;
  // Nobody watches a child's pane, so it cannot have an interface of its own there.
  const own = inherited.agent?.name === name ? inherited.agent : undefined;
  const agent = { ...own, name, mode: own?.mode === 'terminal' ? undefined : own?.mode };
  return { ...inherited, agent, maxSteps, maxTokens, maxSeconds };
}
