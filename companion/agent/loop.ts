import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { SandporchError, toFailure } from '../protocol/errors';
import type { AgentStop } from '../protocol/events/agent';
import type { VerbInfo } from '../protocol/methods/session';
import { Caller, type SizedPrompt } from './caller';
import { CostLimitError } from './cost';
import { RunLimits } from './limits';
import { Conversation } from './memory/conversation';
import { writeNotes } from './memory/notes';
import type { Call } from './models/types';
import { keysIn } from './models/credentials';
import { Progress, type Verdict } from './progress';
import { systemPrompt, verbsThatFit } from './prompt';
import { readReply, type Reading } from './replies';
import { withRetries } from './retry';
import type { AgentContext } from './types';
import { pausingEditors, reportingSilence } from './waiting';

const NUDGES = {
  tools: 'Your reply called no tool, so nothing happened. Call the next tool, or call finish if the work is done.',
  plain: 'Your reply had no plan, sh, tasks or finish block, so nothing happened. Send the next block.',
};
const INTERRUPTED =
  'That message came before your remaining calls, so they were not run. Send again those that are still right.';

/** Lets the built-in agent work until it finishes or must stop. It never rejects: a failure is a reason to stop. */
export async function runAgent(context: AgentContext, cancelled: AbortSignal): Promise<AgentStop> {
  const limits = new RunLimits(context);
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const { millisecondsLeft } = limits;
  const timer = millisecondsLeft === undefined ? undefined : setTimeout(abort, millisecondsLeft);
  cancelled.addEventListener('abort', abort);
  try {
    cancelled.throwIfAborted();
    return await new Run(context, limits, controller.signal).toEnd();
  } catch (error) {
    if (cancelled.aborted) return { reason: 'cancelled' };
    if (controller.signal.aborted) return limits.outOfTime();
    if (error instanceof CostLimitError) return { reason: 'limit', text: error.message };
    const failure = toFailure(error);
    return { reason: 'error', text: failure.message, error: failure };
  } finally {
    clearTimeout(timer);
    cancelled.removeEventListener('abort', abort);
  }
}

class Run {
  private readonly conversation: Conversation;
  private readonly progress = new Progress();
  private readonly announced = new Set<string>();
  private caller?: Caller;
  private keys?: string;
  private hasBegun = false;

  constructor(
    private readonly context: AgentContext,
    private readonly limits: RunLimits,
    private readonly signal: AbortSignal,
  ) {
    this.conversation = new Conversation(context.files);
  }

  async toEnd(): Promise<AgentStop> {
    if (this.isAdviser)
      this.announce('This session is for advice only: the agent may read, but not run or change anything.');
    for (;;) {
      // A scripted step may never wait on anything, and would keep a cancellation from being heard.
      await yieldToEvents();
      this.signal.throwIfAborted();
      const stop = this.limits.reached() ?? (await this.act(this.openingReply() ?? (await this.nextReply())));
      if (stop) return stop;
    }
  }

  private get isAdviser(): boolean {
    return this.context.state().options.adviceOnly === true;
  }

  /** The reply with which the model took a message as a task, until its calls have been made. */
  private openingReply(): Reading | undefined {
    if (this.hasBegun) return undefined;
    this.hasBegun = true;
    const last = this.context
      .events()
      .findLast((event) => ['agent.reply', 'agent.stopped'].includes(event.kind) || 'toolCallId' in event);
    if (last?.kind !== 'agent.reply' || !last.isOpening) return undefined;
    this.limits.count(last.usage);
    return last;
  }

  /** Asks the model, and logs its reply once that is whole. */
  private async nextReply(): Promise<Reading> {
    const { context, conversation } = this;
    const ask = async (signal: AbortSignal, heard: () => void): Promise<Reading> => {
      const caller = await this.currentCaller(signal);
      await context.files?.deliver(signal);
      const fitted = [this.promptFor(caller)];
      const dropped = conversation.context.takeDropped();
      if (dropped) await writeNotes(context, caller, dropped, signal);
      const reply = await caller.reply(
        () => (!dropped && fitted.pop()) || this.promptFor(caller),
        (text) => (heard(), context.show({ live: 'reply', text })),
        signal,
      );
      signal.throwIfAborted();
      const { problem, ...read } = readReply(reply, {
        // A shell block in advice is for the user to run.
        actsByBlocks: !caller.style.tools && !this.isAdviser,
        hasPlan: context.state().tasks.length > 0,
        isWindows: context.state().windows,
        isIdTaken: (id) => conversation.hasCall(id),
      });
      // An adviser's words are its result. They still go through `finish`, so that the report is made as ever.
      if (this.isAdviser && read.calls.length === 0 && read.text && !problem) {
        read.calls = [{ id: `advice${conversation.seen}`, verb: 'finish', args: { summary: read.text } }];
      }
      const reasoning = reply.reasoning === undefined ? undefined : { model: caller.choice.id, data: reply.reasoning };
      context.emit({ kind: 'agent.reply', ...read, usage: reply.usage, seen: conversation.seen, reasoning });
      this.limits.count(reply.usage);
      return { ...read, problem };
    };
    return withRetries((signal) => reportingSilence(context, (heard) => ask(signal, heard)), context, this.signal);
  }

  /** Makes a reply's calls in order, until a person says something. Reads that follow each other run side by side. */
  private async act({ calls, problem }: Reading): Promise<AgentStop | undefined> {
    const { context, conversation, progress, signal } = this;
    const verdicts: (Verdict | undefined)[] = [];
    conversation.catchUp(context.events());
    for (const batch of inBatches(calls, context.verbs())) {
      if (conversation.hasUnread) {
        context.emit({ kind: 'agent.told', text: INTERRUPTED });
        break;
      }
      const results = await Promise.all(batch.map(async (call) => ({ call, ...(await context.call(call, signal)) })));
      conversation.catchUp(context.events());
      if (results.some(({ finished }) => finished)) return conversation.hasUnread ? undefined : { reason: 'finished' };
      signal.throwIfAborted();
      for (const { call, image, ok, text } of results) {
        if (image) conversation.attach(call.id, image);
        const result = conversation.context.latest.results.get(call.id) ?? { ok, text };
        verdicts.push(progress.called(call, result, context.state().snapshot));
      }
    }
    if (conversation.hasUnread) progress.startOver();
    if (calls.length === 0)
      verdicts.push(progress.talked(problem ?? (this.caller?.style.tools ? NUDGES.tools : NUDGES.plain)));
    else if (problem) context.emit({ kind: 'agent.told', text: problem });

    const verdict = verdicts.find((one) => one && 'stop' in one) ?? verdicts.findLast(Boolean);
    if (verdict && 'tell' in verdict) context.emit({ kind: 'agent.told', text: verdict.tell });
    return verdict && 'stop' in verdict && !conversation.hasUnread ? verdict.stop : undefined;
  }

  private promptFor({ choice, budget, style, effort }: Caller): SizedPrompt {
    const { context, conversation } = this;
    if (!style.tools)
      this.announce(`${choice.id} cannot call tools, so it works in plain mode, by fenced shell blocks.`);
    if (effort !== choice.effort)
      this.announce(`${choice.id} has no effort "${choice.effort}", so it works at ${effort ?? 'its default'}.`);
    conversation.catchUp(context.events());
    const { options, tasks, parentCheck, session } = context.state();
    const system = systemPrompt({
      facts: context.facts(),
      checks: [...(options.checks ?? []), ...(parentCheck ? [parentCheck] : [])],
      hasTools: style.tools,
      adviceOnly: this.isAdviser,
      budgetBytes: budget.steadyBytes,
    });
    const tools = style.tools ? verbsThatFit(context.verbs(), budget.steadyBytes) : [];
    const fixedBytes = Buffer.byteLength(system) + JSON.stringify(tools).length;
    const { messages, bytes } = conversation.context.fit(budget.bytes - fixedBytes, style, tasks);
    if (!style.images && conversation.context.hasAttachedImages)
      this.announce(`${choice.id} cannot see pictures, so it is only told where the attached ones are.`);
    const dropReasoning = (): void => conversation.context.dropReasoning();
    return {
      system,
      tools,
      messages,
      bytes: fixedBytes + bytes,
      step: conversation.steps,
      cacheKey: session,
      dropReasoning,
    };
  }

  /** The model and its key may be changed between any two requests. */
  private async currentCaller(signal: AbortSignal): Promise<Caller> {
    const { model } = this.context.state().options;
    if (!model)
      throw new SandporchError('usage', 'No model is set. Choose one of those that `sandporch models` lists.');
    const keys = keysIn(this.context.env());
    if (this.caller?.choice === model && keys === this.keys) return this.caller;
    // If the new keys do not work, the old ones must not be used.
    [this.caller, this.keys] = [undefined, keys];
    if (model.id.startsWith('scripted/')) {
      this.announce(
        'This is a scripted agent, not a model. It replays fixed replies; its commands and checks really run.',
      );
    }
    this.conversation.restart();
    return (this.caller = await Caller.open(this.context, model, pausingEditors(this.context), signal));
  }

  private announce(text: string): void {
    if (!this.announced.has(text)) this.context.emit({ kind: 'notice', level: 'info', text });
    this.announced.add(text);
  }
}

/** Each call alone, except that reads which follow each other are together. */
function inBatches(calls: Call[], verbs: VerbInfo[]): Call[][] {
  const reads = new Set(verbs.filter(({ readOnly }) => readOnly).map(({ name }) => name));
  const batches: Call[][] = [];
  for (const call of calls) {
    const last = batches.at(-1);
    if (last && [...last, call].every(({ verb }) => reads.has(verb))) last.push(call);
    else batches.push([call]);
  }
  return batches;
}
