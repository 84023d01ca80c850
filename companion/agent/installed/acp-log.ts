import type { PlanEntry, SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { LIMITS } from '../../protocol/limits';
import { shellWord } from '../../protocol/shell';
import type { InstalledAgentContext } from './types';

const VERB_OF_KIND: Record<string, string> = { execute: 'run', read: 'read_file', edit: 'edit_file' };
const OPEN_CALLS = 1000;

/** A tool call, as far as the agent has described it. */
export interface ToolUse {
  kind: string;
  title: string;
  command?: string;
  path?: string;
}

interface OpenCall {
  fields: ToolCallUpdate;
  started?: { seq: number; verb: string; at: number };
}

/** Writes what an ACP agent reports into the session's log, in the built-in agent's terms. */
export class AcpLog {
  steps = 0;
  private words = '';
  private readonly calls = new Map<string, OpenCall>();

  constructor(private readonly context: InstalledAgentContext) {}

  take(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        if (update.content.type !== 'text' || this.words.length > LIMITS.replyChars) return;
        this.words += update.content.text;
        return this.context.show({ live: 'reply', text: update.content.text });
      case 'plan':
        return this.showPlan(update.entries);
      case 'tool_call':
      case 'tool_call_update':
        return this.update(update);
    }
  }

  describe(update: ToolCallUpdate): ToolUse {
    return useOf(this.merge(update).fields);
  }

  /** Gives the words since the last tool call. */
  endTurn(): string {
    for (const call of this.calls.values()) if (call.started) this.finish(call, false);
    this.calls.clear();
    return this.words && this.reply();
  }

  private update(update: ToolCallUpdate): void {
    const call = this.merge(update);
    const { status = 'pending', toolCallId } = call.fields;
    // A pending call's input is often still on its way.
    if (status === 'pending') return;
    if (!call.started) this.start(call);
    if (status === 'in_progress') return;
    this.calls.delete(toolCallId);
    this.finish(call, status === 'completed');
    this.context.checkpoint().catch(() => undefined);
  }

  private merge(update: ToolCallUpdate): OpenCall {
    const call = this.calls.get(update.toolCallId) ?? { fields: { toolCallId: update.toolCallId } };
    Object.assign(call.fields, Object.fromEntries(Object.entries(update).filter(([, value]) => value != null)));
    if (this.calls.size < OPEN_CALLS) this.calls.set(update.toolCallId, call);
    return call;
  }

  private start(call: OpenCall): void {
    this.steps++;
    this.reply();
    const { kind, title, command, path } = useOf(call.fields);
    const verb = VERB_OF_KIND[kind] ?? kind;
    const args = command ? { command: cut(command) } : path ? { path: cut(path) } : { name: cut(title) };
    this.context.emit({ kind: 'verb.started', by: 'agent', verb, args });
    call.started = { seq: this.context.state().lastSeq, verb, at: performance.now() };
  }

  private finish({ fields, started }: OpenCall, ok: boolean): void {
    if (!started) return;
    const texts = (fields.content ?? []).map((part) =>
      part.type === 'content' && part.content.type === 'text' ? part.content.text : '',
    );
    const { seq: call, verb, at } = started;
    const durationMs = Math.round(performance.now() - at);
    this.context.emit({ kind: 'verb.finished', call, by: 'agent', verb, ok, text: cut(texts.join('\n')), durationMs });
  }

  private reply(): string {
    const text = this.words.slice(0, LIMITS.replyChars);
    this.words = '';
    this.context.emit({ kind: 'agent.reply', text, calls: [] });
    return text;
  }

  private showPlan(entries: PlanEntry[]): void {
    const tasks = entries.slice(0, LIMITS.tasks).map(({ content, status }, index) => ({
      id: index + 1,
      text: content.slice(0, LIMITS.taskChars),
      status: status === 'completed' ? ('done' as const) : status,
    }));
    this.context.emit({ kind: 'tasks.changed', tasks });
  }
}

function useOf({ kind, title, rawInput, locations }: ToolCallUpdate): ToolUse {
  const { command: given } = Object(rawInput) as { command?: unknown };
  const words = Array.isArray(given) ? given.map((word) => shellWord(String(word))).join(' ') : given;
  const command = typeof words === 'string' ? words : kind === 'execute' ? (title ?? '') : undefined;
  return { kind: kind ?? 'other', title: title ?? '', command, path: locations?.[0]?.path };
}

function cut(text: string): string {
  return text.length > LIMITS.resultTextBytes ? `${text.slice(0, LIMITS.resultTextBytes)}…` : text;
}
