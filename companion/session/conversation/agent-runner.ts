import { runAgent, runInstalledAgent } from '../../agent';
import type { AgentContext } from '../../agent/types';
import { messageOf } from '../../protocol/errors';
import type { AgentStop } from '../../protocol/events/agent';
import { installedAgentOf } from '../../protocol/agent-choice';
import type { Environment } from '../../protocol/shapes';
import { workerOf } from '../../protocol/status';
import type { SharedResources } from '../shared-resources';
import { readInstructions } from './instructions';
import type { Journal } from '../log/journal';
import { installedAgentContextOf, type InstalledAgentParts } from './installed-agent';
import type { Runtime } from '../lifecycle/runtime';
import { withAnySignal } from '../signals';
import type { VerbRunner } from '../calls/verb-runner';

interface Parts {
  shared: SharedResources;
  journal: Journal;
  env(): Environment;
}

/** What the built-in agent sees of a session. An ended one has no runtime or verbs, and can only be asked about. */
export function agentContextOf(
  { shared, journal, env }: Parts,
  open?: { runtime: Runtime; verbs: VerbRunner },
): AgentContext {
  const { root, dir } = journal.state;
  const instructions = readInstructions(root, dir);
  return {
    state: () => journal.state,
    events: () => journal.events,
    until: (condition, signal) => journal.until(condition, signal),
    emit: journal.emit,
    show: journal.show,
    env,
    editors: shared.editors,
    account: shared.costs.accountOf(journal),
    facts: () => {
      const box = open?.runtime.now?.box;
      return { dir: box?.dir ?? dir, ...box?.facts, network: open?.runtime.egress.describe() ?? '', instructions };
    },
    verbs: () => open?.verbs.table.offered(journal.state) ?? [],
    async call({ id, verb, args }, signal) {
      if (!open) return { ok: false, text: 'The session has ended.', finished: false };
      try {
        const request = { args, toolCallId: id || undefined };
        const caller = { by: 'agent', isAgent: true, signal };
        if (verb === 'finish') {
          const { text, result } = await open.verbs.call({ ...request, verb }, caller);
          return { ok: true, text, finished: result.accepted };
        }
        const { text, image } = await open.verbs.call({ ...request, verb }, caller);
        return { ok: true, text, image, finished: false };
      } catch (error) {
        return { ok: false, text: messageOf(error), finished: false };
      }
    },
  };
}

/** Runs the session's agent, one run at a time. */
export class AgentRunner {
  private run?: { controller: AbortController; stopped: Promise<AgentStop>; cause?: AgentStop };

  constructor(private readonly parts: Parts & InstalledAgentParts & { verbs: VerbRunner }) {}

  get isWorking(): boolean {
    return this.run !== undefined;
  }

  start(): Promise<AgentStop> {
    const { journal, runtime } = this.parts;
    const controller = new AbortController();
    journal.emit({ kind: 'agent.started', model: workerOf(journal.state) ?? '' });
    const stopped = withAnySignal([controller.signal, runtime.signal], (signal) => this.work(signal)).then((own) => {
      const stop = this.run?.cause ?? own;
      this.run = undefined;
      journal.emit({ kind: 'agent.stopped', ...stop });
      return stop;
    });
    this.run = { controller, stopped };
    return stopped;
  }

  /** Resolves once it has stopped. `cause` is what to log, if not that it was cancelled. */
  async cancel(cause?: AgentStop): Promise<void> {
    if (this.run) this.run.cause = cause;
    this.run?.controller.abort();
    await this.run?.stopped;
  }

  private async work(signal: AbortSignal): Promise<AgentStop> {
    const { journal } = this.parts;
    const context = agentContextOf(this.parts, this.parts);
    const outside = installedAgentOf(journal.state.options);
    if (outside) {
      const inside = await installedAgentContextOf(context, this.parts, signal).catch(() => undefined);
      return inside ? runInstalledAgent(inside, outside, signal) : { reason: 'cancelled' };
    }
    for (;;) {
      const stop = await runAgent(context, signal);
      // A note that came in while the checks ran would otherwise never be read.
      const last = journal.events.findLast(
        (event) => event.kind === 'agent.reply' || (event.kind === 'message' && event.intent === 'note'),
      );
      if (stop.reason !== 'finished' || last?.kind !== 'message') return stop;
    }
  }
}
