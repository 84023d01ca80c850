import { join } from 'node:path';
import { runAgent, runInstalledAgent } from '../../agent';
import type { AgentContext } from '../../agent/types';
import { messageOf } from '../../protocol/errors';
import type { AgentStop } from '../../protocol/events/agent';
import { installedAgentOf } from '../../protocol/agent-choice';
import type { Environment } from '../../protocol/shapes';
import { workerOf } from '../../protocol/status';
import type { SharedResources } from '../shared-resources';
import type { Workspace } from '../../workspace/types';
import { sessionsDir } from '../log/storage';
import { AttachmentStore } from './attachments';
import { SessionMessageFiles } from './message-files';
import { Instructions } from '../instructions';
import type { Journal } from '../log/journal';
import { installedAgentContextOf, type InstalledAgentParts } from './installed-agent';
import type { Runtime } from '../lifecycle/runtime';
import { withAnySignal } from '../../protocol/signals';
import type { VerbRunner } from '../calls/verb-runner';

interface Parts {
  shared: SharedResources;
  journal: Journal;
  env(): Environment;
  /** The way to an ended session's files. */
  withSavedWorkspace?: (use: (workspace: Workspace) => Promise<void>) => Promise<void>;
}

/** What the built-in agent sees of a session. An ended one has no runtime or verbs, and can only be asked about. */
export function agentContextOf(
  { shared, journal, env, withSavedWorkspace }: Parts,
  open?: { runtime: Runtime; verbs: VerbRunner },
): AgentContext {
  const { dir } = journal.state;
  const instructions = new Instructions(journal);
  return {
    state: () => journal.state,
    events: () => journal.events,
    until: (condition, signal) => journal.until(condition, signal),
    emit: journal.emit,
    show: journal.show,
    env,
    editors: shared.editors,
    account: shared.costs.accountOf(journal),
    files: new SessionMessageFiles({
      journal,
      store: new AttachmentStore(join(sessionsDir(shared), journal.state.session)),
      guest: open && (async (signal) => (await open.runtime.ready(signal)).box.guest),
      async withWorkspace(use, signal) {
        if (!open) return withSavedWorkspace?.(use);
        const { workspace } = await open.runtime.ready(signal);
        await open.runtime.checkpoint();
        return use(workspace);
      },
    }),
    facts: () => {
      const box = open?.runtime.now?.box;
      return {
        dir: box?.dir ?? dir,
        isWindows: journal.state.windows,
        ...box?.facts,
        network: open?.runtime.egress.describe() ?? '',
        instructions: instructions.opening,
      };
    },
    verbs: () => open?.verbs.table.offered(journal.state) ?? [],
    async call({ id, verb, args }, signal) {
      if (!open) return { ok: false, text: 'The session has ended.', finished: false };
      const since = journal.events.length;
      try {
        const request = { args, toolCallId: id || undefined };
        const caller = { by: 'agent', isAgent: true, signal };
        if (verb === 'finish') {
          const { text, result } = await open.verbs.call({ ...request, verb }, caller);
          return { ok: true, text, finished: result.accepted };
        }
        const { text, image } = await open.verbs.call({ ...request, verb }, caller);
        if (id) instructions.afterCall({ verb, args, ok: true }, since);
        return { ok: true, text, image, finished: false };
      } catch (error) {
        if (id) instructions.afterCall({ verb, args, ok: false }, since);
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
    await this.parts.verbs.mcpServers.untilStarted(signal).catch(() => undefined);
    const context = agentContextOf(this.parts, this.parts);
    const choice = installedAgentOf(journal.state.options);
    if (choice) {
      const installed = await installedAgentContextOf(context, this.parts, signal).catch(() => undefined);
      return installed ? runInstalledAgent(installed, choice, signal) : { reason: 'cancelled' };
    }
    for (;;) {
      const stop = await runAgent(context, signal);
      if (stop.reason !== 'finished') return stop;
      // A note or a takeover that came while the checks ran would otherwise never be heard of.
      await journal.until(({ heldBy }) => heldBy === undefined, signal).catch(() => undefined);
      const last = journal.events.findLast(
        (event) =>
          event.kind === 'agent.reply' ||
          (event.kind === 'message' && event.intent === 'note') ||
          (event.kind === 'control.returned' && event.files.length > 0),
      );
      if (signal.aborted || !last || last.kind === 'agent.reply') return stop;
    }
  }
}
